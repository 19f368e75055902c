"""On a simulated model: how often a gain is claimed where there is none, and found where there is one.

python benchmarks/significance.py [useless] [equals] [standard] [thorough]
"""

import sys
import zlib
from functools import partial

import numpy as np
from common import record, recorded

import promptsearch as ps
from promptsearch.backends.base import Scored

REPEATS = 1000
ANSWERS = tuple("abcdef")
ROWS = 1000
BETTER = 17


class Simulated:
    """Row r under "[X] t [Y]" is right with template t's own probability, whatever the others do."""

    name, abilities, answer_first = "simulated", frozenset({"score"}), "free"

    def __init__(self, skills: np.ndarray, seed: int) -> None:
        random, size = np.random.default_rng(seed), (len(skills), ROWS)
        truth = np.arange(ROWS) % len(ANSWERS)
        wrong = (truth + random.integers(1, len(ANSWERS), size)) % len(ANSWERS)
        top = np.where(random.random(size) < skills[:, None], truth, wrong)
        self.scores = (random.random((*size, len(ANSWERS))) + 2 * np.eye(len(ANSWERS))[top]).astype("f")

    def settings(self):
        return {}

    def fingerprint(self):
        return str(zlib.crc32(self.scores))

    def scored_by(self, scoring):
        return self

    def spell(self, answers):
        return list(answers)

    def count_texts(self, clozes, answers):
        return [1] * len(clozes)

    def score(self, clozes, answers, memo):
        memo.store({cloze.text.encode(): b"" for cloze in clozes})
        return (Scored(self.scores[int(t), int(r)]) for r, t in (cloze.text.split() for cloze in clozes))


def search(skills: np.ndarray, training_rows: int, seed: int, **options: object) -> ps.Result:
    rows = [{"x": str(row), "y": ANSWERS[row % len(ANSWERS)]} for row in range(ROWS)]
    return ps.search(
        Simulated(skills, seed),
        "[X] 0 [Y]",
        prompts=[f"[X] {number} [Y]" for number in range(1, len(skills))],
        train=rows[:training_rows],
        test=rows[500:],
        answers=ANSWERS,
        controls="none",
        seed=seed,
        cache_gb=0,
        **options,
    )


def among_useless() -> dict[str, float]:
    chance = np.full(200, 1 / len(ANSWERS))
    return {"claimed": np.mean([search(chance, 30, seed).gain.low > 0 for seed in range(REPEATS)])}


def with_one_better(preset: str) -> dict[str, float]:
    # One template alone: an ensemble of independent guessers would gain whichever were found.
    options = {"ensembler": "top-1", "preset": preset, "rounds": 1}
    skills = np.where(np.arange(30) == BETTER, 0.4, 0.3)
    results = (search(skills, 500, seed, **options) for seed in range(REPEATS))
    found, claimed, queries = np.array(
        [
            (f"[X] {BETTER} [Y]" in each.predictor.prompts, each.gain.low > 0, each.cost.choosing)
            for each in results
        ]
    ).T
    return {"found": found.mean(), "found_and_claimed": (found * claimed).mean(), "queries": queries.mean()}


def among_equals() -> dict[str, float]:
    results = (search(np.full(30, 0.3), 500, seed, ensembler="top-1") for seed in range(REPEATS))
    claimed, queries = np.mean([(each.gain.low > 0, each.cost.choosing) for each in results], axis=0)
    return {"claimed": claimed, "queries": queries}


CASES = {"useless": among_useless, "equals": among_equals}
CASES |= {preset: partial(with_one_better, preset) for preset in ("standard", "thorough")}
if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        shares = CASES[case]()
        record({"repeats": REPEATS, "cases": recorded().get("cases", {}) | {case: shares}})
