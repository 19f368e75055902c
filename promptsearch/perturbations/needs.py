"""The rows and names that transformations draw on, and a warning where those are lacking."""

from collections.abc import Sequence

from promptsearch.data.examples import ExampleReader
from promptsearch.data.names import read_names
from promptsearch.data.tables import Data
from promptsearch.errors import warn
from promptsearch.idle import warn_of_idle
from promptsearch.perturbations.base import Perturbation
from promptsearch.perturbations.sentences import BACK_TRANSLATION, Rewriter
from promptsearch.perturbations.sources import Sources
from promptsearch.tasks.task import Task


def open_sources(
    wanted: Sequence[Perturbation],
    task: Task,
    reader: ExampleReader,
    test: Data | None,
    train: Data | None,
    names: Data | None,
    rewriter: Rewriter,
) -> Sources:
    """The files are read only if a transformation is wanted."""
    if not any(perturbation.tasks for perturbation in wanted):
        return Sources(task, rewriter=rewriter)
    rows, known = ([] if data is None else reader.all(data, "optional") for data in (test, train))
    return Sources(task, known, [] if names is None else read_names(names), rows, rewriter=rewriter)


def warn_of_idle_sources(wanted: Sequence[Perturbation], **options: object) -> None:
    """Warn of a `train`, `names`, `severity`, `writer` or `embedder` that no perturbation has a use for."""
    transforms = any(perturbation.tasks for perturbation in wanted)
    takes_effect = {
        "train": transforms,
        "names": transforms,
        "severity": not all(perturbation.tasks for perturbation in wanted),
        **dict.fromkeys(("writer", "embedder"), asks_a_model(wanted, options.get("writer"))),
    }
    warn_of_idle({name: value for name, value in options.items() if not takes_effect[name]})


def asks_a_model(wanted: Sequence[Perturbation], writer: object) -> bool:
    return any(
        one.name.endswith(BACK_TRANSLATION) or (writer is not None and one.level == "sentence")
        for one in wanted
    )


def warn_of_unchanged(perturbations: Sequence[Perturbation]) -> None:
    for needs in dict.fromkeys(perturbation.needs for perturbation in perturbations):
        named = ", ".join(perturbation.name for perturbation in perturbations if perturbation.needs == needs)
        warn(f"No row can be changed by {named}." + (f" That needs {needs}." if needs else ""))
