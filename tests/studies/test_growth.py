"""A study's folder never loses a finished result, and gives back only cells that are the same."""

import threading

import pytest

import promptsearch as ps
from tests import sweeping
from tests.support import CITIES, SKILLS, Proposer, Simulated, facts, tagged


def probe(test=None, **options):
    usual = {"template": "[X] seed [Y]", "answers": CITIES, "train": facts(60), "out": "study"}
    return ps.probe({"births": test or facts(30, 500)}, Simulated(SKILLS), **usual | options)


@pytest.mark.parametrize(
    "change", [{"test": facts(30, 700)}, {"test": facts(40, 500)}, {"template": "[X] good [Y]"}]
)
def test_other_rows_or_another_template_are_refused(change):
    first = probe()
    with pytest.raises(ps.StorageError, match="which this call would replace"):
        probe(**change)
    assert ps.Result.load("study").scores == first.scores


def test_a_cell_whose_own_generator_has_changed_runs_again_and_the_earlier_result_is_kept():
    first = probe(generators=[Proposer(*tagged("fair"))])
    assert probe(generators=[Proposer(*tagged("fair"))], cache_gb=0).cost.queries == 0
    second = probe(generators=[Proposer(*tagged("good"))])
    assert [study.scores[0].best_prompt for study in (first, second)] == tagged("fair", "good")
    assert ps.Result.load("study/earlier-1").scores == first.scores


def test_a_generator_that_cannot_be_identified_is_never_taken_for_an_earlier_one():
    generator = Proposer(*tagged("fair"))
    generator.source = (number for number in range(3)), threading.Lock()
    probe(generators=[generator])
    assert probe(generators=[generator], cache_gb=0).cost.queries > 0


def test_a_sweep_does_not_mix_trials_of_two_models_under_one_name():
    sweeping.write_recipe()
    sweeping.sweep(2, out="out")
    with pytest.raises(ps.StorageError, match="other weights"):
        sweeping.sweep(3, Simulated(SKILLS, seed=1), out="out")
