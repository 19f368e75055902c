"""The probing benchmarks: for each relation, its facts, its templates and the answers that compete."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from promptsearch.choices import Scoring
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader, bear_metadata
from promptsearch.data.prompts import read_prompts
from promptsearch.data.relations import relation_key
from promptsearch.errors import InputError, some, unknown
from promptsearch.records import Example
from promptsearch.template import Template

# LAMA's own, which its relations file leaves out.
_GOOGLE_RE = {
    "date_of_birth": "[X] (born [Y]).",
    "place_of_birth": "[X] was born in [Y] .",
    "place_of_death": "[X] died in [Y] .",
}


@dataclass(frozen=True)
class Relation:
    name: str
    facts: list[Example]
    templates: list[Template]
    answers: tuple[str, ...]


@dataclass(frozen=True)
class Benchmark:
    """`folder` has a file for each relation. `needs` are the data sets that `data get` must fetch."""

    folder: str
    needs: str
    read: Callable[["_Files", str, Path], Relation]
    scoring: Scoring = "slot"
    weighs_by_size: bool = False
    """Whether its figure is the mean over facts, and not over relations."""


class _Files:
    def __init__(self, root: Path, needs: str) -> None:
        self._root, self._needs = root, needs
        self.vocabulary = cache(lambda: tuple(read_answers(self.find("lama/common_vocab_cased.txt"))))

    def find(self, name: str) -> Path:
        for path in (self._root / name, self._root / f"{name}.gz"):
            if path.exists():
                return path
        raise self.missing(name)

    def missing(self, name: str) -> InputError:
        return InputError(
            f"{self._root} has no {name}. Set PROMPTSEARCH_DATA, or run: promptsearch data get {self._needs}"
        )

    def trex(self, relation: str) -> list[Example]:
        return _facts(self.find(f"lama/trex/{relation}.jsonl"))


def _facts(path: Path) -> list[Example]:
    # Without their fields, which in LAMA hold every sentence of evidence.
    return [Example(row.input, row.answers, row.row) for row in ExampleReader().labelled(path)]


def _trex(files: _Files, name: str, path: Path) -> Relation:
    templates = read_prompts(files.find("lama/relations.jsonl"), name)
    return Relation(name, _facts(path), list(templates), files.vocabulary())


def _google_re(files: _Files, name: str, path: Path) -> Relation:
    if name not in _GOOGLE_RE:
        raise InputError(f"{path} is not one of Google-RE's files. Move it away, or name each --relation.")
    return Relation(name, _facts(path), [Template(_GOOGLE_RE[name])], files.vocabulary())


def _bear(files: _Files, name: str, path: Path) -> Relation:
    templates, answers = (bear_metadata(path, key) for key in ("templates", "answer_space_labels"))
    if not templates or not answers:
        raise files.missing(f"bear/metadata_relations.json with {name}")
    return Relation(name, _facts(path), list(map(Template, dict.fromkeys(templates))), tuple(answers))


def _on_trex(files: _Files, name: str, path: Path, *, own_answers: bool) -> Relation:
    facts = files.trex(name)
    objects = sorted({answer for fact in facts for answer in fact.answers})
    return Relation(
        name, facts, list(read_prompts(path)), tuple(objects) if own_answers else files.vocabulary()
    )


BENCHMARKS = {
    "trex": Benchmark("lama/trex", "lama", _trex),
    "lama-uhn": Benchmark("lama/trex", "lama", _trex),
    "google-re": Benchmark("lama/google_re", "lama", _google_re),
    "bear": Benchmark("bear", "bear", _bear, "sentence", weighs_by_size=True),
    "pararel": Benchmark("pararel/patterns", "lama pararel", partial(_on_trex, own_answers=True)),
    "lpaqa": Benchmark("lpaqa/prompts/mine", "lama lpaqa", partial(_on_trex, own_answers=False)),
}


def benchmark_name(name: str) -> str:
    """The name as it is listed, from one such as "T-REx"."""
    spellings = {benchmark.replace("-", ""): benchmark for benchmark in BENCHMARKS}
    if (key := name.lower().replace("-", "").replace("_", "")) not in spellings:
        raise unknown("benchmark", name, BENCHMARKS)
    return spellings[key]


def read_relations(benchmark: Benchmark, root: Path, wanted: Sequence[str] | None) -> list[Relation]:
    files = _Files(root, benchmark.needs)
    paths = {
        path.name.partition(".")[0].removesuffix("_test"): path
        for pattern in ("[!.]*.jsonl.gz", "[!.]*.jsonl")
        for path in files.find(benchmark.folder).glob(pattern)
    }
    if not paths:
        raise files.missing(f"facts in {benchmark.folder}")
    names = {relation_key(name): name for name in sorted(paths, key=lambda name: (len(name), name))}
    if unknown := [name for name in wanted or () if relation_key(name) not in names]:
        raise InputError(
            f"The benchmark has no relation {some(unknown)}. It has {', '.join(names.values())}."
        )
    chosen = dict.fromkeys(names[key] for key in map(relation_key, wanted or names))
    return [benchmark.read(files, name, paths[name]) for name in chosen]
