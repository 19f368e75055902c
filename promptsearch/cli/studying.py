"""The commands that run a study of tasks."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import promptsearch as ps
from promptsearch.cli.options import (
    CacheFlags,
    Embedder,
    Limit,
    LoadingFlags,
    ModelFlags,
    Names,
    OutputFlags,
    RecipeArgument,
    Seed,
    Template,
    Test,
    WordModel,
    comma_list,
    flag,
    given,
)
from promptsearch.cli.session import session
from promptsearch.errors import InputError


def protocol(
    *,
    recipe: RecipeArgument = "protocol",
    models: Annotated[
        list[str] | None, flag("--model", "NAME", "In place of the recipe's. May be repeated.")
    ] = None,
    shots: Annotated[str | None, flag("--shots", "K,K", "Numbers of demonstrations, as 0,1,3.")] = None,
    limit: Limit = None,
    seed: Seed = None,
    loading: LoadingFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Score models under prompts and shots, on original rows and on transformed ones.

    Without a recipe, it runs the shipped one on the starter data. To copy that: promptsearch recipes protocol
    """
    from promptsearch.cli.study_tables import render_study

    with session(as_json=output.as_json) as current:
        settings: dict[str, Any] = given(loading) | {
            "models": models,
            "shots": comma_list(shots),
            "limit": limit,
            "seed": seed,
        }
        current.conclude(
            partial(ps.protocol, recipe, **settings, **asdict(cache)), render_study, output.out, "protocol"
        )


def entities(
    *,
    test: Test,
    perturb: Annotated[
        str | None, flag("--perturb", "A,B", "Of alias, same-type, typo, random and verb. Default: all.")
    ] = None,
    train: Annotated[
        Path | None, flag("--train", "FILE", "Rows for names of each type, and for --shots.")
    ] = None,
    names: Names = None,
    labels: Annotated[
        str | None, flag("--labels", "SPEC", "The types to study, with their words: PER=person,LOC=location.")
    ] = None,
    template: Template = None,
    shots: Annotated[int, flag("--shots", "K", "Training sentences to show, each also perturbed.")] = 0,
    max_tokens: Annotated[int, flag("--max-tokens", "N", "The most tokens of a reply. Default: 256.")] = 256,
    replies: Annotated[
        Path | None,
        flag("--replies", "FILE", "Score these, with the columns input and reply, and ask no model."),
    ] = None,
    dry_run: Annotated[
        bool, flag("--dry-run", None, "Only save the texts, to be answered elsewhere.")
    ] = False,
    embedder: Embedder = None,
    word_model: WordModel = None,
    limit: Limit = None,
    seed: Seed = None,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Replace one entity at a time, and compare a model's entities, explanations and confidence."""
    from promptsearch.cli.study_tables import render_study
    from promptsearch.tasks.builtin.tagging import ENTITIES

    with session(as_json=output.as_json) as current:
        if sum(map(bool, (models.model, replies, dry_run))) > 1:
            raise InputError("Give only one of --model, --replies and --dry-run.")
        work = partial(
            ps.entity_study,
            None if replies or dry_run else current.loader(models, None, ENTITIES),
            test,
            perturb,
            replies=replies,
            train=train,
            names=names,
            labels=labels,
            template=template,
            shots=shots,
            max_tokens=max_tokens,
            embedder=embedder,
            word_model=word_model,
            limit=limit,
            seed=seed or 0,
            **asdict(cache),
        )
        current.conclude(work, render_study, output.out, "entities")
