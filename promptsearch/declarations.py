"""What a generator, ranker or ensembler may declare about itself, as attributes of its class.

A search goes by these, and never by a component's name or type.
One that declares nothing gets the values below.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Annotated, Any, cast

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from promptsearch.errors import refusal

Penalty = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Declarations:
    # Of a generator.
    spare_rows: int = 0
    """How many labelled rows it wants that rank nothing, as `state.spare`."""
    reads_rows: bool = True
    """Whether it reads the training rows or asks the model, and not only the templates."""
    reads_seed: bool = True
    repeatable: bool = False
    """Whether it is slow and proposes the same in every trial, so that a sweep runs it once."""

    screened: bool = False
    """Whether its templates for facts must read as sentences that state the relation."""
    needs_word_model: bool = False

    # Of a ranker.
    label_free: bool = False
    """Whether it is given rows without their labels."""
    passes: int = 1
    """How many times it asks about each row."""
    by_score: bool = False
    """Whether it ranks by the task's metric alone, and ends a race for one winner once that is decided."""
    flaw: Any = None
    """What it penalises. The result then gives that for the test rows."""
    merit: Any = None
    """A method of a table and an ensemble. It decides validation."""
    stressed: Any = None
    """A method of a table, templates and a number of rows, which gives a table of `passes` versions of those.

    Ensembles are weighed and validated on that.
    """
    fits_temperature: bool = False
    """Whether the result's confidences are scaled to fit the training rows."""
    levers: Sequence[Any] = ()
    """Generators whose templates differ in what it ranks by. They are defaults on a model that can write."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Options that suit it: `generators`, `ensemble`, `calibrate`, `words`, `refit`, `demonstrations`."""

    # Of an ensembler.
    fits_weights: bool = False
    """Whether it fits weights to the scores of labelled rows."""
    caution: float = 0
    """Above zero, the baseline is a finalist, and what replaces it must lead by so many standard errors."""


def declared(component: object) -> Declarations:
    names = (field.name for field in fields(Declarations))
    return Declarations(**{name: getattr(component, name) for name in names if hasattr(component, name)})


@dataclass(frozen=True)
class Settings:
    """A base for our components, whose fields are checked and converted by their annotations."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            adapter = _adapter_of(cast("Any", type(self)), setting.name)
            try:
                vars(self)[setting.name] = adapter.validate_python(value := getattr(self, setting.name))
            except ValidationError as error:
                what = f"{setting.name} of {type(self).__name__}"
                raise refusal(what, value, error.errors()[0]["msg"]) from None


@cache
def _adapter_of(kind: Any, name: str) -> TypeAdapter[Any]:
    """Making one takes far longer than checking a value."""
    return TypeAdapter(kind.__dataclass_fields__[name].type, config=ConfigDict(arbitrary_types_allowed=True))
