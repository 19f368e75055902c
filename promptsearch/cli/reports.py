"""The command that reports on finished runs."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import promptsearch as ps
from promptsearch.cli.options import flag
from promptsearch.cli.session import session
from promptsearch.data.files import as_path
from promptsearch.errors import InputError, warn
from promptsearch.report.exports import SUFFIXES
from promptsearch.usage import used

_NOT_TEXT = (".pdf", ".svg", ".png", ".jpg", ".jpeg", ".eps", ".xlsx", ".xls", ".docx", ".parquet")


def report(
    *,
    runs: Annotated[list[Path], typer.Argument(metavar="DIR", help="Run folders, or one study's.")],
    form: Annotated[
        Literal["html", "csv", "markdown", "latex"] | None,
        flag("--format", "NAME", "html, csv, markdown or latex. Default: by the name of --out, else html."),
    ] = None,
    table: Annotated[
        str | None,
        flag(
            "--table", "NAME", "runs (default) or relations; of one run, controls, prompts, by-k or errors."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        flag("--out", "FILE", "Default: comparison.html for a page, and standard output for a table."),
    ] = None,
) -> None:
    """Compare runs on one HTML page, or export a table."""
    from promptsearch.data.files import write_atomically
    from promptsearch.runs.folder import RESULT_FILE

    with session() as current:
        by_suffix = ({suffix: name for name, suffix in SUFFIXES.items()} | {".htm": "html"}).get(
            out.suffix.lower() if out else ""
        )
        if out and out.suffix.lower() in _NOT_TEXT:
            raise InputError(
                f"A report cannot be a {out.suffix} file. Name --out with {', '.join(SUFFIXES.values())}. "
                "For a PDF, print the page from a browser."
            )
        chosen: Any = form or by_suffix or ("markdown" if table else "html")
        if out and out.suffix.lower() not in ("", ".txt") and chosen != by_suffix:
            warn(f"{out} holds {chosen}, whatever its name says.")
        used("out")
        text = ps.compare(runs, format=chosen, table=table)
        if out is None and chosen != "html":
            sys.stdout.buffer.write(text.encode())
            return
        path = as_path(out or Path("comparison.html"))
        if path.is_dir() or (path.suffix in (".json", ".jsonl") and (path.parent / RESULT_FILE).exists()):
            raise InputError(f"{path} is a folder, or a run's own file. Name another file with --out.")
        # The mark lets Excel know UTF-8.
        write_atomically(path, "\ufeff" * (chosen == "csv") + text)
        current.say(f"Saved as {path}")
