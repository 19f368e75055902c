"""The commands that choose prompts."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from promptsearch.cli.options import (
    CacheFlags,
    ChoiceFlags,
    EffortFlags,
    LabelFlags,
    ModelFlags,
    OutputFlags,
    RecipeArgument,
    Relation,
    RowFlags,
    Scoring,
    ShotFlags,
    SourceFlags,
    WordFlags,
    flag,
    given,
    with_lists,
)
from promptsearch.cli.session import session
from promptsearch.report.terminal import new_table, plain, render


def mine(
    *,
    relation: Annotated[
        str, flag("--relation", "ID", "A Wikidata property such as P131, or a name of your own.")
    ],
    sources: SourceFlags,
    effort: EffortFlags,
    choice: ChoiceFlags,
    rows: RowFlags,
    scoring: Scoring = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Mine templates for a relation, rank them, combine the best and test the result.

    Facts and sentences that you do not give come from the data folder (PROMPTSEARCH_DATA) if it
    holds the relation, else from the starter set.
    """
    flags = {"generators": "mining"} | given(sources, effort, choice, rows, shots, models)
    _run(None, flags | {"relation": relation, "scoring": scoring}, cache, output)


def search(
    *,
    recipe: RecipeArgument = None,
    sources: SourceFlags,
    relation: Relation = None,
    labels: LabelFlags,
    words: WordFlags,
    effort: EffortFlags,
    choice: ChoiceFlags,
    rows: RowFlags,
    scoring: Scoring = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Rank your own or generated templates against a seed, combine the best and test the result.

    With --labels it builds a classifier, from texts with or without labels. Try: search sentiment
    """
    _run(
        recipe,
        given(sources, labels, words, effort, choice, rows, shots, models)
        | {"relation": relation, "scoring": scoring},
        cache,
        output,
    )


def recipes(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A recipe to print.")] = None,
) -> None:
    """List the shipped recipes, or print one to start your own from."""
    from promptsearch.optimize.settings import portable_text, read_toml, shipped_recipes

    with session() as current:
        if name is not None:
            typer.echo(portable_text(name), nl=False)
            return
        table = new_table("Name", "What it runs")
        for each, path in shipped_recipes().items():
            table.add_row(plain(each), plain(read_toml(path).get("description", "")))
        current.output.print(table)


def _run(recipe: str | None, flags: dict[str, Any], cache: CacheFlags, output: OutputFlags) -> None:
    from promptsearch.optimize.plan import plan_search

    with session(as_json=output.as_json) as current:
        plan = plan_search(recipe, **with_lists(flags))
        current.say(plan.origin)
        name = plan.settings.relation or Path(recipe or "search").stem
        folder = (None, None) if plan.settings.dry_run else (output.out, name)
        current.conclude(partial(plan.run, **asdict(cache)), render, *folder)
