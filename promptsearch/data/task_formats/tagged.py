"""Tagged words: CoNLL's columns, CoNLL-U, PubTator, and the pairs of nominals in SemEval-2010's task 8."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from promptsearch.data.conllu import blocks, check_width, conllu_words
from promptsearch.data.files import open_text
from promptsearch.errors import InputError, some

ENTITY_TAG = re.compile(r"O|[BIESLUM]-\S+", re.IGNORECASE)
_COMMENT = re.compile(r"#\s*[\w. ]+[=:][^\t]*")
_HEADERS = ("token", "word", "form")
_LINES_JUDGED = 200
_MOST_COLUMNS = 5

_SENTENCE = re.compile(r'\s*(\d+)\s+"(.*)"\s*')
_NOMINAL = re.compile(r"<(e[12])>(.*?)</\1>")


def has_entity_tags(head: str) -> bool:
    tags = [cells[-1] for cells in _judged(head)]
    return bool(tags) and sum(bool(ENTITY_TAG.fullmatch(tag)) for tag in tags) > 0.9 * len(tags)


def has_columns(head: str) -> bool:
    """A word and a few tags on each line. A table has a header or a separator other than white space."""
    lines = _judged(head)
    return bool(lines) and not head.startswith(("{", "[{", "[\n")) and "\n\n" in re.sub(r"[^\S\n]", "", head)


def _judged(head: str) -> list[list[str]]:
    lines = [cells for line in head.split("\n", _LINES_JUDGED)[:_LINES_JUDGED] if (cells := _cells(line))]
    [(width, count)] = Counter(map(len, lines)).most_common(1) or [(0, 0)]
    words = sum(len(cells[0].split()) < 2 for cells in lines)
    return lines if 1 < width <= _MOST_COLUMNS and min(count, words) > 0.9 * len(lines) else []


def _cells(line: str) -> list[str]:
    cells = [cell.strip(" ") for cell in line.strip("\n\t ").split("\t")] if "\t" in line else line.split()
    return [] if not any(cells) or cells[0] == "-DOCSTART-" or _COMMENT.fullmatch(line) else cells


def read_columns(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The part of speech is the second column, and the entity tag the last."""
    with open_text(path) as file:
        for lines in blocks(file, _cells):
            if not (lines := lines[_is_header(lines[0][1]) :]):
                continue
            [(width, _)] = Counter(len(cells) for _, cells in lines).most_common(1)
            check_width(path, lines, max(width, 2))
            tokens, second, *more = map(list, zip(*(cells for _, cells in lines), strict=True))
            last = more[-1] if more else second
            tags = {"ner_tags": last} if all(map(ENTITY_TAG.fullmatch, last)) else {}
            # The tweets' tag for a pronoun is O too.
            is_pos = more or not tags or set(last) == {"O"}
            yield lines[0][0], {"tokens": tokens, **tags, **({"pos_tags": second} if is_pos else {})}


def _is_header(cells: Sequence[str]) -> bool:
    return cells[0].lower() in _HEADERS and cells[-1].lower().startswith(("tag", "label"))


def read_words(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """CoNLL-U, without its ranges and empty nodes."""
    columns = {"tokens": 1, "upos": 3, "xpos": 4}
    with open_text(path) as file:
        for number, words in conllu_words(file):
            yield number, {name: [cells[at] for _, cells in words] for name, at in columns.items()}


def read_pubtator(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A row for each title with its abstract. A mention keeps its identifier, which tells its aliases."""
    with open_text(path) as file:
        for lines in blocks(file, lambda line: line.rstrip("\n").split("\t")):
            parts = [found[1] for _, cells in lines if (found := re.fullmatch(r"\w+\|[ta]\|(.*)", cells[0]))]
            marks = [
                {"start": int(start), "end": int(end), "role": "tag", "kind": kind, "detail": _one_id(more)}
                for _, start, end, _, kind, *more in (cells for _, cells in lines if len(cells) > 4)
            ]
            yield lines[0][0], {"text": " ".join(parts), "marks": marks}


def _one_id(cells: Sequence[str]) -> str:
    return cells[0] if cells and re.fullmatch(r"[A-Za-z][\w:]+", cells[0]) else ""


def read_task_8(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """A sentence, then its relation and a comment, which the unlabelled test file lacks."""
    rows: list[tuple[int, dict[str, Any]]] = []
    with open_text(path) as file:
        for number, line in file.lines():
            if found := _SENTENCE.fullmatch(line):
                rows.append((number, {"id": found[1], **untagged(found[2])}))
            elif line.strip() and not line.lower().startswith("comment"):
                if "label" in rows[-1][1]:
                    raise InputError(
                        f"{path}, line {number}: {some([line.strip()])} is out of place. Mend it."
                    )
                rows[-1][1]["label"] = line.strip()
    return iter(rows)


def untagged(text: str) -> dict[str, Any]:
    """
    >>> untagged("<e1>Rain</e1> brings <e2>mud</e2>")["object_start"]
    12
    """
    fields: dict[str, Any] = {}
    while found := _NOMINAL.search(text):
        role = "subject" if found[1] == "e1" else "object"
        fields |= {role: found[2], f"{role}_start": found.start()}
        text = text[: found.start()] + found[2] + text[found.end() :]
    return {"text": text, **fields}
