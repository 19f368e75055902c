"""The command line. Commands import the library when they run, so that --help is quick."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from promptsearch.cli import data, predictions, reports, robustness, searches, studies, variants
from promptsearch.cli.command import Command, as_a_call

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# Without markup, since Rich would take [X] and [Y] for styles.
app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (
    *(
        searches.mine,
        searches.search,
        searches.sweep,
        searches.recipes,
        variants.paraphrase,
        variants.augment,
    ),
    *(predictions.evaluate, predictions.predict, predictions.complete, predictions.export, studies.probe),
    *(robustness.perturb, robustness.stress, robustness.certify),
    *(studies.protocol, studies.entities, studies.audit, reports.report),
):
    app.command(cls=Command)(as_a_call(command))

data_app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Download public data sets, or copy the starter data."
)
data_app.command("list")(data.list_sets)
data_app.command("get")(data.get)
data_app.command("starter")(data.starter)
app.add_typer(data_app, name="data")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"promptsearch {version('promptsearch')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find prompts that work, and show whether the gain is real.

    Start with: promptsearch mine --relation P131, or: promptsearch search sentiment
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not cost a finished run its report.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch makes millions of objects that last, and every full collection visits them all.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    app(prog_name="promptsearch")
