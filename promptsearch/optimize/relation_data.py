"""What a search runs on when it is told no more than a relation, and where its data comes from."""

import os
from pathlib import Path

from promptsearch.data.examples import bear_metadata
from promptsearch.data.locate import data_folder, find_corpus, find_facts, is_starter, starter_relations
from promptsearch.data.relations import RELATIONS, relation_key
from promptsearch.data.tables import describe
from promptsearch.errors import InputError, warn
from promptsearch.optimize.settings import Settings
from promptsearch.usage import used


def for_relation(settings: Settings, relation: str, *, mines: bool) -> Settings:
    """Fill in whatever was not given. A user's training facts are never tested on other people's."""
    key = relation_key(relation)
    full = settings.model_copy(
        update={"relation": key if key in RELATIONS and "=" not in relation else relation}
    )
    if os.environ.get("PROMPTSEARCH_DATA") and not data_folder().is_dir():
        warn(f"PROMPTSEARCH_DATA is {data_folder()}, which is not a folder.")
    if full.train is None and (found := find_facts(relation)):
        used("relation")
        full.train, full.test = found.train, found.test if full.test is None else full.test
    if full.template is None:
        used("relation")
        full.template = RELATIONS[key].seed if key in RELATIONS else _bear_template(relation, full.train)
    if full.train is None:
        raise InputError(
            f"No facts for {full.relation} in {data_folder()}, and the starter set has only "
            f"{', '.join(starter_relations())}. Give --train, or run: promptsearch data get lama lpaqa"
        )
    if mines and full.corpus is None:
        starter_facts = is_starter(full.train)
        if (corpus := find_corpus(relation, starter_facts=starter_facts)) is None:
            raise InputError(
                f"No corpus for {full.relation}. Give --corpus, or run: promptsearch data get redocred wiki80"
            )
        full.corpus = [corpus]
    return full


def describe_origin(full: Settings, given: Settings) -> str:
    """One line that says where the data comes from."""

    def origin(data: object, was_given: bool) -> str:
        if is_starter(data):
            return "the starter set"
        return describe(data) if was_given else f"the data folder {data_folder()}"

    parts: dict[str, list[str]] = {}
    for role, key in (("training rows", "train"), ("test rows", "test"), ("sentences", "corpus")):
        if (data := getattr(full, key)) is not None:
            paths = (
                data if isinstance(data, list) and all(isinstance(each, Path) for each in data) else [data]
            )
            where = ", ".join(origin(each, getattr(given, key) is not None) for each in paths)
            parts.setdefault(where, []).append(role)
    sources = [f"{' and '.join(roles)} from {where}" for where, roles in parts.items()]
    about = f" for {full.relation}" if full.relation else ""
    return f"Data{about}: {'; '.join(sources) if len(parts) > 1 else next(iter(parts))}"


def _bear_template(relation: str, facts: Path | None) -> str:
    if facts is not None and (templates := bear_metadata(facts, "templates")):
        return templates[0]
    raise InputError(
        f"Unknown relation {relation!r}. For a relation of your own, give --template, --train and --corpus. "
        f"These have a seed template: {', '.join(RELATIONS)}."
    )
