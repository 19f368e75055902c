"""Later rounds, presets and dry runs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import promptsearch as ps
from tests import tiny
from tests.support import CITIES, Proposer, Simulated, facts, search, tagged, write_jsonl


class Mutations:
    """Each survivor's children have one more letter."""

    def generate(self, state):
        return [f"[X] {parent.text.split()[1]}{letter} [Y]" for parent in state.pool for letter in "abc"]


LADDER = {"seed": 0.2, "good": 0.4, "goodb": 0.65, "goodbc": 0.9}


def climb(backend=None, **options):
    defaults = {"refiners": [Mutations()], "train": facts(300), "ensembler": ps.TopK(1), "budget": 3000}
    return search(backend or Simulated(LADDER, default=0.15), **defaults | options)


@pytest.mark.slow
def test_survivors_seed_the_next_round():
    results = [climb(rounds=2), climb(rounds=3)]
    assert [(each.prompts[0].template, each.prompts[0].round) for each in results] == [
        ("[X] goodb [Y]", 2),
        ("[X] goodbc [Y]", 3),
    ]
    assert results[1].metrics.accuracy == pytest.approx(0.9, abs=0.06)
    for each in results[1].prompts:
        rows = [stage[0] for stage in each.race]
        assert rows == sorted(set(rows))
        assert each.race[-1:] == ([(each.rows, each.score)] if each.rows else [])


@settings(max_examples=25)
@given(
    st.integers(200, 2500),
    st.integers(1, 4),
    st.integers(20, 200),
    st.integers(1, 6),
    st.sampled_from(["none", "null", "batch"]),
    st.booleans(),
)
@pytest.mark.slow
def test_all_rounds_validation_and_prior_keep_within_one_budget(
    budget, rounds, rows, top_k, calibrate, prior
):
    backend = Simulated(LADDER, default=0.15)
    options = {
        "rounds": rounds,
        "refiners": [Mutations()] * (rounds > 1),
        "calibrate": calibrate,
        "prior": prior,
    }
    options |= {
        "train": facts(rows),
        "test": facts(2, 1000),
        "ensembler": ps.Learned(top_k),
        "controls": "none",
    }
    budget += 500 * (calibrate == "batch")
    result = climb(backend, budget=budget, cache_gb=0, **options)
    assert (
        len({text for text in backend.asked if not text.startswith("s100")}) <= result.cost.choosing <= budget
    )


def test_a_warm_run_climbs_as_a_cold_one():
    cold, warm = climb(rounds=3), climb(rounds=3)
    assert (warm.prompts, warm.cost.queries) == (cold.prompts, 0)


def test_rounds_can_start_from_the_seed_alone():
    backend = Simulated({"seedb": 0.5, "seedba": 0.9}, default=0.15)
    assert climb(backend, prompts=None, generators=[], rounds=2).prompts[0].template == "[X] seedba [Y]"


@pytest.mark.slow
def test_presets_order_the_cost_and_yield_to_settings():
    options = {"prompts": tagged(*(f"t{number}" for number in range(20))), "train": facts(2000), "rounds": 1}
    runs = [search(Simulated({}, 0.3), preset=each, **options) for each in ("quick", "standard", "thorough")]
    for run, cells in zip(runs, (600, 2000, 12_000), strict=True):
        [race] = [entry for entry in run.stages if entry.stage == "race"]
        assert 0.9 * cells < race.texts <= cells
    assert [each.recipe.ensemble["top_k"] for each in runs] == [4, 8, 10]
    assert ["random_candidate" in each.controls for each in runs] == [False, False, True]
    assert search(preset="quick", ensembler={"top_k": 2}, budget=300).recipe.ensemble["top_k"] == 2


@pytest.mark.slow
def test_the_thorough_preset_runs_its_own_refiners(tiny_bert):
    prompts = ["[X] lies near [Y] .", "the town of [X] was in [Y]"]
    result = search(tiny_bert, preset="thorough", prompts=prompts, budget=900, limit=10)
    assert {step for each in result.prompts for step in each.source.replace("+", ">").split(">")} >= {
        "edits",
        "crossing",
    }
    assert (result.recipe.rounds, "untrained_model" in result.controls) == (3, True)


@pytest.mark.parametrize("options", [{}, {"budget": 500}, {"exhaustive": True}, {"calibrate": "batch"}])
@pytest.mark.slow
def test_a_dry_run_tells_the_queries_of_the_real_one_and_asks_only_a_sample(options):
    options = options | {"prompts": tagged(*(f"t{number}" for number in range(12))), "ensembler": ps.TopK(3)}
    backend = Simulated({"seed": 0}, 0.6)
    dry = search(backend, dry_run=True, **options)
    assert (len(backend.asked), dry.cost.queries, dry.metrics) == (8, 8, None)
    assert dry.estimate.queries == pytest.approx(search(backend, **options).cost.queries, rel=0.08)
    with pytest.raises(ps.InputError, match="nothing to save"):
        dry.save("run")


@pytest.mark.slow
def test_the_command_prints_an_estimate_and_leaves_no_folder(cli, tiny_folder, tmp_path):
    write_jsonl(tmp_path / "facts.jsonl", facts(100))
    (tmp_path / "answers.txt").write_text("\n".join(CITIES))
    flags = ["search", "--template", "[X] in [Y]", "--train", "facts.jsonl", "--answers", "answers.txt"]
    flags += ["--model", tiny_folder, "--generators", "gradient", "--refiners", "edits,crossing", "--dry-run"]
    estimate = json.loads(cli(*flags, "--json").stdout)["estimate"]
    assert f"Up to about {estimate['queries']:,} queries" in cli(*flags).stdout
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("rounds", [3, 8])
def test_a_far_better_template_wins_even_if_it_cannot_see_all_the_holders_rows(rounds):
    refiners = [Proposer(*tagged(*(f"t{number}" for number in range(8))))]
    backend = Simulated({"seed": 0.3, "fair": 0.3}, default=0.9)
    result = climb(
        backend, prompts=tagged("fair"), refiners=refiners, train=facts(1000), budget=2500, rounds=rounds
    )
    assert result.metrics.accuracy > 0.8


def test_only_finalists_enter_the_ensemble_and_few_rows_keep_the_budget():
    options = {"prompts": tagged("fair"), "ensembler": ps.TopK(8), "rounds": 2}
    result = climb(train=facts(600), validation=0, **options)
    assert len({each.rows for each in result.prompts if each.weight}) == 1
    assert climb(train=facts(39), budget=128, **options).cost.choosing <= 128


def test_a_dry_run_counts_the_templates_that_a_writer_would_make_and_warns_as_the_real_one(
    tiny_bert, tmp_path
):
    writer = ps.Rewriting(str(tiny.save(tmp_path / "writer", "gpt2")))
    dry = search(tiny_bert, prompts=None, generators=[writer], train=facts(500), dry_run=True)
    assert (len(dry.prompts), dry.estimate.choosing > 1200) == (17, True)
    assert "Raise `budget`" in search(budget=12, dry_run=True).warnings[0]


class NearCopies(Simulated):
    """Templates whose tags start alike are right on the same rows."""

    def logits(self, text, answers):
        subject, tag, *rest = text.split(" ")
        return super().logits(" ".join([subject, tag[:4], *rest]), answers)


def test_a_later_round_s_near_copies_of_the_leader_do_not_push_the_other_members_out():
    backend = NearCopies({"lead": 0.6, "also": 0.5, "else": 0.5, "more": 0.5}, default=0.1)
    options = {"prompts": tagged("lead", "also", "else", "more"), "ensembler": ps.Learned(4), "budget": 6000}
    members = climb(backend, rounds=3, **options).predictor.prompts
    assert {template.split()[1][:4] for template in members} >= {"lead", "also", "else", "more"}
