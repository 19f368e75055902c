"""The stage that gives each label a threshold of its own, so that a row may get several labels or none."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from promptsearch.data.sampling import row_digest
from promptsearch.ensemblers.thresholds import Thresholds, fit_thresholds
from promptsearch.errors import InputError
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.state import Search
from promptsearch.optimize.texts import (
    FEWEST_TEXTS,
    MOST_TEXTS,
    ROWS_OF_EVERY_MODEL,
    parent_of_a_head,
    read_texts,
    texts_of_all_models,
    training_texts,
)
from promptsearch.records import Bools, Example, Floats
from promptsearch.runs import record
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import EachLabel, as_member
from promptsearch.template import Template

# Below the log-odds of any label.
_NEVER = -1e4


class FitThresholds(Stage):
    """Without labels, a label is given where its score stands out. Labelled rows correct that."""

    share: Share = 0.5
    refit: bool = False
    """Whether the training texts also fit a head."""
    rows: PositiveInt = MOST_TEXTS
    depends_on_scores = True

    @property
    def needs(self) -> Sequence[Need]:
        return "label words", "logprobs", "log-linear members"

    def estimate(self, search: Search) -> float:
        return len(self._texts(search)) * texts_of_all_models(search)

    def _texts(self, search: Search) -> list[Example]:
        """An embedding model reads them all. Others read the labelled ones, or else the first."""
        train, rows = training_texts(search)
        if all("embed" in model.abilities for model in search.problem.models):
            return rows[: self.rows]
        return rows[: min(self.rows, max(len(train.right), ROWS_OF_EVERY_MODEL))]

    def run(self, search: Search) -> None:
        if search.problem.recipe.dry_run:
            return
        (train, _), rows = training_texts(search), self._texts(search)
        parent = parent_of_a_head(search, has_labels=self.refit and search.table.is_labelled)
        shared = int(min(len(rows), search.scorer.meter.left / search.table.cost(search.ensemble.templates)))
        if shared < FEWEST_TEXTS:
            raise InputError(
                f"--multi-label takes {FEWEST_TEXTS} training texts or more, and budget for them."
            )
        rows, prompts, vectors = read_texts(search, rows[:shared], shared, parent)
        truths = np.zeros((len(train.right[: len(rows)]), len(search.table.space.answers)), bool)
        for line, right in zip(truths, train.right, strict=False):
            line[list(right)] = True
        # The last place stands for no label.
        fit = fit_thresholds(
            np.mean(prompts, axis=0)[:, :-1], vectors if self.refit else None, truths[:, :-1]
        )
        _adopt(search, fit, parent)
        search.chosen_on.update(map(row_digest, train.examples))
        given = fit.log_odds > 0
        search.findings["refit"] = record.Refit(
            rows=len(rows),
            labelled=len(truths),
            shares=np.append(given.mean(axis=0), 1 - given.any(axis=1).mean()).round(3).tolist(),
            accuracy=_micro_f1(fit.log_odds, truths[:, :-1]),
            accuracy_without=_micro_f1(fit.without_labels, truths[:, :-1]),
        )

    def describe(self, run: record.Record) -> str:
        if run.refit and run.refit.labelled:
            return "Each label got a threshold of its own, fitted on the labelled rows."
        return "Each label was given where its score stood out from those of the other training texts."


def _adopt(search: Search, fit: Thresholds, parent: Template | None) -> None:
    """The weights must sum to 1, so the scale of the log-odds goes into the temperature."""
    search.by_model, total = search.prompts_by_model, fit.weight
    if fit.head is not None and parent is not None:
        lines = np.pad(fit.head / fit.weight, ((0, 1), (0, 1))).astype(np.float32)
        head, total = EachLabel(parent.text, lines, as_member(parent).backend), 2 * fit.weight
        halved = {member: weight / 2 for member, weight in search.ensemble.weights.items()}
        search.ensemble = Ensemble({**halved, head: 0.5})
        if search.biases:
            search.biases[head] = np.zeros(len(lines), np.float32)
    search.prior = (np.append(fit.offsets, _NEVER) / total).astype(np.float32)
    search.confidence = Confidence(1 / total)


def _micro_f1(log_odds: Floats, truths: Bools) -> float | None:
    given = log_odds[: len(truths)] > 0
    return float(2 * (given & truths).sum() / max(1, given.sum() + truths.sum())) if len(truths) else None
