"""The commands that run a study: a benchmark, a protocol, the entity study, an audit."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    CACHE,
    COLUMNS,
    METRICS,
    MODEL,
    PREDICTOR,
    AsJson,
    Embedder,
    Names,
    Out,
    RecipeArgument,
    Run,
    Test,
    comma_list,
    flag,
    taken,
    takes,
)
from promptsearch.cli.session import session
from promptsearch.errors import InputError
from promptsearch.idle import warn_of_idle

_LOADING = MODEL[1:]
Models = Annotated[
    list[str] | None,
    flag("--model", "NAME", "A hub name, NAME@REVISION, a folder or a server. May be repeated."),
]


@takes(
    *(
        "limit",
        "seed",
        "by",
        "scoring",
        "task",
        "answers",
        "labels",
        "match",
        "template",
        "prompts",
        "corpus",
    ),
    *(*METRICS, "preset", "budget", "dry_run", *COLUMNS, *_LOADING),
    train=Annotated[Path | None, flag("--train", "FILE", "Training rows. The path may hold {relation}.")],
    recipe=Annotated[
        list[str] | None,
        flag(
            "--recipe", "NAME", "manual (default), negated, search, mined, soft or a file. May be repeated."
        ),
    ],
    seeds=Annotated[
        str | None, flag("--seeds", "N,N", "The recipes' random seeds. The test rows stay the same.")
    ],
    layers=Annotated[
        bool, flag("--layers", None, "Also read each layer: by the logit lens, and by a probe.")
    ],
    folds=Annotated[int | None, flag("--folds", "K", "Cross-validate, for data with no test rows.")],
    **CACHE,
)
def probe(
    *,
    benchmark: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="trex, lama-uhn, google-re, bear, pararel, lpaqa, wiki-uni or mpararel-LANGUAGE; your own "
            "rows; a path with {relation}; or a study's TOML file.",
        ),
    ],
    models: Models = None,
    relations: Annotated[
        str | None, flag("--relation", "ID", "Only this one, or several, as P19,P20.")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run recipes on one or more models and relations, on the same facts and answers.

    BEAR is scored by whole sentences, and --limit samples each relation. An interrupted study resumes when
    it is run again.
    """
    from promptsearch.cli.study_tables import render_study
    from promptsearch.studies.probing.benchmarks import find_benchmark
    from promptsearch.studies.probing.study import run_grid, settings_of

    def work(folder: Path | None, progress: Any) -> Any:
        return run_grid(settings | {"progress": progress}, folder)

    with session(as_json=as_json) as current:
        axes = {"models": models, "relations": comma_list(relations), "recipes": options.pop("recipe", None)}
        settings = settings_of(benchmark, options | axes | {"seeds": comma_list(options.get("seeds"))})
        name = named.name if (named := find_benchmark(benchmark)) else Path(benchmark).name.partition(".")[0]
        name, is_dry = name.replace("{relation}", "") or "probe", bool(settings.get("dry_run"))
        current.conclude(work, render_study, out, name, in_parts=True, is_dry=is_dry)


@takes("limit", "seed", *_LOADING, models=Models, **CACHE)
def protocol(
    *,
    recipe: RecipeArgument = "protocol",
    shots: Annotated[str | None, flag("--shots", "K,K", "Numbers of demonstrations, as 0,1,3.")] = None,
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score models under prompts and shots, on original rows and on transformed ones.

    Without a recipe, it runs the shipped one on the starter data. To copy that: promptsearch recipes protocol
    """
    with session(as_json=as_json) as current:
        current.conclude_study(
            partial(ps.protocol, recipe, shots=comma_list(shots), **options), out, "protocol"
        )


@takes(
    "template",
    "template_file",
    "word_model",
    "limit",
    "seed",
    *MODEL,
    perturb=Annotated[
        str | None, flag("--perturb", "A,B", "Of alias, same-type, typo, random and verb. Default: all.")
    ],
    train=Annotated[Path | None, flag("--train", "FILE", "Rows for names of each type, and for --shots.")],
    labels=Annotated[str | None, flag("--labels", "SPEC", "The types to study, as PER=person,LOC=location.")],
    shots=Annotated[int | None, flag("--shots", "K", "Training sentences to show, each also perturbed.")],
    max_tokens=Annotated[int | None, flag("--max-tokens", "N", "The most tokens of a reply. Default: 256.")],
    replies=Annotated[
        Path | None, flag("--replies", "FILE", "Score these inputs and replies, and ask no model.")
    ],
    names=Names,
    embedder=Embedder,
    **CACHE,
)
def entities(
    *,
    test: Test,
    dry_run: Annotated[
        bool, flag("--dry-run", None, "Only save the texts, to be answered elsewhere.")
    ] = False,
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Replace one entity at a time, and compare a model's entities, explanations and confidence."""
    from promptsearch.problem.models import model_loader
    from promptsearch.tasks.builtin.tagging import ENTITIES

    with session(as_json=as_json) as current:
        if sum(("model" in options, "replies" in options, dry_run)) > 1:
            raise InputError("Give only one of --model, --replies and --dry-run.")
        loading, model = taken(options, MODEL), None
        if "replies" in options or dry_run:
            warn_of_idle(loading, "a model that the study asks")
        else:
            model = model_loader(loading, current.progress, ENTITIES)
        current.conclude_study(partial(ps.entity_study, model, test, **options), out, "entities")


Files = list[Path] | None


@takes(
    *PREDICTOR,
    "limit",
    "match",
    *MODEL,
    test=Annotated[Files, flag("--test", "FILE", "The rows to audit on. For bias, may be repeated.")],
    predictions=Annotated[
        Files, flag("--predictions", "FILE", "Recorded ones, in place of a model. May be repeated.")
    ],
    prediction_column=Annotated[
        str | None, flag("--prediction-column", "NAME", "If it is not named prediction.")
    ],
    train=Annotated[Path | None, flag("--train", "FILE", "Rows for --shots, --calibrate and a temperature.")],
    shifted=Annotated[Files, flag("--shifted", "FILE", "shift: rows of another kind. May be repeated.")],
    contrast=Annotated[Path | None, flag("--contrast", "FILE", "shift: small edits of the test rows.")],
    unfamiliar=Annotated[
        Path | None, flag("--unfamiliar", "FILE", "shift: inputs that it should not answer.")
    ],
    instruction=Annotated[
        str | None, flag("--instruction", "TEXT", "bias: in place of ours. Empty for none.")
    ],
    confidence=Annotated[
        Literal["probability", "consistency"] | None,
        flag("--confidence", "NAME", "calibration: probability (default), or consistency among samples."),
    ],
    samples=Annotated[int | None, flag("--samples", "N", "calibration: for consistency. Default: 10.")],
    min_accuracy=Annotated[
        float | None, flag("--min-accuracy", "SHARE", "calibration: abstain to reach this.")
    ],
    passages=Annotated[Path | None, flag("--passages", "FILE", "knowledge: texts to retrieve from.")],
    retriever=Annotated[
        Literal["bm25", "embeddings"] | None, flag("--retriever", "NAME", "knowledge: bm25 or embeddings.")
    ],
    reasoning=Annotated[bool, flag("--reasoning", None, "knowledge: chain of thought, and sub-questions.")],
    run=Run,
    embedder=Embedder,
    **CACHE,
)
def audit(
    *,
    facet: Annotated[
        Literal["shift", "bias", "calibration", "knowledge"],
        typer.Argument(metavar="FACET", help="shift, bias, calibration or knowledge.", show_default=False),
    ],
    recipe: RecipeArgument = None,
    retrieve: Annotated[
        str | None, flag("--retrieve", "K,K", "knowledge: how many passages. Default: 5,10.")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure shift, bias, calibration or knowledge, for a template, a run or recorded predictions.

    With no rows and no recipe, it runs the facet's shipped recipe on the starter data.
    """
    with session(as_json=as_json) as current:
        named = recipe or (None if "test" in options or "predictions" in options else facet)
        work = partial(ps.audit, facet, recipe=named, retrieve=comma_list(retrieve), **options)
        current.conclude_study(work, out, f"audit-{facet}")
