"""Putting a data set into the data folder, whole or not at all."""

import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from promptsearch.data.downloads.catalogue import DataSet
from promptsearch.data.downloads.transfer import download
from promptsearch.data.downloads.unpacking import BadArchiveError, unpack
from promptsearch.errors import StorageError
from promptsearch.records import Progress, no_progress


def is_installed(data_set: DataSet, folder: Path) -> bool:
    target = folder / data_set.folder
    return target.is_dir() and any(target.iterdir())


def install(data_set: DataSet, folder: Path, progress: Progress = no_progress) -> None:
    """Download what is still missing, unpack it aside, and move it into place with one rename."""
    work = folder / ".downloads" / data_set.name
    try:
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work.with_suffix(".lock"), timeout=0):
            if not is_installed(data_set, folder):
                staged = _stage(data_set, work, progress)
                (folder / data_set.folder).parent.mkdir(parents=True, exist_ok=True)
                staged.rename(folder / data_set.folder)
            shutil.rmtree(work)
    except Timeout:
        raise StorageError(f"Another process is fetching {data_set.name}. Wait for it to finish.") from None
    except OSError as error:
        raise StorageError(
            f"Cannot write to {folder}: {error.strerror}. Set PROMPTSEARCH_DATA to a folder with room."
        ) from error


def _stage(data_set: DataSet, work: Path, progress: Progress) -> Path:
    staged = work / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    for source in data_set.sources:
        file = work / source.url.rpartition("/")[2]
        if not file.exists():
            download(source.url, file, progress, source.git_hash)
        try:
            if source.members:
                unpack(file, source.members, staged)
            else:
                shutil.copyfile(file, staged / file.name)
        except BadArchiveError:
            file.unlink()
            raise
    return staged
