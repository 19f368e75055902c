"""Rows, and the columns that a caller needs of them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from promptsearch.calls import columns_read
from promptsearch.errors import InputError, some, warn


@dataclass(frozen=True, eq=False)
class Column:
    """A column that a caller needs: its usual names, best first, and what to do if it is missing."""

    role: str
    names: tuple[str, ...]
    remedy: str = "Name it so in the header"
    preferred: str | None = None
    """A name that goes before the usual ones, where the rows have it."""

    def find(self, fields: Iterable[str]) -> str | None:
        return _found((self.preferred, *self.names) if self.preferred else self.names, tuple(fields))

    def require(self, fields: Iterable[str], where: str) -> str:
        fields = list(fields)
        if (name := self.find(fields)) is None:
            raise InputError(
                f"{where}: no {self.role} column among {some(fields, 8) or 'its columns'}. "
                f"Looked for {', '.join(self.names)}. {self.remedy}."
            )
        return name


@dataclass(frozen=True)
class Request:
    """The columns by which the header is found. If the needed ones go by number, there is none."""

    needed: Sequence[Column]
    optional: Sequence[Column] = ()
    may_be_bare: bool = False
    """Whether a file with no header may have a value of the first needed column on each line."""
    labelled_texts: bool = False
    """Whether a file with no header may have the two columns `text` and `label`."""
    names_for: Callable[[Sequence[Sequence[str]]], Sequence[str]] | None = None
    """For a table with no header: from its columns' first cells to their names, if those can be told."""
    holds_lists: bool = False
    """Whether the first needed column may hold a list, as of tokens."""
    has_comments: bool = False
    """Whether a line that begins with "# " is passed over."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    where: str
    fields: Mapping[str, Any]
    class_names: Mapping[str, Sequence[str]] | None = None
    """By column, the names that a data set keeps for its numbered classes."""
    is_line: bool = False
    """Whether it is a line of a plain list, and no row of a table."""

    def cell(self, column: Column) -> Any:
        return self.fields[column.require(self.fields, self.where)]


class Outputs:
    """Adds a command's fields to rows. A row's own field of the same name is kept as `previous_NAME`."""

    def __init__(self) -> None:
        self._renamed: set[str] = set()

    def added(self, fields: Mapping[str, Any], outputs: Mapping[str, Any]) -> dict[str, Any]:
        if outputs.keys().isdisjoint(fields):
            return {**fields, **outputs}
        kept = {}
        for name, value in fields.items():
            free = name
            while free in outputs or (free != name and free in fields):
                free = f"previous_{free}"
            if free != name and name not in self._renamed:
                self._renamed.add(name)
                warn(f"The rows have their own {name!r}, which is kept as {free!r}.")
            kept[free] = value
        return kept | dict(outputs)


def note_columns(source: str, names: Iterable[str]) -> dict[str, str]:
    """Give the run's note of a table's columns. Whoever reads one writes its role there."""
    header = tuple(names)
    return columns_read().setdefault((source, *header), dict.fromkeys(header, ""))


def note_also_read(name: str) -> None:
    """For a column that is read later, from an example's fields."""
    for roles in columns_read().values():
        if roles.get(name) == "":
            roles[name] = "other"


@lru_cache(1024)  # It is asked for every row.
def _found(wanted: tuple[str, ...], fields: tuple[str, ...]) -> str | None:
    present = {plain_name(name): name for name in reversed(fields)}
    return next((present[name] for name in map(plain_name, wanted) if name in present), None)


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())
