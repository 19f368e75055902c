"""A user's file of names, with their types, aliases and descriptions."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from promptsearch.data.cells import answers_in, cell_text
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.tables import Data, describe, read_table
from promptsearch.errors import InputError

_NAME = Column("name", ("name", "ent_text", "instance_title", "instances", "title", "entity", "text"))
_TYPE = Column("type", ("type", "kind", "label", "tag"))
_ALIASES = Column("aliases", ("aliases", "alias", "linked_title"))
_DESCRIPTION = Column("description", ("description", "summary", "class_title"))


class Name(NamedTuple):
    text: str
    kind: str = ""
    aliases: tuple[str, ...] = ()
    description: str = ""


def read_names(data: Data) -> list[Name]:
    """Also RockNER's lists, whose type is in the file's name."""
    rows = read_table(data, Request([_NAME], [_TYPE, _ALIASES, _DESCRIPTION]))
    stem = describe(data).replace("\\", "/").rpartition("/")[2].partition(".")[0]
    if not (
        names := [name for row in rows for name in _names(row, stem if stem.isupper() else "") if name.text]
    ):
        raise InputError(f"{describe(data)} has no names. Give the columns name and type.")
    return names


def _names(row: Row, usual_kind: str) -> Iterator[Name]:
    def cell(column: Column) -> Any:
        return row.fields[name] if (name := column.find(row.fields)) else None

    given = row.cell(_NAME)
    aliases = [
        alias.strip() for aliases in answers_in(cell(_ALIASES), row.where) for alias in aliases.split("|")
    ]
    kind, description = (cell_text(cell(column), row.where) for column in (_TYPE, _DESCRIPTION))
    for group in given.values() if isinstance(given, Mapping) else [given]:
        text = cell_text(group, row.where)
        yield Name(
            text,
            kind or usual_kind,
            tuple(alias for alias in aliases if alias not in ("", text)),
            description,
        )
