"""A file's rows with their inputs perturbed."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from promptsearch.data.columns import Column
from promptsearch.data.examples import ExampleReader
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.perturbations.perturber import Perturber, protected_words
from promptsearch.perturbations.registry import TRIGGER, Rewrite, resolve
from promptsearch.records import Progress, Span, no_progress
from promptsearch.tasks.labels import Labels, parse_labels

_ADDED = ("original", "changed")
_ROWS_BETWEEN_REPORTS = 20


def perturb(
    perturbation: str | Rewrite,
    data: Data,
    *,
    severity: int = 3,
    seed: int = 0,
    labels: Labels | None = None,
    protect: str | Iterable[str] = (),
    spans_column: str | None = None,
    trigger: str | None = None,
    input_column: str | None = None,
    progress: Progress = no_progress,
) -> Iterator[dict[str, Any]]:
    """Each row's fields with a new input, the `original` one, and whether it `changed`.

    The words of `labels` and the phrases of `protect` survive. So do the spans in `spans_column`, pairs of
    character offsets, which are moved to where their text now is. `trigger` has the words for "trigger".

    >>> next(perturb("formal", ["It isn't a funny movie."], severity=5))["input"]
    'It is not an amusing film.'
    """
    [only, *more] = resolve([perturbation], trigger=trigger)
    if more:
        raise InputError(f"{perturbation} stands for several perturbations. Choose one, such as {only.name}.")
    if (only.name == TRIGGER) != bool(trigger and trigger.split()):
        raise InputError(
            "The perturbation trigger and --trigger WORDS go together. `stress` finds such words."
        )
    words = protected_words(protect, None if labels is None else parse_labels(labels))
    return _rows(Perturber(only, severity, seed, protect=words), data, input_column, spans_column, progress)


def _rows(
    perturber: Perturber, data: Data, input_column: str | None, spans_column: str | None, progress: Progress
) -> Iterator[dict[str, Any]]:
    reader = ExampleReader(input_column, either_kind=True)
    rows = unchangeable = 0
    source, names, name = describe(data), None, ""
    for rows, example in enumerate(reader.unlabelled(data), 1):
        fields, where = dict(example.fields), f"{source}, row {example.row}"
        if fields.keys() != names:
            names, name = example.fields.keys(), reader.field_of("input", example)
            if taken := [each for each in _ADDED if each in fields]:
                warn(f"The rows' own {some(taken)} is written over.")
        # Offsets count the characters as the file has them.
        text = fields[name] if isinstance(fields[name], str) else example.input
        held = spans_column and Column("spans", (spans_column,), "Check --spans-column").require(
            fields, where
        )
        spans = _spans(fields[held], len(text), where) if held else []
        new = perturber.text(text, spans)
        changed = new is not None and new.text != text
        if new and changed:
            fields[name] = new.text
        if held:
            fields[held] = [list(span) for span in (new.spans if new else spans)]
        yield fields | dict(zip(_ADDED, (text, changed), strict=True))
        unchangeable += new is None
        if rows % _ROWS_BETWEEN_REPORTS == 0:
            progress("Perturbing", rows, None)
    if not rows:
        warn(f"Nothing to perturb: {source} has no rows.")
    if unchangeable:
        warn(f"{perturber.perturbation.name} cannot change {unchangeable:,} of {counted(rows, 'row')}.")


def _spans(cell: Any, length: int, where: str) -> list[Span]:
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return []
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        written = json.loads(cell.replace("(", "[").replace(")", "]")) if isinstance(cell, str) else cell
        pairs = [written] if len(written) and isinstance(written[0], Integral) else written
        spans = [(start, end) for start, end in pairs]
        if all(isinstance(at, Integral) for at in np.ravel(spans)) and all(
            0 <= start < end <= length for start, end in spans
        ):
            return [(int(start), int(end)) for start, end in spans]
    raise InputError(
        f"{where}: {some([cell])} are not spans of its {length:,} characters. Write: [[0, 4], [9, 12]]."
    )
