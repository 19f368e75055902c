"""Our own components pass the public contract suites, and each rule catches one that breaks it."""

import itertools
import random

import numpy as np
import pytest

import promptsearch as ps
from promptsearch import testing
from promptsearch.rankers import zssc
from promptsearch.registry import BUILT_IN
from tests import tiny
from tests.servers import serving
from tests.support import CITIES, facts


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_our_local_back_ends_pass(family):
    testing.check_backend(ps.load_model(*tiny.build(family)))


def test_our_served_back_end_passes():
    with serving("echo") as server:
        testing.check_backend(ps.load_model(server.name))


@pytest.mark.parametrize("name", sorted(BUILT_IN["ranker"].keys() - {"fair"}))
@pytest.mark.slow
def test_our_rankers_pass(name, monkeypatch):
    monkeypatch.setattr(zssc, "synonyms", lambda word: ["fine"])
    testing.check_ranker(name)


@pytest.mark.parametrize("name", BUILT_IN["ensembler"])
def test_our_ensemblers_pass(name):
    testing.check_ensembler(name)


@pytest.mark.parametrize("name", ["positioning", "subordination", "demonstrations", "edits", "infilling"])
def test_our_generators_pass(name, tiny_bert):
    testing.check_generator(name, word_model=tiny_bert)


class Lengths(ps.Backend):
    name = "lengths"

    def __init__(self, change=lambda scores: scores):
        self.change = change

    def fingerprint(self):
        return "1"

    def logprobs(self, clozes, answers):
        return self.change(
            np.array([[-len(cloze.text) % len(word) - 9.0 for word in answers] for cloze in clozes])
        )

    def write(self, cloze, decoding):
        return f"{len(cloze.before)}\nand more"


def test_a_back_end_of_one_s_own_is_cached_counted_and_held_to_the_budget():
    testing.check_backend(Lengths())
    options = {
        "train": facts(200),
        "prompts": ["[X] near [Y]", "[X] of [Y]"],
        "answers": CITIES,
        "budget": 90,
    }
    cold, warm = (ps.search(Lengths(), "[X] in [Y]", **options).cost for _ in range(2))
    assert (cold.choosing <= 90 < cold.queries, warm.queries, warm.cached) == (True, 0, cold.queries)
    [row] = ps.complete(Lengths(), "[X] in [Y]", ["Oslo"], stop="\n")
    assert row["completion"] == "8"


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda scores: -scores, "none is above 0"),
        (lambda scores: scores * 0, "input changes"),
        (lambda scores: scores - len(scores), "alone and among others"),
        (lambda scores: scores - np.arange(3), "order"),
    ],
)
def test_a_faulty_back_end_is_caught(change, rule):
    with pytest.raises(AssertionError, match=rule):
        testing.check_backend(Lengths(change))


@pytest.mark.parametrize("change", [np.transpose, lambda scores: scores * np.nan])
def test_scores_of_another_shape_or_no_number_are_refused(change):
    with pytest.raises(ps.ModelError, match="finite logprob for each cloze and answer"):
        ps.evaluate(Lengths(change), "[X] in [Y]", test=facts(2), answers=CITIES)


@pytest.mark.parametrize(
    ("proposals", "rule"),
    [
        (list, "proposes a new template"),
        (lambda: ["[X] so [Y]", "no slots"], r"has \[Y\] once"),
        (lambda: [f"[X] {random.random()} [Y]"], "state.seed"),
    ],
)
def test_a_faulty_generator_is_caught(proposals, rule):
    with pytest.raises(AssertionError, match=rule):
        testing.check_generator(type("Faulty", (), {"generate": lambda self, state: proposals()})())


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda ranking, table: ranking * 2, "each once"),
        (lambda ranking, table: ranking[2:] + ranking[:2], "best comes first"),
        (lambda ranking, table: [one.template for one in ranking], "list of Ranked"),
        (lambda ranking, table: table.outcomes([one.template for one in ranking], 999) and ranking, "budget"),
        (lambda ranking, table: [ps.Ranked(ranking[0].template, 1, 1), *ranking[1:]], "same rows"),
    ],
)
def test_a_faulty_ranker_is_caught(change, rule):
    class Faulty:
        def rank(self, table, templates, **limits):
            return change(ps.Accuracy().rank(table, templates, **limits), table)

    with pytest.raises(AssertionError, match=rule):
        testing.check_ranker(Faulty())


@pytest.mark.parametrize("rule", ["only finalists", "same weights"])
def test_a_faulty_ensembler_is_caught(rule):
    turns = itertools.count()

    class Faulty:
        top_k = 2

        def fit(self, table, finalists):
            finalist = finalists[next(turns) % len(finalists)].template
            return ps.Ensemble({ps.Template("[X] [Y]") if rule == "only finalists" else finalist: 1})

    with pytest.raises(AssertionError, match=rule):
        testing.check_ensembler(Faulty())


def test_a_back_end_may_only_write_and_inherit_that():
    class Writing:
        def write(self, cloze, decoding):
            return cloze.before[:3]

    class Writer(Writing, ps.Backend):
        name = "writer"

        def fingerprint(self):
            return "1"

    testing.check_backend(Writer())
    assert next(ps.complete(Writer(), "[X] is [Y]", ["Oslo"]))["completion"] == "Osl"


@pytest.mark.parametrize("fingerprint", [None, "", 7])
def test_a_fingerprint_that_tells_no_models_apart_is_refused(fingerprint, monkeypatch):
    monkeypatch.setattr(Lengths, "fingerprint", lambda self: fingerprint)
    with pytest.raises(ps.ModelError, match="must be a text"):
        testing.check_backend(Lengths())


def test_a_back_end_s_name_is_never_taken_for_a_hub_name():
    rows = {"train": facts(40), "prompts": ["[X] near [Y]"], "answers": CITIES}
    ps.search(Lengths(), "[X] in [Y]", **rows).save("run")
    with pytest.raises(ps.ModelError, match="your own back end, a Lengths"):
        ps.Predictor.load("run")
    with pytest.raises(ps.InputError, match="had its model in memory"):
        ps.run_recipe("run", train=facts(40))
    assert ps.Predictor.load("run", Lengths()).answers == tuple(CITIES)
