"""Components by name: ours, and those of other packages' entry points. Each is imported when it is named."""

import inspect
from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pkgutil import iter_modules
from typing import Any

from promptsearch.choices import as_table, setting_key
from promptsearch.errors import InputError, nearest, unknown

_STAGES = "promptsearch.optimize.stages"
_METHODS = {"generator": "generate", "ranker": "rank", "ensembler": "fit"}
BUILT_IN = {
    "generator": {
        "mining": "generators.mining:Mining",
        "back-translation": "generators.back_translation:BackTranslation",
        "synonyms": "generators.synonyms:Synonyms",
        "positioning": "generators.clauses:Positioning",
        "subordination": "generators.clauses:Subordination",
        "starters": "generators.starters:Starters",
        "infilling": "generators.infilling:Infilling",
        "type-words": "generators.type_words:TypeWords",
        "questions": "generators.questions:Questions",
        "spans": "generators.spans:Spans",
        "edits": "generators.edits:Edits",
        "crossing": "generators.crossing:Crossing",
        "fairness": "generators.fairness:Fairness",
        "gradient": "generators.gradient:Gradient",
        "format": "generators.instructions.format:Format",
        "rewriting": "generators.instructions.rewriting:Rewriting",
        "shortening": "generators.instructions.shortening:Shortening",
        "gepa": "generators.instructions.gepa:Gepa",
        "demonstrations": "generators.instructions.demonstrations:Demonstrations",
    },
    "ranker": {
        "accuracy": "rankers.accuracy:Accuracy",
        "robust": "rankers.robust:Robust",
        "calibrated": "rankers.penalised:Calibrated",
        "fair": "rankers.penalised:Fair",
        "sensitivity": "rankers.sensitivity:Sensitivity",
        "information": "rankers.information:Information",
        "zssc": "rankers.zssc:Zssc",
    },
    "ensembler": {
        "learned": "ensemblers.learned:Learned",
        "weighted": "ensemblers.weighted:Weighted",
        "top-k": "ensemblers.top_k:TopK",
        "top-1": "ensemblers.top_k:top_1",
    },
    "task": {
        "facts": "tasks.facts:FACTS",
        "lama": "tasks.lama:LAMA",
        "classification": "tasks.labels:CLASSIFICATION",
        "free-reply": "tasks.chat:FREE_REPLY",
        "reading": "tasks.builtin.reading:READING",
        "relation": "tasks.builtin.closed:RELATION",
        "inference": "tasks.builtin.closed:INFERENCE",
        "matching": "tasks.builtin.closed:MATCHING",
        "aspect": "tasks.builtin.closed:ASPECT",
        "sentiment": "tasks.builtin.closed:SENTIMENT",
        "entities": "tasks.builtin.tagging:ENTITIES",
        "pos": "tasks.builtin.tagging:POS",
        "winograd": "tasks.builtin.closed:WINOGRAD",
        "questions": "tasks.builtin.questions:QUESTIONS",
        "choice": "tasks.builtin.questions:CHOICE",
    },
    # By the `kind` in a folder's result.json.
    "record": {
        "probe": "studies.probing.record:Probing",
        "stress": "studies.robustness.stress_record:Stress",
        "certify": "studies.robustness.certificate_record:Certificates",
        "protocol": "studies.robustness.protocol_record:Protocol",
        "entities": "studies.entities.record:EntityStudy",
        "audit": "studies.audits.record:Audit",
        "sweep": "sweeps.record:Sweep",
    },
}


def find(kind: str, name: str) -> Any:
    """Import what is registered under a name, or give None. Ours go before those of other packages."""
    if path := BUILT_IN.get(kind, {}).get(name):
        return EntryPoint(name, f"promptsearch.{path}", kind).load()
    installed = entry_points(group=f"promptsearch.{kind}s")
    return next((entry.load() for entry in installed if setting_key(entry.name) == setting_key(name)), None)


def names(kind: str) -> list[str]:
    return [*BUILT_IN.get(kind, ()), *(entry.name for entry in entry_points(group=f"promptsearch.{kind}s"))]


def build(kind: str, component: object) -> Any:
    """Make a generator, ranker or ensembler from its name and settings, unless it is made already."""
    if not isinstance(component, str | Mapping):
        if isinstance(component, type):
            raise InputError(f"Give an instance as the {kind}, and not its class: {component.__name__}().")
        if component is not None and not hasattr(component, _METHODS[kind]):
            raise InputError(
                f"{component!r} is no {kind}, since it lacks the method {_METHODS[kind]}. Give a name."
            )
        return component
    settings = as_table(component)
    if (name := str(settings.pop("name", ""))) == "oracle":
        raise InputError("The oracle needs the answers, so it cannot predict; --oracle reports it.")
    if (factory := find(kind, name)) is None:
        raise unknown(kind, name, names(kind))
    signature = inspect.signature(factory)
    try:
        signature.bind(**settings)
    except TypeError as error:
        if not (key := next((key for key in settings if key not in signature.parameters), None)):
            raise InputError(f"The settings do not suit the {kind} {name}: {error}.") from None
        others = [other for other in BUILT_IN[kind] if key in inspect.signature(find(kind, other)).parameters]
        hint = f", or choose {' or '.join(others)}." if others else f".{nearest(key, signature.parameters)}"
        raise InputError(f"The {kind} {name} has no setting {key!r}. Drop it{hint}") from None
    return factory(**settings)


def stage_from(table: Mapping[str, Any]) -> Any:
    """Make a stage of a saved plan again. The stage fit-prior is the class FitPrior."""
    settings = dict(table)
    name, stages = str(settings.pop("stage", None)), import_module(_STAGES)
    known = [
        module.name.replace("_", "-") for module in iter_modules(stages.__path__) if module.name != "base"
    ]
    if name not in known:
        raise unknown("stage", name, known)
    if "stages" in settings:
        settings["stages"] = list(map(stage_from, settings["stages"]))
    return getattr(stages, name.title().replace("-", ""))().replace(**settings)
