"""XML files, read one row's element at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, TextFile, open_text, too_large
from promptsearch.data.tables import MOST_NESTING
from promptsearch.errors import InputError

_DECLARATION = re.compile(r"\A\s*(?:<\?xml[^>]*\?>\s*)?")
_MOST_ELEMENTS_PER_ROW = 100_000


class _Source:
    """The bytes tell the encoding: an editor that changes it leaves the declaration as it was."""

    def __init__(self, file: TextFile) -> None:
        self._path, self._chunks = file.path, filter(None, file.chunks())
        self._first = _DECLARATION.sub("", next(self._chunks, ""))
        self.characters_in_row = 0

    def read(self, size: int) -> str:
        chunk, self._first = self._first or next(self._chunks, ""), ""
        self.characters_in_row += len(chunk)
        if self.characters_in_row > MOST_CHARACTERS_PER_ROW:
            raise too_large(self._path)
        return chunk


def xml_rows(path: Path, tag: str) -> Iterator[Element]:
    depth = elements = 0
    with open_text(path) as file:
        try:
            for event, element in ElementTree.iterparse(source := _Source(file), ("start", "end")):
                depth, elements = (depth + 1, elements + 1) if event == "start" else (depth - 1, elements)
                if depth > MOST_NESTING or elements > _MOST_ELEMENTS_PER_ROW:
                    raise InputError(
                        f"{path}: a row is past the limit of {MOST_NESTING} levels or "
                        f"{_MOST_ELEMENTS_PER_ROW:,} elements. Flatten or split it."
                    )
                if event == "end" and element.tag == tag:
                    yield element
                    element.clear()
                    source.characters_in_row = elements = 0
        except ParseError as error:
            raise InputError(f"{path}: not valid XML ({error}). Mend it.") from error
        except DefusedXmlException as error:
            raise InputError(f"{path} defines XML entities, which are not read. Write them out.") from error
