"""The commands that perturb rows and prompts, and measure what holds."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    CacheFlags,
    InputColumn,
    InputFile,
    Labels,
    Limit,
    Match,
    ModelFlags,
    Names,
    OutputFlags,
    Seed,
    ShotFlags,
    Target,
    Task,
    Test,
    WordModel,
    comma_list,
    flag,
    given,
)
from promptsearch.cli.predictors import PredictorFlags, open_predictor
from promptsearch.cli.session import session
from promptsearch.errors import InputError

if TYPE_CHECKING:
    from promptsearch.records import Progress

Protect = Annotated[
    list[str] | None, flag("--protect", "TEXT", "A word or phrase that must survive. May be repeated.")
]
Trigger = Annotated[str | None, flag("--trigger", "WORDS", "For the perturbation trigger, the words to add.")]


@dataclass(frozen=True)
class MaskingFlags:
    keep: Annotated[
        float | None, flag("--keep", "SHARE", "Of a text's words, in each vote. Default: 0.2.")
    ] = None
    samples: Annotated[int | None, flag("--samples", "N", "Maskings of each row. Default: 100.")] = None
    alpha: Annotated[
        float | None, flag("--alpha", "P", "The most risk that a certificate is wrong. Default: 0.05.")
    ] = None
    mask: Annotated[
        str | None, flag("--mask", "TEXT", "What stands for a masked word. Default: nothing.")
    ] = None
    denoise: Annotated[bool, flag("--denoise", None, "Let the word model fill the masks in.")] = False
    word_model: WordModel = None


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
    severity: Annotated[int, flag("--severity", "1..5", "How much is changed. Default: 3.")] = 3,
    task: Task = None,
    train: Annotated[Path | None, flag("--train", "FILE", "Rows that transformations draw on.")] = None,
    names: Names = None,
    labels: Labels = None,
    protect: Protect = None,
    spans_column: Annotated[
        str | None,
        flag("--spans-column", "NAME", "Character spans, as [[0, 4]], that survive and are moved along."),
    ] = None,
    trigger: Trigger = None,
    input_column: InputColumn = None,
    seed: Seed = None,
) -> None:
    """Write each row as a line of JSON, with its input perturbed."""
    with session(streams=True) as current, current.progress:
        rows = ps.perturb(
            name,
            file,
            severity=severity,
            seed=seed or 0,
            task=task,
            train=train,
            names=names,
            labels=labels,
            protect=protect or (),
            spans_column=spans_column,
            trigger=trigger,
            input_column=input_column,
            progress=current.progress,
        )
        current.write_lines(rows)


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
    target: Target = None,
    protect: Protect = None,
    train: Annotated[
        Path | None, flag("--train", "FILE", "For a trigger, transformations, --calibrate and --shots.")
    ] = None,
    names: Names = None,
    trigger: Trigger = None,
    attacked: Annotated[
        str | None, flag("--attacked", "ANSWER", "Aim the trigger at the rows with this label or answer.")
    ] = None,
    transfer: Annotated[
        list[Path] | None,
        flag("--transfer", "FILE", "Another data set to try the prompts on. May be repeated."),
    ] = None,
    asking: PredictorFlags,
    match: Match = None,
    limit: Limit = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Measure how much perturbed inputs or prompts lower the accuracy of a template, prompts or a run."""
    from promptsearch.cli.study_tables import render_study
    from promptsearch.perturbations.base import SEVERITIES
    from promptsearch.perturbations.registry import resolve

    with session(as_json=output.as_json) as current:
        known = list(map(str, SEVERITIES))
        severities = known if severity.lower() == "all" else comma_list(severity)
        if not severities or not set(severities) <= set(known):
            raise InputError(f"--severity cannot be {severity!r}. Give 1 to 5, several as 1,3,5, or all.")
        # A misspelt name is refused before a model loads.
        resolve([each if each.lower() != "task" else "character" for each in comma_list(perturbations) or []])

        def work(progress: "Progress") -> "ps.Study":
            return ps.stress(
                open_predictor(current, test, train, asking, shots, models, cache),
                test,
                comma_list(perturbations) or [],
                severity=list(map(int, severities)),
                target=target or "input",
                protect=protect or (),
                train=train,
                names=names,
                trigger=trigger,
                attacked=attacked,
                transfer=transfer or (),
                match=match or "row",
                limit=limit,
                seed=asking.seed or 0,
                relation=asking.relation,
                input_column=asking.input_column,
                answer_column=asking.answer_column,
                progress=progress,
                **asdict(cache),
            )

        current.conclude(work, render_study, output.out, "stress")


def certify(
    *,
    test: Test,
    masking: MaskingFlags,
    train: Annotated[Path | None, flag("--train", "FILE", "Rows for --calibrate and --shots.")] = None,
    asking: PredictorFlags,
    limit: Limit = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Prove how many words of each row may be replaced before a vote over maskings can change."""
    from promptsearch.cli.study_tables import render_study

    with session(as_json=output.as_json) as current:

        def work(progress: "Progress") -> "ps.Study":
            return ps.certify(
                open_predictor(current, test, train, asking, shots, models, cache),
                test,
                limit=limit,
                seed=asking.seed or 0,
                relation=asking.relation,
                input_column=asking.input_column,
                answer_column=asking.answer_column,
                progress=progress,
                **given(masking),
                **asdict(cache),
            )

        current.conclude(work, render_study, output.out, "certify")
