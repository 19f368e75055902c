"""The command that audits reliability."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    CacheFlags,
    Embedder,
    Limit,
    Match,
    ModelFlags,
    OutputFlags,
    RecipeArgument,
    comma_list,
    flag,
    given,
)
from promptsearch.cli.predictors import PredictorFlags
from promptsearch.cli.session import session


@dataclass(frozen=True)
class AuditFlags:
    test: Annotated[
        list[Path] | None, flag("--test", "FILE", "The rows to audit on. For bias, may be repeated.")
    ] = None
    predictions: Annotated[
        list[Path] | None,
        flag("--predictions", "FILE", "Recorded predictions, in place of a model. May be repeated."),
    ] = None
    prediction_column: Annotated[
        str | None, flag("--prediction-column", "NAME", "If it is not named prediction.")
    ] = None
    train: Annotated[
        Path | None, flag("--train", "FILE", "Rows for --shots, --calibrate and a temperature.")
    ] = None
    shots: Annotated[int | None, flag("--shots", "K", "How many demonstrations to show.")] = None
    shifted: Annotated[
        list[Path] | None, flag("--shifted", "FILE", "shift: rows of another kind. May be repeated.")
    ] = None
    contrast: Annotated[Path | None, flag("--contrast", "FILE", "shift: small edits of the test rows.")] = (
        None
    )
    unfamiliar: Annotated[
        Path | None, flag("--unfamiliar", "FILE", "shift: inputs that it should not answer.")
    ] = None
    instruction: Annotated[
        str | None, flag("--instruction", "TEXT", "bias: in place of ours. Empty for none.")
    ] = None
    confidence: Annotated[
        Literal["probability", "consistency"] | None,
        flag("--confidence", "NAME", "calibration: probability (default), or consistency among samples."),
    ] = None
    samples: Annotated[int | None, flag("--samples", "N", "calibration: for consistency. Default: 10.")] = (
        None
    )
    min_accuracy: Annotated[
        float | None,
        flag("--min-accuracy", "SHARE", "calibration: abstain so that the rest have this accuracy."),
    ] = None
    passages: Annotated[Path | None, flag("--passages", "FILE", "knowledge: texts to retrieve from.")] = None
    retriever: Annotated[
        Literal["bm25", "embeddings"] | None, flag("--retriever", "NAME", "knowledge: bm25 or embeddings.")
    ] = None
    embedder: Embedder = None
    retrieve: Annotated[
        str | None, flag("--retrieve", "K,K", "knowledge: how many passages. Default: 5,10.")
    ] = None
    reasoning: Annotated[
        bool, flag("--reasoning", None, "knowledge: chain of thought, and sub-questions.")
    ] = False
    limit: Limit = None
    match: Match = None


def audit(
    *,
    facet: Annotated[
        Literal["shift", "bias", "calibration", "knowledge"],
        typer.Argument(metavar="FACET", help="shift, bias, calibration or knowledge.", show_default=False),
    ],
    recipe: RecipeArgument = None,
    flags: AuditFlags,
    asking: PredictorFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Measure shift, bias, calibration or knowledge, for a template, a run or recorded predictions.

    With no rows and no recipe, it runs the facet's shipped recipe on the starter data.
    """
    from promptsearch.cli.study_tables import render_study

    with session(as_json=output.as_json) as current:
        options: dict[str, Any] = given(flags, asking, models) | {"retrieve": comma_list(flags.retrieve)}
        named = recipe or (None if flags.test or flags.predictions else facet)
        work = partial(ps.audit, facet, recipe=named, **options, **asdict(cache))
        current.conclude(work, render_study, output.out, f"audit-{facet}")
