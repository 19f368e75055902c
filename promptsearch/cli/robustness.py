"""The commands that perturb rows and prompts, and measure what holds."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    CACHE,
    COLUMNS,
    MODEL,
    PREDICTOR,
    SHOTS,
    AsJson,
    InputFile,
    Names,
    Out,
    Run,
    Test,
    comma_list,
    flag,
    takes,
)
from promptsearch.cli.session import session
from promptsearch.config.recipe import Caps
from promptsearch.errors import InputError
from promptsearch.idle import excusing, warn_of_idle

Protect = Annotated[
    list[str] | None, flag("--protect", "TEXT", "A word or phrase that must survive. May be repeated.")
]
Trigger = Annotated[str | None, flag("--trigger", "WORDS", "For the perturbation trigger, the words to add.")]
Judge = Annotated[
    str | None,
    flag("--embedder", "NAME", "Checks the meaning of a model's rewrites. Default: a multilingual MiniLM."),
]
# Of a study's flags, these only make its predictor.
_OF_THE_PREDICTOR = {*PREDICTOR, "run", *SHOTS, *MODEL} - {"relation", *COLUMNS, "seed"}


@takes(
    "task",
    "labels",
    "input_column",
    "seed",
    "writer",
    *Caps.model_fields,
    severity=Annotated[int | None, flag("--severity", "1..5", "How much is changed. Default: 3.")],
    train=Annotated[Path | None, flag("--train", "FILE", "Rows that transformations draw on.")],
    spans_column=Annotated[
        str | None, flag("--spans-column", "NAME", "Spans, as [[0, 4]], that survive and are moved along.")
    ],
    names=Names,
    protect=Protect,
    trigger=Trigger,
    embedder=Judge,
    **CACHE,
)
def perturb(
    *,
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="char-replace, char-delete, char-insert, char-swap, keyboard, ocr, symbols, "
            "synonym-replace, synonym-insert, word-swap, word-delete, punctuation, back-translation, "
            "formal, casual, passive, active or trigger; or a task's transformation, such as ent-typos.",
        ),
    ],
    file: InputFile,
    **options: Any,
) -> None:
    """Write each row as a line of JSON, with its input perturbed."""
    with session(streams=True) as current, current.progress:
        current.write_lines(ps.perturb(name, file, progress=current.progress, **options))


@takes(
    "target",
    *PREDICTOR,
    "match",
    "by",
    "limit",
    "writer",
    *SHOTS,
    *MODEL,
    train=Annotated[
        Path | None, flag("--train", "FILE", "For a trigger, transformations, --calibrate and --shots.")
    ],
    attacked=Annotated[
        str | None, flag("--attacked", "ANSWER", "Aim the trigger at the rows with this answer.")
    ],
    transfer=Annotated[
        list[Path] | None, flag("--transfer", "FILE", "Another data set to try. May be repeated.")
    ],
    run=Run,
    names=Names,
    protect=Protect,
    trigger=Trigger,
    embedder=Judge,
    **CACHE,
)
def stress(
    *,
    test: Test,
    perturbations: Annotated[
        str,
        flag(
            "--perturb",
            "A,B",
            "As for perturb; character, word, sentence, token or task; or all. Default: character,word.",
        ),
    ] = "character,word",
    severity: Annotated[str, flag("--severity", "1..5", "One, several as 1,3,5, or all. Default: 3.")] = "3",
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure how much perturbed inputs or prompts lower the accuracy of a template, prompts or a run."""
    from promptsearch.perturbations.base import SEVERITIES
    from promptsearch.perturbations.registry import resolve

    with session(as_json=as_json) as current:
        known, names = list(map(str, SEVERITIES)), comma_list(perturbations) or []
        severities = known if severity.lower() == "all" else comma_list(severity)
        if not severities or not set(severities) <= set(known):
            raise InputError(f"--severity cannot be {severity!r}. Give 1 to 5, several as 1,3,5, or all.")
        # A misspelt name is refused before a model loads.
        resolve([name if name.lower() != "task" else "character" for name in names])
        work = _on_a_predictor(ps.stress, test, options, perturb=names, severity=list(map(int, severities)))
        current.conclude_study(work, out, "stress")


@takes(
    *PREDICTOR,
    "limit",
    "word_model",
    *SHOTS,
    *MODEL,
    keep=Annotated[float | None, flag("--keep", "SHARE", "Of a text's words, in each vote. Default: 0.2.")],
    samples=Annotated[int | None, flag("--samples", "N", "Maskings of each row. Default: 100.")],
    alpha=Annotated[
        float | None, flag("--alpha", "P", "The most risk that a certificate is wrong. Default: 0.05.")
    ],
    mask=Annotated[str | None, flag("--mask", "TEXT", "What stands for a masked word. Default: nothing.")],
    denoise=Annotated[bool, flag("--denoise", None, "Let the word model fill the masks in.")],
    train=Annotated[Path | None, flag("--train", "FILE", "Rows for --calibrate and --shots.")],
    run=Run,
    **CACHE,
)
def certify(*, test: Test, out: Out = None, as_json: AsJson = False, **options: Any) -> None:
    """Prove how many words of each row may be replaced before a vote over maskings can change."""
    with session(as_json=as_json) as current:
        current.conclude_study(_on_a_predictor(ps.certify, test, options, "train"), out, "certify")


def _on_a_predictor(
    study: Callable[..., "ps.Study"],
    test: Path,
    options: dict[str, Any],
    *withheld: str,
    **more: Any,
) -> Callable[..., "ps.Study"]:
    """Put off loading the model until the folder is claimed."""
    from promptsearch.prediction.from_options import open_predictor

    of_study = {name: value for name, value in options.items() if name not in (*_OF_THE_PREDICTOR, *withheld)}

    def work(progress: Any) -> "ps.Study":
        predictor, idle = open_predictor(options, [test], progress)
        warn_of_idle({name: value for name, value in idle.items() if name not in of_study})
        # Of the options that both get, the study warns only of those that neither has a use for.
        with excusing({"train", "seed", "relation"} - idle.keys()):
            return study(predictor, test, progress=progress, **of_study, **more)

    return work
