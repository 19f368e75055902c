"""A race for one winner takes as many queries as it needs."""

import pytest

from tests.support import Simulated, facts, search, tagged

TAGS = [f"t{number}" for number in range(29)]


def race(better, seed=0, **options):
    model = Simulated({"t17": better}, default=0.3, seed=seed)
    given = {"train": facts(500), "test": facts(6, 1000), "controls": "none", "cache_gb": 0}
    return search(model, prompts=tagged(*TAGS), ensembler="top-1", **given | options)


def test_a_clear_winner_ends_the_race_at_its_first_stage():
    found = race(1.0, validation=0)
    assert list(found.predictor.prompts) == ["[X] t17 [Y]"]
    assert {len(prompt.race) for prompt in found.prompts} == {1}
    assert found.cost.choosing < 2000


def test_an_undecided_race_takes_more_queries_and_finds_more_winners():
    def wins(**options):
        races = [race(0.4, seed, validation=0, **options) for seed in range(8)]
        assert all(found.cost.choosing <= options.get("budget", 4000) for found in races)
        return sum("[X] t17 [Y]" in found.predictor.prompts for found in races)

    assert wins() > wins(budget=2000)


def test_the_winner_s_score_is_on_the_rows_that_it_is_shown_with():
    best, *others = race(0.4, validation=0).prompts
    assert best.rows >= max(other.rows for other in others) > 180
    assert best.score * best.rows == pytest.approx(round(best.score * best.rows), abs=0.02)
