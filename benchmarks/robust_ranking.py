"""Does ranking under three perturbations give a better worst case than ranking by accuracy?

Both rankers choose one of the same candidates on the same training rows. The worst case is taken on test
rows, over those three perturbations and over five that neither ranker saw. A row that a perturbation cannot
change counts as it is, so that every score is on the same rows.

    python benchmarks/robust_ranking.py [sst2] [P131]
"""

import sys
from typing import Any

import numpy as np
import sst2
from common import MODEL, VOCABULARY, facts, manual_template, record, recorded

import promptsearch as ps

SEEN = ("keyboard", "word-swap", "word-delete")
UNSEEN = ("char-delete", "char-swap", "ocr", "synonym-replace", "punctuation")
SEVERITY, RESAMPLES, TEXTS_PER_PASS = 4, 2000, 1000
CASES: dict[str, dict[str, Any]] = {
    "sst2": {
        "target": "input",
        "test": sst2.TEST,
        "search": {**sst2.SEARCH, "words": 1},
    },
    "P131": {
        "target": "prompt",
        "test": facts("lama/trex", "P131"),
        "search": {
            "model": MODEL,
            "template": manual_template("P131"),
            "prompts": facts("lpaqa/prompts/mine", "P131"),
            "train": facts("lpaqa/trex_train", "P131"),
            "answers": VOCABULARY,
        },
    },
}


def outcomes(predictor: ps.Predictor, case: dict[str, Any]) -> dict[str, np.ndarray]:
    """Whether each test row is right, clean and under each perturbation."""
    alone = ps.Predictor(predictor.backend, predictor.ensemble, predictor.space, biases=predictor.biases)
    changes = ps.stress(
        alone, case["test"], SEEN + UNSEEN, severity=SEVERITY, target=case["target"], limit=sst2.TEST_ROWS
    ).predictions
    clean = {each["row"]: each["clean"] in each["answers"] for each in changes}
    rows = {name: dict(clean) for name in ("clean", *SEEN, *UNSEEN)}
    for each in changes:
        rows[each["perturbation"]][each["row"]] = each["perturbed"] in each["answers"]
    return {name: np.array([own[row] for row in sorted(own)], float) for name, own in rows.items()}


def compared(sides: dict[str, dict[str, np.ndarray]], names: tuple[str, ...]) -> dict[str, float]:
    """The worst cases, and a paired bootstrap interval on their difference."""
    tables = {side: np.array([own[name] for name in names]) for side, own in sides.items()}
    rows = tables["robust"].shape[1]
    draws = np.random.default_rng(0).integers(rows, size=(RESAMPLES, rows))
    worst = {side: table[:, draws].mean(axis=2).min(axis=0) for side, table in tables.items()}
    low, high = np.quantile(worst["robust"] - worst["accuracy"], [0.025, 0.975])
    values = {side: table.mean(axis=1).min() for side, table in tables.items()}
    return values | {"difference": values["robust"] - values["accuracy"], "low": low, "high": high}


cases = recorded().get("cases", {})
for name in sys.argv[1:] or CASES:
    case = CASES[name]
    robust = ps.Robust(SEEN, severity=SEVERITY, target=case["target"])
    # Both see as many rows of each candidate, so the robust ranker needs four times the texts.
    found = {
        side: ps.search(
            **case["search"],
            test=case["test"],
            limit=sst2.TEST_ROWS,
            ranker=ranker,
            ensembler="top-1",
            budget=TEXTS_PER_PASS * passes,
            validation=0,
            controls="none",
        )
        for side, ranker, passes in (("accuracy", "accuracy", 1), ("robust", robust, robust.passes))
    }
    sides = {side: outcomes(result.predictor, case) for side, result in found.items()}
    cases[name] = {
        "target": case["target"],
        "rows": len(sides["robust"]["clean"]),
        "candidates": len(found["robust"].prompts),
        "chosen": {side: next(iter(result.predictor.prompts)) for side, result in found.items()},
        "accuracies": {side: {key: rows.mean() for key, rows in own.items()} for side, own in sides.items()},
        "clean": compared(sides, ("clean",)),
        "worst_seen": compared(sides, SEEN),
        "worst_unseen": compared(sides, UNSEEN),
    }
    record({"severity": SEVERITY, "cases": cases})
