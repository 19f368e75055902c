"""Opening users' files as they come, and writing ours whole or not at all."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from promptsearch.errors import InputError, StorageError, warn

MOST_CHARACTERS_PER_LINE = 10_000_000
_CHARACTERS_PER_STRETCH = 50_000
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
# UTF-32 comes first, since its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")


def as_path(given: str | os.PathLike[str]) -> Path:
    """With its ~ expanded. Path's own method raises on a name such as ~draft.csv."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


class NotTextError(InputError):
    """The file is a spreadsheet, an archive, an image or the like."""


class TextFile:
    """A stream of text. Bytes that are not UTF-8 are read as Windows-1252, with a warning."""

    def __init__(self, path: Path, raw: BinaryIO, text: io.TextIOWrapper) -> None:
        self.path = path
        self._raw = raw
        self._text = text
        self._warned = False

    @property
    def bytes_read(self) -> int:
        return self._raw.tell()

    def read(self, size: int = -1) -> str:
        return self._repaired(self._text.read(size))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number. Any kind of line end reads as one newline."""
        number = 0
        while line := self._text.readline(MOST_CHARACTERS_PER_LINE + 1):
            number += 1
            self._check_length(number, len(line))
            # Files that were joined together have a byte-order mark at each seam.
            yield number, self._repaired(line).removeprefix("\ufeff")

    def stretches(self) -> Iterator[tuple[int, str]]:
        """As `lines`, but many at a time, with the number of the first."""
        number = 1
        while text := self._text.read(_CHARACTERS_PER_STRETCH):
            rest = self._text.readline(MOST_CHARACTERS_PER_LINE + 1)
            last = number + text.count("\n")
            self._check_length(last, len(text.rpartition("\n")[2]) + len(rest))
            yield number, self._repaired(text + rest).removeprefix("\ufeff").replace("\n\ufeff", "\n")
            number = last + 1

    def _check_length(self, number: int, characters: int) -> None:
        if characters > MOST_CHARACTERS_PER_LINE:
            raise InputError(
                f"{self.path}, line {number}: over {MOST_CHARACTERS_PER_LINE:,} characters long. "
                "Write one row or paragraph per line."
            )

    def _repaired(self, text: str) -> str:
        if text.isascii() or not _ESCAPED_BYTES.search(text):
            return text
        if not self._warned:
            self._warned = True
            warn(
                f"{self.path} is not UTF-8, and is read as Windows-1252. If it is neither, save it as UTF-8."
            )
        return _ESCAPED_BYTES.sub(
            lambda run: run[0].encode(errors="surrogateescape").decode("cp1252", "replace"), text
        )


@contextmanager
def open_text(path: Path) -> Iterator[TextFile]:
    """Open a file or a pipe, telling its compression and encoding from its content."""
    try:
        with path.open("rb") as raw:
            magic = raw.peek(16)
            opener = next((each for mark, each in _DECOMPRESSORS.items() if re.match(mark, magic)), None)
            stream: Any = raw if opener is None else opener(raw)
            encoding = _encoding(path, stream.peek(1024)[:1024])
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            with io.TextIOWrapper(stream, encoding, errors) as text:
                yield TextFile(path, raw, text)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Name a file in it.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read: {error}. Check that it is whole and readable.") from error


def starts_with(path: Path, mark: bytes) -> bool:
    """False also for a pipe, which can be read only once, and for a file that `open_text` will refuse."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(mark)) == mark
    return False


def _encoding(path: Path, head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" not in head and not head.startswith((b"PK\x03\x04", b"PAR1", b"%PDF")):
        return "utf-8-sig"
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > 0.6 * len(high_bytes) and b"\0\0\0" not in head:
            return encoding
    raise NotTextError(
        f"{path} is not a text file, or holds NUL bytes. Save it as CSV, TSV, JSON Lines or plain text."
    )


def parse_json(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        reason = f"{error.msg}: {line}column {error.colno}"
        raise InputError(f"{where}: not valid JSON ({reason}). Mend or remove it.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{where}: JSON nested too deeply, or with too long a number.") from error


def read_json(path: Path) -> Any:
    with open_text(path) as file:
        return parse_json(file.read(), str(path))


def json_line(value: object) -> str:
    """One line of JSON Lines, readable in any script but with no character that splits lines."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    if "NaN" in text or "Infinity" in text:  # JSON has neither.
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda odd: f"\\u{ord(odd[0]):04x}", text) + "\n"


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        try:
            with partial.open("w", encoding="utf-8", newline="\n") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
