"""Generators, rankers and ensemblers by name: ours, and those of other packages' entry points."""

import inspect
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError

from promptsearch.choices import Combine, as_table
from promptsearch.ensemblers.learned import Learned
from promptsearch.ensemblers.top_k import TopK
from promptsearch.ensemblers.weighted import Weighted
from promptsearch.errors import InputError, nearest, refusal
from promptsearch.generators.back_translation import BackTranslation
from promptsearch.generators.crossing import Crossing
from promptsearch.generators.demonstrations import Demonstrations
from promptsearch.generators.edits import Edits
from promptsearch.generators.gradient import Gradient
from promptsearch.generators.infilling import Infilling
from promptsearch.generators.mining import Mining
from promptsearch.generators.positioning import Positioning
from promptsearch.generators.rewriting import Rewriting
from promptsearch.generators.subordination import Subordination
from promptsearch.generators.synonyms import Synonyms
from promptsearch.rankers.accuracy import Accuracy
from promptsearch.rankers.penalised import Calibrated, Fair
from promptsearch.rankers.robust import Robust
from promptsearch.rankers.sensitivity import Sensitivity
from promptsearch.rankers.zssc import Zssc

Kind = Literal["generator", "ranker", "ensembler"]
_METHODS: dict[Kind, str] = {"generator": "generate", "ranker": "rank", "ensembler": "fit"}


def _top_1(*, combine: Combine = "log-linear") -> TopK:
    return TopK(1, combine=combine)


_OURS: dict[Kind, dict[str, Callable[..., Any]]] = {
    "generator": {
        "mining": Mining,
        "back-translation": BackTranslation,
        "synonyms": Synonyms,
        "positioning": Positioning,
        "subordination": Subordination,
        "infilling": Infilling,
        "edits": Edits,
        "crossing": Crossing,
        "gradient": Gradient,
        "rewriting": Rewriting,
        "demonstrations": Demonstrations,
    },
    "ranker": {
        "accuracy": Accuracy,
        "robust": Robust,
        "calibrated": Calibrated,
        "fair": Fair,
        "sensitivity": Sensitivity,
        "zssc": Zssc,
    },
    "ensembler": {"learned": Learned, "weighted": Weighted, "top-k": TopK, "top-1": _top_1},
}


def build(kind: Kind, component: object) -> Any:
    """Make a component from its name and settings. One that is already made is returned as it is."""
    if not isinstance(component, str | Mapping):
        if component is not None and not hasattr(component, _METHODS[kind]):
            raise InputError(
                f"{component!r} is no {kind}, since it lacks the method {_METHODS[kind]}. Give a name."
            )
        return component
    settings = as_table(component)
    name = str(settings.pop("name", ""))
    factory = _factory(kind, name)
    signature = inspect.signature(factory)
    try:
        signature.bind(**settings)
    except TypeError as error:
        unknown = [key for key in settings if key not in signature.parameters]
        hint = nearest(unknown[0], signature.parameters) if unknown else ""
        if not unknown:
            raise InputError(f"The settings do not suit the {kind} {name}: {error}.") from None
        others = [
            each for each, own in _OURS[kind].items() if unknown[0] in inspect.signature(own).parameters
        ]
        remedy = f"Drop it, or choose {' or '.join(others)}." if others else f"Drop it.{hint}"
        raise InputError(f"The {kind} {name} has no setting {unknown[0]!r}. {remedy}") from None
    if name in _OURS[kind]:
        for key in settings.keys() - {"corpus"}:
            settings[key] = _typed(settings[key], signature.parameters[key].annotation, f"{key} of {name}")
    return factory(**settings)


def _factory(kind: Kind, name: str) -> Callable[..., Any]:
    theirs = {entry.name: entry for entry in entry_points(group=f"promptsearch.{kind}s")}
    if name not in _OURS[kind] and name not in theirs:
        names = [*_OURS[kind], *theirs]
        oracle = " The oracle needs the answers, so it cannot predict; --oracle reports it."
        hint = oracle if name == "oracle" else nearest(name, names)
        raise InputError(f"Unknown {kind} {name!r}. Choose from {', '.join(names)}.{hint}")
    return _OURS[kind].get(name) or theirs[name].load()


def _typed(value: object, annotation: Any, what: str) -> object:
    try:
        return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except ValidationError as error:
        raise refusal(what, value, error.errors()[0]["msg"]) from None
