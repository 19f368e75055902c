"""The flags. Those of the recipe are made from its fields, so that each is declared once."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from promptsearch.config.options import Flag
from promptsearch.config.recipe import Caps, Loading, Prompting, Recipe

Command = Callable[..., None]
_FLAGS = {
    name: flag
    for name, field in Recipe.model_fields.items()
    for flag in field.metadata
    if isinstance(flag, Flag)
}
SEARCHING = tuple(_FLAGS)
MODEL = ("model", *Loading.model_fields, *Caps.model_fields)
SHOTS = ("shots", "shot_choice", "shot_order", "shots_from")
COLUMNS = ("input_column", "answer_column")
METRICS = ("metric", "rubric", "judge", "json_schema")
PREDICTOR = (
    *Prompting.model_fields,
    "task",
    "labels",
    "none_label",
    "multi_label",
    "answers",
    *METRICS,
    "max_tokens",
    "combine",
    "relation",
    *COLUMNS,
    "seed",
)
"""The prompts, what they choose among, and how the rows are read."""


def flag(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Run = Annotated[Path | None, flag("--run", "DIR", "A run folder, whose prompts, answers and model are used.")]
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
InputFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table, or a text file with one input a line.")
]
Test = Annotated[Path, flag("--test", "FILE", "Test rows: CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")]
AsJson = Annotated[bool, flag("--json", None, "Print the result as JSON, alone on standard output.")]
Out = Annotated[
    Path | None, flag("--out", "DIR", "A new or empty run folder. A search defaults to one under runs/.")
]
CacheDir = Annotated[
    Path | None,
    flag("--cache-dir", "DIR", "The score cache. Default: PROMPTSEARCH_CACHE, else your cache folder."),
]
CacheSize = Annotated[
    float | None, flag("--cache-gb", "GB", "The cache's size cap; 0 keeps nothing. Default: 4.")
]
CACHE = {"cache_dir": CacheDir, "cache_gb": CacheSize}


def takes(*names: str, **others: Any) -> Callable[[Command], Command]:
    """Give a command flags besides its own parameters: the recipe's by name, and `others` by annotation.

    The command gets those that were typed as its `**options`.
    """

    def decorate(command: Command) -> Command:
        explicit = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        added = {
            name: _annotation(name) for name in names if all(name != parameter.name for parameter in explicit)
        } | others
        parameters = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                annotation=kind,
                default=False if kind.__origin__ is bool else None,
            )
            for name, kind in added.items()
        ]

        @functools.wraps(command)
        def with_flags(**values: Any) -> None:
            typed = {
                name: value
                for name in added
                if (value := values.pop(name)) is not None
                and (value is not False or added[name].__origin__ is not bool)
            }
            command(**values, **typed)

        with_flags.__signature__ = inspect.Signature([*explicit, *parameters])  # type: ignore[attr-defined]
        with_flags.__annotations__ = {
            parameter.name: parameter.annotation for parameter in [*explicit, *parameters]
        }
        return with_flags

    return decorate


def _annotation(name: str) -> Any:
    declared = _FLAGS[name]
    kind: Any = declared.typed_as or Recipe.model_fields[name].annotation
    spelled = name.replace("_", "-")
    return Annotated[
        kind if kind is bool else kind | None,
        flag(f"--{spelled}" + f"/--no-{spelled}" * (kind == bool | None), declared.metavar, declared.help),
    ]


def taken(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Take some options out of the others."""
    return {name: options.pop(name) for name in names if name in options}


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()
