"""An Excel workbook's sheet as lines of CSV, so that it is read by the same rules."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, Lines, too_large, zip_names
from promptsearch.errors import InputError

MOST_UNPACKED_BYTES = 10**9
_ROWS_THAT_SET_THE_WIDTH = 1000
_HOLDS_CELLS = re.compile(r"worksheets/[^/]*xml$|sharedStrings", re.IGNORECASE)
_ROW_END = re.compile(rb"</(?:\w+:)?(?:row|si)>|<(?:\w+:)?row ")


def is_workbook(path: Path) -> bool:
    return any(name.startswith("xl/") for name in zip_names(path))


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Callable[[], Lines]]]:
    """By title, the visible sheets that are not empty. A formula gives the value that it was saved with."""
    import openpyxl

    try:
        _check_size(path)
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which we do not read.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                shown = (worksheet for worksheet in book.worksheets if worksheet.sheet_state == "visible")
                yield {sheet.title: partial(_lines, sheet) for sheet in shown if any(_rows(sheet))}
    except (InputError, Warning):
        raise
    except Exception as error:  # A damaged workbook raises whatever its XML reader happens to.
        raise InputError(
            f"{path} is not a text file, nor a workbook that can be read ({error}). Save it as xlsx or CSV."
        ) from error


def _check_size(path: Path) -> None:
    """Before openpyxl, which would hold a row or a string of any size."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over {MOST_UNPACKED_BYTES:,} bytes. Save it as CSV.")
        for entry in archive.infolist():
            if entry.file_size > MOST_CHARACTERS_PER_ROW and _HOLDS_CELLS.search(entry.filename):
                with archive.open(entry) as part:
                    row_bytes = 0
                    for chunk in iter(partial(part.read, 2**20), b""):
                        row_bytes = 0 if _ROW_END.search(chunk) else row_bytes + len(chunk)
                        if row_bytes > MOST_CHARACTERS_PER_ROW:
                            raise too_large(path)


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut the sheet short.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _lines(sheet: Any) -> Lines:
    first = list(islice(rows := _rows(sheet), _ROWS_THAT_SET_THE_WIDTH))
    width = max(len(cells) for _, cells in first)
    for number, cells in chain(first, rows):
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(cells + [""] * (width - len(cells)))
        yield number, line.getvalue()
