"""What a search would cost: it is rehearsed on made-up scores, and the model is timed on a sample."""

import time
from dataclasses import replace
from itertools import cycle
from typing import Any

from promptsearch.backends.completions import Decoding
from promptsearch.backends.soft import most_epochs
from promptsearch.evaluation.assessment import Assessment
from promptsearch.optimize.found import Found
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
    recipe, baseline, test, top_k = setup.recipe, setup.baseline, setup.test, setup.method.ensembler.top_k
    used("scoring", "shortlist", "combine", *("oracle", "controls") * bool(test))
    overhead = time.monotonic() - started
    # What later rounds propose depends on the scores, so they are taken to spend all that they may.
    choosing = max(found.choice.asked, (setup.method.rounds > 1 and found.choice.budget) or 0)
    prices = sorted(map(found.table.price, found.pool.entrants), reverse=True)
    per_row = sum(prices if recipe.oracle else prices[:top_k]) + found.table.price(baseline)
    rows = len(test.examples) + len(CONTENT_FREE) * (recipe.controls != "none") if test else 0
    queries = choosing + rows * per_row
    if tuned := found.choice.soft_prompt:
        # A pass of tuning runs a third of the layers, but backwards too.
        texts = tuned.rows + len(found.choice.validated_on or ())
        queries += setup.method.effort.soft_prompts * ((most_epochs(tuned.rows) + 1) * texts + rows)
    if recipe.controls == "all" and test and setup.space.task.judged_by_rank:
        queries += queries * ("forget its weights" in scorer.backend.abilities) + rows * max(
            prices, default=0
        )

    space, examples = setup.space, (setup.train.examples or (test.examples if test else []))[:_CLOZES_TIMED]
    pairs = zip(examples, cycle([entry.template for entry in found.choice.ranking[:top_k]] or [baseline]))
    clozes = [scorer.clozes([template], [row], space.written, space.words)[0] for row, template in pairs]
    task = space.task
    decoding = Decoding(task.tokens_for(examples[0]), stop=tuple(task.stop)) if task.writes else None
    rate = queries_per_second(scorer, clozes, space.words, decoding)
    seconds = round(overhead + queries / rate)
    return Assessment(), {
        "estimate": Estimate(queries=queries, choosing=choosing, seconds=seconds, queries_per_second=rate),
        "predictor": replace(
            found.predictor, ensemble=Ensemble({baseline: 1.0}), calibrate="none", biases={}, prior=None
        ),
        "prompts": [
            Prompt(template=template.text, source=found.pool.source(template))
            for template in found.pool.sources
            if found.pool.rounds.get(template, 1) == 1
        ],
    }
