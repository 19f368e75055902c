"""An Excel workbook's sheet as lines of CSV, so that it is read by the same rules."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from promptsearch.data.delimited import Lines
from promptsearch.data.files import starts_with
from promptsearch.errors import InputError, warn

MOST_UNPACKED_BYTES = 10**9
_ROWS_THAT_SET_THE_WIDTH = 1000


def is_workbook(path: Path) -> bool:
    return starts_with(path, b"PK\x03\x04")


def sheet_lines(path: Path) -> Lines:
    """The first visible sheet that is not empty. A formula gives the value that it was saved with."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over {MOST_UNPACKED_BYTES:,} bytes. Save it as CSV.")
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which we do not read.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                sheets = [
                    each for each in book.worksheets if each.sheet_state == "visible" and any(_rows(each))
                ]
                if len(sheets) > 1:
                    warn(f"Read only the sheet {sheets[0].title!r} of {path}, the first of {len(sheets)}.")
                yield from _lines(_rows(sheets[0])) if sheets else ()
    except InputError:
        raise
    except Exception as error:  # A damaged workbook raises whatever its XML reader happens to.
        raise InputError(
            f"{path} is not a text file, nor a workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from error


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut the sheet short.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _lines(rows: Iterator[tuple[int, list[str]]]) -> Lines:
    first = list(islice(rows, _ROWS_THAT_SET_THE_WIDTH))
    width = max(len(cells) for _, cells in first)
    for number, cells in chain(first, rows):
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(cells + [""] * (width - len(cells)))
        yield number, line.getvalue()
