"""The default search for chat prompts, and the package gepa with the same models, rows and calls.

    python benchmarks/chat_prompts.py [ours] [gepa] [TASK ...]

WRITER may name a server that runs SmolLM2-1.7B-Instruct.
A search that is on record is not repeated.
"""

import json
import sys
from functools import cache
from types import SimpleNamespace
from typing import Any

import gepa
from classification_sets import held_out, label_names, shuffled_rows
from common import DATA, WRITER, load_writer, means, record, recorded

import promptsearch as ps
from promptsearch.metrics.answers import exact_match, normalised_with_signs

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LABELLED = ("snips", "trec", "agnews", "sst2")
WRITTEN = (
    "antonyms",
    "first_word_letter",
    "larger_animal",
    "negation",
    "singular_to_plural",
    "translation_en-de",
)
BESIDE_GEPA = ("snips", "agnews", "antonyms", "singular_to_plural")
TRAINING_ROWS, TEST_ROWS, MODEL_CALLS, WRITER_CALLS, REPLY_TOKENS = 150, 100, 1000, 20, 32
Rows = list[dict[str, Any]]
model = cache(lambda: ps.load_model(MODEL))
writer = cache(load_writer)


def rows_of(task: str, split: str) -> Rows:
    if task in LABELLED:
        table = held_out(task) if split == "test" else shuffled_rows(task, split, 0)
        rows = [{"input": text, "answer": label} for text, label in zip(table.text, table.label, strict=True)]
    else:
        rows = list(map(json.loads, (DATA / f"instructions/{task}/{split}.jsonl").read_text().splitlines()))
    return rows[: TEST_ROWS if split == "test" else TRAINING_ROWS]


def baseline(task: str) -> list[dict[str, str]]:
    return json.loads((DATA / f"chat_prompts/{task}.json").read_text())


def judging(task: str) -> dict[str, Any]:
    """Every prompt is judged by its replies, as it would be once exported."""
    labels = {"labels": label_names(task), "scoring": "reply"} if task in LABELLED else {}
    return labels | {"max_tokens": REPLY_TOKENS}


def tested(task: str, prompt: Any) -> ps.Result:
    test = rows_of(task, "test")
    return ps.evaluate(model(), prompt, baseline=baseline(task), test=test, controls="none", **judging(task))


def figures(result: ps.Result) -> dict[str, float]:
    scores = {"baseline": result.baselines.seed.accuracy, "result": result.metrics.accuracy}
    tokens = {"tokens": result.per_thousand.tokens, "baseline_tokens": result.baselines.per_thousand.tokens}
    return scores | {"gain": result.gain.value, "low": result.gain.low, "high": result.gain.high} | tokens


def ours(task: str) -> dict[str, Any]:
    """The winner is also tested without its demonstrations, which parts their share from the rest."""
    rows = {"train": rows_of(task, "train"), "test": rows_of(task, "test")}
    result = ps.search(
        model(), baseline(task), writer=WRITER, budget=MODEL_CALLS, plain=True, **rows, **judging(task)
    )
    steps, turns = (
        result.best_prompt.source.split("+")[0].split(">"),
        ps.Template(result.best_prompt.template).messages,
    )
    shares = dict.fromkeys(("rewriting", "format", "demonstrations"), 0.0)
    if steps[0] in ("rewriting", "format"):
        shares[steps[0]] = tested(task, [turns[0], *turns[-2:]]).gain.value
    shares["demonstrations"] = result.gain.value - sum(shares.values())
    calls = {"calls": result.cost.choosing, "writer_calls": result.generation["rewriting"]["replies"]}
    if task in LABELLED:
        shown = [turn["content"] for turn in ps.export(result) if turn["role"] == "assistant"]
        calls |= {
            "demonstrations_shown": len(shown),
            "valid_labels": sum(map(label_names(task).count, shown)),
        }
    return (
        figures(result)
        | shares
        | calls
        | {"origin": ">".join(steps), "asked": turns[-2]["content"], "reply": turns[-1]["content"]}
    )


class Adapter:
    """GEPA evolves the instruction of the user's message, and is told each right answer."""

    propose_new_texts = None

    def __init__(self, task: str) -> None:
        self.task, self.calls, self.writer_calls = task, 0, 0

    def prompt(self, candidate: dict[str, str]) -> list[dict[str, str]]:
        instruction = candidate["instruction"].translate(str.maketrans("{}[]", "()()"))
        return [baseline(self.task)[0], {"role": "user", "content": f"{instruction}\n[X]"}]

    def evaluate(self, batch: Rows, candidate: dict[str, str], capture_traces: bool = False) -> Any:
        self.calls += len(batch)
        answered = ps.Predictor.from_prompts(model(), self.prompt(candidate), **judging(self.task)).predict(
            batch
        )
        scores = [
            float(exact_match(row["prediction"] or "", [row["answer"]], normalised_with_signs))
            for row in answered
        ]
        traces = [
            {
                "Inputs": row["input"],
                "Generated Outputs": row["reply"],
                "Feedback": "Right."
                if score
                else f"Wrong. The right answer is: {row['answer'].replace('_', ' ')}",
            }
            for row, score in zip(answered, scores, strict=True)
        ]
        return gepa.EvaluationBatch([row["reply"] for row in answered], scores, traces)

    def make_reflective_dataset(self, candidate: Any, judged: Any, parts: Any) -> dict[str, Any]:
        return {"instruction": judged.trajectories}

    def write(self, request: str) -> str:
        self.writer_calls += 1
        sampling = {"max_tokens": 300, "temperature": 0.9, "seed": self.writer_calls}
        return next(ps.complete(writer(), [{"role": "user", "content": "[X]"}], [request], **sampling))[
            "completion"
        ]


def with_gepa(task: str) -> dict[str, Any]:
    adapter, rows = Adapter(task), rows_of(task, "train")
    found = gepa.optimize(
        {"instruction": baseline(task)[1]["content"].removesuffix("\n[X]")},
        trainset=rows[:100],
        valset=rows[100:],
        adapter=adapter,
        reflection_lm=adapter.write,
        max_metric_calls=MODEL_CALLS,
        stop_callbacks=lambda _: adapter.writer_calls >= WRITER_CALLS,
        logger=SimpleNamespace(log=print),
    )
    calls = {"calls": adapter.calls, "writer_calls": adapter.writer_calls}
    return figures(tested(task, adapter.prompt(found.best_candidate))) | calls | found.best_candidate


def add(method: str, task: str, found: dict[str, Any]) -> None:
    searches = recorded().get("searches", {})
    searches.setdefault(method, {})[task] = found

    def mean(runs: list[dict[str, Any]]) -> dict[str, float]:
        return {"tasks": len(runs)} | {
            key: value for key, value in means(runs).items() if key not in ("low", "high")
        }

    groups = {name: list(runs.values()) for name, runs in searches.items()}
    groups["ours_beside_gepa"] = [
        run for task, run in searches.get("ours", {}).items() if task in searches.get("gepa", {})
    ]
    record({"means": {name: mean(runs) for name, runs in groups.items() if runs}, "searches": searches})


if __name__ == "__main__":
    methods = {"ours": (ours, (*LABELLED, *WRITTEN)), "gepa": (with_gepa, BESIDE_GEPA)}
    for method in [name for name in methods if name in sys.argv] or methods:
        search, tasks = methods[method]
        for task in [name for name in tasks if name in sys.argv] or tasks:
            if task not in recorded().get("searches", {}).get(method, {}):
                add(method, task, search(task))
