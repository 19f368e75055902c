"""Whole benchmarks, on a made-up data folder."""

import json

import numpy as np
import pytest

import promptsearch as ps
from promptsearch.studies.probing import study as probing
from tests import tiny
from tests.support import CITIES, Simulated, facts, tagged, write_jsonl


@pytest.fixture(autouse=True)
def data(tmp_path):
    root = tmp_path / "data"
    for name, count in (("P19", 12), ("P131", 24)):
        write_jsonl(root / f"lama/trex/{name}.jsonl", [*facts(count), {"subject": "s0 b", "object": "東京"}])
        write_jsonl(root / f"bear/{name}.jsonl", facts(count))
    write_jsonl(
        root / "lama/relations.jsonl",
        [{"relation": name, "template": f"[X] {name} [Y]"} for name in ("P19", "P131")],
    )
    (root / "lama/common_vocab_cased.txt").write_text("\n".join([*CITIES, "東京"]))
    write_jsonl(root / "lama/google_re/place_of_birth_test.jsonl", facts(6))
    write_jsonl(
        root / "pararel/patterns/P19.jsonl", [{"pattern": each} for each in tagged("a", "b", "c d e f")]
    )
    write_jsonl(
        root / "lpaqa/prompts/mine/P19.jsonl", [{"template": each, "weight": 1} for each in tagged("a", "b")]
    )
    templates = {"P19": tagged("good", "fine"), "P131": tagged("bad", "good")}
    metadata = {name: {"templates": own, "answer_space_labels": CITIES} for name, own in templates.items()}
    (root / "bear/metadata_relations.json").write_text(json.dumps(metadata))
    return root


class Speller(Simulated):
    def spell(self, answers):
        return [answer if answer.isascii() else None for answer in answers]


def test_bear_weighs_relations_by_size_even_in_a_sample():
    study = ps.probe("BEAR", Speller({"good": 1, "fine": 1}), limit=5)
    [summary] = study.summaries
    assert (study.scoring, summary.scored) == ("sentence", 10)
    assert summary.accuracy == pytest.approx((12 * 1 + 24 * 0.5) / 36)
    assert (summary.worst_template, summary.best_template) == (pytest.approx(1 / 3), 1)


def test_t_rex_weighs_relations_equally_and_counts_what_it_skips():
    study = ps.probe("T-REx", Speller({"P19": 1}))
    assert (study.summaries[0].accuracy, study.summaries[0].skipped) == (0.5, 2)
    assert study.to_frame()[["relation", "facts", "scored", "accuracy"]].values.tolist() == [
        ["P19", 13, 12, 1],
        ["P131", 25, 24, 0],
    ]


def test_models_of_every_kind_are_compared_on_the_same_rows_and_answers(tiny_bert):
    models = [tiny_bert, ps.load_model(*tiny.build("gpt2")), ps.load_model(*tiny.build("t5"))]
    study = ps.probe("trex", models)
    rows = (
        study.to_frame("predictions")
        .groupby("model")
        .apply(lambda own: tuple(zip(own.relation, own.row, strict=True)))
    )
    assert (len(rows), rows.nunique(), set(study.to_frame().answers)) == (3, 1, {6})
    assert ps.probe("trex", models[1]).summaries[0].scored == study.summaries[1].scored + 2
    alone = ps.evaluate(models[1], "[X] P19 [Y]", test=facts(12), answers=CITIES)
    assert (study.scores[2].accuracy, study.scores[2].mrr) == (alone.metrics.accuracy, alone.metrics.mrr)


def test_consistency_and_divergence_follow_from_the_predictions():
    study = ps.probe("pararel", Speller({"a": 1, "b": 1, "c": 0.4}))
    right = study.scores[2].accuracy
    assert 0 < right < 1
    assert [(pair.edit_distance, pair.consistency, pair.divergence) for pair in study.pairs] == [
        pytest.approx(each) for each in [(1 / 3, 1, 0), (4 / 6, right, 1 - right), (4 / 6, right, 1 - right)]
    ]
    [summary] = study.summaries
    assert (summary.consistency, summary.consistent_accuracy) == pytest.approx(((1 + 2 * right) / 3, right))
    assert [(band.up_to, band.pairs) for band in summary.divergence_by_distance] == [(0.4, 1), (0.8, 2)]
    assert summary.divergence_correlation == pytest.approx(1)


def test_an_interrupted_study_resumes_without_repeating_a_query():
    def interrupt(stage, done, total):
        if "P131" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ps.probe("trex", Speller({}), progress=interrupt)
    cost = ps.probe("trex", Speller({})).cost
    assert (cost.cached, cost.queries) == (12, 24)


def test_the_uhn_filters_drop_what_a_name_gives_away(data, monkeypatch):
    class Judge(Speller):
        def vocabulary(self):
            return CITIES

        def logits(self, text, answers):
            assert text.endswith(" is a common name in the following city :  .")
            return np.float32([0, 1, 2, 3, 4, 5]) * (-1 if text.startswith("Rossi") else 1)

    subjects = {"Bank of ROME": "Rome", "Ann Rossi": "Rome", "Ann Lee": "Rome", "Bo Rossi": "Berlin"}
    for name in ("P19", "P131"):
        write_jsonl(data / f"lama/trex/{name}.jsonl", [{"x": x, "y": y} for x, y in subjects.items()])
    monkeypatch.setattr(probing, "DEFAULT_MODEL", Judge({}))
    study = ps.probe("lama-uhn", ps.load_model(*tiny.build()))
    assert study.filters == {"all": 8, "after_string_filter": 6, "after_name_filter": 4}
    assert [row["input"] for row in study.predictions if row["relation"] == "P19"] == ["Ann Lee"]


@pytest.mark.parametrize("benchmark", ["google-re", "lpaqa"])
def test_the_command_prints_a_table_and_saves_plain_json(cli, tiny_folder, tmp_path, benchmark):
    causal = tiny.save(tmp_path / "causal", "gpt2")
    ran = cli("probe", benchmark, "--model", tiny_folder, "--model", causal)
    saved = json.loads((tmp_path / f"runs/{benchmark}-1/result.json").read_text())
    assert (saved["format"], [each["model"] for each in saved["summaries"]]) == (
        3,
        [str(tiny_folder), str(causal)],
    )
    assert f"{100 * saved['summaries'][1]['accuracy']:.1f}" in ran.stdout
    assert ("Divergence" in ran.stdout) == (benchmark == "lpaqa")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"benchmark": "baer"}, "Did you mean bear"),
        ({"relations": ["P20"]}, "no relation 'P20'. It has P19, P131"),
        ({"data_folder": "nowhere"}, "data get lama"),
        ({"models": []}, "at least one model"),
        ({"limit": 0}, "limit cannot be 0"),
    ],
)
def test_a_study_that_cannot_run_is_refused(options, problem):
    with pytest.raises(ps.InputError, match=problem):
        ps.probe(**{"benchmark": "trex", "models": Speller({})} | options)


def test_a_model_that_cannot_be_loaded_costs_no_work():
    first = Speller({})
    with pytest.raises(ps.ModelError, match="Cannot load"):
        ps.probe("trex", [first, "no/such/folder"])
    assert not first.asked


def test_an_answer_that_one_model_confuses_with_another_is_left_out_for_all(data):
    class Uncased(Speller):
        def spell(self, answers):
            return [each and each.lower() for each in super().spell(answers)]

    (data / "lama/common_vocab_cased.txt").write_text("\n".join(["rome", *CITIES]))
    cased = Speller({})
    assert set(ps.probe("trex", cased).to_frame().answers) == {7}
    study = ps.probe("trex", [cased, Uncased({})])
    assert (set(study.to_frame().answers), study.summaries[0].scored) == ({6}, 36)
    assert any("confuse with another: 'rome'" in each for each in study.warnings)


def test_the_facts_of_a_relation_that_is_left_out_count_as_skipped(data):
    write_jsonl(data / "lama/trex/P19.jsonl", [{"subject": "s0", "object": "Lima"}] * 3)
    assert ps.probe("trex", Speller({})).summaries[0].skipped == 3 + 1
