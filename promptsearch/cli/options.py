"""The flags. Each is defined once, so that it reads and means the same in every command."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def flag(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Relation = Annotated[
    str | None, flag("--relation", "ID", "Use this relation's part of files that hold several.")
]
Template = Annotated[str | None, flag("--template", "TEXT", "A template such as '[X] lies in [Y] .'.")]
Prompts = Annotated[
    Path | None, flag("--prompts", "FILE", "Templates: one a line, or LPAQA's JSON Lines with weights.")
]
Run = Annotated[Path | None, flag("--run", "DIR", "A run folder, whose prompts, answers and model are used.")]
Labels = Annotated[
    str | None,
    flag("--labels", "SPEC", "Each label and its words, as 0=terrible,1=great|good, or a file of them."),
]
Task = Annotated[
    str | None,
    flag(
        "--task",
        "NAME",
        "facts, classification, reading, relation, inference, matching, aspect, sentiment, entities, pos, "
        "winograd, questions or choice. Default: as the file or --labels tell.",
    ),
]
Names = Annotated[
    Path | None, flag("--names", "FILE", "A table of name and type, and perhaps aliases and description.")
]
RecipeArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[RECIPE]",
        help="A TOML file, or a name from `recipes`. Flags override it.",
        show_default=False,
    ),
]
Embedder = Annotated[
    str | None, flag("--embedder", "NAME", "A sentence-embedding model. Default: all-MiniLM-L6-v2.")
]
Calibrate = Annotated[
    Literal["none", "null", "batch", "balanced"] | None,
    flag(
        "--calibrate",
        "NAME",
        "Take out each template's bias: none, null (on empty inputs), batch or balanced (on --train).",
    ),
]
Scoring = Annotated[
    Literal["slot", "sentence"] | None,
    flag("--scoring", "slot|sentence", "Score the answer's own tokens (default), or the whole sentence."),
]
WordModel = Annotated[
    str | None,
    flag(
        "--word-model",
        "NAME",
        "A masked model to propose words. Default: --model if masked, else bert-base-uncased.",
    ),
]
InputFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table, or a text file with one input a line.")
]
Pivots = Annotated[str | None, flag("--pivots", "A,B", "Languages to translate through. Default: de,fr.")]
Seed = Annotated[int | None, flag("--seed", "N", "The seed of all randomness. Default: 0.")]
AsJson = Annotated[bool, flag("--json", None, "Print the result as JSON, alone on standard output.")]
InputColumn = Annotated[
    str | None, flag("--input-column", "NAME", "The column for [X], if it has no usual name.")
]
AnswerColumn = Annotated[
    str | None, flag("--answer-column", "NAME", "The column for [Y], if it has no usual name.")
]
Answers = Annotated[
    str | None,
    flag(
        "--answers",
        "FILE|train",
        "The answers that compete: a list or a table, or the training answers. "
        "Default: BEAR's own list, else the model's one-token words.",
    ),
]
Test = Annotated[Path, flag("--test", "FILE", "Test rows: CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")]
Match = Annotated[
    Literal["row", "any"] | None,
    flag(
        "--match",
        "row|any",
        "Right is the row's own answer (default), or any that the file gives for its input.",
    ),
]
Limit = Annotated[int | None, flag("--limit", "N", "Test on a seeded sample of N rows.")]
Target = Annotated[
    Literal["input", "prompt"] | None, flag("--target", "input|prompt", "What is perturbed. Default: input.")
]
Combine = Annotated[
    Literal["log-linear", "linear"] | None,
    flag("--combine", "log-linear|linear", "Average log-probabilities (default) or probabilities."),
]


@dataclass(frozen=True)
class RowFlags:
    """The fields are named as the library's arguments are."""

    answers: Answers = None
    match: Match = None
    limit: Limit = None
    seed: Seed = None
    input_column: InputColumn = None
    answer_column: AnswerColumn = None


@dataclass(frozen=True)
class LabelFlags:
    labels: Labels = None
    task: Task = None


@dataclass(frozen=True)
class WordFlags:
    words: Annotated[
        int | None, flag("--words", "N", "Find words until each label has N. Default: 8; 1 for zssc.")
    ] = None
    word_source: Annotated[
        Literal["model", "embeddings", "wordnet"] | None,
        flag("--word-source", "NAME", "Where to find them: model (default), embeddings or wordnet."),
    ] = None
    word_model: WordModel = None


@dataclass(frozen=True)
class SourceFlags:
    template: Annotated[
        str | None, flag("--template", "TEXT", "The seed to beat. Default: ours for the relation or task.")
    ] = None
    train: Annotated[
        Path | None,
        flag("--train", "FILE", "Training rows: CSV, TSV, JSON, JSON Lines, Parquet, xlsx or lines."),
    ] = None
    test: Annotated[
        Path | None, flag("--test", "FILE", "Test rows. Without them, 30% of a labelled --train is held out.")
    ] = None
    corpus: Annotated[
        list[Path] | None, flag("--corpus", "PATH", "A file or folder to mine. May be repeated.")
    ] = None
    prompts: Prompts = None
    generators: Annotated[
        str | None,
        flag(
            "--generators",
            "A,B",
            "In order, any of: mining, back-translation, synonyms, positioning, subordination, "
            "infilling, edits, crossing, gradient, rewriting, demonstrations.",
        ),
    ] = None
    paraphrase: Annotated[
        Literal["seed", "best", "both"] | None,
        flag("--paraphrase", "seed|best|both", "Back-translate the seed, its best rival, or both."),
    ] = None
    pivots: Pivots = None
    writer: Annotated[
        str | None, flag("--writer", "NAME", "The model for the generator rewriting. Default: --model.")
    ] = None
    without_seed: Annotated[
        bool, flag("--without-seed", None, "The seed is only the baseline, and no candidate.")
    ] = False


@dataclass(frozen=True)
class EffortFlags:
    preset: Annotated[
        Literal["quick", "standard", "thorough"] | None,
        flag("--preset", "NAME", "quick, standard (default) or thorough: the budget, rounds and controls."),
    ] = None
    dry_run: Annotated[
        bool, flag("--dry-run", None, "Only tell the queries and the time that the search would take.")
    ] = False
    rounds: Annotated[
        int | None, flag("--rounds", "N", "Races in all; survivors seed the next. Default: 1; 3 if thorough.")
    ] = None
    refiners: Annotated[
        str | None,
        flag(
            "--refiners",
            "A,B",
            "The generators of later rounds. Default: edits, crossing, and for facts infilling.",
        ),
    ] = None
    controls: Annotated[
        Literal["none", "cheap", "all"] | None,
        flag("--controls", "NAME", "none, cheap (default), or all: also a random candidate and model."),
    ] = None


@dataclass(frozen=True)
class ChoiceFlags:
    ranker: Annotated[
        str | None,
        flag(
            "--ranker",
            "NAME",
            "accuracy (default), robust, calibrated, fair, sensitivity (default with no labels) or zssc.",
        ),
    ] = None
    perturb: Annotated[
        str | None,
        flag("--perturb", "A,B", "For robust: perturbations. Default: keyboard,word-swap,word-delete."),
    ] = None
    severity: Annotated[
        int | None, flag("--severity", "1..5", "For robust: how much is changed. Default: 3.")
    ] = None
    target: Target = None
    budget: Annotated[
        int | None,
        flag(
            "--budget",
            "N",
            "The most distinct texts to ask about while choosing, cached or not. Default: by --preset.",
        ),
    ] = None
    exhaustive: Annotated[
        bool, flag("--exhaustive", None, "Do not race: score every template on every training row.")
    ] = False
    ensemble: Annotated[
        str | None,
        flag("--ensemble", "NAME", "learned (default), weighted (if label-free), top-k or top-1."),
    ] = None
    top_k: Annotated[
        int | None, flag("--top-k", "K", "How many templates to combine. Default: 8 if learned, else 3 to 5.")
    ] = None
    combine: Combine = None
    calibrate: Calibrate = None
    validation: Annotated[
        float | None,
        flag("--validation", "SHARE", "Training rows on which the result must beat the seed. Default: 0.25."),
    ] = None
    prior: Annotated[
        bool, flag("--prior", None, "Allow a bonus for common answers, if validation supports it.")
    ] = False
    skip_unlisted: Annotated[
        bool, flag("--skip-unlisted", None, "Skip training facts whose answer is outside the list.")
    ] = False
    oracle: Annotated[
        bool, flag("--oracle", None, "Test every candidate alone, and report the oracle over all of them.")
    ] = False


@dataclass(frozen=True)
class ShotFlags:
    shots: Annotated[int | None, flag("--shots", "K", "Show K labelled rows before each row.")] = None
    shot_choice: Annotated[
        Literal["random", "balanced", "nearest"] | None,
        flag("--shot-choice", "NAME", "Which: random (default), balanced over the answers, or nearest."),
    ] = None
    shot_order: Annotated[
        Literal["random", "nearest-last", "nearest-first", "by-answer"] | None,
        flag(
            "--shot-order", "NAME", "random, nearest-last (default for nearest), nearest-first or by-answer."
        ),
    ] = None
    shots_from: Annotated[
        Path | None, flag("--shots-from", "FILE", "The rows to draw them from. Default: --train.")
    ] = None


@dataclass(frozen=True)
class LoadingFlags:
    """The fields are named as the arguments of `load_model` are."""

    device: Annotated[
        str | None, flag("--device", "NAME", "cpu, cuda, cuda:1 and so on. Default: cuda if there is one.")
    ] = None
    dtype: Annotated[str | None, flag("--dtype", "NAME", "float32 (default), float16 or bfloat16.")] = None
    revision: Annotated[str | None, flag("--revision", "REF", "A hub model's branch, tag or commit.")] = None
    style: Annotated[
        Literal["auto", "cloze", "instruction"] | None,
        flag(
            "--style",
            "NAME",
            "Put a template as a cloze, or as an instruction (by chat template). Default: auto.",
        ),
    ] = None
    shortlist: Annotated[
        int | None,
        flag("--shortlist", "N", "Where each answer takes a text, score N exactly. Default: 16 of over 500."),
    ] = None
    concurrency: Annotated[
        int | None, flag("--concurrency", "N", "Requests to a server at a time. Default: 4.")
    ] = None
    timeout: Annotated[
        float | None, flag("--timeout", "SECONDS", "How long a request may take. Default: 120.")
    ] = None
    workers: Annotated[
        int | None, flag("--workers", "N", "Mine and score in N processes, on Dask. Each loads the model.")
    ] = None
    scheduler: Annotated[
        str | None, flag("--scheduler", "ADDRESS", "The same on a Dask cluster, as tcp://HOST:PORT.")
    ] = None


@dataclass(frozen=True)
class _ModelFlag:
    model: Annotated[
        str | None,
        flag(
            "--model",
            "NAME",
            "A hub name, a folder, or a server: http://HOST:PORT/v1#NAME. Default: bert-base.",
        ),
    ] = None


@dataclass(frozen=True)
class ModelFlags(LoadingFlags, _ModelFlag):
    """--model, and then how to load it."""


@dataclass(frozen=True)
class CacheFlags:
    cache_dir: Annotated[
        Path | None,
        flag("--cache-dir", "DIR", "The score cache. Default: PROMPTSEARCH_CACHE, else your cache folder."),
    ] = None
    cache_gb: Annotated[
        float | None, flag("--cache-gb", "GB", "The cache's size cap; 0 keeps nothing. Default: 4.")
    ] = None


@dataclass(frozen=True)
class OutputFlags:
    out: Annotated[
        Path | None, flag("--out", "DIR", "A new or empty run folder. A search defaults to one under runs/.")
    ] = None
    as_json: AsJson = False


def given(*groups: Any) -> dict[str, Any]:
    """The flags that were used."""
    flags = (pair for group in groups for pair in dataclasses.asdict(group).items())
    return {name: value for name, value in flags if value is not None and value is not False}


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def with_lists(flags: dict[str, Any]) -> dict[str, Any]:
    """A search's flags, with those that hold several names as lists."""
    return flags | {
        key: comma_list(flags.get(key)) for key in ("generators", "refiners", "pivots", "perturb")
    }


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as flags, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups = {
        name: each.annotation
        for name, each in own.items()
        if isinstance(each.annotation, type) and dataclasses.is_dataclass(each.annotation)
    }
    flags = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [own[name]]
        )
    ]

    @functools.wraps(command)
    def expanded(**values: object) -> None:
        grouped = {
            name: group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**values, **grouped)

    expanded.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in flags}
    return expanded
