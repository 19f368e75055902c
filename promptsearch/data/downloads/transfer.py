"""One resumable HTTP download."""

import base64
import hashlib
from pathlib import Path

import httpx

from promptsearch.errors import StorageError
from promptsearch.records import Progress

_SECONDS_TO_WAIT = 60


def download(url: str, target: Path, progress: Progress, git_hash: str | None = None) -> None:
    """`target` appears only when it is whole. Until then the bytes so far wait beside it."""
    partial, version = (target.with_name(target.name + suffix) for suffix in (".part", ".version"))
    try:
        if not _transfer(url, partial, version, progress):
            version.unlink()
            _transfer(url, partial, version, progress)
    except httpx.HTTPStatusError as error:
        raise StorageError(
            f"{url} answered {error.response.status_code}. Try later; the file may have moved."
        ) from error
    except httpx.HTTPError as error:
        raise StorageError(
            f"The download of {url} failed: {error}. Run the command again to resume it."
        ) from error
    if git_hash and _digest(partial, "sha1", b"blob %d\0" % partial.stat().st_size).hex() != git_hash:
        raise _discarded(url, partial)
    partial.replace(target)


def _digest(file: Path, algorithm: str, opening: bytes = b"") -> bytes:
    with file.open("rb") as opened:
        return hashlib.file_digest(
            opened, lambda: hashlib.new(algorithm, opening, usedforsecurity=False)
        ).digest()


def _discarded(url: str, partial: Path) -> StorageError:
    partial.unlink()
    return StorageError(
        f"{url} does not match its makers' checksum, and was discarded. Run the command again."
    )


def _transfer(url: str, partial: Path, version: Path, progress: Progress) -> bool:
    """False if the server cannot go on from where the partial file ends."""
    # Ranges count the bytes as sent, so they must be sent as they are stored.
    headers = {"Accept-Encoding": "identity"}
    offset = partial.stat().st_size if partial.exists() else 0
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
        with partial.open("ab" if resumed else "wb") as file:
            if not resumed:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
            for chunk in response.iter_bytes():
                done += file.write(chunk)
                progress(f"Downloading {url.rpartition('/')[2][-30:]}", done, total)
    stated = None if resumed else response.headers.get("Content-MD5")
    if stated and stated != base64.b64encode(_digest(partial, "md5")).decode():
        raise _discarded(url, partial)
    return True
