"""Delimited text as people save it, read and written."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from kgvqa.errors import InputError
from kgvqa.files import open_lines

SEPARATORS = "\t,;|"
LINES_BEFORE_HEADER = 30
IMAGE_HEADINGS = ["image", "image_id", "img_file", "img_name", "file", "filename", "photo"]

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')


def read_table(
    path: Path, headings: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by column. `headings` lists what each column may be called.

    The header is the first line that names the required columns under one of the separators. Lines above it,
    empty rows, comments and repeats of the header are passed over.
    """
    with open_lines(path) as text:
        top = list(islice(text, LINES_BEFORE_HEADER))
        at, separator, columns = _find_header(path, top, headings, required)
        rows = _split(path, chain(top[at:], text), separator, at)
        _, header = next(rows)
        for line, cells in rows:
            filled = [position for position, cell in enumerate(cells) if cell]
            if not filled or cells == header or (filled == [0] and cells[0].startswith("#")):
                continue
            if filled[-1] >= len(header):
                raise InputError(
                    f"{path}, line {line}: more cells than the header has columns. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            row = {name: _unguarded(cells[at]) if at < len(cells) else "" for name, at in columns.items()}
            if missing := [name for name in required if not row[name]]:
                raise InputError(f"{path}, line {line}: no {missing[0]}. Fill it in, or delete the row.")
            yield line, row


def _find_header(
    path: Path, top: list[str], headings: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[int, str, dict[str, int]]:
    for at, line in enumerate(top):
        for separator in SEPARATORS:
            cells = [cell.strip().strip('"\ufeff').strip().lower() for cell in line.split(separator)]
            if not all(set(headings[name]) & set(cells) for name in required):
                continue
            # Only now by the full rules, which a title above the header need not follow.
            cells = [cell.lower() for cell in next(_split(path, [line], separator, at))[1]]
            names = {name: next((n for n in names if n in cells), None) for name, names in headings.items()}
            if twice := [heading for heading in names.values() if cells.count(heading or "\n") > 1]:
                raise InputError(f"{path}, line {at + 1}: two columns are called {twice[0]!r}. Rename one.")
            columns = {name: cells.index(heading) for name, heading in names.items() if heading}
            if columns.keys() >= set(required):
                return at, separator, columns
    raise InputError(
        f"{path} has no header that names the columns {', '.join(required)}. "
        "Add one as the first line, separated by tabs, commas or semicolons."
    )


def _split(path: Path, lines: Iterable[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    # Most tab-separated files know no quoting, and a quote that opens a cell must not swallow the next rows.
    tabs = separator == "\t"
    reader = csv.reader(lines, delimiter=separator, quotechar=None if tabs else '"', skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, [(_unquoted(cell) if tabs else cell).strip().lstrip("\ufeff") for cell in cells]
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the row's quotes.") from error


def _unquoted(cell: str) -> str:
    match = cell.startswith('"') and _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(stream: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]], separator: str) -> int:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes."""
    writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
    count = -1
    for row in chain([columns], rows):
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row)
        count += 1
    return count
