from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.rankers.successive_halving import FEWEST_ROWS_PER_ROUND, Round, plan
from promptsearch.template import Template
from tests.support import CITIES, Simulated, facts, table_of, tagged


def templates(count):
    return [Template(text) for text in tagged(*(f"t{number}" for number in range(count)))]


@given(
    st.lists(st.integers(1, 4), min_size=2, max_size=60),
    st.integers(20, 400),
    st.integers(1, 9000),
    st.integers(1, 70),
    st.randoms(),
)
def test_no_survivors_can_overspend_a_plan(prices, rows, budget, finalists, random):
    rounds = plan(prices, rows, budget, finalists)
    running, spent, before = prices[: rounds[0].templates] if rounds else [], 0, 0
    for stage in rounds:
        running = random.sample(running, stage.templates)
        spent += sum(running) * (stage.rows - before)
        before = stage.rows
        assert FEWEST_ROWS_PER_ROUND <= stage.rows <= rows
    assert spent <= budget
    assert all(one.rows <= later.rows for one, later in pairwise(rounds))
    assert bool(rounds) == (budget >= FEWEST_ROWS_PER_ROUND * sum(prices[:2]))


def test_a_budget_that_covers_everything_is_exhaustive():
    assert plan([1] * 10, 50, 500, 3)[0] == Round(10, 50)


def test_exhaustive_scores_are_plain_accuracies():
    backend, rows = Simulated({"t0": 0.2, "t1": 0.9, "t2": 0.5}), facts(80)
    ranking = ps.Accuracy().rank(table_of(backend, rows), templates(3), budget=None, finalists=1)
    assert [each.template.text for each in ranking] == tagged("t1", "t2", "t0")
    for each in ranking:
        tops = [backend.logits(each.template.fill(row["subject"]).text, CITIES).argmax() for row in rows]
        assert (
            each.score == sum(CITIES[top] == row["object"] for top, row in zip(tops, rows, strict=True)) / 80
        )


@pytest.mark.parametrize("seed", range(5))
def test_a_race_finds_the_best_with_a_quarter_of_the_cells(seed):
    backend = Simulated({"t17": 0.6}, default=0.3, seed=seed)
    ranking = ps.Accuracy().rank(table_of(backend, facts(300)), templates(30), budget=2250, finalists=5)
    assert ranking[0].template.text == "[X] t17 [Y]"
    assert len({each.template for each in ranking}) == 30
    assert len({each.rows for each in ranking[:5]}) == 1
    assert 2150 < len(backend.asked) == len(set(backend.asked)) <= 2250


def test_equal_accuracies_are_ordered_by_log_probability():
    class Surer(Simulated):
        def logits(self, text, answers):
            return super().logits(text, answers) * (3 if " t1 " in text else 1)

    ranking = ps.Accuracy().rank(
        table_of(Surer({}, default=1), facts(20)), templates(3), budget=None, finalists=1
    )
    assert ranking[0].template.text == "[X] t1 [Y]"
    assert {each.score for each in ranking} == {1}


def test_teamwork_keeps_a_weaker_template_that_knows_other_rows():
    class Clique(Simulated):
        """All but t11 are one template."""

        def logits(self, text, answers):
            return super().logits(text if " t11 " in text else f"{text.split()[0]} t0", answers)

    table = table_of(Clique({"t0": 0.7, "t11": 0.6}), facts(600))
    kept = [
        templates(12)[11]
        in [each.template for each in ranker.rank(table, templates(12), budget=7200, finalists=4)[:4]]
        for ranker in (ps.Accuracy(teamwork=True), ps.Accuracy(teamwork=False))
    ]
    assert kept == [True, False]
