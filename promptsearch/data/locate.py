"""Where a relation's facts and sentences are: in the data folder, or in the starter set."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from promptsearch.data.relations import relation_key


@dataclass(frozen=True)
class RelationFiles:
    """Without `test`, rows are held out of `train`."""

    train: Path
    test: Path | None


def data_folder() -> Path:
    return Path(
        os.environ.get("PROMPTSEARCH_DATA") or platformdirs.user_data_dir("promptsearch")
    ).expanduser()


def shipped_folder() -> Path:
    """Where `corpora` and `recipes` are: inside the package in a wheel, and alongside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_shipped" if (package / "_shipped").is_dir() else package.parent


def starter_folder() -> Path:
    return shipped_folder() / "corpora"


def starter_relations() -> list[str]:
    names = (path.parent.name for path in starter_folder().glob("P*/train.tsv"))
    return sorted(names, key=lambda name: int(name[1:]))


def find_facts(relation: str) -> RelationFiles | None:
    key, folder = relation_key(relation), data_folder()
    train, test, bear = (
        _facts_file(folder / part, key) for part in ("lpaqa/trex_train", "lama/trex", "bear")
    )
    if train and test:
        return RelationFiles(train, test)
    if only := train or test or bear:
        return RelationFiles(only, None)
    if key in starter_relations():
        return RelationFiles(starter_folder() / key / "train.tsv", starter_folder() / key / "test.tsv")
    return None


def find_corpus(relation: str, *, starter_facts: bool) -> Path | None:
    """The data folder's corpora, unless the facts are the starter's, which has sentences of its own."""
    key, corpora = relation_key(relation), data_folder() / "corpora"
    has_corpora = corpora.is_dir() and any(not path.name.startswith(".") for path in corpora.iterdir())
    if key in starter_relations() and (starter_facts or not has_corpora):
        return starter_folder() / key / "sentences.conllu"
    return corpora if has_corpora else None


def is_starter(path: Path) -> bool:
    return path.resolve().is_relative_to(starter_folder())


def _facts_file(folder: Path, key: str) -> Path | None:
    paths = (folder / f"{key}{suffix}" for suffix in (".jsonl", ".jsonl.gz"))
    return next((path for path in paths if path.is_file()), None)
