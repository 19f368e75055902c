"""What a result claims: its verdict, its caveats in every format, and the name of its score."""

import base64
import csv
import io
import json
import random
import re
from pathlib import Path

import pytest

import promptsearch as ps
from tests import sweeping
from tests.scripted import SAMPLES, Scripted
from tests.servers import serving
from tests.support import CITIES, facts, search, write_jsonl

OWN = ps.Task("own", "[X] [Y]", metric="exact_match")
QUESTIONS = [{"input": f"q{number}", "answer": "yes" if number else "no"} for number in range(20)]


def test_the_commonest_test_answer_is_named_when_it_is_ahead():
    model = Scripted(lambda text: "Paris" if re.match(r"s[0-7] ", text) else "Rome")
    rows = [{"subject": f"s{number}", "object": "Paris"} for number in range(20)]
    for controls in ("cheap", "none"):
        result = ps.evaluate(model, "[X] in [Y]", test=rows, answers=CITIES, controls=controls)
        assert (result.metrics.accuracy, result.baselines.test_majority.accuracy) == (0.4, 1)
        assert result.verdict == "The result is behind always giving the commonest test answer."


@pytest.mark.parametrize("rival", ["[X] b [Y]", "[X] a [Y] ."])
def test_a_control_that_is_ahead_is_named_though_there_is_no_gain(rival):
    def rows(start):
        return [{"text": f"{'xy'[n % 2]} {n}", "label": "xy"[n % 2]} for n in range(start, start + 60)]

    model = Scripted(lambda text: random.Random(text.rstrip(" .")).choice("xy"))
    options = {"labels": "x,y", "words": 1, "calibrate": "none", "refit": False}
    result = ps.search(model, "[X] a [Y]", prompts=[rival], train=rows(0), test=rows(100), **options)
    assert result.controls["naive_bayes"].accuracy == 1
    assert re.search("; the result is behind .*naive Bayes", result.verdict)


def test_a_gain_that_a_constant_answer_has_too_is_not_called_real():
    def rows(start):
        return [{"text": f"t{n}", "label": "xy"[n % 10 == 0]} for n in range(start, start + 300)]

    model = Scripted(lambda text: dict(zip("xy", random.Random(text).sample([0.4, 0.6], 2), strict=True)))
    options = {"labels": "x,y", "words": 1, "prior": True, "calibrate": "none"}
    result = ps.search(model, "[X] a [Y]", prompts=["[X] b [Y]"], train=rows(0), test=rows(1000), **options)
    assert (result.gain.low > 0.2, result.metrics.accuracy) == (True, 0.9)
    assert "real" not in result.verdict
    assert "could be had with one constant answer" in result.verdict


def test_written_answers_have_a_constant_baseline_too():
    model = Scripted(lambda text: "yes" if re.match(r"q[1-9] b", text) else "maybe")
    result = ps.evaluate(model, "[X] b [Y]", baseline="[X] a [Y]", task=OWN, test=QUESTIONS)
    assert (result.gain.value, result.baselines.constant_reply.exact_match) == (0.45, 0.95)
    assert result.verdict.endswith(
        "constant answer; the result is behind always giving the commonest test answer."
    )


def text_of(export, form):
    if form == "csv":
        rows = list(csv.reader(io.StringIO(export)))
        assert len(set(map(len, rows))) == 1
        return " ".join(rows[1])
    return export.replace("\\", "")


@pytest.mark.parametrize("form", ["csv", "markdown", "latex"])
def test_every_format_carries_every_caveat(form):
    one, other = search(), search(test=[*facts(50, 2000), {"subject": "s1", "object": "Atlantis"}])
    export = ps.compare([one, other], format=form)
    for caveat in (
        "were tested on different rows",
        "Run 2: Skipped 1 of 51 test rows",
        f"Run 1: {one.verdict}",
    ):
        assert caveat in text_of(export, form)
    downloads = re.findall(r'base64,([^"]+)"', ps.compare([one, other]))
    assert export in [base64.b64decode(each).decode("utf-8-sig") for each in downloads]
    assert "Skipped 1 of 51" in text_of(ps.compare(other, format=form, table="prompts"), form)


@pytest.mark.parametrize("form", ["csv", "markdown", "latex"])
def test_studies_and_sweeps_export_their_caveats(form):
    rows = [{"text": "a film", "label": "x"}, {"text": "", "label": "x"}]
    study = ps.stress(lambda texts: ["x"] * len(texts), rows, "keyboard")
    assert all(
        each in text_of(ps.compare(study, format=form), form) for each in (study.verdict, "Skipped 1 row")
    )
    sweeping.write_recipe()
    write_jsonl(Path("test.jsonl"), [*facts(30, 1000), {"subject": "s1", "object": "Atlantis"}])
    export = text_of(ps.compare(sweeping.sweep(1), format=form), form)
    assert all(each in export for each in ("partly the luckiest", "Skipped 1 of 31 test rows"))


def test_a_reply_that_is_all_thought_is_an_error_that_shows_it(cli):
    message = {"content": "", "reasoning_content": "Let me think about q."}
    write_jsonl(Path("rows.jsonl"), [{"question": "q", "answer": "a"}])
    with serving("chat") as server:
        server.fault = lambda request: (
            "messages" in request and (200, {"choices": [{"message": message}]}, {})
        )
        ran = cli("evaluate", "--task", "questions", "--test", "rows.jsonl", "--model", server.name)
    assert ran.exit_code == 2
    assert all(
        each in " ".join(ran.stderr.split()) for each in ("reasoning_content", "Let me think about q.")
    )


ENTITIES = SAMPLES / "entities.conll"


def predictor_of(model):
    return ps.Predictor.from_prompts(model, task="entities")


@pytest.mark.parametrize(
    "run",
    [
        lambda model: ps.evaluate(model, task="entities", test=ENTITIES),
        lambda model: ps.search(model, task="entities", train=ENTITIES, generators=[]),
        lambda model: ps.stress(predictor_of(model), ENTITIES, "keyboard"),
        lambda model: ps.protocol(sets=[{"test": ENTITIES, "perturb": []}], models=[model]),
        lambda model: ps.audit("calibration", predictor_of(model), test=ENTITIES),
        lambda model: ps.entity_study(model, ENTITIES, "typo"),
    ],
)
def test_a_run_in_which_no_reply_can_be_read_has_no_score(run):
    with pytest.raises(ps.ModelError, match=r"No answer could be read.*'I would rather not'"):
        run(Scripted(lambda _: "I would rather not"))


class Lenient(ps.Task):
    def score(self, answer, true):
        return 0.25


def test_a_task_s_own_score_goes_by_its_own_name():
    result = ps.evaluate(Scripted(lambda _: "yes"), task=Lenient("own", "[X] [Y]"), test=QUESTIONS)
    result.save("run")
    stored = json.loads(Path("run/result.json").read_text())
    assert (stored["format"], stored["recipe"]["metric"]) == (3, "score")
    assert (stored["metrics"]["score"], result.metrics.f1) == (0.25, None)
    assert "F1" not in ps.compare("run", format="markdown", table="scores")


class Parsing(ps.Task):
    def parse(self, reply):
        return reply.strip() or None


@pytest.mark.parametrize(
    "task",
    [Parsing("own", "[X] [Y]", metric="exact_match"), ps.Task("own", "[X] [Y]", labels="yes,no", null="no")],
)
def test_any_task_is_held_against_one_constant_answer(task):
    half_right = Scripted(lambda text: "yes" if re.match(r"q\d good", text) else "no")
    result = ps.evaluate(half_right, "[X] good [Y]", baseline="[X] bad [Y]", task=task, test=QUESTIONS)
    assert result.gain.low > 0
    assert "behind always giving the commonest test answer" in result.verdict


def test_a_baseline_that_cannot_be_read_is_named():
    model = Scripted(lambda text: "yes" * ("good" in text))
    result = ps.evaluate(model, "[X] good [Y]", baseline="[X] bad [Y]", task=OWN, test=QUESTIONS)
    assert "The baseline template has no answer in 20 test rows" in " ".join(result.warnings)
