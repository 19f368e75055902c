"""Putting a data set into the data folder, whole or not at all."""

import base64
import gzip
import hashlib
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

import httpx
from filelock import FileLock, Timeout

from promptsearch.data.downloads.catalogue import DataSet
from promptsearch.errors import StorageError
from promptsearch.records import Progress, no_progress

_SECONDS_TO_WAIT = 60

MOST_UNPACKED_BYTES = 20 * 10**9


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
            _download(source.url, file, progress, source.git_hash)
        try:
            if source.members:
                _unpack(file, source.members, staged)
            else:
                shutil.copyfile(file, staged / file.name)
        except _BadArchiveError:
            file.unlink()
            raise
    return staged


def _download(url: str, target: Path, progress: Progress, git_hash: str | None = None) -> None:
    """Download or resume. `target` appears only when it is whole, and the bytes so far wait beside it."""
    part, version = (target.with_name(target.name + suffix) for suffix in (".part", ".version"))
    try:
        if not _transfer(url, part, version, progress):
            version.unlink()
            _transfer(url, part, version, progress)
    except httpx.HTTPStatusError as error:
        raise StorageError(
            f"{url} answered {error.response.status_code}. Try later; the file may have moved."
        ) from error
    except httpx.HTTPError as error:
        raise StorageError(
            f"The download of {url} failed: {error}. Run the command again to resume it."
        ) from error
    if git_hash and _digest(part, "sha1", b"blob %d\0" % part.stat().st_size).hex() != git_hash:
        raise _discarded(url, part)
    part.replace(target)


def _digest(file: Path, algorithm: str, opening: bytes = b"") -> bytes:
    with file.open("rb") as opened:
        return hashlib.file_digest(
            opened, lambda: hashlib.new(algorithm, opening, usedforsecurity=False)
        ).digest()


def _discarded(url: str, part: Path) -> StorageError:
    part.unlink()
    return StorageError(
        f"{url} does not match its makers' checksum, and was discarded. Run the command again."
    )


def _transfer(url: str, part: Path, version: Path, progress: Progress) -> bool:
    """False if the server cannot go on from where the partial file ends."""
    # Ranges count the bytes as sent, so they must be sent as they are stored.
    headers = {"Accept-Encoding": "identity"}
    offset = part.stat().st_size if part.exists() else 0
    if offset and version.exists() and (validator := version.read_text()):
        # If the file has changed since, the server sends all of the new one instead.
        headers |= {"Range": f"bytes={offset}-", "If-Range": validator}
    with httpx.stream(
        "GET", url, headers=headers, follow_redirects=True, timeout=_SECONDS_TO_WAIT
    ) as response:
        resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
        continues = response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
        if "Range" in headers and (response.status_code == 416 or (resumed and not continues)):
            return False
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise StorageError(f"{url} sent a web page, not data. Check for a proxy or a sign-in page.")
        done = offset if resumed else 0
        length = response.headers.get("Content-Length", "")
        total = done + int(length) if length.isdecimal() else None
        with part.open("ab" if resumed else "wb") as file:
            if not resumed:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
            for chunk in response.iter_bytes():
                done += file.write(chunk)
                progress(f"Downloading {url.rpartition('/')[2][-30:]}", done, total)
    stated = None if resumed else response.headers.get("Content-MD5")
    if stated and stated != base64.b64encode(_digest(part, "md5")).decode():
        raise _discarded(url, part)
    return True


class _BadArchiveError(StorageError):
    def __init__(self, archive: Path, reason: object) -> None:
        super().__init__(f"The download {archive.name} was discarded: {reason}. Run the command again.")


def _unpack(archive: Path, members: Mapping[str, str], folder: Path) -> None:
    """Copy each regular file whose path ends in a pattern of `members` to the path that this expands to.

    No path in the archive ever becomes a path on disk.
    """
    missing, size = set(members), 0
    try:
        for name, length, open_member in _regular_files(archive):
            if name.startswith(("/", "\\")) or ".." in re.split(r"[/\\]", name):
                raise _BadArchiveError(archive, f"its path {name!r} leads out of the folder")
            for pattern, target in members.items():
                if found := re.fullmatch(f"(?:.*/)?{pattern}", name):
                    missing.discard(pattern)
                    if (size := size + length) > MOST_UNPACKED_BYTES:
                        raise _BadArchiveError(archive, f"it unpacks to over {MOST_UNPACKED_BYTES:,} bytes")
                    path = folder / found.expand(target)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with open_member() as source, path.open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _BadArchiveError(archive, "it is damaged, or not an archive") from error
    if missing:
        raise _BadArchiveError(archive, f"it has no file like {min(missing)}")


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
