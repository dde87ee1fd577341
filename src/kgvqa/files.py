"""Reading files that may be gzipped, and writing files whole or not at all."""

import gzip
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, TextIOWrapper
from itertools import count
from pathlib import Path
from typing import IO, Any, AnyStr, BinaryIO, TextIO

from isal import igzip, isal_zlib

from kgvqa.errors import InputError, first_line

GZIP_MAGIC = b"\x1f\x8b"
MAX_LINE_LENGTH = 1_000_000
_FENCE = re.compile(r"```\w* *\r?$", re.MULTILINE)
_NOT_BLANK = re.compile(r"\S")


@contextmanager
def unpacked(raw: BufferedReader) -> Iterator[BinaryIO]:
    """The file's content. Browsers unpack downloads and keep the name, so the suffix cannot be trusted."""
    try:
        yield igzip.open(raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        line = _whole_lines(raw.name) + 1
        raise InputError(f"{raw.name} is cut off or damaged near line {line:,} ({error}). Get a whole copy.") from error


def _whole_lines(path: str) -> int:
    lines = 0
    with suppress(EOFError, OSError, zlib.error), gzip.open(path) as stream:  # isal's reader drops its last block.
        while block := stream.read1():
            lines += block.count(b"\n")
    return lines


def limited_lines(stream: IO[AnyStr], path: Path, most: int) -> Iterator[AnyStr]:
    """A file of another kind may be one endless line."""
    for number in count(1):
        if not (line := stream.readline(most + 1)):
            return
        if len(line) > most:
            raise InputError(f"{path}, line {number}: longer than {most:,} characters. Is it the right file?")
        yield line


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as raw, unpacked(raw) as stream:
        try:
            yield TextIOWrapper(stream, encoding="utf-8-sig", newline="")
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from error


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """The fence around what was copied from a chat or a web page reads as empty lines."""
    with open_text(path) as text:
        yield ("\n" if _FENCE.match(line) else line for line in limited_lines(text, path, MAX_LINE_LENGTH))


def _json_values(path: Path) -> list[Any]:
    with open_text(path) as text:
        content = text.read()
    values, position, decoder = [], 0, json.JSONDecoder()
    try:
        while start := _NOT_BLANK.search(content, position):
            if fence := _FENCE.match(content, start.start()):
                position = fence.end()
                continue
            value, position = decoder.raw_decode(content, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}: column {error.colno}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not JSON that kgvqa can read ({error}). Is it the right file?") from error
    return values


def read_json(path: Path) -> Any:
    if len(values := _json_values(path)) != 1:
        raise InputError(f"{path} must hold one JSON value, and has {len(values):,}.")
    return values[0]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def intact(path: Path, error_class: type[Exception] = ValueError) -> Iterator[None]:
    """Around the reading of one of a workspace's files, which a copy may have cut off."""
    try:
        yield
    except (error_class, EOFError) as error:
        raise InputError(
            f"{path} is damaged ({first_line(error)}). Restore it from a copy, "
            "or `kgvqa forget` its collection, split or run and make that again."
        ) from error


def write_json(path: Path, content: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def remove_folder(folder: Path) -> None:
    """Rename first, so that an interruption never leaves half a folder under its old name."""
    shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.removed")))


def remove_leftovers(folder: Path) -> None:
    """Those of a killed `replacing` within the folder, or `remove_folder` on it. The caller holds its lock."""
    for scratch in folder.rglob(".*.tmp*"):
        scratch.unlink()
    for removed in folder.parent.glob(f".{folder.name}.{'?' * 8}.removed"):
        shutil.rmtree(removed)


def holds_json(path: Path) -> bool:
    with open_text(path) as text:
        return bool(re.match(r'\s*((```|//|#).*\s+)?(\{\s*["}]|\[\s*[{\]])', text.read(1000)))


def read_json_records(path: Path) -> list[dict[str, Any]]:
    """The objects in a file that holds one, a list of them, or one a line."""
    records = [record for value in _json_values(path) for record in (value if isinstance(value, list) else [value])]
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must hold JSON objects: one, a list of them, or one a line.")
    return records
