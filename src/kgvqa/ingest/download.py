"""A download that resumes, and is checked before it is used."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from kgvqa.errors import InputError, first_line
from kgvqa.progress import progress

TIMEOUT_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class RemoteFile:
    url: str
    size: int
    sha256: str


def download(remote: RemoteFile, folder: Path) -> Path:
    """Only a file with the right checksum ever gets the final name."""
    from filelock import FileLock

    path = folder / remote.url.rpartition("/")[2]
    partial = path.with_name(path.name + ".part")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(path.name + ".lock")):
        if not path.exists():
            _fetch_rest(remote, partial)
            with partial.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
            if digest != remote.sha256:
                kept = partial.replace(path.with_name(path.name + ".rejected"))
                raise InputError(
                    f"The download of {remote.url} has the wrong checksum, and was set aside as {kept}. "
                    "Run the command again, or give a FILE that you trust."
                )
            partial.replace(path)
    return path


def _fetch_rest(remote: RemoteFile, partial: Path) -> None:
    import httpx

    have = partial.stat().st_size if partial.exists() else 0
    if have >= remote.size:
        return
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    try:
        with httpx.stream("GET", remote.url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS) as reply:
            resumed = reply.raise_for_status().status_code == httpx.codes.PARTIAL_CONTENT
            with (
                partial.open("ab" if resumed else "wb") as file,
                progress("Downloading", remote.size, "B", have if resumed else 0) as bar,
            ):
                for chunk in reply.iter_raw():
                    bar.update(file.write(chunk))
    except httpx.HTTPError as error:
        raise InputError(
            f"Cannot download {remote.url} ({first_line(error)}). Run the command again to go on from where "
            "it stopped, or fetch the file yourself and give it as FILE."
        ) from error
