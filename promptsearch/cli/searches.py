"""The commands that choose prompts: a search, and a sweep of searches."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import promptsearch as ps
from promptsearch.cli.options import CACHE, SEARCHING, AsJson, Out, comma_list, flag, taken, takes
from promptsearch.cli.session import session
from promptsearch.report.terminal import new_table, plain, render

_NOT_FOR_FACTS = (
    "rubric",
    "judge",
    "json_schema",
    "teacher",
    "max_prompt_tokens",
    "task",
    "labels",
    "words",
    "word_source",
    "word_model",
    "refit",
    "unlabelled",
    "shares",
    "none_label",
    "multi_label",
)


@takes(*(name for name in SEARCHING if name not in _NOT_FOR_FACTS), **CACHE)
def mine(
    *,
    relation: Annotated[
        str, flag("--relation", "ID", "A Wikidata property such as P131, or a name of your own.")
    ],
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Mine and write templates for a relation, rank them, combine the best and test the result.

    Facts and sentences that you do not give come from the data folder (PROMPTSEARCH_DATA) if it
    holds the relation, else from the starter set.
    """
    _search(None, {"generators": ["mining", "default"], "relation": relation} | options, out, as_json)


@takes(*SEARCHING, **CACHE)
def search(
    *,
    recipe: Annotated[
        str | None,
        typer.Argument(
            metavar="[RECIPE]",
            help="A TOML file, a name from `recipes`, or a run folder to run again.",
            show_default=False,
        ),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Rank your own or generated templates against a baseline, combine the best and test the result.

    With --labels it builds a classifier, from texts with or without labels. Try: search support
    """
    _search(recipe, options, out, as_json)


def _search(source: str | None, options: dict[str, Any], out: Path | None, as_json: bool) -> None:
    from promptsearch.config.files import read_recipe
    from promptsearch.optimize.search import run_search
    from promptsearch.problem.relations import describe_origin, with_data

    with session(as_json=as_json) as current:
        cache = taken(options, CACHE)
        recipe = with_data(given := read_recipe(source or {}, options))
        current.say(describe_origin(recipe, given))
        name = recipe.relation or Path(source or "search").stem
        current.conclude(partial(run_search, recipe, **cache), render, out, name, is_dry=recipe.dry_run)


@takes(
    *(name for name in SEARCHING if name != "teacher"),
    storage=Annotated[
        str | None,
        flag(
            "--storage",
            "URL",
            "A journal file, sqlite:///FILE or postgresql://USER@HOST/NAME. Default: in --out.",
        ),
    ],
    study=Annotated[str | None, flag("--study", "NAME", "Its name in the storage. Default: the recipe's.")],
    out=Annotated[Path | None, flag("--out", "DIR", "The sweep's folder. Default: runs/STUDY-sweep.")],
    **CACHE,
)
def sweep(
    *,
    recipe: Annotated[
        str,
        typer.Argument(metavar="RECIPE", help="A TOML file with a [sweep] table, or a name from `recipes`."),
    ],
    trials: Annotated[int, flag("--trials", "N", "The study's total, with those that it has already.")],
    objectives: Annotated[
        str | None,
        flag(
            "--objectives",
            "A,B",
            "Any reported metric, such as accuracy or macro-f1; robust-accuracy, probe-accuracy or prompts; "
            "or module:function. The first picks the winner.",
        ),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Tune a recipe's settings on validation rows, and test the winner. A flag fixes its setting.

    Run it again to resume, or in several processes at once. Try: sweep facts --trials 20
    """
    from promptsearch.cli.study_tables import render_sweep
    from promptsearch.report.page import PAGE_FILE
    from promptsearch.sweeps.sweep import BEST_RECIPE

    with session(as_json=as_json) as current:
        with current.progress:
            result = ps.sweep(
                recipe, trials, objectives=comma_list(objectives), progress=current.progress, **options
            )
        if as_json:
            typer.echo(json.dumps(result.to_dict(), indent=2))
        else:
            current.output.print(render_sweep(result))
        current.say(
            f"Saved in {result.folder}: {PAGE_FILE}, {BEST_RECIPE}, and the winner's run trial-{result.best}"
        )


def recipes(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A recipe to print.")] = None,
) -> None:
    """List the shipped recipes, or print one to start your own from."""
    from promptsearch.config.files import portable_text, read_toml, shipped_recipes

    with session() as current:
        if name is not None:
            typer.echo(portable_text(name), nl=False)
            return
        table = new_table("Name", "What it runs")
        for recipe, path in shipped_recipes().items():
            table.add_row(plain(recipe), plain(read_toml(path).get("description", "")))
        current.output.print(table)
