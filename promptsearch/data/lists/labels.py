"""A file of labels with their words and descriptions, and what may stand above labels or answers."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptsearch.data.cells import answers_in, cell_text, label_key
from promptsearch.data.columns import Column, Request, Row, plain_name
from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, NotTextError, as_path, open_text, parse_yaml
from promptsearch.data.tables import read_table
from promptsearch.errors import InputError, some

NUMBER = re.compile(r"[-+\d.,%\s]*")
_LABEL = Column("label", ("label", "labels", "class", "category", "id", "name"))
_WORDS = Column("words", ("words", "word", "verbalizer", "verbalizers", "label_words", "name"))
_DESCRIPTION = Column("description", ("description", "descriptions", "definition", "desc", "meaning"))
_INTEGER = re.compile(r"-?\d+")
# What people write above a list of labels.
_HEADING = re.compile(
    r"(?:label|class|categor|topic|intent|tag|emotion|sentiment|department|genre)"
    r"(?:y|ies|e?s)?(?:names?|ids?|text|list)?:?|names|types"
)

DESCRIBED = " -- "
"""It parts a label's first word from its description."""
_HEADERLESS = "second column"
_SUBJECT = Column("label", ("topic", "intent", "tag", "emotion", "sentiment", "label_name", "class_name"))
_BESIDE_IT = Column("words or description", (*_DESCRIPTION.names, "words", "word", "verbalizer"))
_TRAILING_COMMENT = re.compile(r"\s+#\s.*")

_YAML = re.compile(r"(?m)\A(?:\s*#.*\n)*\s*(?:---|-\s|\S.*:[ \t]*\n(?:\s*#.*\n)*\n*(?:-\s|[ \t]+\S))")


def refuse_a_likely_header(values: Sequence[str], where: str, header: str, path: object) -> None:
    """Refuse a first value that is a heading, is named like its file, or has another case than the rest."""
    first, *rest = values
    stem = plain_name(Path(str(path)).name.partition(".")[0])
    names_the_file = len(first) > 2 and stem in (plain_name(first) + ending for ending in ("", "s", "es"))
    styles = {value[0].isupper() for value in rest if value[0].isalpha()}
    stands_out = len(rest) > 1 and first[0].isalpha() and styles == {not first[0].isupper()}
    if names_the_file or stands_out or _HEADING.fullmatch(plain_name(first)):
        raise InputError(
            f"{where}: {some([first])} may be a header. If so, change it to {header!r}; if not, put that "
            "above it."
        )


def heads_numbers(first: Iterable[object], second: Iterable[object]) -> bool:
    """Whether the first row is a header that we do not know, since it has no number above one."""
    return any(
        str(below).strip().isdecimal() and not NUMBER.fullmatch(str(above).strip() or "?")
        for above, below in zip(first, second, strict=False)
    )


def read_labels(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Each label's words, from a table, JSON, YAML, or lines such as `sports` and `1=great|good`."""
    rows = _nested_rows(as_path(path))
    rows = _without_header(_table_rows(path), path) if rows is None else rows
    labels: dict[str, list[str]] = {}
    for row in _numbered_by_name(list(map(_entry, rows)), path):
        label = cell_text(row.cell(_LABEL), row.where)
        column = _words_column(row, label)
        words = answers_in(row.fields[column], row.where) if column else ()
        label, description = _with_description(label, row)
        pairs = [(label, words or (label,))]
        if not words and "=" in label:
            entries = (
                entry.rpartition("=") for entry in (label.split(",") if label.count("=") > 1 else [label])
            )
            pairs = [(name.strip(), (listed.strip(),)) for name, _, listed in entries]
        for name, spellings in pairs:
            labels.setdefault(name, []).extend(word for spelling in spellings for word in spelling.split("|"))
            labels[name][0] += description and DESCRIBED + description
    if not labels:
        raise InputError(f"{path} has no labels. Write one on each line.")
    return labels


def _table_rows(path: str | os.PathLike[str]) -> list[Row]:
    # Alone, a word such as topic may be a label. Beside `description` it is a header, even below a title.
    with suppress(InputError):
        rows = read_table(path, Request([_SUBJECT, _BESIDE_IT], has_comments=True))
        if rows and not _LABEL.find(rows[0].fields):
            return [replace(row, fields={**row.fields, "label": row.cell(_SUBJECT)}) for row in rows]
    optional = [_WORDS, _DESCRIPTION]
    return read_table(
        path, Request([_LABEL], optional, may_be_bare=True, names_for=_named, has_comments=True)
    )


def _without_header(rows: list[Row], path: object) -> list[Row]:
    """Drop a header that the table's reader does not know, and refuse a row that may be no label."""
    if rows and rows[0].is_line:
        return _plain_list(rows, path)
    if len(rows) < 2:
        return rows
    first, *rest = ([str(cell).strip() for cell in row.fields.values()] for row in rows)
    names = [name for name in rows[0].fields if name != "label"]
    if any(name == str(rows[0].fields[name]).strip() for name in names):  # As `_named` found them.
        return rows[1:]
    if _HEADERLESS in names and len(rest) > 1 and heads_numbers(first, rest[0]):
        return rows[1:]
    is_above_a_header = _HEADERLESS in names and any(map(_is_header, rest[:3]))
    is_above_numbers = not _INTEGER.fullmatch(first[0]) and all(_INTEGER.fullmatch(row[0]) for row in rest)
    if not any(first[1:]) and names and (is_above_a_header or is_above_numbers):
        raise InputError(f"{rows[0].where}: {some(first[:1])} may be a title or a unit. Remove the row.")
    return rows


def _plain_list(rows: list[Row], path: object) -> list[Row]:
    lines = [cell_text(row.fields["label"], row.where) for row in rows]
    if len(rows) == 1 and "=" not in lines[0]:
        return [replace(rows[0], fields={"label": name}) for name in lines[0].split(",") if name.strip()]
    for row, line in zip(rows[:3], lines, strict=False):
        if len(cells := re.split("[,;]", line)) > 1 and _is_header(cells):
            raise InputError(f"{row.where}: this is a table's header. Name its first column label.")
    # In a text file, a word such as emotion may be the first label.
    is_sure = Path(str(path)).suffix.lower() not in ("", ".txt") or re.search("(?i)intent|s$|:$", lines[0])
    if is_sure and _HEADING.fullmatch(plain_name(lines[0])):
        rows, lines = rows[1:], lines[1:]
    elif not re.search("[=:]", lines[0]):
        refuse_a_likely_header(lines, rows[0].where, "label", path)
    are_hashtags = all(line.startswith("#") for line in lines)
    for row, line in zip(rows, lines, strict=True):
        if re.match(r"\d+[.)]\s|\[.*\]$|[^=:]*:$", line) or (line.startswith("#") and not are_hashtags):
            raise InputError(
                f"{row.where}: {some([line])} may be a title, a comment or a numbered item. Write only the "
                "label, as in sports or 1=sports, and begin a comment with '# '."
            )
    return rows


def _is_header(cells: Sequence[str]) -> bool:
    return not _INTEGER.fullmatch(cells[0].strip()) and _BESIDE_IT.find(cells[1:]) is not None


def _entry(row: Row) -> Row:
    """Give a line as a row of a table."""
    if not row.is_line:
        return row
    line = _TRAILING_COMMENT.sub("", row.fields["label"]).removeprefix("* ").removeprefix("• ")
    if numbered := re.fullmatch(r"(-?\d+)\s*(?::\s|[,;])\s*([^=\d][^=]*)", line):
        return replace(row, fields={"label": numbered[1], "words": numbered[2]})
    name, *description = re.split(f"{DESCRIBED}|: ", line, maxsplit=1)
    return replace(row, fields={"label": name, "description": "".join(description)})


def _numbered_by_name(rows: list[Row], path: object) -> list[Row]:
    """Read {"negative": 0, "positive": 1} as 0=negative,1=positive."""
    names = [cell_text(row.cell(_LABEL), row.where) for row in rows]
    cells = [row.fields.get("description", row.fields.get(_HEADERLESS)) for row in rows]
    numbers = [label_key(cell) for cell in cells]
    integers = set(map(int, filter(_INTEGER.fullmatch, numbers)))
    if not integers or any(map(_INTEGER.fullmatch, names)):
        return rows
    if len(integers) < len(rows) or min(integers) not in (-1, 0, 1):
        raise InputError(
            f"{path} has numbers beside its labels that do not count them from 0 or 1. If your rows hold "
            f"those numbers, write lines such as {numbers[0]}={names[0]}. Else remove them."
        )
    return [
        replace(row, fields={"label": number, "words": name})
        for row, name, number in zip(rows, names, numbers, strict=True)
    ]


def _words_column(row: Row, label: str) -> str | None:
    if column := _WORDS.find(row.fields) or (_HEADERLESS if _HEADERLESS in row.fields else None):
        return column
    if not label.isdecimal() or row.fields.keys() <= {"label", "description"}:
        return None
    # As in a table of id and intent.
    headings = [name for name in row.fields if _HEADING.fullmatch(plain_name(name))]
    others = [name for name in headings if name != _LABEL.find(row.fields)]
    return others[0] if others else _WORDS.require(row.fields, row.where)


def _with_description(label: str, row: Row) -> tuple[str, str]:
    name, _, description = label.partition(DESCRIBED)
    if column := _DESCRIPTION.find(row.fields):
        description = cell_text(row.fields[column], row.where) or description
    return name.strip(), description.strip()


def _named(columns: Sequence[Sequence[str]]) -> list[str]:
    """Name the columns of a table that has no header, or one whose name for the labels we do not know."""
    firsts = [column[0] for column in columns]
    known = [_WORDS.find(firsts), _DESCRIPTION.find(firsts)]
    unknown = [name for name in firsts if name not in ("", *known) and not _INTEGER.fullmatch(name)]
    headings = [name for name in unknown if _HEADING.fullmatch(plain_name(name))]
    if unknown and (headings or any(known)) and (firsts[0] in headings or any(known) or len(columns) > 2):
        label = (headings or unknown)[0]
        return [_LABEL.names[0] if name == label else name for name in firsts]
    filled = [place for place, column in enumerate(columns) if any(column)]
    names = dict(zip(filled, (_LABEL.names[0], _HEADERLESS), strict=False))
    return [names.get(place, "") for place in range(len(columns))] if len(filled) == 2 else []


def _nested_rows(path: Path) -> list[Row] | None:
    """Read YAML, or a JSON object by label. Give None for any other file, which is then a table."""
    if not path.is_file() or {".xlsx", ".parquet"} & set(map(str.lower, path.suffixes)):
        return None
    text, content = "", None
    with suppress(NotTextError), open_text(path) as file:
        text = file.head(MOST_CHARACTERS_PER_ROW)
    if is_yaml := bool({".yaml", ".yml"} & set(map(str.lower, path.suffixes)) or _YAML.match(text)):
        content = parse_yaml(text, path, "a label with a colon")
    elif text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            content = json.loads(text)
    if isinstance(content, dict):
        content = _unwrapped(content)
    is_table = isinstance(content, dict) and (
        (_LABEL.find(content) and all(isinstance(value, dict | list) for value in content.values()))
        or (content.keys() & {"columns", "schema"} and "data" in content)
    )
    if not is_yaml and (content is None or is_table):
        return None
    if is_table or not isinstance(content, dict | list):
        raise InputError(f"{path} is neither a list of labels nor a mapping from each to its words. Mend it.")
    items = [dict([pair]) for pair in content.items()] if isinstance(content, dict) else content
    is_mapping = isinstance(content, dict)
    return [
        _nested_row(item, number, f"{path}, label {number}", is_pair=is_mapping, is_yaml=is_yaml)
        for number, item in enumerate(items, 1)
    ]


def _unwrapped(content: dict[str, Any]) -> Any:
    """Take the labels from under their key, as a model's config.json has them under id2label."""
    if isinstance(by_number := content.get("id2label", content.get("label2id")), dict):
        return by_number
    nested = {key: value for key, value in content.items() if isinstance(value, dict | list)}
    for key, value in nested.items():
        is_wrapper = len(content) == 1 or (len(nested) == 1 and plain_name(key).endswith("s"))
        if is_wrapper and _HEADING.fullmatch(plain_name(key)):
            return value
    return content


def _nested_row(item: Any, number: int, where: str, *, is_pair: bool, is_yaml: bool) -> Row:
    if not isinstance(item, dict):
        return Row(number, where, {"label": item})
    if not is_pair and (len(item) != 1 or _LABEL.find(item)):
        headings = [name for name in item if _HEADING.fullmatch(plain_name(name))]
        return Row(
            number, where, item if _LABEL.find(item) or not headings else item | {"label": item[headings[0]]}
        )
    [(label, value)] = item.items()
    if isinstance(value, dict):
        return Row(number, where, {"label": label} | value)
    # As in a line, what follows a name and a colon describes or numbers it.
    is_a_number = isinstance(value, int | float) or (isinstance(value, str) and _INTEGER.fullmatch(value))
    describes = (is_a_number or (is_yaml and isinstance(value, str))) and not _INTEGER.fullmatch(label)
    return Row(number, where, {"label": label, "description" if describes else "words": value})
