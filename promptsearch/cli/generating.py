"""The commands that only propose templates."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    AsJson,
    CacheFlags,
    InputColumn,
    Labels,
    ModelFlags,
    Pivots,
    Seed,
    WordModel,
    comma_list,
    flag,
)
from promptsearch.cli.session import Session, session
from promptsearch.report.cells import printable
from promptsearch.report.terminal import render_candidates
from promptsearch.template import escaped

TemplateArgument = Annotated[str, typer.Argument(metavar="TEMPLATE", help="Such as '[X] . It was [Y] .'.")]


def paraphrase(
    *,
    template: TemplateArgument,
    pivots: Pivots = None,
    beams: Annotated[int | None, flag("--beams", "B", "Translations kept at each step. Default: 7.")] = None,
    as_json: AsJson = False,
) -> None:
    """Translate a template into other languages and back, and list the results that keep its slots."""
    with session(as_json=as_json) as current:
        generator = {"name": "back-translation", "pivots": comma_list(pivots), "beams": beams}
        _show(current, partial(ps.generate, template, [generator], cache_gb=0), as_json)


def augment(
    *,
    template: TemplateArgument,
    train: Annotated[Path | None, flag("--train", "FILE", "Inputs to try synonyms on.")] = None,
    labels: Labels = None,
    generators: Annotated[
        str, flag("--generators", "A,B", "In order. Default: synonyms,positioning,subordination.")
    ] = "synonyms,positioning,subordination",
    seed: Seed = None,
    input_column: InputColumn = None,
    word_model: WordModel = None,
    models: ModelFlags,
    cache: CacheFlags,
    as_json: AsJson = False,
) -> None:
    """List a template's variants: other words in it, and other ways to join it to the input."""
    with session(as_json=as_json) as current:
        work = partial(
            ps.generate,
            template,
            comma_list(generators) or [],
            model=None if train is None else current.loader(models, labels),
            word_model=word_model,
            train=train,
            labels=labels,
            seed=seed or 0,
            input_column=input_column,
            **asdict(cache),
        )
        _show(current, work, as_json)


def _show(current: Session, work: Callable[..., list[dict[str, Any]]], as_json: bool) -> None:
    """Away from a terminal, one template a line, which is what --prompts reads."""
    with current.progress:
        prompts = work(progress=current.progress)
    if as_json:
        weighed = [prompt | {"weight": 1 / len(prompts)} for prompt in prompts]
        typer.echo(json.dumps({"format": 1, "prompts": weighed}, indent=2))
    elif current.output.is_terminal:
        current.output.print(render_candidates(prompts))
    else:
        typer.echo("\n".join(printable(escaped(prompt["template"])) for prompt in prompts))
