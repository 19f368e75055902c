"""The scores and vectors of a classifier's training texts, as far as the budget covers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from promptsearch.errors import ModelError, warn
from promptsearch.optimize.state import Search
from promptsearch.records import Example, Floats
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import backend_of
from promptsearch.tasks.grading import GradedRows, ungraded
from promptsearch.tasks.labels import label_space
from promptsearch.template import Template

ROWS_OF_EVERY_MODEL = 120
MOST_TEXTS = 2000
FEWEST_TEXTS = 4


class Texts(NamedTuple):
    rows: list[Example]
    prompts: list[Floats]
    """For each model, its calibrated scores by row and label, on as many of the first rows as it has read."""
    vectors: Floats | None


def training_texts(search: Search) -> tuple[GradedRows, list[Example]]:
    """Give the rows of --train, and all texts with those first."""
    train = search.rows.ranking + search.rows.validation + search.rows.spare
    return train, [*train.examples, *search.problem.rows.unlabelled]


def read_texts(search: Search, rows: Sequence[Example], shared: int, parent: Template | None) -> Texts:
    """Let every model read the first `shared` rows, and the `parent` of a head as many more as it can."""
    models = search.prompts_by_model
    prompts, vectors = [_scores(search, ensemble, rows[:shared]) for ensemble in models], None
    if parent is not None:
        place = next(place for place, ensemble in enumerate(models) if parent in ensemble.weights)
        # Further rows take one text each. For an embedding model, that one serves all its templates.
        members = models[place] if embeds(search, parent) else Ensemble({parent: 1.0})
        count = max(shared, affordable(search, [parent], len(rows), 0.5))
        try:
            further = _scores(search, members, rows[shared:count])
            vectors = search.scorer.vectors(parent, rows[:count], search.table.space)
            search.vectors = {row.unit: vector for row, vector in zip(rows, vectors, strict=False)}
            prompts[place] = np.concatenate([prompts[place], further])
        except ModelError as error:
            warn(f"The refit has no head. {error}")
    return Texts(list(rows[: max(map(len, prompts))]), prompts, vectors)


def vectors_of_names(search: Search, parent: Template) -> Floats | None:
    """Embed each label's name as if it were a text, if the budget covers that."""
    names = label_space(search.problem.task).names
    if affordable(search, [parent], len(names), 1) < len(names):
        return None
    return search.scorer.vectors(parent, list(map(Example, names)), search.table.space)


def affordable(search: Search, templates: Sequence[Template], rows: int, share: float) -> int:
    """Give how many of the rows a share of the budget covers under these templates."""
    return int(min(rows, share * search.scorer.meter.left / sum(map(search.table.price, templates))))


def texts_of_all_models(search: Search) -> int:
    """Give the most that one row takes, on the first model and on those that have joined it."""
    return search.texts_per_row + sum(other.table.cost(other.ensemble.templates) for other in search.others)


def embeds(search: Search, template: Template) -> bool:
    return "embed" in backend_of(template, search.scorer.backend).abilities


def parent_of_a_head(search: Search, *, has_labels: bool) -> Template | None:
    """Give the heaviest template of an embedding model, or with labels of any model that gives vectors.

    Without labels, the vectors at a language model's slot pull the classes towards topics.
    """
    heaviest = [max(own.weights, key=own.weights.__getitem__) for own in search.prompts_by_model]
    for ability in ("embed", "give vectors") if has_labels else ("embed",):
        for template in heaviest:
            if ability in backend_of(template, search.scorer.backend).abilities:
                return template
    return None


def _scores(search: Search, ensemble: Ensemble, rows: Sequence[Example]) -> Floats:
    table = search.calibrated(ungraded(rows))
    with table.reading("Refitting", ensemble.templates):
        merged = list(map(ensemble.merge, table.scores(ensemble.templates, len(table))))
    return np.array(merged).reshape(len(table), len(table.space.answers))
