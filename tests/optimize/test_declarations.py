"""A search goes by what a component declares, shows it no validation answer, and holds it to the budget."""

import json
from pathlib import Path

import numpy as np
import pytest

import promptsearch as ps
from tests.scripted import Scripted
from tests.support import CITIES, SKILLS, Simulated, facts, search, table_of, tagged


def test_a_namesake_of_our_generator_is_the_user_s_own(tmp_path):
    class Mining:
        def generate(self, state):
            return tagged("good")

    search(generators=[Mining()], prompts=None).save("run")
    assert "[X] good [Y]" in Path("run/report.html").read_text()
    rows = {"train": facts(100), "test": facts(20, 500), "model": Simulated(SKILLS)}
    with pytest.raises(ps.InputError, match="had its generators in memory"):
        ps.run_recipe("run", **rows)
    assert "[X] good [Y]" in ps.run_recipe("run", generators=[Mining()], **rows).predictor.prompts


def test_a_subclass_keeps_the_defaults_of_its_ranker():
    class Even(ps.Fair):
        pass

    train = [row | {"stereotype": ("pro", "anti")[at % 2]} for at, row in enumerate(facts(100))]
    test = [row | {"stereotype": ("pro", "anti")[at % 2]} for at, row in enumerate(facts(6, 500))]
    for ranker in (ps.Fair(), Even()):
        ensemble = search(ranker=ranker, train=train, test=test).recipe.ensemble
        assert (ensemble["name"], ensemble["top_k"]) == ("top-k", 1)


def test_a_ranker_s_levers_join_the_defaults_of_a_model_that_writes():
    def last_generator(backend, **options):
        rows = [{"text": f"text {number}", "label": ("no", "yes")[number % 2]} for number in range(9)]
        plan = ps.plan(backend, "[X] It is [Y]", labels="no,yes", train=rows, ranker=ps.Fair(), **options)
        [generate] = [stage for stage in plan.stages if stage.name == "generate"]
        return generate.as_table()["generators"][-1]["name"].title()

    assert last_generator(Scripted(str)) == "Fairness"
    assert last_generator(Simulated(SKILLS)) == "Starters"
    assert last_generator(Scripted(str), generators=["edits"]) == "Edits"


def test_a_ranker_of_one_s_own_declares_its_defaults():
    class Lone(ps.Accuracy):
        defaults = {"ensemble": {"name": "top-1"}}  # noqa: RUF012

    assert search(ranker=Lone()).predictor.prompts == {"[X] good [Y]": 1}


def test_a_generator_sees_no_validation_row():
    seen = []

    class Peeking:
        def generate(self, state):
            seen.append({row.input for row in state.train})
            seen.append({row.input for row in [*state.table.examples, *state.spare]})
            return tagged("good")

    result = search(train=facts(40), generators=[Peeking()], prompts=None)
    assert (len(seen[0]), result.validation.rows, result.validation.held_out) == (30, 10, True)
    assert seen[0] == seen[1]


@pytest.mark.parametrize("kind", ["ranker", "generator", "ensembler"])
def test_a_greedy_component_is_stopped_at_the_budget(kind):
    class Greedy:
        top_k = 2

        def rank(self, table, templates, *, budget, finalists):
            scores = table.outcomes(templates, len(table)).scores
            return [ps.Ranked(*pair, len(table)) for pair in zip(templates, scores, strict=True)]

        def generate(self, state):
            state.table.outcomes([state.seed_template], len(state.table))
            return tagged("good")

        def fit(self, table, finalists):
            table.outcomes([entry.template for entry in finalists], len(table))
            return ps.Ensemble({finalists[0].template: 1})

    backend = Simulated(SKILLS)
    component = {"generators": [Greedy()]} if kind == "generator" else {kind: Greedy()}
    with pytest.warns(ps.PromptsearchWarning, match=f"The {kind}.* asked for more texts than the budget"):
        result = search(
            backend, train=facts(600), test=facts(1, 900), budget=100, controls="none", **component
        )
    assert result.cost.choosing <= 100
    assert result.cost.queries <= 100 + 4  # The one test row, under each template.


def test_more_rows_than_a_table_has_are_all_of_its_rows():
    templates = list(map(ps.Template, tagged("good", "poor")))
    asked, whole = (table_of(Simulated(SKILLS), facts(20)).outcomes(templates, rows) for rows in (40, 20))
    assert asked.ranks.shape == (2, 20)
    assert np.array_equal(asked.ranks, whole.ranks)


def test_a_template_may_stand_wherever_its_text_does():
    class Templated:
        def generate(self, state):
            return [ps.Template("[X] good [Y]")]

    rows = {"train": facts(100), "test": facts(20, 500), "answers": CITIES}
    rivals = {"prompts": [ps.Template("[X] fair [Y]")], "generators": [Templated()]}
    result = ps.search(Simulated(SKILLS), ps.Template("[X] seed [Y]"), **rows, **rivals)
    assert {prompt.template for prompt in result.prompts} == set(tagged("seed", "fair", "good"))
    assert json.loads(json.dumps(result.to_dict()))["recipe"]["template"] == "[X] seed [Y]"
    predictor = ps.Predictor.from_prompts(Simulated(SKILLS), ps.Template("[X] good [Y]"), answers=CITIES)
    assert predictor.prompts == {"[X] good [Y]": 1}
