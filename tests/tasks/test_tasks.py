import json
import re

import pytest

import promptsearch as ps
from promptsearch.tasks.registry import TASKS
from tests import tiny
from tests.scripted import SAMPLES, Scripted
from tests.support import read_jsonl, write_jsonl


def questions(count, start=0):
    return [
        {
            "context": f"Town {at} lies on river r{at} today.",
            "question": "Which river?",
            "answers": [f"r{at}"],
        }
        for at in range(start, start + count)
    ]


def reader(text):
    """Right under #sharp and for the task's last template, half right under #wordy, and else wrong."""
    river = re.findall(r"r\d+", text)[-1]
    return (
        river
        if "#sharp" in text or "shortest" in text
        else f"on river {river}"
        if "#wordy" in text
        else "Town"
    )


def worded(*tags):
    return [f"#{tag} [X] {{question}} [Y]" for tag in tags]


def search(**options):
    defaults = {"task": "reading", "train": questions(60), "test": questions(30, 100), "generators": []}
    return ps.search(Scripted(reader), **defaults | options)


@pytest.mark.parametrize("name", sorted(TASKS.keys() - {"questions", "choice", "free-reply"}))
def test_every_task_runs_with_its_three_templates_and_a_demonstration(name):
    [path], model = SAMPLES.glob(f"{name}.*"), Scripted(lambda text: ".: noun" if name == "pos" else "none")
    result = ps.evaluate(model, task=name, test=path, train=path, shots=1, limit=2, controls="none")
    assert (result.recipe.task, len(result.prompts), result.rows.scored) == (name, 3, 2)
    own = {row["input"] for row in result.predictions}
    assert all(any(each in text for each in own) and "\n\n" in text for text in model.asked)


def test_a_search_ranks_written_answers_by_f1():
    result = search(template=worded("seed")[0], prompts=worded("wordy", "sharp"), ensembler="top-1")
    assert [(each.template[:6], each.score) for each in result.prompts] == [
        ("#sharp", 1),
        ("#wordy", 0.5),
        ("#seed ", 0),
    ]
    assert (result.metrics.f1, result.baselines.seed.f1, result.recipe.metric) == (1, 0, "f1")
    assert result.gain.low > 0.8
    assert result.validation.beats_seed


def test_without_a_seed_the_best_of_the_task_s_templates_is_the_baseline():
    result = search(prompts=worded("wordy"))
    assert result.recipe.template == TASKS["reading"].templates[2]
    assert (result.baselines.seed.f1, result.gain.value) == (1, 0)


def test_a_search_on_labels_calibrates_a_word_that_never_wins():
    words, labels = ["yes", "maybe", "no"], ["entailment", "neutral", "contradiction"]
    rows = [
        {"premise": f"p{at} is {words[at % 3]}!", "hypothesis": "h", "label": labels[at % 3]}
        for at in range(150)
    ]

    def shy_of_maybe(text):
        return {
            each: (0.5 if f"is {each}!" in text else 0.1) / (100 if each == "maybe" else 1) for each in words
        }

    result = ps.search(
        Scripted(shy_of_maybe), train=rows[:120], test=[*rows[120:-2], rows[-1]], generators=[]
    )
    assert (result.baselines.seed.accuracy, result.metrics.accuracy) == pytest.approx((20 / 29, 1))
    assert result.controls["uniform_answers"].gain.value == pytest.approx(1 / 3)


def test_two_numbered_labels_for_inference_are_queried_and_can_be_named():
    rows = [{"premise": f"p{at}", "hypothesis": "h", "label": at % 2} for at in range(20)]
    model = Scripted(lambda text: "no")
    with pytest.raises(ps.InputError, match="labels='0=yes,1=no'"):
        ps.evaluate(model, test=rows)
    assert ps.evaluate(model, test=rows, labels="0=yes,1=no").metrics.accuracy == 0.5


def test_a_budget_holds_for_written_answers_and_a_dry_run_foresees_it():
    options = {"prompts": worded(*"abcdefgh"), "budget": 200}
    assert 100 < search(**options).cost.choosing <= 200
    assert 100 < search(dry_run=True, **options).estimate.choosing <= 200


def test_written_answers_are_ensembled_by_weighted_vote():
    model = Scripted(lambda text: {"a": "The Nile", "b": "Rhine", "c": "nile!", "d": ""}[text[1]])

    def vote(*weights):
        prompts = dict(zip(worded(*"abcd"), weights, strict=True))
        [row] = ps.Predictor.from_prompts(model, prompts=prompts, task="reading").predict(questions(1))
        return row["prediction"], row["confidence"]

    assert vote(2, 3, 2, 3) == ("The Nile", pytest.approx(0.4 * 0.5))
    assert vote(1, 3, 1, 5) == ("Rhine", pytest.approx(0.3 * 0.5))


def test_entities_are_voted_on_one_by_one():
    replies = {"a": "Al: person; Reno: location", "b": "Al: person; in: location", "c": "Reno: location"}
    predictor = ps.Predictor.from_prompts(
        Scripted(lambda text: replies[text[0]]),
        prompts=[f"{each} [X] [Y]" for each in "abc"],
        task="entities",
    )
    assert [each["entity"] for each in predictor.predict(["Al in Reno"])[0]["prediction"]] == ["Al", "Reno"]


@pytest.mark.parametrize(
    ("has_braces", "shown"), [(True, '[{"entity": "Al", "type": "person"}]'), (False, "Al: person")]
)
def test_a_model_without_braces_gets_the_line_format(has_braces, shown):
    model, rows = (
        Scripted(lambda text: shown, has_braces=has_braces),
        [{"tokens": "Al ran", "tags": "B-PER O"}],
    )
    result = ps.evaluate(
        model, task="entities", test=[{"tokens": "Al sat", "tags": "B-PER O"}], train=rows, shots=1
    )
    assert all(shown in text and ("JSON" in text) == has_braces for text in model.asked)
    assert result.metrics.f1 == 1


def test_labels_pick_the_types_of_entity():
    rows = [{"tokens": "Al left Reno", "tags": "B-PER O B-LOC"}]
    assert (
        ps.evaluate(
            Scripted(lambda _: "Al: human"), task="entities", labels="per=human", test=rows
        ).metrics.f1
        == 1
    )


@pytest.mark.parametrize(
    ("name", "reply"),
    [("entities", "Paris: location"), ("pos", "The: determiner"), ("relation", "no relation")],
)
def test_a_saved_predictor_keeps_its_task_s_labels_and_format(name, reply):
    [path], model = SAMPLES.glob(f"{name}.*"), Scripted(lambda text: reply, has_braces=False)
    made = ps.evaluate(model, task=name, test=path, train=path, shots=1).predictor
    made.save("p.json")
    model.asked.clear()
    before, asked = made.predict(path), list(model.asked)
    assert ps.Predictor.load("p.json", model).predict(path) == before
    assert model.asked == 2 * asked


def test_a_run_of_a_task_is_saved_reported_and_applied(cli, tmp_path):
    result = search(template=worded("seed")[0], prompts=worded("wordy"), ensembler="top-1")
    result.save("run")
    loaded = ps.Predictor.load("run", result.predictor.backend)
    assert loaded.predict(questions(1))[0]["prediction"] == "on river r0"
    assert "| Result | 50.0 | 0.0 |" in cli("report", "run", "--table", "scores").stdout
    assert "Which river? | Town 100" in (tmp_path / "run/report.html").read_text()


def test_a_recipe_defines_a_task_that_a_sweep_can_tune(tmp_path):
    write_jsonl(
        tmp_path / "train.jsonl",
        [{"text": row["context"], "answer": row["answers"]} for row in questions(120)],
    )
    (tmp_path / "own.toml").write_text(
        'train = "train.jsonl"\ngenerators = []\nprompts = ["#sharp [X] [Y]"]\n'
        '[task]\nname = "rivers"\ntemplates = ["#seed [X] [Y]", "#wordy [X] [Y]"]\nmetric = "f1"\n'
        "[sweep]\ntop_k = [1, 2]\n"
    )
    model = Scripted(reader)
    result = ps.run_recipe("own.toml", model=model)
    assert (result.recipe.task, result.baselines.seed.f1, result.metrics.f1) == ("rivers", 0.5, 1)
    swept = ps.sweep("own.toml", trials=2, model=model, out="swept")
    assert [each.values for each in swept.trials] == [[1], [1]]


class Sums(ps.Task):
    def parse(self, reply):
        return int(found[0]) if (found := re.search(r"\d+", reply)) else None

    def score(self, answer, true):
        return float(abs(answer - int(true[0])) <= 1)


def test_a_small_class_defines_a_task():
    task, model = Sums("sums", ["[X] = [Y]"]), Scripted(lambda text: "?" if "9" in text else "about 5")
    result = ps.evaluate(
        model, task=task, test=[{"text": f"{at}+2", "answer": at + 2} for at in (2, 3, 7, 9)]
    )
    assert (result.metrics.accuracy, result.rows.unparsed) == (0.5, 1)
    result.predictor.save("sums.json")
    with pytest.raises(ps.InputError, match="of the class Sums"):
        ps.Predictor.load("sums.json", model)
    assert ps.Predictor.load("sums.json", model, task=task).predict(["1+1"])[0]["prediction"] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ensembler": "learned"}, "are written. Drop or change `ensemble`"),
        ({"calibrate": "batch"}, "are written. Drop or change `calibrate`"),
        ({"labels": "a,b"}, "takes no `labels`"),
        ({"task": "readin"}, "Did you mean reading"),
        ({"task": {"templates": ["[X] [Y]"], "metrc": "f1"}}, "Did you mean metric"),
        ({"task": {"templates": ["[X] [Y]"], "labels": "a,b", "metric": "f1"}}, "name the null one"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(ps.InputError, match=message):
        search(prompts=worded("a"), **options)


def test_a_masked_model_is_refused_for_written_answers(tiny_bert):
    with pytest.raises(ps.ModelError, match="cannot generate"):
        ps.evaluate(tiny_bert, task="reading", test=questions(2))


def test_the_commands_find_the_task_in_the_file(cli, tmp_path):
    model = tiny.save(tmp_path / "t5", "t5")
    flags = ["--model", model, "--template", "{question} [X] [Y]"]
    ran = cli("evaluate", "--test", SAMPLES / "reading.json", "--limit", 2, *flags)
    assert all(each in ran.stdout for each in ("Task: reading, judged by F1", "unparsed", "Exact match"))
    assert {"prediction", "reply"} <= read_jsonl(cli("predict", SAMPLES / "reading.json", *flags).stdout)[
        0
    ].keys()


@pytest.mark.real
def test_flan_t5_reads_and_infers_with_our_templates():
    model = ps.load_model("google/flan-t5-small")
    assert ps.evaluate(model, test=SAMPLES / "reading.json", limit=6).metrics.f1 > 0.5
    inferred = ps.evaluate(model, test=SAMPLES / "inference.tsv", controls="none")
    assert inferred.metrics.accuracy > 1 / 3
    assert json.dumps(inferred.to_dict())
