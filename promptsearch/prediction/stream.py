"""A predictor's answers to new rows, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import Any

import numpy as np

from promptsearch.data.columns import Outputs
from promptsearch.errors import InputError, counted, warn
from promptsearch.prediction.fitted import FittedPrompts
from promptsearch.prediction.losses import cut_fields, warn_of_causes, warn_of_losses
from promptsearch.records import Example, Progress
from promptsearch.scoring.answers import Judged, top_answers
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.multi_label import chosen_labels
from promptsearch.scoring.scorer import RowScores, Scorer, is_undecided
from promptsearch.tasks.base import ReplySpace
from promptsearch.tasks.grading import ungraded

_ROWS_PER_CHUNK = 1024


def predictions(
    predictor: FittedPrompts,
    examples: Iterator[Example],
    source: str,
    cache: ScoreCache,
    progress: Progress,
    *,
    scores: bool,
    top_k: int | None,
) -> Iterator[dict[str, Any]]:
    counts: Counter[str] = Counter()
    outputs, unread = Outputs(), list[Judged]()
    while chunk := list(islice(examples, _ROWS_PER_CHUNK)):
        filled = [example for example in chunk if example.input]
        scorer = Scorer(predictor.backend, cache, shown=predictor.shown)
        outcomes = _outcomes(predictor, scorer, filled, counts, unread, scores, top_k)
        for example in chunk:
            counts.update(rows=1, empty=not example.input)
            outcome = next(outcomes) if example.input else {"prediction": None, "confidence": None}
            if predictor.confidence.abstains(outcome["confidence"]):
                outcome |= {"prediction": None, "abstained": True}
            counts["dropped_shots"] += "dropped_shots" in outcome
            yield outputs.added(example.fields, outcome)
        progress("Predicting", counts["rows"], None)
    if not counts["rows"]:
        warn(f"Nothing to predict: {source} has no rows.")
    if counts["empty"]:
        warn(f"No prediction for {counted(counts['empty'], 'row')} with no input.")
    warn_of_losses("row", **counts)
    warn_of_causes(unread)


def _outcomes(
    predictor: FittedPrompts,
    scorer: Scorer,
    examples: Sequence[Example],
    counts: Counter[str],
    unread: list[Judged],
    with_scores: bool,
    top_k: int | None,
) -> Iterator[dict[str, Any]]:
    if isinstance(predictor.space, ReplySpace):
        table = predictor.table(scorer, ungraded(examples))
        for row, answer in enumerate(table.answers(predictor.ensemble)):
            counts.update(truncated=answer.truncated, unknown=row in table.with_unknown_tokens)
            counts.update(
                unparsed=answer.output is None, outside=answer.outside, unfinished=answer.unfinished
            )
            if answer.cause and len(unread) < _ROWS_PER_CHUNK:
                unread.append(answer)
            cut = cut_fields(answer)
            yield {"prediction": answer.output, "confidence": answer.confidence, "reply": answer.reply, **cut}
        return
    for scored in predictor.uncalibrated_rows(scorer, predictor.ensemble.templates, examples):
        outcome = _outcome(predictor, scored, with_scores, top_k)
        counts.update(truncated=scored.truncated, unknown=scored.has_unknown_tokens)
        counts["unparsed" if scored.replies else "undecided"] += outcome["prediction"] is None
        counts["bounded"] += "bounded" in outcome
        yield outcome


def _outcome(
    predictor: FittedPrompts, row: RowScores, with_scores: bool, top_k: int | None
) -> dict[str, Any]:
    biases = (
        np.stack([predictor.biases[template] for template in predictor.ensemble.weights])
        if predictor.biases
        else 0
    )
    merged = predictor.system.merge(row.scores - biases)
    outcome: dict[str, Any] = {"prediction": None, "confidence": None}
    if not is_undecided(merged, row.bounded):
        outcome = {
            "prediction": predictor.answers[int(merged.argmax())],
            "confidence": predictor.confidence.among(merged),
        }
        if predictor.space.task.multi_label:
            chosen, confidence = chosen_labels(predictor.system, merged, predictor.confidence)
            outcome = {"prediction": [predictor.answers[place] for place in chosen], "confidence": confidence}
    weighed = zip(row.replies, predictor.ensemble.weights.values(), strict=False)
    if reply := max((pair for pair in weighed if pair[0]), key=lambda pair: pair[1], default=[None])[0]:
        if with_scores or top_k:
            raise InputError(
                "These answers are read from replies, and have no scores. Drop --scores and --top-k."
            )
        outcome |= {"confidence": None, "reply": reply.text.strip()}
    elif row.bounded is not None:
        outcome["bounded"] = list(compress(predictor.answers, np.any(row.bounded, axis=0).tolist()))
    outcome |= cut_fields(row)
    if top_k:
        inexact: Any = None if row.inexact is None else row.inexact.any(axis=0)
        outcome["top"] = top_answers(predictor.answers, merged, top_k, inexact)
    if with_scores:
        outcome["scores"] = dict(
            zip(predictor.answers, predictor.ensemble.merge(row.scores).tolist(), strict=True)
        )
    return outcome
