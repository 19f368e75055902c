"""Contract suites: call one in a test of your own back end, generator, ranker or ensembler.

Each raises an AssertionError that names the broken rule. Components are tried in a small search on a
simulated classifier, whose `model`, `template`, `train`, `labels` and other options you may replace.
"""

import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import log_softmax

from promptsearch.backends.base import Backend
from promptsearch.cloze import Cloze
from promptsearch.config.files import read_recipe
from promptsearch.errors import muting_warnings
from promptsearch.evaluation.evaluate import evaluate
from promptsearch.optimize.plans.making import make_plan
from promptsearch.optimize.stages.base import run_stages
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.starting import open_scorer, start_search
from promptsearch.optimize.state import Search
from promptsearch.prediction.completions import complete
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.opening import open_problem
from promptsearch.rankers.accuracy import Accuracy
from promptsearch.records import Ranked
from promptsearch.runs.context import open_run
from promptsearch.scoring.ensemble import Ensemble

__all__ = ["check_backend", "check_ensembler", "check_generator", "check_ranker"]

_BUDGET = 1000


class _Reader(Backend):
    """It favours the answer that its text holds, amid noise."""

    name = "simulated"

    def fingerprint(self) -> str:
        return self.name

    def logprobs(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> Any:
        logits = [
            [(word in cloze.text) + random.Random(cloze.text + word).gauss() for word in answers]
            for cloze in clozes
        ]
        return log_softmax(logits, axis=1)


_EXAMPLE = {
    "model": _Reader(),
    "template": "[X] . It was [Y] .",
    "prompts": [f"[X] . {opening} [Y] ." for opening in ("I found it", "All in all", "So it is", "In short")],
    "labels": {"bad": "bad", "good": "good"},
    "train": [
        {"text": f"Film {number} is {word}", "label": word}
        for number in range(150)
        for word in ("bad", "good")
    ],
    "words": 1,
    "calibrate": "none",
}


def check_backend(
    backend: Backend,
    template: str = "[X] is in [Y]",
    inputs: Sequence[str] = ("Oslo", "New York", "a great town"),
    answers: Sequence[str] = ("Paris", "Rome", "Berlin"),
) -> None:
    """Check what the back end can do, of scoring and writing, on these inputs and answers."""
    _expect(getattr(backend, "name", None), "A back end has a name.")
    _expect(backend.fingerprint() == backend.fingerprint(), "Its fingerprint stays while the model does.")
    _expect(bool(backend.abilities & {"score", "generate"}), "It has the method logprobs, or write.")

    def scores(texts: Sequence[str], order: Sequence[str]) -> Any:
        predictor = Predictor.from_prompts(backend, template, answers=list(order))
        rows = predictor.predict(list(texts), scores=True, cache_gb=0)
        return np.array([[row["scores"][answer] for answer in answers] for row in rows])

    def replies(texts: Sequence[str]) -> list[str]:
        return [
            row["completion"] for row in complete(backend, template, list(texts), max_tokens=4, cache_gb=0)
        ]

    if "score" in backend.abilities:
        together, alone = scores(inputs, answers), np.vstack([scores([text], answers) for text in inputs])
        _expect(together.max() <= 1e-6, "Scores are logprobs, so none is above 0.")
        _expect(np.ptp(together, axis=0).any(), "The input changes the scores.")
        _expect(np.allclose(together, alone, atol=1e-3), "A row scores the same alone and among others.")
        _expect(
            np.allclose(together, scores(inputs, answers[::-1]), atol=1e-3),
            "The answers' order is of no account.",
        )
        with tempfile.TemporaryDirectory() as folder:
            test = [{"input": text, "answer": answers[0]} for text in inputs]
            costs = [
                evaluate(backend, template, test=test, answers=answers, cache_dir=folder).cost
                for _ in range(2)
            ]
        _expect(costs[0].queries > 0 and costs[1].queries == 0, "Queries are counted, and then cached.")
    if "generate" in backend.abilities:
        _expect(
            replies(inputs)[::-1] == replies(inputs[::-1]),
            "At temperature 0, a reply depends on its row alone.",
        )


def check_generator(generator: Any, **options: Any) -> None:
    """Check that it proposes usable templates, within the budget, and the same ones under one random seed."""
    pools = []
    for _ in range(2):
        with _generated(options, generators=[generator], prompts=None, budget=_BUDGET) as search:
            pools.append(pool := search.pool)
    [counts] = pool.counts.values()
    _expect(len(pool.sources) > 1, "A generator proposes a new template, within the budget.")
    _expect(not counts["dropped_malformed"], "Each template has [Y] once, and the baseline's inputs.")
    _expect(list(pools[0].sources) == list(pool.sources), "Its randomness comes from state.seed.")


def check_ranker(ranker: Any, **options: Any) -> None:
    """Check its ranking with and without a budget."""
    for budget in (None, _BUDGET // 2):
        rankings = []
        for _ in range(2):
            with _generated(options, ranker=ranker) as search:
                table, templates = search.table, search.candidates
                rankings.append(ranking := search.ranker.rank(table, templates, budget=budget, finalists=2))
        _expect(all(isinstance(entry, Ranked) for entry in ranking), "A ranker returns a list of Ranked.")
        ranked = [entry.template for entry in ranking]
        _expect(
            0 < len(ranked) == len(set(ranked) & set(templates)), "A ranker lists given templates, each once."
        )
        _expect(budget is None or table.meter.asked <= budget, "It asks about no more texts than the budget.")
        _expect(len({entry.rows for entry in ranking[:2]}) == 1, "The finalists are scored on the same rows.")
        _expect(
            all(ranking[0].score >= entry.score for entry in ranking if entry.rows == ranking[0].rows),
            "The best comes first.",
        )
        _expect(rankings[0] == ranking, "The same table gives the same ranking.")


def check_ensembler(ensembler: Any, **options: Any) -> None:
    """Check its weights for one finalist, and for as many as it wants."""
    with _generated(options, ensemble=ensembler) as search:
        table, made = search.table, search.ensembler
        _expect(getattr(made, "top_k", 0) >= 1, "An ensembler's top_k is 1 or more.")
        ranking = Accuracy().rank(table, search.candidates, budget=None, finalists=made.top_k)
        for finalists in (ranking[:1], ranking[: made.top_k]):
            _expect(isinstance(fitted := made.fit(table, finalists), Ensemble), "It returns an Ensemble.")
            weights = fitted.weights
            _expect(weights.keys() <= {entry.template for entry in finalists}, "It weighs only finalists.")
            _expect(weights == made.fit(table, finalists).weights, "The same finalists get the same weights.")


@contextmanager
def _generated(options: dict[str, Any], **tried: Any) -> Iterator[Search]:
    """Give a search that has run up to its race."""
    with open_run(cache_gb=0) as run, muting_warnings():
        problem = open_problem(read_recipe({}, _EXAMPLE | tried | options), "search")
        stages = make_plan(problem).stages
        search = start_search(problem, stages, open_scorer(problem, run))
        yield run_stages(search, stages[: stages.index(search.stage(Generate)) + 1])


def _expect(holds: object, rule: str) -> None:
    if not holds:
        raise AssertionError(f"This rule is broken: {rule}")
