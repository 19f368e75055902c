"""The command that tunes a recipe."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    AsJson,
    CacheFlags,
    ChoiceFlags,
    EffortFlags,
    LabelFlags,
    ModelFlags,
    Relation,
    RowFlags,
    Scoring,
    ShotFlags,
    SourceFlags,
    WordFlags,
    comma_list,
    flag,
    given,
    with_lists,
)
from promptsearch.cli.session import session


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
            "accuracy, macro-accuracy, robust-accuracy, probe-accuracy, calibration-error, bias-gap, "
            "prompts. The first picks the winner.",
        ),
    ] = None,
    storage: Annotated[
        str | None, flag("--storage", "URL", "postgresql://user@host/database. Default: a file in --out.")
    ] = None,
    study: Annotated[
        str | None, flag("--study", "NAME", "Its name in the storage. Default: the recipe's.")
    ] = None,
    out: Annotated[
        Path | None, flag("--out", "DIR", "The sweep's folder. Default: runs/STUDY-sweep.")
    ] = None,
    as_json: AsJson = False,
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
) -> None:
    """Tune a recipe's settings on validation rows, and test the winner. A flag fixes its setting.

    Run it again to resume, or in several processes at once. Try: sweep facts --trials 20
    """
    from promptsearch.cli.study_tables import render_sweep
    from promptsearch.report.page import PAGE_FILE
    from promptsearch.sweeps.sweep import BEST_RECIPE

    flags = with_lists(given(sources, labels, words, effort, choice, rows, shots, models))
    flags |= {"relation": relation, "scoring": scoring, "objectives": comma_list(objectives), **asdict(cache)}
    with session(as_json=as_json) as current:
        with current.progress:
            result = ps.sweep(
                recipe, trials, out=out, storage=storage, study=study, progress=current.progress, **flags
            )
        if as_json:
            typer.echo(json.dumps(result.to_dict(), indent=2))
        else:
            current.output.print(render_sweep(result))
        current.say(
            f"Saved in {result.folder}: {PAGE_FILE}, {BEST_RECIPE}, and the winner's run trial-{result.best}"
        )
