"""What a search would cost: it is rehearsed on made-up scores, and the model is timed on a sample."""

import time
from itertools import cycle
from typing import Any

from promptsearch.backends.completions import Decoding
from promptsearch.optimize.finder import Finder
from promptsearch.prediction.predictor import Predictor
from promptsearch.runs.record import Estimate, Prompt
from promptsearch.scoring.calibration import CONTENT_FREE
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.rehearsal import Rehearsal
from promptsearch.tasks.grading import GradedRows
from promptsearch.usage import used

_CLOZES_TIMED = 512


def rehearse(finder: Finder, scorer: Rehearsal, test: GradedRows | None, started: float) -> dict[str, Any]:
    """The parts of a result that has chosen nothing."""
    recipe, seed = finder.recipe, finder.seed
    used("scoring", "shortlist", "combine", *("oracle", "controls") * bool(test))
    found = finder.find(scorer)
    overhead = time.monotonic() - started
    first = [each for each in found.pool.sources if found.pool.rounds.get(each, 1) == 1]
    # What later rounds propose depends on the scores, so they are taken to spend all that they may.
    choosing = max(found.choice.asked, (recipe.rounds > 1 and found.choice.budget) or 0)
    prices = sorted(map(found.table.price, finder.entrants(found.pool)), reverse=True)
    per_row = sum(prices if recipe.oracle else prices[: finder.method.ensembler.top_k]) + found.table.price(
        seed
    )
    rows = len(test.examples) + len(CONTENT_FREE) * (recipe.controls != "none") if test else 0
    queries = choosing + rows * per_row
    if recipe.controls == "all" and test:
        queries += queries * ("forget its weights" in scorer.backend.abilities) + rows * max(
            prices, default=0
        )
    examples = (finder.train.examples or (test.examples if test else []))[:_CLOZES_TIMED]
    templates = [each.template for each in found.choice.ranking[: finder.method.ensembler.top_k]] or [seed]
    pairs = zip(examples, cycle(templates))
    clozes = [
        cloze
        for row, template in pairs
        for cloze in scorer.clozes([template], [row], finder.space.written, finder.space.words)
    ]
    task = finder.space.task
    decoding = Decoding(task.tokens_for(examples[0]), stop=tuple(task.stop)) if task and task.writes else None
    rate = scorer.queries_per_second(clozes, finder.space.words, decoding)
    estimate = Estimate(
        queries=queries, choosing=choosing, seconds=round(overhead + queries / rate), queries_per_second=rate
    )
    recipe.budget = recipe.budget or found.choice.budget
    return {
        "estimate": estimate,
        "predictor": Predictor(scorer.backend, Ensemble({seed: 1.0}), finder.space, seed, shown=scorer.shown),
        "prompts": [
            Prompt(
                template=each.text,
                source=found.pool.source(each),
                score=None,
                rows=0,
                weight=0,
                test_accuracy=None,
            )
            for each in first
        ],
    }
