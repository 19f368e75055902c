"""The probing benchmarks: for each relation, its facts, its templates and the answers that compete."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptsearch.choices import RELATION, Scoring
from promptsearch.data.columns import Column, Request
from promptsearch.data.examples import bear_metadata
from promptsearch.data.lama import common_vocabulary, manual_template
from promptsearch.data.locate import in_data_folder, not_in_data_folder
from promptsearch.data.prompts import read_prompts
from promptsearch.data.tables import read_rows
from promptsearch.errors import InputError

Options = dict[str, Any]
_TREX, _LPAQA_FACTS = "lama/trex", "lpaqa/trex_train"
_GOOGLE_RE = ("date_of_birth", "place_of_birth", "place_of_death")
_MULTILINGUAL = re.compile(r"mpararel[-_]([a-z]{2}(?:-[a-z]+)?)")


@dataclass(frozen=True)
class Benchmark:
    name: str
    folder: str
    """It has a file for each relation."""
    needs: str
    """The data sets that `data get` must fetch."""
    read: Callable[[Path, str, Path], Options]
    """From the data folder, a relation and its file to its `test` rows, `templates` and `answers`."""
    source: str
    """For a paper."""
    train: str | None = _LPAQA_FACTS
    scoring: Scoring = "slot"
    weighs_by_size: bool = False
    """Whether its figure is the mean over facts, and not over relations."""

    def files(self, root: Path) -> dict[str, Path]:
        paths = {
            path.name.partition(".")[0].removesuffix("_test"): path
            for pattern in ("[!.]*.jsonl.gz", "[!.]*.jsonl")
            for path in in_data_folder(self.folder, self.needs, root).glob(pattern)
        }
        if not paths:
            raise not_in_data_folder(f"facts in {self.folder}", self.needs, root)
        return paths

    def training_facts(self, root: Path) -> str | None:
        return self.train and str(in_data_folder(self.train, "lpaqa", root) / f"{RELATION}.jsonl")


def _trex(root: Path, name: str, path: Path) -> Options:
    return {"test": path, "templates": [manual_template(name, root)], "answers": common_vocabulary(root)}


def _google_re(root: Path, name: str, path: Path) -> Options:
    if name not in _GOOGLE_RE:
        raise InputError(f"{path} is not one of Google-RE's files. Move it away, or name each --relation.")
    return _trex(root, name, path)


def _wiki_uni(root: Path, name: str, path: Path) -> Options:
    return {"test": path, "templates": [manual_template(name, root)], "answers": "objects"}


def _bear(root: Path, name: str, path: Path) -> Options:
    templates, answers = (bear_metadata(path, key) for key in ("templates", "answer_space_labels"))
    if not templates or not answers:
        raise not_in_data_folder(f"bear/metadata_relations.json with {name}", "bear", root)
    return {"test": path, "templates": templates, "answers": answers}


def _pararel(root: Path, name: str, path: Path) -> Options:
    facts = in_data_folder(f"{_TREX}/{name}.jsonl", "lama", root)
    return {"test": facts, "templates": list(read_prompts(path)), "answers": "objects"}


def _lpaqa(root: Path, name: str, path: Path) -> Options:
    return _pararel(root, name, path) | {"answers": common_vocabulary(root)}


def _mpararel(root: Path, name: str, path: Path) -> Options:
    """The patterns that a person checked come first, since the first is a search's baseline."""
    facts = in_data_folder(f"mpararel/{path.parents[1].name}/facts/{name}.jsonl", "mpararel", root)
    rows = [row.fields for row in read_rows(path, Request([Column("pattern", ("pattern",))], []))]
    rows.sort(key=lambda row: not row.get("checked-by-human"))
    return {"test": facts, "templates": list(read_prompts(rows)), "answers": "objects"}


BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark("trex", _TREX, "lama", _trex, "LAMA's T-REx [@petroni2019]"),
        Benchmark("lama-uhn", _TREX, "lama", _trex, "LAMA-UHN [@petroni2019; @poerner2019]"),
        Benchmark("google-re", "lama/google_re", "lama", _google_re, "LAMA's Google-RE [@petroni2019]", None),
        Benchmark("bear", "bear", "bear", _bear, "BEAR [@wiland2024]", None, "sentence", weighs_by_size=True),
        Benchmark("pararel", "pararel/patterns", "lama pararel", _pararel, "ParaRel [@elazar2021]"),
        Benchmark(
            "lpaqa", "lpaqa/prompts/mine", "lama lpaqa", _lpaqa, "T-REx with LPAQA's prompts [@jiang2020]"
        ),
        Benchmark("wiki-uni", "wiki_uni", "lama wiki-uni", _wiki_uni, "WIKI-UNI [@cao2021]"),
    )
}
BENCHMARK_NAMES = (*BENCHMARKS, "mpararel-LANGUAGE")


def find_benchmark(name: object) -> Benchmark | None:
    """Take its name in any spelling, such as "T-REx"."""
    if not isinstance(name, str):
        return None
    if found := _MULTILINGUAL.fullmatch(name.lower()):
        folder, source = f"mpararel/{found[1]}/patterns", f"mParaRel [@fierro2022] in the language {found[1]}"
        return Benchmark(f"mpararel-{found[1]}", folder, "mpararel", _mpararel, source, None)
    spellings = {key.replace("-", ""): benchmark for key, benchmark in BENCHMARKS.items()}
    return spellings.get(name.lower().replace("-", "").replace("_", ""))
