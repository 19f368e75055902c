"""An option is declared once, as a field of a section. Keywords, TOML keys and flags follow from it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from promptsearch.errors import InputError, nearest, on_command_line, refusal

Checked = TypeVar("Checked", bound=BaseModel)


class Flag(NamedTuple):
    """How an option looks on the command line."""

    metavar: str | None
    help: str
    typed_as: Any = None
    """The type of what is typed, if that is not the field's own."""


class Section(BaseModel):
    """Some options that belong together. An option that is None is left to its default."""

    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())

    def given(self) -> dict[str, Any]:
        """Give the options that were set."""
        return {key: value for key, value in self if key in self.model_fields_set and value is not None}

    def replace(self, **changes: Any) -> Self:
        """Make a copy with other options. None takes one back to its default."""
        return checked(type(self), self.given() | changes)


def checked(
    layout: type[Checked], settings: Mapping[str, Any], where: str = "", *, strict: bool = False
) -> Checked:
    """Validate the settings that are not None, and refuse one that does not suit by its name."""
    try:
        return layout.model_validate(
            {key: value for key, value in settings.items() if value is not None}, strict=strict
        )
    except ValidationError as error:
        problem, place = error.errors()[0], f"{where}: " * bool(where)
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise InputError(f"{place}{cause}") from None
        # After the keys, the place names the member of a union that failed.
        first, *rest = map(str, problem["loc"])
        key = [first, *(part for part in rest if not re.fullmatch(r"\d+|str|int|.*\[.*", part))][-1]
        if problem["type"] == "extra_forbidden":
            raise InputError(f"{place}Unknown setting {key!r}.{nearest(key, layout.model_fields)}") from None
        if problem["type"] == "missing":
            raise InputError(f"{place}The setting {key} is missing. Add it.") from None
        flag = f"--{key.replace('_', '-')}" if on_command_line.get() and not place else key
        raise refusal(place + flag, problem["input"], problem["msg"]) from None
