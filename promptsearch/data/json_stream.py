"""JSON of any length, read one value at a time. Each value must be within the limits of a row."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, TextFile, too_large
from promptsearch.errors import InputError

LIST_START = re.compile(r'\s*(?:(?:\[\s*)+[\]{"]|(?:\[\s*){4}|\[[-+\d.,\s]+(?:(?<=[,\s])"|\]\s*\Z))')
_BLANKS = re.compile(r"[\s\ufeff]*")
# A number, a word such as false, or an escape may be cut in two by the end of what has been read.
_MARGIN = 64
_DECODER = json.JSONDecoder()


class JsonStream:
    """Walk into lists with `items` and objects with `keys`, and take each thing there with `value`."""

    def __init__(self, file: TextFile) -> None:
        self._path, self._chunks = file.path, file.chunks()
        self._text, self._at, self._lines_before = "", 0, 0

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while (end := _BLANKS.match(self._text, self._at).end()) == len(self._text):  # type: ignore[union-attr]
            if not self._read_more():
                return ""
        self._at = end
        return self._text[end]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _MARGIN
                if not (is_cut and self._read_more()):
                    raise self._invalid(error.msg, error.pos) from error
            except (RecursionError, ValueError) as error:
                where = self._where(self._at)
                raise InputError(f"{where}: JSON nested too deeply, or with too long a number.") from error
            else:
                if end - self._at > MOST_CHARACTERS_PER_ROW:
                    raise too_large(self._where(self._at))
                if (
                    not isinstance(value, int | float)
                    or end < len(self._text) - _MARGIN
                    or not self._read_more()
                ):
                    self._at = end
                    return value

    def items(self) -> Iterator[None]:
        """Stop before each item of a list, which the caller must then read."""
        return self._members("[", "]")

    def values(self) -> Iterator[Any]:
        return (self.value() for _ in self.items())

    def keys(self) -> Iterator[str]:
        """Stop before each value of an object, which the caller must then read."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._take(":")
            yield str(key)

    def under(self, wanted: str) -> Iterator[None]:
        """Stop before each item of the list that an object has under this key. Pass over its other values."""
        found = False
        for key in self.keys():
            if key == wanted:
                found = True
                yield from self.items()
            else:
                self.value()
        if not found:
            raise KeyError(wanted)

    def finish(self) -> None:
        if self.peek():
            raise self._invalid("Extra data", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._take(",")
                yield
        self._at += 1

    def _take(self, sign: str) -> None:
        if self.peek() != sign:
            raise self._invalid(f"Expecting {sign!r}", self._at)
        self._at += 1

    def _read_more(self) -> bool:
        """Read four times as much as is pending, so that a long value is parsed only a few times."""
        if (pending := len(self._text) - self._at) > MOST_CHARACTERS_PER_ROW + _MARGIN:
            raise too_large(self._where(self._at))
        parts, wanted = [], min(4 * pending, MOST_CHARACTERS_PER_ROW + _MARGIN - pending)
        for chunk in filter(None, self._chunks):
            parts.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        if parts:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = "".join([self._text[self._at :], *parts]), 0
        return bool(parts)

    def _where(self, place: int) -> str:
        line = 1 + self._lines_before + self._text.count("\n", 0, place)
        return f"{self._path}, line {line}"

    def _invalid(self, reason: str, place: int) -> InputError:
        near = self._text[max(0, place - 20) : place + 20]
        return InputError(f"{self._where(place)}: not valid JSON ({reason}, near {near!r}). Mend it.")
