"""What a search would cost: it is rehearsed on made-up scores, and the model is timed on a sample."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from statistics import fmean
from typing import Any, NamedTuple, cast

from promptsearch.backends.base import is_served
from promptsearch.backends.soft import most_epochs
from promptsearch.calls import spending
from promptsearch.choices import Controls
from promptsearch.cloze import Cloze
from promptsearch.evaluation.assessment import Assessment
from promptsearch.metrics.paired import detectable_gain
from promptsearch.metrics.units import effective_rows
from promptsearch.optimize.findings import member_in
from promptsearch.optimize.stages.add_demonstrations import AddDemonstrations
from promptsearch.optimize.stages.race import finalists_of
from promptsearch.optimize.stages.tune_soft_prompt import TuneSoftPrompt
from promptsearch.optimize.state import Search
from promptsearch.records import Example
from promptsearch.runs.record import Forecast, Prompt
from promptsearch.scoring.calibration import CONTENT_FREE
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.rehearsal import FIRST_SAMPLE, Rehearsal, sampled
from promptsearch.scoring.tokens import CHARACTERS_PER_TOKEN
from promptsearch.spending import Tokens
from promptsearch.template import Template

_CLOZES_TIMED = 512
_TOKENS_OF_A_SENTENCE = 40


def rehearse(search: Search, controls: Controls, started: float) -> tuple[Assessment, dict[str, Any]]:
    """Give the parts of a result that has chosen nothing. The search ran on made-up scores."""
    overhead, seconds, queries = time.monotonic() - started, 0.0, 0
    scorer, test, choosing = cast("Rehearsal", search.scorer), search.problem.test, search.scorer.meter.asked
    read = sum(asked for asked, _ in scorer.with_a_writer) / CHARACTERS_PER_TOKEN
    written = sum(reply for _, reply in scorer.with_a_writer) / CHARACTERS_PER_TOKEN
    for own in (search, *search.others):
        name = None if own is search else own.scorer.backend.name
        its = _queries(
            own,
            sum(entry.texts for entry in search.log if entry.model == name),
            controls,
            is_first=own is search,
        )
        rate, tokens = _sample(own, cast("Rehearsal", own.scorer))
        # A text with so many demonstrations takes as long as so many more texts.
        shown = own.stage(AddDemonstrations).demonstrations * _with_demonstrations(own)
        queries, seconds = queries + its, seconds + (its + shown) / rate
        read, written = read + tokens.read, written + tokens.written
    judged = _judging(search, choosing)
    queries, seconds = queries + judged.replies, seconds * (1 + judged.replies / (queries or 1))
    read, written = read + judged.tokens.read, written + judged.tokens.written
    units = [row.unit for row in test.examples] if test else []
    return Assessment(), {
        "estimate": Forecast(
            queries=queries,
            choosing=choosing,
            seconds=round(overhead + seconds),
            queries_per_second=queries / (seconds or 1),
            test_rows=len(units) or None,
            detectable_gain=detectable_gain(effective_rows(units)) if units else None,
            prompt_tokens=round(read) or None,
            completion_tokens=round(written) if read else None,
            money=spending().price_of(Tokens(read, written)) or None,
        ),
        "predictor": replace(
            search.predictor,
            ensemble=Ensemble({search.baseline: 1.0}),
            calibrate="none",
            biases={},
            prior=None,
        ),
        "prompts": [
            Prompt(template=str(member_in(search, own, template)), source=own.pool.source(template))
            for own in (search, *search.others)
            for template in own.pool.sources
            if own.pool.rounds.get(template, 1) == 1
        ],
    }


class _Judging(NamedTuple):
    replies: int = 0
    tokens: Tokens = Tokens(0, 0)


def _judging(search: Search, choosing: int) -> _Judging:
    """Give the most replies that a judge would grade, and about the tokens of one on a server."""
    task, test = search.table.space.task, search.problem.test
    if (judge := task.model_judge) is None:
        return _Judging()
    replies = (choosing if judge is task.metric else 0) + (2 * len(test.examples) if test else 0)
    if not is_served(backend := judge.backend(search.scorer.backend)):
        return _Judging(replies)
    rows = search.problem.train.examples[:_CLOZES_TIMED]
    characters = fmean(len(judge.request(backend, "", row).text) for row in rows)
    read = characters / CHARACTERS_PER_TOKEN + min(task.max_tokens, _TOKENS_OF_A_SENTENCE)
    return _Judging(replies, Tokens(replies * read, replies * _TOKENS_OF_A_SENTENCE))


def _queries(search: Search, choosing: int, controls: Controls, *, is_first: bool) -> int:
    """Give all of one model's queries: those for `choosing`, and those of tuning and of the test."""
    recipe, test, abilities = search.problem.recipe, search.problem.test, search.scorer.backend.abilities
    prices = sorted(map(search.table.price, search.candidates), reverse=True)
    per_row = sum(prices if recipe.oracle else prices[: search.ensembler.top_k])
    if is_first:
        per_row += search.table.price(search.baseline)
    rows = len(test.examples) + (0 if controls == "none" else len(CONTENT_FREE)) if test else 0
    queries = choosing + rows * (1 if "embed" in abilities else per_row)
    queries += rows * _demonstrated_texts_per_row(search)
    if tuned := search.findings.get("soft_prompt"):
        # A pass of tuning runs a third of the layers, but backwards too.
        texts = tuned.rows + len(search.validated_on or ())
        queries += search.stage(TuneSoftPrompt).templates * ((most_epochs(tuned.rows) + 1) * texts + rows)
    if controls == "all" and test:
        queries += (queries if "forget its weights" in abilities else 0) + rows * max(prices, default=0)
    return queries


def _with_demonstrations(search: Search) -> int:
    """Give the queries of members with demonstrations, while choosing and at the test."""
    stage, test = search.stage(AddDemonstrations), search.problem.test
    tested = len(test.examples) * _demonstrated_texts_per_row(search) if test else 0
    return tested + sum(entry.texts for entry in search.log if entry.stage == stage.name)


def _demonstrated_texts_per_row(search: Search) -> int:
    return search.stage(AddDemonstrations).members * search.table.price(search.baseline)


def _sample(search: Search, scorer: Rehearsal) -> tuple[float, Tokens]:
    """Run the model on some of what the search would ask. Give its speed, and a server's tokens in all."""
    baseline, test, top_k = search.baseline, search.problem.test, search.ensembler.top_k
    space, examples = (
        search.table.space,
        (search.problem.train.examples or (test.examples if test else []))[:_CLOZES_TIMED],
    )
    finalists = [entry.template for entry in search.ranking[:top_k]] or [baseline]
    _, decoding = search.table.request(baseline, examples[0])

    def filled(rows: Sequence[Example], templates: Sequence[Template]) -> list[Cloze]:
        return [search.table.request(template, row)[0] for row, template in zip(rows, cycle(templates))]

    if not is_served(scorer.backend):
        return sampled(scorer, filled(examples, finalists), space.words, decoding)[0], Tokens(0, 0)
    # Any of those that raced to the end may win. Training rows stand in for the test rows.
    lasted = finalists_of(search.ranking, len(search.ranking))
    rivals = [entry.template for entry in lasted if entry.template != baseline]
    rows = list(islice(cycle(examples), len(test.examples) if test else 0))
    members = min(len(rivals), len(rivals) if search.problem.recipe.oracle else top_k)
    planned = [*scorer.sent[scorer.backend.name], *filled(rows, [baseline])]
    planned += filled(rows * members, rivals) or filled(examples[:1], [baseline])
    planned.sort(key=lambda cloze: len(cloze.text))
    spread = (planned[(2 * step + 1) * len(planned) // (2 * FIRST_SAMPLE)] for step in range(FIRST_SAMPLE))
    rate, tokens = sampled(scorer, few := list(dict.fromkeys(spread)), space.words, decoding)
    longer = sum(len(cloze.text) for cloze in planned) / sum(len(cloze.text) for cloze in few)
    return rate, Tokens(tokens.read * longer, tokens.written * len(planned) / len(few))
