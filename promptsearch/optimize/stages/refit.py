"""The stage that weighs a classifier's models, and adds a head on the vectors that scoring has cached."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import PositiveInt

from promptsearch.data.examples import rows_to_label
from promptsearch.data.sampling import row_digest
from promptsearch.ensemblers.refit import Evidence, Fit, refit
from promptsearch.errors import ModelError, warn
from promptsearch.optimize.checks import rows_worth_labelling, warn_of_failure
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.state import Search
from promptsearch.records import Example, Floats, Ints
from promptsearch.runs import record
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import Head, WordCounts, as_member, backend_of
from promptsearch.tasks.grading import ungraded
from promptsearch.tasks.labels import read_shares
from promptsearch.template import Template
from promptsearch.text.words import spaced_out

ROWS_OF_EVERY_MODEL = 120
_FEWEST_ROWS = 4
# A refit that has only the prompts' guesses to go by is twice too sure of itself.
_DOUBT = 2


class Refit(Stage):
    """Every model reads the first training texts, and the head's model reads up to `rows` of them."""

    share: Share = 0.25
    refit: bool = False
    shares: Any = None
    """Of the labels among the texts, if the user knows them."""
    rows: PositiveInt = 1000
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
        # Calibration on the same texts pays for the first ones.
        shared = 0 if table.calibrate in ON_INPUTS else min(rows, ROWS_OF_EVERY_MODEL) * search.texts_per_row
        has_head = table.is_labelled or any("embed" in model.abilities for model in problem.models)
        return shared + (
            max(0, rows - search.calibration_rows) * table.price(search.baseline) if has_head else 0
        )

    def run(self, search: Search) -> None:
        problem, labelled = search.problem, search.rows.ranking + search.rows.validation + search.rows.spare
        if problem.recipe.dry_run:
            return
        rows, models = [*labelled.examples, *problem.rows.unlabelled], search.prompts_by_model
        method, paid = search.predictor.calibrate, 0
        if method in ON_INPUTS:
            paid = min(own.calibration_rows for own in (search, *search.others))
        shared = max(
            paid, _affordable(search, search.ensemble.templates, min(len(rows), ROWS_OF_EVERY_MODEL), 0.4)
        )
        if 0 < paid < shared:
            # The few labelled rows were all that the calibration had.
            calibrated = search.predictor.calibrated_on(
                search.scorer, method, rows[:shared], problem.recipe.seed
            )
            search.biases = dict(calibrated.biases)
        if shared < _FEWEST_ROWS:
            warn(f"There is no refit, which takes {_FEWEST_ROWS} training rows or more, and budget for them.")
            return
        prompts = [_scores(search, ensemble, rows[:shared]) for ensemble in models]
        parent, vectors = _parent_of_the_head(search), None
        if parent is not None:
            place = next(place for place, ensemble in enumerate(models) if parent in ensemble.weights)
            # Further rows take one text each. For an embedding model, that one serves all its templates.
            embeds = "embed" in backend_of(parent, search.scorer.backend).abilities
            count = max(shared, _affordable(search, [parent], min(len(rows), self.rows), 0.5))
            try:
                further = _scores(
                    search, models[place] if embeds else Ensemble({parent: 1.0}), rows[shared:count]
                )
                vectors = search.scorer.vectors(parent, rows[:count], search.table.space)
                prompts[place] = np.concatenate([prompts[place], further])
            except ModelError as error:
                warn(f"The refit has no head. {error}")
        rows = rows[: max(map(len, prompts))]
        truths = np.array([right[0] for right in labelled.right[: len(rows)]], int)
        texts = [spaced_out(" ".join(row.question)) for row in rows[: len(truths)]]
        fit = refit(Evidence(prompts, vectors, truths, texts, read_shares(self.shares, search.table.space)))
        if not len(truths):
            warn_of_failure([part[:shared] for part in fit.parts], fit.scores, search.table.space.answers)
            worth_labelling = [rows[place] for place in rows_worth_labelling(fit.scores)]
            search.findings["to_label"] = rows_to_label(worth_labelling, problem.reader.named)
        _adopt(search, fit, parent)
        search.chosen_on.update(map(row_digest, labelled.examples))
        search.findings["refit"] = _record(fit, truths[:shared], len(rows), len(truths), len(models))

    def describe(self, run: record.Record) -> str:
        if not run.refit:
            return ""
        sentence = "A head was refitted on the training texts, starting from the prompts [@fei2022]."
        if run.refit.naive_bayes is None:
            return sentence
        return f"{sentence} Naive Bayes on the texts' words joined the result."


def _scores(search: Search, ensemble: Ensemble, rows: Sequence[Example]) -> Floats:
    table = search.calibrated(ungraded(rows))
    with table.reading("Refitting", ensemble.templates):
        merged = list(map(ensemble.merge, table.scores(ensemble.templates, len(table))))
    return np.array(merged).reshape(len(table), len(table.space.answers))


def _affordable(search: Search, templates: Sequence[Template], rows: int, share: float) -> int:
    return int(min(rows, share * search.scorer.meter.left / sum(map(search.table.price, templates))))


def _parent_of_the_head(search: Search) -> Template | None:
    """Give the heaviest template of an embedding model, or with labels of any model that gives vectors.

    Without labels, the vectors at a language model's slot pull the classes towards topics.
    """
    heaviest = [max(own.weights, key=own.weights.__getitem__) for own in search.prompts_by_model]
    for ability in ("embed", "give vectors") if search.table.is_labelled else ("embed",):
        for template in heaviest:
            if ability in backend_of(template, search.scorer.backend).abilities:
                return template
    return None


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
