"""The rows and names that transformations draw on, and a warning where those are lacking."""

from collections.abc import Sequence

from promptsearch.data.examples import ExampleReader
from promptsearch.data.names import read_names
from promptsearch.data.tables import Data
from promptsearch.errors import warn
from promptsearch.perturbations.base import Perturbation
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.perturbations.sources import Sources
from promptsearch.tasks.task import Task
from promptsearch.usage import used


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
    used("train", "names")
    rows, known = ([] if data is None else reader.all(data, "optional") for data in (test, train))
    return Sources(task, known, [] if names is None else read_names(names), rows, rewriter=rewriter)


def warn_of_idle(perturbations: Sequence[Perturbation]) -> None:
    for needs in dict.fromkeys(perturbation.needs for perturbation in perturbations):
        named = ", ".join(perturbation.name for perturbation in perturbations if perturbation.needs == needs)
        warn(f"No row can be changed by {named}." + (f" That needs {needs}." if needs else ""))
