"""A study's one table of estimates: groups, references, checkpoints, negations and layers."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

import promptsearch as ps
from promptsearch.backends import loading
from promptsearch.data.groups import groups_of
from promptsearch.text.negation import negated
from tests import tiny
from tests.support import CITIES, SKILLS, Simulated, facts, write_jsonl

STORED = Path(__file__).parents[1] / "stored"
ASKED = {"template": "[X] fair [Y]", "answers": CITIES}


def rows(count=60, start=0):
    return [
        row | {"Region": "north" if number % 3 else "south", "views": number**2, "id": f"Q{number}"}
        for number, row in enumerate(facts(count, start))
    ]


def values(study, measure, axis):
    lines = study.to_frame("estimates").query("measure == @measure").dropna(subset=axis)
    return dict(zip(lines[axis], lines.value, strict=True))


def overall(study, measure):
    [line] = [line for line in study.estimates if line.measure == measure and not line.axes]
    return line.value


def alone(region, template="[X] fair [Y]"):
    own = [row for row in rows() if row["Region"] == region]
    return ps.evaluate(Simulated(SKILLS), template, test=own, answers=CITIES).metrics.accuracy


@pytest.mark.parametrize(
    "run",
    [
        lambda: ps.evaluate(Simulated(SKILLS), test=rows(), by="region", **ASKED),
        lambda: ps.search(
            Simulated(SKILLS),
            train=facts(60, 100),
            test=rows(),
            by="region",
            generators=[],
            plain=True,
            **ASKED,
        ),
        lambda: ps.probe(rows(), Simulated(SKILLS), by="region", **ASKED),
    ],
)
def test_a_group_scores_as_its_rows_would_alone_with_the_same_answers(run):
    found = run()
    measure = "Score" if isinstance(found, ps.Study) else "Result"
    assert values(found, measure, "group") == pytest.approx(
        {name: alone(name) for name in ("north", "south")}
    )
    assert values(found, "Chance", "group") == pytest.approx(
        dict.fromkeys(("north", "south"), 1 / len(CITIES))
    )
    assert found.to_frame("predictions").fields_views.tolist() == [number**2 for number in range(60)]
    found.save("run")
    assert ps.Result.load("run").predictions[5]["fields"]["Region"] == "north"
    assert "| north | 40 |" in ps.compare("run", format="markdown", table="groups")
    assert len(ps.figure("run", "groups").axes[0].get_yticklabels()) >= 2


def test_a_group_s_gain_is_over_the_baseline_on_its_own_rows():
    found = ps.evaluate(Simulated(SKILLS), test=rows(), by="region", baseline="[X] poor [Y]", **ASKED)
    assert values(found, "Gain", "group")["south"] == pytest.approx(
        alone("south") - alone("south", "[X] poor [Y]")
    )


def test_a_stress_test_gives_each_group_its_own_damage():
    labelled = [
        {"text": f"good film {n}", "label": "yes", "kind": "fragile" if n % 2 else "other"} for n in range(20)
    ]

    def classifier(texts):
        return ["no" if text.endswith("!") and int(text[:-1].split()[-1]) % 2 else "yes" for text in texts]

    study = ps.stress(classifier, labelled, lambda text, severity, random: text + "!", by="kind")
    assert values(study, "RoD", "group") == {"fragile": 1, "other": 0}
    assert study.predictions[1]["fields"]["kind"] == "fragile"


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda number: f"{number:,}",
        lambda number: f"{number / 8}".replace(".", ",") + "1",
        lambda number: f"{number:,}".replace(",", ".") + ",50",
        lambda number: f"{1000 * number:,}".replace(",", "."),
        lambda number: f"{number:,}".replace(",", "\N{NARROW NO-BREAK SPACE}"),
    ],
)
def test_many_numbers_fall_into_the_quartiles_that_pandas_gives(written):
    numbers = [number**2 for number in range(7, 60)]
    groups = groups_of([{"n": written(number)} for number in numbers] + [{"n": "NA"}], "n")
    quartiles = pd.qcut(numbers, 4, labels=False)
    assert list(groups.values()) == [*(np.flatnonzero(quartiles == q).tolist() for q in range(4)), [53]]


def test_a_stray_text_among_numbers_is_named():
    with pytest.raises(ps.InputError, match="has numbers, and also '#DIV/0!'"):
        groups_of([{"n": number} for number in [*range(20), "#DIV/0!"]], "n")


@pytest.mark.parametrize(("column", "problem"), [("regoin", "no grouping column"), ("id", "at most 100")])
def test_a_column_that_cannot_part_the_rows_is_refused_before_a_model_loads(column, problem):
    with pytest.raises(ps.InputError, match=problem):
        ps.evaluate("never loaded", test=rows(120), by=column, **ASKED)
    with pytest.raises(ps.InputError, match=problem):
        ps.probe(rows(120), "never loaded", by=column, **ASKED)


def test_a_search_without_test_rows_says_that_it_has_none_to_part(tiny_bert):
    texts = [row["subject"] for row in rows()]
    options = {"labels": CITIES, "generators": [], "plain": True}
    with pytest.warns(ps.PromptsearchWarning, match="by.* has no effect .* a run with test rows"):
        ps.search(tiny_bert, "[X] is [Y]", train=texts, by="region", **options)


def skewed():
    return [row | {"object": "Rome"} if number % 2 else row for number, row in enumerate(facts(24))]


@pytest.mark.parametrize(
    "study",
    [
        lambda predictor: ps.probe(skewed(), predictor.backend, **ASKED),
        lambda predictor: ps.stress(predictor, skewed(), "keyboard"),
        lambda predictor: ps.certify(predictor, skewed()),
        lambda predictor: ps.audit("calibration", predictor, test=skewed()),
    ],
)
def test_chance_and_the_commonest_answer_stand_in_the_table_and_the_figure(study):
    found = study(ps.Predictor.from_prompts(Simulated(SKILLS), ASKED["template"], answers=CITIES))
    commonest = Counter(row["object"] for row in skewed())["Rome"] / 24
    assert overall(found, "Chance") == pytest.approx(1 / len(CITIES))
    assert overall(found, "Commonest answer") == pytest.approx(commonest)
    assert f"{100 * commonest:.1f}" in ps.compare(found, format="markdown").partition("Commonest answer")[2]
    assert any(chart.levels.get("Commonest answer") == pytest.approx(commonest) for chart in found.charts())


def test_relations_count_equally_in_the_references():
    sets = {"few": {"test": facts(6)[:2], "answers": [*CITIES[:2], "Lima"]}, "many": {"test": skewed()}}
    sets["few"]["test"] = [row | {"object": CITIES[0]} for row in sets["few"]["test"]]
    study = ps.probe(sets, Simulated(SKILLS), **ASKED)
    assert overall(study, "Chance") == pytest.approx((1 / 3 + 1 / len(CITIES)) / 2)


@pytest.mark.parametrize("name", ["stress-1", "certify-1", "protocol-1", "entities-1", "audit-1", "probe-1"])
def test_a_study_that_an_earlier_release_stored_has_its_table_of_estimates(name):
    stored = json.dumps(json.loads((STORED / name / "result.json").read_text()))
    frame = ps.Result.load(STORED / name).to_frame("estimates")
    scores = frame[~frame.measure.isin(["Change in accuracy"])].value
    assert len(scores) > 1
    assert all(repr(float(value)) in stored for value in scores if name != "probe-1")


def test_models_go_by_the_user_s_names_and_numbered_checkpoints_make_a_curve():
    for step in (10, 2000):
        tiny.save(Path(f"checkpoint-{step}"), "bert", step)
    named = ps.probe(facts(12), {"before": "checkpoint-10", "after": "checkpoint-2000"}, **ASKED)
    typed = ps.probe(facts(12), ["before=checkpoint-10", "after=checkpoint-2000"], **ASKED)
    assert values(named, "Score", "model") == values(typed, "Score", "model")
    assert list(values(named, "Score", "model")) == ["before", "after"]
    study = ps.probe(facts(12), ["checkpoint-2000", "checkpoint-10"], **ASKED)
    [axes] = ps.figure(study, "checkpoints").axes
    assert (axes.get_xlabel(), list(axes.lines[0].get_xdata())) == ("N in checkpoint-N", [10, 2000])
    assert list(axes.lines[0].get_ydata()) == [
        100 * score for score in values(named, "Score", "model").values()
    ]


def test_a_revision_may_follow_the_model_s_name(monkeypatch):
    asked = []

    def load(name, device, dtype, revision):
        asked.append((name, revision))
        return tiny.build("bert", len(revision))

    monkeypatch.setattr(loading, "_load_named", load)
    monkeypatch.setattr(
        "promptsearch.backends.huggingface.comparing.opening.names_an_embedding_model", lambda *_: False
    )
    monkeypatch.setattr(loading, "_notes_on", lambda *_: loading.Notes())
    models = [ps.load_model(f"owner/model@step{step}") for step in (1, 100)]
    study = ps.probe(facts(12), models, **ASKED)
    assert asked == [("owner/model", "step1"), ("owner/model", "step100")]
    assert list(study.provenance.models) == ["owner/model@step1", "owner/model@step100"]
    assert "checkpoints" in [chart.name for chart in study.charts()]
    with pytest.raises(ps.ModelError, match="one revision"):
        ps.load_model("owner/model@step1", revision="step2")


@pytest.mark.parametrize(
    ("template", "negation"),
    [
        ("The capital of [X] is [Y] .", "The capital of [X] is not [Y] ."),
        ("[X] plays in [Y] position .", "[X] does not play in [Y] position ."),
        ("[X] used to work in [Y] .", "[X] did not use to work in [Y] ."),
        ("[X] has the position of [Y] .", "[X] does not have the position of [Y] ."),
        ("[X] has been living in [Y] .", "[X] has not been living in [Y] ."),
        ("[X] and [Y] are twin cities .", "[X] and [Y] are not twin cities ."),
        ("[X] can speak [Y] .", "[X] cannot speak [Y] ."),
        ("[X] plays music that is [Y] .", "[X] does not play music that is [Y] ."),
    ],
)
def test_a_template_is_negated_in_its_main_clause(template, negation):
    assert negated(ps.Template(template)).text == negation


@pytest.mark.parametrize("template", ["[X] in [Y]", "[X] is not in [Y] .", "[X] wurde in [Y] geboren ."])
def test_what_cannot_be_negated_is_refused_before_a_model_loads(template):
    with pytest.raises(ps.InputError, match="cannot be negated"):
        ps.probe(facts(6), "never loaded", template=template, answers=CITIES, recipes=["negated"])


def test_a_negated_template_stands_beside_the_share_of_answers_that_stay(tiny_bert):
    asked = {"template": "[X] is in [Y] .", "answers": CITIES, "recipes": ["negated"], "out": "study"}
    study = ps.probe(facts(40), tiny_bert, **asked)
    plain, denied = (
        [
            row["prediction"]
            for row in ps.evaluate(tiny_bert, text, test=facts(40), answers=CITIES).predictions
        ]
        for text in ("[X] is in [Y] .", "[X] is not in [Y] .")
    )
    assert values(study, "Same answer", "recipe") == {
        "negated": pytest.approx(np.mean(np.equal(plain, denied)))
    }
    assert "kassner2020" in ps.compare(study, format="bibtex")
    assert ps.probe(facts(40), tiny_bert, **asked).cost.queries == 0


def towns(numbers):
    """The first word tells the answer, so that a probe can learn it."""
    words = ["great", "awful", "near"]
    return [{"subject": f"{words[n % 3]} {n}", "object": CITIES[n % 3], "half": n % 2} for n in numbers]


def test_layers_set_a_probe_and_its_control_beside_the_prompt():
    model, tokenizer = tiny.build("bert")
    train, test = towns(range(100, 190)), towns(range(200, 245))
    options = {"template": "[X] is in [Y] .", "answers": CITIES[:3], "layers": True, "by": "half"}
    study = ps.probe(test, ps.load_model(model, tokenizer), train=train + test, **options)
    frame = study.to_frame("estimates").query("layer.notna() and group.isna() and relation.isna()")
    found = frame.pivot(index="layer", columns="measure", values="value")
    assert found["Logit lens"][2] == pytest.approx(study.summaries[0].score)

    def states(rows):
        batch = tokenizer([f"{row['subject']} is in [MASK] ." for row in rows], return_tensors="pt")
        with torch.no_grad():
            hidden = model(**batch, output_hidden_states=True).hidden_states[1]
        return hidden[batch.input_ids == tokenizer.mask_token_id].double().numpy()

    scaler = StandardScaler().fit(states(train))
    probe = RidgeClassifierCV(np.logspace(0, 5, 6)).fit(
        scaler.transform(states(train)), [row["object"] for row in train]
    )
    expected = probe.score(scaler.transform(states(test)), [row["object"] for row in test])
    assert found["Linear probe"][1] == pytest.approx(expected)
    assert expected > 0.6 > found["Probe on shuffled answers"].max()
    assert len(ps.figure(study, "layers").axes[0].lines) == 3 + 2


def test_a_probe_is_never_fitted_on_a_test_input(tiny_bert):
    write_jsonl(Path("rows.jsonl"), towns(range(60)))
    options = {"template": "[X] is in [Y] .", "answers": CITIES, "layers": True}
    with pytest.raises(ps.InputError, match="0 usable ones"):
        ps.probe("rows.jsonl", tiny_bert, train="rows.jsonl", limit=5, **options)
    assert ps.probe("rows.jsonl", tiny_bert, **options).summaries[0].scored == 18


def test_a_model_without_layers_is_refused():
    with pytest.raises(ps.ModelError, match="cannot show its layers"):
        ps.probe(facts(60), Simulated(SKILLS), layers=True, **ASKED)
