"""Where a relation's facts and sentences are: in the data folder, or in the starter set."""

import filecmp
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from promptsearch.calls import note_paths
from promptsearch.data.files import as_path
from promptsearch.data.relations import relation_key
from promptsearch.errors import InputError, StorageError


@dataclass(frozen=True)
class RelationFiles:
    """Without `test`, rows are held out of `train`."""

    train: Path
    test: Path | None


def data_folder() -> Path:
    return as_path(os.environ.get("PROMPTSEARCH_DATA") or platformdirs.user_data_dir("promptsearch"))


def in_data_folder(name: str, data_sets: str, root: Path) -> Path:
    """Find a file or folder that `data get` fetches with these data sets."""
    for path in (root / name, root / f"{name}.gz"):
        if path.exists():
            note_paths({"file": path} if path.is_file() else {})
            return path
    raise not_in_data_folder(name, data_sets, root)


def not_in_data_folder(name: str, data_sets: str, root: Path) -> InputError:
    return InputError(
        f"{root} has no {name}. Set PROMPTSEARCH_DATA, or run: promptsearch data get {data_sets}"
    )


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


def is_starter(data: object) -> bool:
    """Whether it is a file of the starter set, or an unchanged copy of one."""
    if not isinstance(data, str | os.PathLike):
        return False
    path = as_path(data).absolute()
    with suppress(OSError, ValueError):
        return filecmp.cmp(path, starter_folder() / path.parent.name / path.name, shallow=False)
    return False


def copy_starter(folder: Path) -> None:
    """Files that are there already must be the same, so that no one's edits are lost."""
    source = starter_folder()
    copies = {path: folder / path.relative_to(source) for path in source.glob("*/*") if path.is_file()}
    try:
        if changed := [path for path in copies.values() if path.exists() and not is_starter(path)]:
            raise StorageError(f"{changed[0]} is there already, and differs. Name another folder.")
        for source, copy in copies.items():
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from error


def _facts_file(folder: Path, key: str) -> Path | None:
    paths = (folder / f"{key}{suffix}" for suffix in (".jsonl", ".jsonl.gz"))
    return next((path for path in paths if path.is_file()), None)
