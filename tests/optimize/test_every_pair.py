"""Kinds of task by kinds of back end by commands: each pair runs, or is refused with its reason."""

import re
import zlib

import numpy as np
import pytest
from scipy.special import log_softmax

import promptsearch as ps
from promptsearch.config.recipe import PLAN_OPTIONS
from tests import tiny

WORDS = ["awful", "great"]


def rows(count, start=0):
    numbers = range(start, start + count)
    return [
        {"input": f"town {number} {WORDS[number % 2]}", "answer": WORDS[number % 2]} for number in numbers
    ]


def noise(text):
    return zlib.crc32(text.encode()) / 2**32


class Scoring(ps.Backend):
    """It gives logprobs, and does not write."""

    name = "scoring"

    def fingerprint(self):
        return self.name

    def logprobs(self, clozes, answers):
        logits = [
            [noise(cloze.text + word) + cloze.text.count(word) / 2 for word in answers] for cloze in clozes
        ]
        return log_softmax(np.array(logits), axis=1)


class Writing(ps.Backend):
    """It writes and takes messages, as a server without logprobs does."""

    name, abilities = "writing", frozenset({"chat"})

    def fingerprint(self):
        return self.name

    def write(self, cloze, decoding):
        seen = re.findall(r"\d (awful|great)", cloze.text)
        return seen[-1] if seen and noise(cloze.text) < 0.8 else "great"


class Both(Scoring, Writing):
    name, abilities = "both", frozenset({"chat"})


MESSAGES = [{"role": "user", "content": "Is it awful or great?\n[X]"}]
TASKS = {
    "facts": {"template": "[X] is [Y] .", "answers": WORDS},
    "labels": {"template": "[X] . It was [Y] .", "labels": WORDS},
    "names": {"labels": WORDS},
    "own labels": {"task": ps.Task("own", ["[X] So: [Y]", "[X] Say: [Y]"], labels=WORDS)},
    "written": {"task": ps.Task("own", ["[X] So: [Y]", "[X] Say: [Y]"], max_tokens=2)},
    "messages with labels": {"template": MESSAGES, "labels": WORDS},
    "messages with answers": {"template": MESSAGES, "answers": WORDS},
    "free replies": {"template": MESSAGES},
}
MODELS = ("masked", "embedding", "scoring", "writing", "both")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    masked, embedding = tmp_path_factory.mktemp("masked"), tmp_path_factory.mktemp("embedding")
    loaded = {
        "masked": ps.load_model(tiny.save(masked)),
        "embedding": ps.load_model(tiny.save_embedder(embedding)),
    }
    return loaded | {model.name: model for model in (Scoring(), Writing(), Both())}


def searching(model, task, models):
    """Two given rivals take the place of the default generators, whose own tests are elsewhere."""
    is_chat = task.get("template") == MESSAGES
    rivals = [
        [{"role": "user", "content": f"{word}: [X]"}] if is_chat else f"[X] {word} [Y]"
        for word in ("of", "in")
    ]
    options = {"model": model, "train": rows(40), "test": rows(6, 100), "prompts": rivals, "controls": "none"}
    return options | task | {"word_model": models["masked"]}


def predictor_of(model, task):
    return ps.Predictor.from_prompts(model, **task)


def scores_of(model, task):
    options = {key: value for key, value in task.items() if key != "template"}
    return ps.score(model, task.get("template", "[X] [Y]"), rows(2), **options)


COMMANDS = {
    "search": lambda model, task, models: ps.search(**searching(model, task, models)).gain,
    "dry run": lambda model, task, models: ps.search(**searching(model, task, models), dry_run=True).estimate,
    "evaluate": lambda model, task, _: ps.evaluate(model, test=rows(4), **task).metrics,
    "predict": lambda model, task, _: predictor_of(model, task).predict(rows(2))[1]["prediction"],
    "score": lambda model, task, _: scores_of(model, task).ranks.all(),
    "stress": lambda model, task, _: ps.stress(predictor_of(model, task), rows(4), "word-swap").perturbations,
    "probe": lambda model, task, _: ps.probe({"own": {"test": rows(4), **task}}, [model]).scores,
}


def reason_for_refusing(task, model, command):
    writes, takes_messages = model in ("writing", "both"), model in ("writing", "both")
    is_written = task in ("written", "free replies")
    if command == "score" and is_written:
        return "are written, so they have no logprobs"
    if is_written and not writes:
        return "needs a causal or sequence-to-sequence model"
    if "messages" in task and not takes_messages:
        return "Messages need an instruct model"
    if command == "score" and model == "writing":
        return "read from replies, so they have no logprobs"
    return None


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("task", TASKS)
def test_each_command_runs_or_is_refused_with_its_reason(task, model, models):
    for command, run in COMMANDS.items():
        if reason := reason_for_refusing(task, model, command):
            with pytest.raises(ps.PromptsearchError, match=reason):
                run(models[model], TASKS[task], models)
        else:
            assert run(models[model], TASKS[task], models), command


def outcome(result):
    return (
        result.predictor.prompts,
        result.gain,
        [(entry.stage, entry.texts) for entry in result.stages if not entry.left_out],
    )


@pytest.mark.parametrize(
    ("task", "model"),
    [(task, model) for task in TASKS for model in MODELS if not reason_for_refusing(task, model, "search")],
)
def test_giving_an_option_its_resolved_value_changes_nothing(task, model, models):
    options = searching(models[model], TASKS[task], models)
    first = ps.search(**options)
    others = ("preset", "budget", "scoring", "match", "seed", "max_tokens", "oracle")
    resolved = {key: getattr(first.recipe, key) for key in (*PLAN_OPTIONS, *others)} | {"shots": 0}
    assert outcome(ps.search(**options | resolved)) == outcome(first)

    # A record holds defaults too, which nobody gave.
    in_memory = {key: options[key] for key in ("model", "train", "test", "prompts", "word_model")}
    again = ps.run_recipe(first.recipe, **in_memory | TASKS[task])
    assert (outcome(again), again.warnings) == (outcome(first), first.warnings)

    # One at a time, and with the default generators, it is enough that the plan stays.
    usual = ps.plan(**options | {"prompts": None})
    tables = [stage.as_table() for stage in usual.stages]
    fields = {key: value for table in tables for key, value in table.items() if key in PLAN_OPTIONS}
    if fields["rounds"] == 1:
        del fields["refiners"]  # The run records none, and to name some is to ask for a second round.
    for key, value in (fields | {"shots": 0, "preset": "standard"}).items():
        assert [stage.as_table() for stage in usual.replace(**{key: value}).stages] == tables, key
