"""What a search runs on when it is told no more than a relation, and where its data comes from."""

import os
from pathlib import Path
from typing import Any

from promptsearch.calls import note_paths
from promptsearch.choices import as_table, name_of
from promptsearch.config.recipe import Recipe
from promptsearch.data.examples import bear_metadata
from promptsearch.data.locate import data_folder, find_corpus, find_facts, is_starter, starter_relations
from promptsearch.data.relations import RELATIONS, relation_key
from promptsearch.data.tables import describe
from promptsearch.data.variables import PromptReader
from promptsearch.errors import InputError, muting_warnings, warn
from promptsearch.problem.implied import implied, named_task, needs_template
from promptsearch.tasks.lama import Lama
from promptsearch.tasks.task import BareTask, Task
from promptsearch.template import BARE_PAIR


def with_data(recipe: Recipe) -> Recipe:
    """Fill in the rows, template and corpus that a relation brings, and refuse a recipe that lacks any."""
    prompts = PromptReader([recipe.train, recipe.test], recipe.variables, recipe.input_column)
    with muting_warnings():  # The problem reads the template again, and warns.
        wording = [] if recipe.template is None else [prompts.template(recipe.template)]
    task = named_task(recipe, wording)
    if not isinstance(task, BareTask):
        recipe = recipe.replace(task=recipe.task or task.name)
    elif recipe.relation is not None and recipe.labels is None:
        recipe = _for_relation(recipe, recipe.relation, task)
    if (rows := recipe.train if recipe.test is None else recipe.test) is not None:
        recipe = recipe.replace(**implied(recipe.given() | {"prompts": None}, rows))
    # A classifier's run that teaches brings its labels, which need no template.
    needed = ("template", "train") if needs_template(task) and recipe.teacher is None else ("train",)
    if missing := [key for key in needed if getattr(recipe, key) is None]:
        raise InputError(
            f"Give --{' and --'.join(missing)}, or a recipe, --task or --relation that supplies it."
        )
    return recipe


def _for_relation(recipe: Recipe, relation: str, task: Task) -> Recipe:
    """A user's training facts are never tested on other people's."""
    key, train = relation_key(relation), recipe.train
    name = key if key in RELATIONS and "=" not in relation else relation
    found: dict[str, Any] = {"relation": name}
    if train is None and os.environ.get("PROMPTSEARCH_DATA") and not data_folder().is_dir():
        warn(f"PROMPTSEARCH_DATA is {data_folder()}, which is not a folder.")
    if train is None and (facts := find_facts(relation)):
        found |= {"train": (train := facts.train), "test": facts.test if recipe.test is None else recipe.test}
    if train is None:
        raise InputError(
            f"No facts for {name} in {data_folder()}, and the starter set has only "
            f"{', '.join(starter_relations())}. Give --train, or run: promptsearch data get lama lpaqa"
        )
    if recipe.template is None and not isinstance(task, Lama):
        found["template"] = RELATIONS[key].seed if key in RELATIONS else _bear_template(train) or BARE_PAIR
    miners = [generator for generator in recipe.generators or () if name_of(generator) == "mining"]
    if recipe.corpus is None and any("corpus" not in as_table(miner) for miner in miners):
        others = [generator for generator in recipe.generators or () if generator not in miners]
        lack = f"No corpus for {name}. Give --corpus, or run: promptsearch data get redocred wiki80"
        if corpus := find_corpus(relation, starter_facts=is_starter(train)):
            found["corpus"] = [corpus]
            # A corpus that nobody named need not speak of this relation.
            found["generators"] = [
                as_table(one) | {"optional": True} if others and one in miners else one
                for one in recipe.generators or ()
            ]
        elif others:
            warn(f"Nothing is mined. {lack}")
            found["generators"] = others
        else:
            raise InputError(lack)
    note_paths(found)
    return recipe.replace(**found)


def describe_origin(full: Recipe, given: Recipe) -> str:
    """One line that says where the data comes from."""

    def origin(data: object, was_given: bool) -> str:
        if is_starter(data):
            return "the starter set"
        return describe(data) if was_given else f"the data folder {data_folder()}"

    parts: dict[str, list[str]] = {}
    for role, key in (("training rows", "train"), ("test rows", "test"), ("sentences", "corpus")):
        if (data := getattr(full, key)) is not None:
            paths = (
                data if isinstance(data, list) and all(isinstance(item, Path) for item in data) else [data]
            )
            where = ", ".join(origin(path, getattr(given, key) is not None) for path in paths)
            parts.setdefault(where, []).append(role)
    sources = [f"{' and '.join(roles)} from {where}" for where, roles in parts.items()]
    about = f" for {full.relation}" if full.relation else ""
    return f"Data{about}: {'; '.join(sources) if len(parts) > 1 else next(iter(parts))}"


def _bear_template(facts: Path) -> str | None:
    return next(iter(bear_metadata(facts, "templates") or ()), None)
