"""A study's data sets: a benchmark's relations, or the user's own files."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptsearch.calls import INPUT_PATHS, note_paths
from promptsearch.choices import RELATION, names_a_dataset, setting_key
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe, Rows
from promptsearch.data.examples import ExampleReader, bear_metadata
from promptsearch.data.files import as_path
from promptsearch.data.lama import common_vocabulary, manual_template
from promptsearch.data.prompts import read_prompts
from promptsearch.data.relations import RELATIONS, relation_key
from promptsearch.data.tables import describe, is_path
from promptsearch.errors import InputError, muting_warnings, some, unknown, warn
from promptsearch.problem.opening import open_problem
from promptsearch.problem.scored_rows import answers_are_learned
from promptsearch.records import Example
from promptsearch.studies.probing.benchmarks import BENCHMARK_NAMES, Benchmark, Options
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.labels import Classification
from promptsearch.tasks.lama import Lama
from promptsearch.tasks.own_metric import listed_metrics
from promptsearch.tasks.registry import choose_task
from promptsearch.tasks.task import Task
from promptsearch.template import Prompt, Template, as_template


@dataclass(frozen=True)
class DataSet:
    name: str
    options: Options
    """Its `test` rows, and whatever else all of its cells share."""
    task: Task
    templates: list[Template]
    """Each is tested alone. They may be left to the task or to the recipes."""
    baseline: Template | None
    """Of a search."""
    rows: dict[int, Example]
    """By their places among those of `test`, which `size` counts. A filter may have dropped some."""
    size: int

    @property
    def answers(self) -> tuple[str, ...] | None:
        return self.task.answers if isinstance(self.task, Facts) else None


def of_benchmark(
    benchmark: Benchmark, root: Path, wanted: Sequence[str] | None, shared: Options
) -> Iterator[DataSet]:
    files = benchmark.files(root)
    for name in _chosen(list(files), wanted, "benchmark"):
        own = {"scoring": benchmark.scoring, "relation": name, **benchmark.read(root, name, files[name])}
        if isinstance(choose_task(shared.get("task"), None), Lama):
            del own["answers"]
        yield _read(name, own | shared, root)


def of_own(data: Any, root: Path, wanted: Sequence[str] | None, shared: Options) -> Iterator[DataSet]:
    """From a mapping by name, from a path with {relation}, or from rows that may name their relations."""
    entries: dict[str, Options]
    if isinstance(data, Mapping):
        entries = {str(name): _entry(entry) for name, entry in data.items()}
    elif is_path(data) and RELATION in os.fspath(data):
        entries = {name: {"test": data} for name in _names_in(os.fspath(data))}
    elif wanted and all("=" in name for name in wanted):  # Each names its column, as prop=capital does.
        entry = _entry({"test": data})
        entries, wanted = {name.rpartition("=")[2]: entry | {"relation": name} for name in wanted}, None
    else:
        entries = _by_relation(data, shared)
    if not entries:
        raise InputError("The study has no data. Give a benchmark's name, a file, or data sets by name.")
    for key in (key for key in shared if all(key in entry for entry in entries.values())):
        warn(f"--{key.replace('_', '-')} has no effect here, since every data set has its own. Drop it.")
    for name in _chosen(list(entries), wanted, "data", in_order=not isinstance(data, Mapping)):
        yield _read(name, shared | entries[name], root)


def own_options(data: Any) -> Options:
    """Give the options that any of the user's data sets has."""
    entries = (
        [entry for entry in data.values() if isinstance(entry, Mapping)] if isinstance(data, Mapping) else []
    )
    return {setting_key(key): value for entry in entries for key, value in entry.items() if value is not None}


def for_relation(options: Mapping[str, Any], name: str) -> Options:
    """Put the name into every path that has {relation}. The file may be gzipped."""

    def filled(value: Any) -> Any:
        if not (isinstance(value, str | os.PathLike) and RELATION in os.fspath(value)):
            return value
        path = os.fspath(value).replace(RELATION, name)
        is_zipped = not as_path(path).exists() and as_path(f"{path}.gz").exists()
        return path if names_a_dataset(path) else as_path(path + ".gz" * is_zipped)

    paths = {
        key: list(map(filled, value)) if key == "corpus" and isinstance(value, list) else filled(value)
        for key, value in options.items()
        if key in INPUT_PATHS
    }
    note_paths(paths)
    return {**options, **paths}


def kept_in_memory(options: Mapping[str, Any]) -> Options:
    """Rows that can be read only once would serve only the first cell."""
    for key in options.keys() & INPUT_PATHS:
        if is_path(value := options[key]) and as_path(value).is_fifo():
            raise InputError(f"A study reads {value} many times, which a pipe does not allow. Give a file.")
    return {key: list(value) if isinstance(value, Iterator) else value for key, value in options.items()}


def _entry(entry: Any) -> Options:
    options = (
        {setting_key(key): value for key, value in entry.items()}
        if isinstance(entry, Mapping)
        else {"test": entry}
    )
    if options.get("test") is None:
        options["test"] = options.pop("train", None)
    if options["test"] is None:
        raise InputError("Each data set needs rows. Give it a test, a train or both.")
    if fixed := [key for key in ("model", "seed", "test_seed", "limit", "by") if key in options]:
        raise InputError(f"A data set cannot have its own {fixed[0]}. Give that to the study.")
    return kept_in_memory({key: value for key, value in options.items() if value is not None})


def _names_in(pattern: str) -> list[str]:
    first, *rest = os.fspath(as_path(pattern)).split(RELATION)
    named = re.compile(re.escape(first) + "(.+?)" + r"\1".join(map(re.escape, rest)) + r"(?:\.gz)?")
    paths = glob.glob("*".join(map(glob.escape, [first, *rest])) + "*")  # noqa: PTH207
    if not (names := {found[1] for path in paths if (found := named.fullmatch(path))}):
        raise InputError(f"No file matches {pattern}. Check the path.")
    return list(names)


def _by_relation(data: Any, shared: Options) -> dict[str, Options]:
    if (
        isinstance(data, str)
        and is_path(data)
        and not as_path(data).exists()
        and not re.search(r"[./\\]", data)
    ):
        raise unknown("benchmark", data, BENCHMARK_NAMES)
    entry = _entry({"test": data})
    note_paths(entry)
    name = (
        Path(data).name.partition(".")[0] if is_path(data) else str(data) if names_a_dataset(data) else "data"
    )
    if not isinstance(_task(shared | entry), Facts):
        return {name: entry}
    with muting_warnings():  # That it mixes relations.
        rows = ExampleReader(shared.get("input_column"), shared.get("answer_column")).labelled(entry["test"])
    if len(named := {relation_key(row.relation): row.relation for row in rows}) > 1 and "" in named:
        raise InputError(f"Some rows of {describe(data)} name no relation. Give each one, or none.")
    return {
        relation or name: entry | ({"relation": relation} if relation else {}) for relation in named.values()
    }


def _chosen(
    names: Sequence[str], wanted: Sequence[str] | None, what: str, *, in_order: bool = True
) -> list[str]:
    listed = sorted(names, key=lambda name: (len(name), name)) if in_order else names
    if not wanted:
        return list(listed)
    by_key = {relation_key(name): name for name in listed}
    if missing := [name for name in wanted if name not in listed and relation_key(name) not in by_key]:
        raise InputError(f"The {what} has no relation {some(missing)}. It has {', '.join(listed)}.")
    return list(dict.fromkeys(name if name in listed else by_key[relation_key(name)] for name in wanted))


def _task(options: Options) -> Task:
    is_worded = any(
        options.get(key) is not None for key in ("template", "template_file", "prompts", "templates")
    )
    is_told = "answers" in options or "relation" in options
    return choose_task(
        options.get("task"), options.get("labels"), options["test"], is_told=is_told, worded=is_worded
    )


def _read(name: str, options: Options, root: Path) -> DataSet:
    own = options.get("templates") or ()
    given = {key: value for key, value in for_relation(options, name).items() if key != "templates"}
    options, task = checked(Recipe, given).given(), _task(given | ({"templates": own} if own else {}))
    if isinstance(task, Facts):
        options["relation"] = options.get("relation") or _relation_of(name, options)
    templates, baseline, options["prompts"] = _templates(name, task, options, own, root)
    opened = {key: options.get(key) for key in Rows.model_fields.keys() - {"limit", "train"}}
    if len(listed_metrics(options.get("metric"))) > 1:
        raise InputError("A study has one metric. Give one --metric.")
    if isinstance(task, Lama) and "answers" not in options:
        opened["answers"] = common_vocabulary(root)
    if answers_are_learned(task, options.get("labels"), options.get("answers")):
        if isinstance(task, Facts) and "train" not in options:
            raise InputError(
                "--answers=train needs training rows of their own. Give --train, or --answers=objects."
            )
        opened["train"] = options.get("train")
    problem = open_problem(checked(Recipe, opened | {"prompts": templates or None}), "test")
    task, rows = problem.task, problem.rows.test or []
    # Every cell gets these, or a sample or a fold could have others than a search's training rows.
    options.pop("answers", None)
    if isinstance(task, Classification):
        options.setdefault("labels", task.labels)
    slim = {place: replace(row, fields=_without_evidence(row.fields)) for place, row in enumerate(rows)}
    return DataSet(name, options, task, templates, baseline, slim, len(slim))


def _without_evidence(fields: Mapping[str, Any]) -> dict[str, Any]:
    """LAMA's sentences of evidence would fill the memory."""
    return {name: value for name, value in fields.items() if name != "evidences"}


def _templates(
    name: str, task: Task, options: Options, of_the_benchmark: Sequence[Prompt], root: Path
) -> tuple[list[Template], Template | None, list[str] | None]:
    """Give those that are tested alone, a search's baseline, and its rivals among the user's prompts."""
    first = [as_template(options.pop("template"))] if "template" in options else []
    listed = (
        list(read_prompts(options["prompts"], options.get("relation", name))) if "prompts" in options else []
    )
    usual = list(map(as_template, of_the_benchmark))
    if not (usual or first or listed):
        usual = _usual_templates(task, options, root)
    baseline = next(iter(first or usual or listed), None)
    rivals = [rival.text for rival in listed if rival != baseline]
    return list(dict.fromkeys([*first, *listed] or usual)), baseline, rivals or None


def _relation_of(name: str, options: Options) -> str:
    """The one that its rows name, or else its own name."""
    with muting_warnings():
        reader = ExampleReader(options.get("input_column"), options.get("answer_column"))
        named = {row.relation for row in reader.each(options["test"], "unread")}
    return (len(named) == 1 and named.pop()) or name


def _usual_templates(task: Task, options: Options, root: Path) -> list[Template]:
    if not isinstance(task, Facts):
        return []
    if isinstance(task, Lama):
        return [Template(manual_template(options["relation"], root))]
    known = RELATIONS.get(relation_key(options["relation"]))
    return list(map(Template, bear_metadata(options["test"], "templates") or ([known.seed] if known else [])))
