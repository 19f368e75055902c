"""The stage that weighs a classifier's models, and adds a head on the vectors that scoring has cached."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveInt

from promptsearch.data.sampling import row_digest
from promptsearch.ensemblers.refit import Evidence, Fit, refit
from promptsearch.errors import warn
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.state import Search
from promptsearch.optimize.texts import (
    FEWEST_TEXTS,
    MOST_TEXTS,
    ROWS_OF_EVERY_MODEL,
    affordable,
    embeds,
    parent_of_a_head,
    read_texts,
    texts_of_all_models,
    training_texts,
    vectors_of_names,
)
from promptsearch.records import Floats, Ints
from promptsearch.runs import record
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import Head, WordCounts, as_member
from promptsearch.tasks.labels import read_shares
from promptsearch.template import Template
from promptsearch.text.words import spaced_out

_FEWEST_TO_TRUST = 30
# A refit that has only the prompts' guesses to go by is twice too sure of itself.
_DOUBT = 2


class Refit(Stage):
    """Every model reads the first training texts, and the head's model reads up to `rows` of them."""

    share: Share = 0.25
    refit: bool = False
    shares: Any = None
    """Of the labels among the texts, if the user knows them."""
    rows: PositiveInt = MOST_TEXTS
    depends_on_scores = True

    @property
    def is_on(self) -> bool:
        return self.refit

    @property
    def needs(self) -> Sequence[Need]:
        return "label words", "logprobs", "log-linear members"

    def estimate(self, search: Search) -> float:
        problem, table = search.problem, search.table
        rows = min(len(problem.train.examples) + len(problem.rows.unlabelled), self.rows)
        can_embed = any("embed" in model.abilities for model in problem.models)
        has_head = table.is_labelled or can_embed
        shared = min(rows, ROWS_OF_EVERY_MODEL)
        texts = shared * texts_of_all_models(search)
        if table.calibrate in ON_INPUTS:  # It has paid for the first ones.
            shared, texts = search.calibration_rows, 0
        if table.is_labelled and can_embed:  # The labels' names are embedded too.
            texts += len(table.space.answers)
        return texts + (max(0, rows - shared) * table.price(search.baseline) if has_head else 0)

    def run(self, search: Search) -> None:
        problem, (labelled, rows) = search.problem, training_texts(search)
        if problem.recipe.dry_run:
            return
        method, paid = search.predictor.calibrate, 0
        if method in ON_INPUTS:
            paid = min(own.calibration_rows for own in (search, *search.others))
        shared = max(
            paid, affordable(search, search.ensemble.templates, min(len(rows), ROWS_OF_EVERY_MODEL), 0.4)
        )
        if 0 < paid < shared:
            # The few labelled rows were all that the calibration had.
            calibrated = search.predictor.calibrated_on(
                search.scorer, method, rows[:shared], problem.recipe.seed
            )
            search.biases = dict(calibrated.biases)
        if shared < FEWEST_TEXTS:
            warn(f"There is no refit, which takes {FEWEST_TEXTS} training rows or more, and budget for them.")
            return
        if len(rows) < _FEWEST_TO_TRUST and not labelled.right:
            warn(f"{len(rows)} texts are too few to tell how common each label is. Give a few hundred.")
        parent = parent_of_a_head(search, has_labels=search.table.is_labelled)
        rows, prompts, vectors = read_texts(search, rows[: max(shared, self.rows)], shared, parent)
        truths = np.array([right[0] for right in labelled.right[: len(rows)]], int)
        texts = [spaced_out(" ".join(row.question)) for row in rows[: len(truths)]]
        embedding = [embeds(search, own.templates[0]) for own in search.prompts_by_model]
        shares = read_shares(self.shares, search.table.space)
        names = None
        if len(truths) and parent is not None and embeds(search, parent):
            names = vectors_of_names(search, parent)
        fit = refit(Evidence(prompts, vectors, truths, texts, shares, embedding, names))
        _adopt(search, fit, parent)
        search.chosen_on.update(map(row_digest, labelled.examples))
        search.findings["refit"] = _record(fit, truths[:shared], len(rows), len(truths), len(prompts))

    def describe(self, run: record.Record) -> str:
        if not run.refit:
            return ""
        sentence = "A head was refitted on the training texts, starting from the prompts [@fei2022]."
        if run.refit.naive_bayes is None:
            return sentence
        return f"{sentence} Naive Bayes on the texts' words joined the result."


def _adopt(search: Search, fit: Fit, parent: Template | None) -> None:
    """Make the fit the search's result: its heads join the ensemble, with its weights and its prior."""
    heads: list[Template] = []
    if fit.head is not None and parent is not None:
        heads.append(Head(parent.text, fit.head, as_member(parent).backend))
    if fit.word_head is not None:
        heads.append(WordCounts(search.baseline.text, fit.word_head))
    search.by_model = search.prompts_by_model
    parts, total = [*search.by_model, *(Ensemble({head: 1.0}) for head in heads)], float(fit.weights.sum())
    search.ensemble = Ensemble(
        {
            template: weight * share / total
            for part, share in zip(parts, fit.weights.tolist(), strict=True)
            for template, weight in part.weights.items()
            if weight * share
        }
    )
    if search.biases:
        search.biases |= {head: np.zeros(len(fit.prior), np.float32) for head in heads}
    search.prior = ((fit.prior - fit.prior.mean()) / total).astype(np.float32)
    search.confidence = Confidence(round((1 if search.table.is_labelled else _DOUBT) / total, 4))


def _record(fit: Fit, truths: Ints, rows: int, labelled: int, models: int) -> record.Refit:
    def accuracy(scores: Floats) -> float | None:
        return float((scores[: len(truths)].argmax(axis=1) == truths).mean()) if len(truths) else None

    return record.Refit(
        rows=rows,
        labelled=labelled,
        shares=(np.bincount(fit.scores.argmax(axis=1), minlength=len(fit.prior)) / len(fit.scores))
        .round(3)
        .tolist(),
        accuracy=accuracy(fit.scores),
        accuracy_without=accuracy(np.mean(fit.parts[:models], axis=0)),
        naive_bayes=None if fit.word_head is None else accuracy(fit.parts[-1]),
    )
