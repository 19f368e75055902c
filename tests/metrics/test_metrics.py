import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptsearch.metrics.ranks import best_rank, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.metrics.ratios import Ratio, difference_interval


def pairs(both, won, lost, neither):
    counts = [both, won, lost, neither]
    return np.repeat([True, True, False, False], counts), np.repeat([True, False, True, False], counts)


@given(st.lists(st.integers(0, 3), min_size=1), st.data())
def test_rank_is_the_place_in_a_stable_sort(scores, data):
    right = data.draw(st.lists(st.integers(0, len(scores) - 1), min_size=1))
    order = sorted(range(len(scores)), key=lambda answer: -scores[answer])
    assert best_rank(np.array(scores, float), right) == 1 + min(map(order.index, right))


def paired_interval(one, other):
    return difference_interval(Ratio.of_rows(one), Ratio.of_rows(other))


def test_a_worked_example():
    ranks = np.array([1, 1, 2, 10, 1])
    assert [precision_at(ranks, k) for k in (1, 5, 10)] == [0.6, 0.8, 1]
    assert mean_reciprocal_rank(ranks) == pytest.approx(3.6 / 5)
    assert macro_accuracy(ranks == 1, [7, 7, 7, 2, 9]) == pytest.approx((2 / 3 + 0 + 1) / 3)


def test_the_interval_on_a_worked_example():
    # With the added rows: 2/23 won and 8/23 lost, so -6/23 ± 1.96 * sqrt((10/23 - 36/529) / 23).
    assert paired_interval(*pairs(1, 1, 7, 12)) == pytest.approx((-0.508, -0.013), abs=5e-4)


def test_a_few_lucky_rows_are_no_gain():
    assert paired_interval(*pairs(50, 4, 0, 46))[0] < 0


@pytest.mark.parametrize(("rows", "won", "lost"), [(30, 0.1, 0.1), (100, 0.15, 0.05), (881, 0.13, 0.04)])
def test_the_interval_covers_the_truth_95_times_in_100(rows, won, lost):
    draws = np.random.default_rng(0).multinomial(rows, [0.2, won, lost, 0.8 - won - lost], size=3000)
    intervals = np.array([paired_interval(*pairs(*draw)) for draw in draws])
    assert 0.935 <= np.mean((intervals[:, 0] <= won - lost) & (won - lost <= intervals[:, 1])) <= 0.985
