"""The command that reports on finished runs."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import promptsearch as ps
from promptsearch.cli.options import flag
from promptsearch.cli.session import session
from promptsearch.data.files import as_path
from promptsearch.errors import InputError
from promptsearch.report.exports import SUFFIXES

_FIGURES = ("pdf", "svg", "png")
_FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".htm": "html", ".bib": "bibtex"}
_FORMATS |= {f".{name}": name for name in _FIGURES}
_ANY_TEXT = ("", ".txt")
_OF_A_RUN = ("to_label.csv", "ratings.csv")


def report(
    *,
    runs: Annotated[list[Path], typer.Argument(metavar="DIR", help="Run folders, or one study's.")],
    form: Annotated[
        Literal["html", "csv", "markdown", "latex", "bibtex"] | None,
        flag(
            "--format",
            "NAME",
            "html, csv, markdown, latex or bibtex. Default: by the name of --out, else html.",
        ),
    ] = None,
    table: Annotated[
        str | None,
        flag(
            "--table",
            "NAME",
            "runs (default), differences or relations; of one run, controls, prompts or errors.",
        ),
    ] = None,
    chart: Annotated[
        str | None, flag("--chart", "NAME", "For a figure: one of the page's charts. Default: the first.")
    ] = None,
    out: Annotated[
        Path | None,
        flag(
            "--out",
            "FILE",
            "A .pdf, .svg or .png gets a figure. Default: comparison.html, or standard output.",
        ),
    ] = None,
) -> None:
    """Compare runs on one HTML page, or export a table, a figure or the methods' BibTeX."""
    from promptsearch.data.files import write_atomically
    from promptsearch.runs.folder import RESULT_FILE

    with session() as current:
        suffix = out.suffix.lower() if out else ""
        if suffix not in (*_ANY_TEXT, *_FORMATS):
            raise InputError(f"A report cannot be a {suffix} file. Name --out with {', '.join(_FORMATS)}.")
        by_suffix = _FORMATS.get(suffix)
        chosen: Any = form or by_suffix or ("markdown" if table else "html")
        if (by_suffix in _FIGURES and (form or table)) or (chart and by_suffix not in _FIGURES):
            raise InputError(
                "A figure takes --chart, and an --out that ends in .pdf, .svg or .png. Drop the others."
            )
        if suffix not in _ANY_TEXT and chosen != by_suffix:
            raise InputError(
                f"{out} would hold {chosen}, whatever its name says. Rename it, or drop --format."
            )
        content = _content(runs, chosen, table, chart)
        if out is None and chosen != "html":
            sys.stdout.buffer.write(content)
            return
        path = as_path(out or Path("comparison.html"))
        if path.is_dir() or (path.name in _OF_A_RUN and (path.parent / RESULT_FILE).exists()):
            raise InputError(f"{path} is a folder, or a run's own file. Name another file with --out.")
        # The mark lets Excel know UTF-8.
        write_atomically(path, "\ufeff".encode() * (chosen == "csv") + content)
        current.say(f"Saved as {path}")


def _content(runs: list[Path], form: Any, table: str | None, chart: str | None) -> bytes:
    if form not in _FIGURES:
        return ps.compare(runs, format=form, table=table).encode()
    from promptsearch.comparison import chart_of
    from promptsearch.report.drawing import as_file

    return as_file(chart_of(runs, chart), form)
