"""What `mine` runs on when it is told no more than a relation."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from promptsearch.data.examples import bear_metadata
from promptsearch.data.locate import data_folder, find_corpus, find_facts, is_starter, starter_relations
from promptsearch.data.relations import RELATIONS, relation_key
from promptsearch.errors import InputError, warn


@dataclass(frozen=True)
class MiningPlan:
    relation: str
    template: str
    train: Path
    test: Path | None
    corpus: list[Path]
    origin: str
    """One line that says where the data comes from."""


def plan_mining(
    relation: str, template: str | None, train: Path | None, test: Path | None, corpus: Sequence[Path]
) -> MiningPlan:
    """Fill in whatever was not given. A user's training facts are never tested on other people's."""
    key = relation_key(relation)
    relation = key if key in RELATIONS else relation
    given = {train, test, *corpus}
    if os.environ.get("PROMPTSEARCH_DATA") and not data_folder().is_dir():
        warn(f"PROMPTSEARCH_DATA is {data_folder()}, which is not a folder.")
    if train is None and (found := find_facts(relation)):
        train, test = found.train, test or found.test
    if template is None:
        template = RELATIONS[key].seed if key in RELATIONS else _bear_template(relation, train)
    if train is None:
        raise InputError(
            f"No facts for {relation} in {data_folder()}, and the starter set has only "
            f"{', '.join(starter_relations())}. Give --train, or run: promptsearch data get lama lpaqa"
        )
    if not corpus:
        if (found_corpus := find_corpus(relation, train)) is None:
            raise InputError(
                f"No corpus for {relation}. Give --corpus, or run: promptsearch data get redocred wiki80"
            )
        corpus = [found_corpus]
    roles = {"training facts": [train], "test facts": [test] if test else [], "sentences": list(corpus)}
    return MiningPlan(
        relation, template, train, test, list(corpus), f"Data for {relation}: {_origins(roles, given)}"
    )


def _origins(roles: dict[str, list[Path]], given: set[Path | None]) -> str:
    def origin(path: Path) -> str:
        if path in given:
            return str(path)
        return (
            "the starter set (a model-written demonstration)"
            if is_starter(path)
            else f"the data folder {data_folder()}"
        )

    parts: dict[str, list[str]] = {}
    for role, paths in roles.items():
        if paths:
            parts.setdefault(", ".join(map(origin, paths)), []).append(role)
    if len(parts) == 1:
        return next(iter(parts))
    return "; ".join(f"{' and '.join(its_roles)} from {where}" for where, its_roles in parts.items())


def _bear_template(relation: str, facts: Path | None) -> str:
    if templates := facts and bear_metadata(facts, "templates"):
        return templates[0]
    raise InputError(
        f"Unknown relation {relation!r}. For a relation of your own, give --template, --train and --corpus. "
        f"These have a seed template: {', '.join(RELATIONS)}."
    )
