"""Rows, and the columns that a caller needs of them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from promptsearch.errors import InputError, some


@dataclass(frozen=True, eq=False)
class Column:
    """A column that a caller needs: its usual names, best first, and what to do if it is missing."""

    role: str
    names: tuple[str, ...]
    remedy: str = "Name it so in the header"
    preferred: str | None = None
    """A name that goes before the usual ones, where the rows have it."""

    def find(self, fields: Iterable[str]) -> str | None:
        present = {plain_name(name): name for name in reversed(list(fields))}
        wanted = (self.preferred, *self.names) if self.preferred else self.names
        return next((present[name] for name in map(plain_name, wanted) if name in present), None)

    def require(self, fields: Iterable[str], where: str) -> str:
        fields = list(fields)
        if (name := self.find(fields)) is None:
            raise InputError(
                f"{where}: no {self.role} column among {some(fields, 8) or 'its columns'}. "
                f"Looked for {', '.join(self.names)}. {self.remedy}."
            )
        return name


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    where: str
    fields: Mapping[str, Any]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())
