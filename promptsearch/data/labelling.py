"""The rows of `to_label.csv`, which the user fills in and gives to the next search."""

from collections.abc import Sequence

import xxhash

from promptsearch.data.cells import NO_LABEL, PURPOSE_COLUMN, cell_text
from promptsearch.data.columns import Column, plain_name
from promptsearch.data.examples import LABEL_NAMES, ExampleReader
from promptsearch.data.files import json_line
from promptsearch.errors import InputError
from promptsearch.records import Example

TO_TEACH, TO_TEST = "teaching", "testing"
_PURPOSE = Column("purpose", (PURPOSE_COLUMN,))


def is_kept_for_tests(example: Example) -> bool:
    """A third of all texts are, the same in every run."""
    return xxhash.xxh3_64_intdigest("\t".join(example.unit).encode()) % 3 == 0


def purpose_of(example: Example) -> str:
    """Give what the row was chosen for, if it comes from such a file."""
    name = _PURPOSE.find(example.fields)
    return "" if name is None else cell_text(example.fields[name], f"Row {example.row}").casefold()


def as_rows_to_label(
    chosen: Sequence[tuple[Example, str]], labelled: Sequence[Example], reader: ExampleReader
) -> list[dict[str, str]]:
    """Give texts, each with its purpose, as rows with their own columns and an empty one for the label.

    The `labelled` rows follow with their labels, so that one file holds all that is known.
    """
    label = reader.named.get("answer", "label")
    new = [(_own_cells(row, reader, label, keeps_label=True), "", purpose) for row, purpose in chosen]
    old = [
        (_own_cells(row, reader, label, keeps_label=False), _label(row, reader), purpose_of(row))
        for row in labelled
    ]
    # Two files may have their texts under two names, of which the next run would read only one.
    main = new[0][0][1] if new else ""
    return [
        {main if name == own else name: cell for name, cell in cells.items()}
        | {label: answer, PURPOSE_COLUMN: purpose}
        for (cells, own), answer, purpose in [*new, *old]
    ]


def _own_cells(
    example: Example, reader: ExampleReader, label: str, *, keeps_label: bool
) -> tuple[dict[str, str], str]:
    """Give a row's columns but for its label, and the name of the first that its input is read from."""
    purpose = _PURPOSE.find(example.fields)
    cells = {name: _as_cell(value) for name, value in example.fields.items() if name != purpose}
    try:
        main = next(iter(reader.input_fields(cells, "")))
    except InputError:
        main = "input"
    if main == "input" and cells.keys() <= {"input"}:  # A line of a plain list has no column of its own.
        main = reader.named.get("input", "text")
        cells = {main: example.input}
    usual, shown = Column("answer", LABEL_NAMES), {plain_name(variable) for variable in example.columns}
    row = {}
    for name, cell in cells.items():
        is_the_label = plain_name(name) == plain_name(label)
        is_a_rival = "answer" not in reader.named and usual.find([name]) and plain_name(name) not in shown
        if not (is_the_label or is_a_rival):
            row[name] = cell
        elif cell and keeps_label:  # Or it would be taken for the label that the user gives.
            row[f"previous_{name}"] = cell
    return row, main


def _label(example: Example, reader: ExampleReader) -> str:
    if reader.multi_label and example.answers != (NO_LABEL,):
        return json_line(list(example.answers)).strip()
    return example.answers[0] if example.answers else ""


def _as_cell(value: object) -> str:
    if isinstance(value, dict | list | tuple | bytes):
        return json_line(value).strip()
    return value if isinstance(value, str) else cell_text(value, "A row to label")
