"""Generators, rankers and ensemblers by name: ours, and those of other packages' entry points."""

import inspect
from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any, Literal

from promptsearch.ensemblers.learned import Learned
from promptsearch.ensemblers.top_k import TopK
from promptsearch.errors import InputError
from promptsearch.generators.mining import Mining
from promptsearch.rankers.accuracy import Accuracy

Kind = Literal["generator", "ranker", "ensembler"]


def _top_1(*, combine: Any = "log-linear") -> TopK:
    return TopK(1, combine=combine)


_OURS: dict[Kind, dict[str, Callable[..., Any]]] = {
    "generator": {"mining": Mining},
    "ranker": {"accuracy": Accuracy},
    "ensembler": {"learned": Learned, "top-k": TopK, "top-1": _top_1},
}


def build(kind: Kind, name: str, **settings: object) -> Any:
    """Make a component. Settings that are None keep their defaults."""
    theirs = {entry.name: entry for entry in entry_points(group=f"promptsearch.{kind}s")}
    if name not in _OURS[kind] and name not in theirs:
        hint = " The oracle needs the answers, so it cannot predict; --oracle reports it."
        raise InputError(
            f"Unknown {kind} {name!r}. Choose from {', '.join([*_OURS[kind], *theirs])}."
            + (hint if name == "oracle" else "")
        )
    factory = _OURS[kind].get(name) or theirs[name].load()
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        inspect.signature(factory).bind(**given)
    except TypeError as error:
        raise InputError(f"The settings do not suit the {kind} {name}: {error}.") from None
    return factory(**given)
