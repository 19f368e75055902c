"""Taking the expected files out of an archive. No path in it ever becomes a path on disk."""

import gzip
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from promptsearch.errors import StorageError

MOST_UNPACKED_BYTES = 20 * 10**9


class BadArchiveError(StorageError):
    def __init__(self, archive: Path, reason: object) -> None:
        super().__init__(f"The download {archive.name} was discarded: {reason}. Run the command again.")


def unpack(archive: Path, members: Mapping[str, str], folder: Path) -> None:
    """Copy each regular file whose path ends in a pattern of `members` to the path that this expands to."""
    missing, size = set(members), 0
    try:
        for name, length, open_member in _regular_files(archive):
            if name.startswith(("/", "\\")) or ".." in re.split(r"[/\\]", name):
                raise BadArchiveError(archive, f"its path {name!r} leads out of the folder")
            for pattern, target in members.items():
                if found := re.fullmatch(f"(?:.*/)?{pattern}", name):
                    missing.discard(pattern)
                    if (size := size + length) > MOST_UNPACKED_BYTES:
                        raise BadArchiveError(archive, f"it unpacks to over {MOST_UNPACKED_BYTES:,} bytes")
                    path = folder / found.expand(target)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with open_member() as source, path.open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadArchiveError(archive, "it is damaged, or not an archive") from error
    if missing:
        raise BadArchiveError(archive, f"it has no file like {min(missing)}")


def _regular_files(archive: Path) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir() and not stat.S_ISLNK(entry.external_attr >> 16):
                    yield entry.filename, entry.file_size, partial(zipped.open, entry)
    else:
        with tarfile.open(archive) as tarred:
            for member in tarred:
                if member.isreg():
                    yield member.name, member.size, partial(tarred.extractfile, member)
