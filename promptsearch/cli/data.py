"""The commands for public data sets and the starter data."""

from pathlib import Path
from typing import Annotated

import typer

from promptsearch.cli.session import session
from promptsearch.data.downloads import catalogue
from promptsearch.data.files import as_path
from promptsearch.data.locate import copy_starter, data_folder, starter_relations
from promptsearch.report.terminal import new_table, plain


def list_sets() -> None:
    """Show the data sets, their licences, and which of them the data folder holds."""
    from promptsearch.data.downloads.install import is_installed

    with session() as current:
        current.say(f"Data folder: {data_folder()} (PROMPTSEARCH_DATA sets it)")
        table = new_table("Name", "Here", "Content", "Licence")
        for data_set in catalogue.DATA_SETS:
            here = "yes" if is_installed(data_set, data_folder()) else "no"
            table.add_row(
                *map(
                    plain, (data_set.name, here, f"{data_set.content} ({data_set.authors})", data_set.licence)
                )
            )
        current.output.print(table)
        current.say(f"The starter set needs no download: {', '.join(starter_relations())}")


def starter(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path("corpora"),
) -> None:
    """Copy the model-written starter data into a folder, as the examples in the docs expect it."""
    with session() as current:
        copy_starter(as_path(folder))
        current.say(f"The starter data is in {folder}")


def get(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Names from `data list`.")],
) -> None:
    """Download data sets from their makers into the data folder. A broken download resumes."""
    from promptsearch.data.downloads.install import install, is_installed

    with session() as current:
        folder = data_folder()
        for data_set in [catalogue.find_data_set(name) for name in names]:
            current.say(f"{data_set.name}, by {data_set.authors}. Licence: {data_set.licence}")
            if is_installed(data_set, folder):
                current.say(f"Already in {folder / data_set.folder}")
                continue
            for source in data_set.sources:
                current.say(f"From {source.url}")
            with current.progress:
                install(data_set, folder, current.progress)
            current.say(f"Saved in {folder / data_set.folder}")
