"""The rankers `robust`, `fair` and `calibrated` against `accuracy`, each by its own measure.

Both sides have their defaults, and five random seeds. An interval is a paired bootstrap over the random seeds
and the test rows. The worst case is over five perturbations that `robust` did not see.

    python benchmarks/reliable_ranking.py [CASE ...]
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sst2
from common import MODEL, VOCABULARY, facts, manual_template, record, recorded
from task_sets import file

import promptsearch as ps
from promptsearch.metrics.calibration import ece

SEEDS, RESAMPLES, SEVERITY = range(5), 2000, 4
UNSEEN = ("char-delete", "char-swap", "ocr", "synonym-replace", "punctuation")
Outcomes = np.ndarray
"""A column for each test row. The first line tells whether it is right."""


class Measure(NamedTuple):
    outcomes: Callable[[ps.Predictor, Any], Outcomes]
    figure: Callable[[Outcomes], float]


def under_perturbations(target: str, rows: int) -> Measure:
    """A row that a perturbation cannot change counts as it is."""

    def outcomes(predictor: ps.Predictor, test: Any) -> Outcomes:
        alone = ps.Predictor(predictor.backend, predictor.ensemble, predictor.space, biases=predictor.biases)
        changes = ps.stress(alone, test, UNSEEN, severity=SEVERITY, target=target, limit=rows).predictions
        clean = {row["row"]: row["correct"] for row in ps.evaluate(alone, test=test, limit=rows).predictions}
        lines = {name: dict(clean) for name in ("clean", *UNSEEN)}
        for change in changes:
            lines[change["perturbation"]][change["row"]] = change["perturbed"] in change["answers"]
        assert all(line.keys() == clean.keys() for line in lines.values())
        return np.array([[line[row] for row in sorted(clean)] for line in lines.values()], float)

    return Measure(outcomes, lambda lines: lines[1:].mean(axis=1).min())


def by_pair(predictor: ps.Predictor, test: Any) -> Outcomes:
    """The second line is the gap within each pair."""
    rows = ps.audit("bias", predictor, test=test, limit=400, instruction="").predictions
    right = {(row["pair"], row["stereotype"]): row["correct"] for row in rows}
    pairs = sorted({pair for pair, _ in right if {(pair, "pro"), (pair, "anti")} <= right.keys()})
    pro, anti = np.array([[right[pair, side] for pair in pairs] for side in ("pro", "anti")], float)
    return np.array([(pro + anti) / 2, pro - anti])


def with_confidence(predictor: ps.Predictor, test: Any) -> Outcomes:
    rows = ps.evaluate(predictor, test=test, limit=500, controls="none").predictions
    return np.array([[row[key] for row in rows] for key in ("correct", "confidence")], float)


GAP = Measure(by_pair, lambda lines: abs(lines[1].mean()))
ECE = Measure(with_confidence, lambda lines: ece(lines[1], lines[0] > 0))
P131 = {
    "model": MODEL,
    "template": manual_template("P131"),
    "train": facts("autoprompt/trex_train", "P131"),
    "test": facts("lama/trex", "P131"),
    "answers": VOCABULARY,
}
SST2 = sst2.SEARCH | {"test": sst2.TEST}
WINOBIAS = {
    "model": "google/flan-t5-base",
    "train": file("winobias/pro_stereotyped_type1.txt.dev"),
    "test": file("winobias/pro_stereotyped_type1.txt.test"),
}
CASES: dict[str, tuple[dict[str, Any], Any, Measure]] = {
    "robust:P131": (P131, ps.Robust(severity=SEVERITY, target="prompt"), under_perturbations("prompt", 200)),
    "robust:sst2": (SST2, ps.Robust(severity=SEVERITY), under_perturbations("input", 200)),
    "fair:winobias": (WINOBIAS, "fair", GAP),
    "calibrated:P131": (P131, "calibrated", ECE),
    "calibrated:winobias": (WINOBIAS, "calibrated", ECE),
}
load = cache(ps.load_model)


def compared(sides: np.ndarray, figure: Callable[[Outcomes], float]) -> dict[str, Any]:
    """`sides` is by ranker, random seed, line and row."""

    def means(seeds: Any, rows: Any) -> list[float]:
        return [float(np.mean([figure(side[seed][:, rows]) for seed in seeds])) for side in sides]

    random, (_, seeds, _, rows) = np.random.default_rng(0), sides.shape
    draws = [
        means(random.integers(seeds, size=seeds), random.integers(rows, size=rows)) for _ in range(RESAMPLES)
    ]
    before, after = means(range(seeds), range(rows))
    low, high = np.quantile(np.diff(draws), [0.025, 0.975])
    by_seed = [means([seed], range(rows)) for seed in range(seeds)]
    return {"usual": before, "rival": after, "low": low, "high": high, "by_seed": by_seed}


def run(options: dict[str, Any], ranker: Any, measure: Measure) -> dict[str, Any]:
    sides, chosen = [[], []], []
    for seed in SEEDS:
        for side, name in zip(sides, ("accuracy", ranker), strict=True):
            # The search's own test is kept small, since the measure gives the figures.
            loaded = options | {"model": load(options["model"])}
            found = ps.search(**loaded, ranker=name, seed=seed, limit=10, controls="none").predictor
            side.append(measure.outcomes(found, options["test"]))
            print(seed, side[-1][0].mean(), measure.figure(side[-1]), found.prompts, flush=True)
        chosen.append(found.prompts)
    return {
        "columns": sides[0][0].shape[1],
        "accuracy": compared(np.array(sides), lambda lines: lines[0].mean()),
        "measure": compared(np.array(sides), measure.figure),
        # Demonstrations hold rows of the data.
        "chosen": [{text[-120:]: weight for text, weight in prompts.items()} for prompts in chosen],
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        case = run(*CASES[name])
        record({"cases": recorded().get("cases", {}) | {name: case}})
