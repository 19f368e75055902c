"""Corpora as one stream of passages, whatever their formats. Nothing is read whole."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from promptsearch.choices import names_a_dataset
from promptsearch.data.annotated import Converter, converter_for
from promptsearch.data.columnar import columnar_rows, is_columnar, is_saved_dataset, named_dataset
from promptsearch.data.conllu import is_conllu, read_conllu
from promptsearch.data.files import NotTextError, TextFile, as_path, open_text, parse_json
from promptsearch.data.json_stream import LIST_START, json_members, json_values
from promptsearch.data.tables import Data, describe, records_in
from promptsearch.errors import InputError
from promptsearch.records import Lines, Passage

_JSON_OBJECT = re.compile(r'\s*\{\s*["}]')
_LISTS_BY_RELATION = re.compile(
    r'\s*\{\s*"(?!(?:vertexSet|edgeSet|labels|triples|entities)")[^"]*"\s*:\s*\[\s*\{'
)
Piece = Passage | Lines

_NARROWEST_WRAP, _FULL_LINE, _WIDEST_WRAP = 40, 60, 120
_STOPS = '.!?"'
_MOST_LINES_PER_PARAGRAPH = 200
_LONGEST_MEAN_SENTENCE = 600
_TO_LAST_EMPTY_LINE = re.compile(r".*\n[ \t]*\n", re.DOTALL)
_DOCUMENT_TAG = re.compile(r"<doc\b[^>]*>|</doc>")
_WIKITEXT_JOIN = re.compile(r" @([-,.])@ ")


class _UnknownFormatError(InputError):
    def __init__(self, where: str) -> None:
        super().__init__(
            f"{where}: not a corpus that promptsearch knows. Give Wiki-ZSL, FewRel, Wiki80, DocRED, REBEL, "
            "CoNLL-U, plain text, or records with a `text` field."
        )


class Corpus:
    """Files, folders and tables in memory. In a folder, files that are no corpus are passed over."""

    def __init__(self, sources: Sequence[Data]) -> None:
        self._parts = [part for source in sources for part in _parts(source)]
        self._bytes_finished = 0
        self._open: TextFile | None = None
        self.skipped_files: list[Path] = []

    @property
    def total_bytes(self) -> int | None:
        paths = [part for part, _ in self._parts if isinstance(part, Path) and part.is_file()]
        return sum(path.stat().st_size for path in paths) if len(paths) == len(self._parts) else None

    @property
    def bytes_read(self) -> int:
        return self._bytes_finished + (self._open.bytes_read if self._open else 0)

    def __iter__(self) -> Iterator[Piece]:
        for part, was_named in self._parts:
            try:
                yield from self._read(part)
            except (NotTextError, _UnknownFormatError):
                if was_named:
                    raise
                self.skipped_files.append(part)
            self._open = None
            self._bytes_finished += part.stat().st_size if isinstance(part, Path) else 0

    def _read(self, part: Any) -> Iterator[Piece]:
        if not isinstance(part, Path):
            yield from _listed_passages(records_in(part), describe(part).capitalize())
        elif is_columnar(part):
            yield from _listed_passages(columnar_rows(part, class_names={}), str(part))
        else:
            with open_text(part) as self._open:
                yield from _read_text(self._open)


def decoded(pieces: Iterable[Piece]) -> Iterator[Passage]:
    for piece in pieces:
        yield from piece.decode(piece.text) if isinstance(piece, Lines) else [piece]


def _parts(source: Data) -> list[tuple[Any, bool]]:
    if names_a_dataset(source):
        return [(named_dataset(str(source)), True)]
    if not isinstance(source, str | os.PathLike):
        return [(source, True)]
    path = as_path(source)
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113  Path's raise on long names.
        raise InputError(f"{path}: no such corpus. Give the path of a file or a folder.")
    if path.is_file() or is_saved_dataset(path):
        return [(path, True)]
    return [(part, False) for part in files_below(path)]


def files_below(path: Path) -> list[Path]:
    """Give those that are not hidden, also through links. A saved data set counts as one."""
    parts = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        here = Path(folder)
        if is_saved_dataset(here):
            parts.append(here)
            names, subfolders[:] = [], []
        # A link back to a folder above would be walked for ever.
        above = {path.resolve() for path in (here, *here.parents)}
        subfolders[:] = sorted(n for n in subfolders if n[0] != "." and (here / n).resolve() not in above)
        parts += [here / name for name in sorted(names) if name[0] != "." and (here / name).is_file()]
    return parts


def _read_text(file: TextFile) -> Iterator[Piece]:
    head = file.head()
    if LIST_START.match(head):
        return _listed_passages(json_values(file, "item"), str(file.path))
    if _LISTS_BY_RELATION.match(head) and not _begins_with_record(head):
        return _listed_passages(_filed_by_relation(file), str(file.path))
    if _JSON_OBJECT.match(head):
        if not head.lstrip().partition("\n")[0].rstrip().endswith("}") and "\n" in head.strip():
            raise _UnknownFormatError(str(file.path))
        return _json_lines(file)
    return read_conllu(file) if is_conllu(head) else _read_plain_text(file)


def _json_lines(file: TextFile) -> Iterator[Lines]:
    convert = None
    for number, text in file.stretches():
        if convert is None and (first := next(_parsed(file.path, number, text), None)):
            convert = _format_of(*first)
        if convert:
            yield Lines(text, partial(_decode_json_lines, convert, file.path, number))


def _parsed(path: Path, first: int, text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), first):
        if line.strip():
            where = f"{path}, line {number}"
            yield where, parse_json(line, where)


def _decode_json_lines(convert: Converter, path: Path, first: int, text: str) -> Iterator[Passage]:
    return _converted(convert, _parsed(path, first, text))


def _begins_with_record(head: str) -> bool:
    try:
        return converter_for(parse_json(head.lstrip().partition("\n")[0], "")) is not None
    except InputError:
        return False


def _filed_by_relation(file: TextFile) -> Iterator[Any]:
    """Give the items of FewRel's lists, each with its relation."""
    for relation, items in json_members(file):
        for item in items if isinstance(items, list) else ():
            yield {"relation": relation, **item} if isinstance(item, dict) else item


def _listed_passages(items: Iterable[Any], source: str) -> Iterator[Passage]:
    records = ((f"{source}, record {number}", item) for number, item in enumerate(items, 1))
    if first := next(records, None):
        yield from _converted(_format_of(*first), chain([first], records))


def _as_record(item: Any) -> Any:
    return {"text": item} if isinstance(item, str) else item


def _format_of(where: str, first: Any) -> Converter:
    """The first record sets the format, and every later one must keep to it."""
    if (convert := converter_for(_as_record(first))) is None:
        raise _UnknownFormatError(where)
    return convert


def _converted(convert: Converter, records: Iterable[tuple[str, Any]]) -> Iterator[Passage]:
    for where, item in records:
        record = _as_record(item)
        try:
            if converter_for(record) is None:
                raise TypeError("it lacks the fields of the records before it")
            yield from convert(record)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            reason = f"no field {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{where}: a broken record ({reason}). Mend or remove it.") from error


def _read_plain_text(file: TextFile) -> Iterator[Lines]:
    """Read paragraphs: one on each line, or hard-wrapped; also WikiExtractor's and WikiText's.

    Cut at an empty line where there is one, since a paragraph may run over several.
    """
    rest = ""
    for _, stretch in file.stretches():
        ended = _TO_LAST_EMPTY_LINE.match(stretch)
        cut = ended.end() if ended else len(stretch)
        yield Lines(rest + stretch[:cut], _plain_passages)
        rest = stretch[cut:]
    yield Lines(rest, _plain_passages)


def _plain_passages(lines: str) -> Iterator[Passage]:
    block: list[str] = []
    for line in lines.split("\n"):
        marked = "<" in line or "@" in line
        text = (_WIKITEXT_JOIN.sub(r"\1", _DOCUMENT_TAG.sub("", line)) if marked else line).strip()
        if 0 < len(text) <= _WIDEST_WRAP and len(block) < _MOST_LINES_PER_PARAGRAPH:
            block.append(text)
            continue
        yield from _paragraphs(block)
        block = []
        if text:
            yield Passage(text)
    yield from _paragraphs(block)


def _paragraphs(lines: list[str]) -> Iterator[Passage]:
    """Lines are one paragraph if a sentence runs on into a lower-case word, or from a full line to a stop."""
    wide = max(map(len, lines), default=0) >= _NARROWEST_WRAP
    joined = " ".join(lines)
    punctuated = len(joined) <= _LONGEST_MEAN_SENTENCE * sum(map(joined.count, _STOPS))
    wrapped = (
        wide
        and punctuated
        and any(
            line[-1] not in _STOPS
            and (after[0].islower() or (len(line) >= _FULL_LINE and lines[-1][-1] in _STOPS))
            for line, after in pairwise(lines)
        )
    )
    yield from map(Passage, [joined] if wrapped else lines)
