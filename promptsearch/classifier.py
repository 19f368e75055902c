"""A prompt search as a scikit-learn estimator."""

import tempfile
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from promptsearch.calls import spending
from promptsearch.errors import InputError, counted
from promptsearch.optimize.search import search
from promptsearch.prediction.losses import NoAnswerError
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.predictor_file import PREDICTOR_FILE
from promptsearch.problem.splits import Withheld
from promptsearch.records import Answer, Example, Floats
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.runs.record import Record
from promptsearch.tasks.labels import label_key, parse_labels


class PromptClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies texts by the names of their labels, and by as many labelled texts as there are.

    Args:
        labels: Their names, or a mapping from each label to its words. By default, those in `y`.
        model: As for `search`, which chooses one by default.
        template: The baseline. By default the search brings its own templates.
        none_label: The prediction for a text that fits no label.
        multi_label: Whether a text may have several labels. A `y` with a column for each label implies it.
        options: Any other options of `search`, such as `preset` or `shares`.

    After `fit`, `classes_` has the labels in order, `predictor_` the prompts, and `record_` the findings.
    """

    def __init__(
        self,
        labels: Any = None,
        *,
        model: Any = None,
        template: str | None = None,
        seed: int = 0,
        none_label: str | None = None,
        multi_label: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.labels = labels
        self.model = model
        self.template = template
        self.seed = seed
        self.none_label = none_label
        self.multi_label = multi_label
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803
        """With `labels`, `y` may be left out, or hold None for some texts.

        An indicator matrix has a column for each of `labels`, in their order, or is a frame that names them.
        """
        texts, options = _texts(X), dict(self.options or {})
        if self.none_label is not None:
            options["none_label"] = self.none_label
        is_a_matrix = np.ndim(y) == 2 and np.shape(y)[1] > 1
        if self.multi_label or is_a_matrix or options.get("multi_label"):
            labels, cells = self._lists_of_labels(y, len(texts))
            options["multi_label"], classes = True, list[Any]()
        else:
            labels, cells, classes = self._single_labels(y, len(texts), options.get("none_label"))
        check_consistent_length(texts, cells)
        rows = [
            {"text": text} if cell is None else {"text": text, "label": cell}
            for text, cell in zip(texts, cells, strict=True)
        ]
        result = search(
            self.model, self.template, train=rows, test=Withheld([]), labels=labels, seed=self.seed, **options
        )
        self.predictor_, self.record_ = result.predictor, Record.model_validate(result.to_dict())
        answers = _typed(self.predictor_.answers, classes)
        # A matrix keeps the order of its columns, and has none for the last answer, which is no label.
        self._order = np.arange(len(answers) - 1) if options.get("multi_label") else np.argsort(answers)
        self.classes_ = np.array(answers)[self._order]
        return self

    def _single_labels(self, y: Any, rows: int, none_label: str | None) -> tuple[Any, list[Any], list[Any]]:
        """Give the labels, each row's as text, and the classes as `y` has them."""
        truths: list[Any] = [None] * rows if y is None else np.asarray(y, object).ravel().tolist()
        truths = [None if pd.isna(truth) else truth for truth in truths]
        classes = sorted({truth for truth in truths if truth is not None})
        if self.labels is None and not classes:
            raise InputError("Give the labels' names as labels=, or labelled texts as y.")
        labels = list(map(str, classes)) if self.labels is None else self.labels
        answers = [*parse_labels(labels).answers, *filter(None, [none_label])]
        if strays := set(classes) - set(_typed(answers, classes)):
            raise InputError(f"y has {sorted(strays)}, which labels= lacks. Map each to its name there.")
        return labels, ["" if truth is None else str(truth) for truth in truths], classes

    def _lists_of_labels(self, y: Any, rows: int) -> tuple[Any, list[Any]]:
        """Give the labels, and each row's list of them."""
        labels = list(map(str, y.columns)) if self.labels is None and hasattr(y, "columns") else self.labels
        if labels is None:
            raise InputError("Give the labels' names as labels=, in the order of y's columns.")
        if y is None:
            return labels, [None] * rows
        names, marks = parse_labels(labels).answers, np.asarray(y.toarray() if issparse(y) else y)
        if marks.shape[1:] != (len(names),) or not np.isin(marks, (0, 1)).all():
            raise InputError(
                f"y must be a matrix of 0 and 1, with a column for each of the {len(names)} labels."
            )
        columns = list(map(label_key, getattr(y, "columns", ())))
        if sorted(columns) == sorted(keys := list(map(label_key, names))) and columns != keys:
            raise InputError("y's columns are in another order than labels=. Put them in the same.")
        return labels, [[str(name) for name in compress(names, line)] for line in marks]

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Give a line for each text, and a column for each of `classes_`."""
        check_is_fitted(self)
        texts = _texts(X)
        if empty := sum(not text.strip() for text in texts):
            raise InputError(
                f"There {'is' if empty == 1 else 'are'} {counted(empty, 'empty text')}, which no label suits."
            )
        options: Any = {
            key: value for key, value in (self.options or {}).items() if key in RunOptions.__annotations__
        }
        with open_run(**options) as run:
            spending().limit(self.options or {})
            scorer = run.scorer(self.predictor_.backend, shown=self.predictor_.shown)
            return self.predictor_.probabilities(scorer, [Example(text.strip()) for text in texts])[
                :, self._order
            ]

    def predict(self, X: Any) -> Any:  # noqa: N803
        """Give each text's label, or with several labels an indicator matrix."""
        probabilities = self.predict_proba(X)
        if self.predictor_.space.task.multi_label:
            return (probabilities > 0.5).astype(int)
        if unanswered := int((np.ptp(probabilities, axis=1) == 0).sum()):
            raise NoAnswerError(
                f"The model named no label for {counted(unanswered, 'text')}. predictor_.predict gives "
                "None for those, with their replies."
            )
        return self.classes_[probabilities.argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        tags.target_tags.required = self.labels is None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Models that were named stay out of the pickle, and are loaded again by their names."""
        state = dict(super().__getstate__())
        models = self.model if isinstance(self.model, list | tuple) else [self.model]
        if "predictor_" in state and all(isinstance(model, str | Path | None) for model in models):
            with tempfile.TemporaryDirectory() as folder:
                state.pop("predictor_").save(Path(folder, PREDICTOR_FILE))
                state["_files"] = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if files := state.pop("_files", None):
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    Path(folder, Path(name).name).write_bytes(content)
                state["predictor_"] = Predictor.load(folder, device=(state["options"] or {}).get("device"))
        super().__setstate__(state)


def _typed(answers: Sequence[Answer], classes: Sequence[Any]) -> list[Any]:
    """Give each label as y has it, or with the type of those that y has."""
    typed = {label_key(str(label)): label for label in classes}
    return [
        typed[key] if (key := label_key(answer)) in typed else _like(classes, answer) for answer in answers
    ]


def _like(classes: Sequence[Any], label: Answer) -> Any:
    """Give a label that y lacks the type of those that y has."""
    if not classes or isinstance(classes[0], str):
        return str(label) if classes else label
    try:
        return float(label) if isinstance(classes[0], float) else int(label)
    except ValueError:
        raise InputError(f"y has numbers, but the label {label!r} is none. Write it as 2={label}.") from None


def _texts(given: Any) -> list[str]:
    texts = np.asarray(given, object)
    if (
        texts.shape[1:] not in ((), (1,))
        or not texts.ndim
        or not all(isinstance(text, str) for text in texts.flat)
    ):
        raise InputError("X must be a list of texts, or a table with one column of them.")
    return list(texts.flat)
