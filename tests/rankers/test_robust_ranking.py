"""Choosing the template that holds, in a search and in a sweep."""

import random
import re

import numpy as np
import pytest

import promptsearch as ps
from tests.scripted import Scripted
from tests.support import Proposer, Simulated

# Each template's accuracy on clean rows, and on those with a mark inserted.
SKILLS = {"seed": (0.5, 0.3), "brittle": (1, 0.55), "steady": (0.7, 0.7), "poor": (0.4, 0.4)}
PROMPTS = [f"[X] #{tag} [Y]" for tag in ("brittle", "steady", "poor")]


class Fussy(Simulated):
    def logits(self, text, answers):
        skill = self.skills[re.search(r"#(\w+)", text)[1]][bool(re.search("[.,;:!?]", text))]
        truth = int(re.search(r"\d+", text)[0]) % 2
        said = truth if random.Random(text).random() < skill else 1 - truth
        return np.eye(2, dtype=np.float32)[said] - 2


def rows(count, start=0):
    return [{"x": f"row {number}", "y": "ab"[number % 2]} for number in range(start, start + count)]


def search(ranker, **options):
    given = {"train": rows(400), "test": rows(20, 1000), "answers": ["a", "b"], "controls": "none"}
    return ps.search(
        Fussy(SKILLS), "[X] #seed [Y]", prompts=PROMPTS, ranker=ranker, ensembler="top-1", **given | options
    )


@pytest.mark.parametrize(
    ("ranker", "tag", "score"),
    [
        (ps.Accuracy(), "brittle", 1),
        (ps.Robust("punctuation"), "steady", 0.7),
        (ps.Robust("punctuation", by="mean"), "brittle", 0.775),
    ],
)
def test_the_winner_is_the_best_by_the_ranker_s_own_measure(ranker, tag, score):
    best = search(ranker).prompts[0]
    assert (best.template, best.score) == (f"[X] #{tag} [Y]", pytest.approx(score, abs=0.05))


def test_weights_and_validation_go_by_the_perturbed_rows_too():
    """On clean rows the baseline is never wrong, so those alone would give it all the weight."""
    model = Fussy({"seed": (1, 0.2), "steady": (0.8, 0.8)})
    given = {"train": rows(400), "test": rows(20, 1000), "answers": ["a", "b"], "controls": "none"}
    given |= {"ensemble": ps.Learned(caution=0)}
    plain, robust = (
        ps.search(model, "[X] #seed [Y]", prompts=["[X] #steady [Y]"], ranker=ranker, **given)
        for ranker in ("accuracy", ps.Robust("punctuation"))
    )
    assert plain.predictor.prompts["[X] #seed [Y]"] > 0.5
    assert robust.predictor.prompts["[X] #steady [Y]"] > 0.5
    assert robust.validation.seed_accuracy == pytest.approx(0.6, abs=0.06)


def test_half_of_its_demonstrations_are_perturbed():
    train = [{"text": f"number {at} is here", "label": at % 2} for at in range(120)]
    found = ps.search(
        Scripted(lambda text: "yes"),
        "[X] It is [Y]",
        labels="0=no,1=yes",
        train=train[:100],
        test=train[100:],
        generators=ps.Robust("keyboard", severity=5).levers,
        words=1,
    )
    shown = [
        prompt.template.split("\n\n")[:-1] for prompt in found.prompts if prompt.source == "demonstrations"
    ]
    clean = [
        [bool(re.fullmatch(r"number \d+ is here It is (yes|no)", row)) for row in lines] for lines in shown
    ]
    assert sorted(map(sum, clean)) == [0, 0, 8, 8]


@pytest.mark.parametrize("options", [{}, {"rounds": 2, "refiners": [Proposer("[X] #steady too [Y]")]}])
def test_the_perturbed_rows_count_against_the_budget(options):
    found = search(ps.Robust(["punctuation", "ocr"]), budget=900, **options)
    assert 600 < found.cost.choosing <= 900


@pytest.mark.slow
def test_a_recipe_s_keys_reach_the_ranker_and_the_sweep_s_objective(tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(
        f'template = "[X] #seed [Y]"\nprompts = {PROMPTS}\nanswers = ["a", "b"]\nensemble = "top-1"\n'
        'perturb = ["punctuation"]\nseverity = 5\n[sweep]\nranker = ["accuracy", "robust"]\n'
    )
    given = {
        "model": Fussy(SKILLS),
        "train": rows(800),
        "test": rows(20, 1000),
        "seed": 3,
        "controls": "none",
    }
    swept = ps.sweep(recipe, 3, objectives="robust-accuracy", **given)
    values = {each.params["ranker"]: each.values[0] for each in swept.trials[1:]}
    assert values == pytest.approx({"accuracy": 0.55, "robust": 0.7}, abs=0.07)
    ranker = {
        "name": "robust",
        "perturb": ["punctuation"],
        "severity": 5,
        "target": "input",
        "writer": None,
        "by": "worst",
        "seed": 3,
        "teamwork": False,
    }
    assert swept.winner.recipe.ranker == ranker
    with pytest.raises(ps.InputError, match="`perturb` is for `ranker='robust'`"):
        ps.run_recipe(recipe, **given)


@pytest.mark.parametrize(
    "options", [{"perturb": "trigger"}, {"by": "best"}, {"severity": 9}, {"target": "answer"}]
)
def test_bad_settings_are_refused_at_once(options):
    with pytest.raises(ps.InputError, match=str(next(iter(options.values())))):
        ps.Robust(**options)
