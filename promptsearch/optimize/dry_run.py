"""What a search would cost: it is rehearsed on made-up scores, and the model is timed on a sample."""

import time
from dataclasses import replace
from itertools import cycle
from typing import Any

from promptsearch.backends.completions import Decoding
from promptsearch.backends.soft import most_epochs
from promptsearch.evaluation.assessment import Assessment
from promptsearch.optimize.found import Found
from promptsearch.optimize.refitting import MOST_ROWS_OF_A_REFIT
from promptsearch.optimize.setup import Setup
from promptsearch.runs.record import Estimate, Prompt
from promptsearch.scoring.calibration import CONTENT_FREE
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.rehearsal import queries_per_second
from promptsearch.scoring.scorer import Scorer
from promptsearch.usage import used

_CLOZES_TIMED = 512


def rehearse(setup: Setup, found: Found, scorer: Scorer, started: float) -> tuple[Assessment, dict[str, Any]]:
    """Give the parts of a result that has chosen nothing. `found` came from made-up scores."""
    overhead, seconds, queries, choosing, before = time.monotonic() - started, 0.0, 0, 0, 0
    for own, its in zip((setup, *setup.others), (found, *found.others), strict=True):
        to_choose, to_test = _queries(own, its, before)
        queries, choosing, before = queries + to_choose + to_test, choosing + to_choose, its.choice.asked
        seconds += (to_choose + to_test) / _rate(own, its, scorer.on(own.backend))
    rate = queries / (seconds or 1)
    return Assessment(), {
        "estimate": Estimate(
            queries=queries, choosing=choosing, seconds=round(overhead + seconds), queries_per_second=rate
        ),
        "predictor": replace(
            found.predictor, ensemble=Ensemble({setup.baseline: 1.0}), calibrate="none", biases={}, prior=None
        ),
        "prompts": [
            Prompt(
                template=str(template if its is found else its.member(template)),
                source=its.pool.source(template),
            )
            for its in (found, *found.others)
            for template in its.pool.sources
            if its.pool.rounds.get(template, 1) == 1
        ],
    }


def _queries(setup: Setup, found: Found, before: int) -> tuple[int, int]:
    """Give one model's queries to choose, and its others. Earlier models asked about `before` texts."""
    recipe, baseline, test, top_k = setup.recipe, setup.baseline, setup.test, setup.method.ensembler.top_k
    used("scoring", "shortlist", "combine", *("oracle", "controls") * bool(test))
    # What later rounds propose depends on the scores, so they are taken to spend all that they may.
    choosing = max(found.choice.asked, (setup.method.rounds > 1 and found.choice.budget) or 0) - before
    embeds = "embed" in setup.backend.abilities
    if recipe.refit and recipe.budget is None and (embeds or (setup.is_first and setup.train.right)):
        texts = min(len(setup.train.examples) + len(setup.splits.unlabelled), MOST_ROWS_OF_A_REFIT)
        choosing += max(0, texts - found.choice.calibration_rows)
    prices = sorted(map(found.table.price, found.pool.entrants), reverse=True)
    per_row = (
        1
        if embeds
        else sum(prices if recipe.oracle else prices[:top_k]) + found.table.price(baseline) * setup.is_first
    )
    rows = len(test.examples) + len(CONTENT_FREE) * (recipe.controls != "none") if test else 0
    queries = choosing + rows * per_row
    if tuned := found.choice.soft_prompt:
        # A pass of tuning runs a third of the layers, but backwards too.
        texts = tuned.rows + len(found.choice.validated_on or ())
        queries += setup.method.effort.soft_prompts * ((most_epochs(tuned.rows) + 1) * texts + rows)
    if recipe.controls == "all" and test and setup.space.task.judged_by_rank:
        queries += queries * ("forget its weights" in setup.backend.abilities) + rows * max(prices, default=0)
    return choosing, queries - choosing


def _rate(setup: Setup, found: Found, scorer: Scorer) -> float:
    """Time the model on the rows and templates that the search would ask about."""
    baseline, test, top_k = setup.baseline, setup.test, setup.method.ensembler.top_k
    space, examples = setup.space, (setup.train.examples or (test.examples if test else []))[:_CLOZES_TIMED]
    pairs = zip(examples, cycle([entry.template for entry in found.choice.ranking[:top_k]] or [baseline]))
    clozes = [scorer.clozes([template], [row], space.written, space.words)[0] for row, template in pairs]
    task = space.task
    decoding = Decoding(task.tokens_for(examples[0]), stop=tuple(task.stop)) if task.writes else None
    return queries_per_second(scorer, clozes, space.words, decoding)
