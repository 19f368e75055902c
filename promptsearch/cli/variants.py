"""The commands that only propose templates."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import promptsearch as ps
from promptsearch.cli.options import CACHE, MODEL, AsJson, comma_list, flag, taken, takes
from promptsearch.cli.session import Session, session
from promptsearch.idle import warn_of_idle
from promptsearch.report.cells import printable
from promptsearch.report.terminal import render_candidates
from promptsearch.template import escaped

TemplateArgument = Annotated[str, typer.Argument(metavar="TEMPLATE", help="Such as '[X] . It was [Y] .'.")]


@takes(
    "pivots", beams=Annotated[int | None, flag("--beams", "B", "Translations kept at each step. Default: 7.")]
)
def paraphrase(*, template: TemplateArgument, as_json: AsJson = False, **options: Any) -> None:
    """Translate a template into other languages and back, and list the results that keep its slots."""
    generator = options | {"name": "back-translation", "pivots": comma_list(options.get("pivots"))}
    with session(as_json=as_json) as current:
        _show(current, partial(ps.generate, template, [generator], cache_gb=0), as_json)


@takes(
    "labels",
    "seed",
    "input_column",
    "word_model",
    *MODEL,
    train=Annotated[Path | None, flag("--train", "FILE", "Inputs to try synonyms on.")],
    **CACHE,
)
def augment(
    *,
    template: TemplateArgument,
    generators: Annotated[
        str, flag("--generators", "A,B", "In order. Default: synonyms,positioning,subordination.")
    ] = "synonyms,positioning,subordination",
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """List a template's variants: other words in it, and other ways to join it to the input."""
    from promptsearch.optimize.generate import ASKING_ABOUT_ROWS
    from promptsearch.problem.models import model_loader
    from promptsearch.tasks.registry import choose_task

    with session(as_json=as_json) as current:
        loading = taken(options, MODEL)
        model = None
        if "train" in options:
            model = model_loader(loading, current.progress, choose_task(None, options.get("labels")))
        else:
            warn_of_idle(loading, ASKING_ABOUT_ROWS)
        _show(
            current,
            partial(ps.generate, template, comma_list(generators) or [], model=model, **options),
            as_json,
        )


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
