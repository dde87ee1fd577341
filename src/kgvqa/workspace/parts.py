"""A table with one row an image, which grows by numbered Parquet files. Of two rows for an image the later counts."""

import os
import re
from collections.abc import KeysView
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kgvqa.files import intact, replacing

Rows = dict[str, tuple[Path, pa.Table, int]]

_PART = re.compile(r"\d{8}\.parquet")


def _path(folder: Path, number: int) -> Path:
    return folder / f"{number:08}.parquet"


@lru_cache(maxsize=6)
def _read(folder: Path, schema: pa.Schema, numbers: tuple[int, ...], stamp: object) -> Rows:
    """Parts never change. The last one's `stamp` tells a collection from an earlier one of its name."""
    rows = {}
    for path in (_path(folder, number) for number in numbers):
        with intact(path), pq.ParquetFile(path) as file:
            table = file.read().cast(schema)
        rows.update({image: (path, table, row) for row, image in enumerate(table["image"].to_pylist())})
    return rows


class Parts:
    def __init__(self, folder: Path, columns: dict[str, pa.DataType]) -> None:
        self._folder, self._schema = folder, pa.schema({"image": pa.string(), **columns})

    def _numbers(self) -> list[int]:
        names = os.listdir(self._folder) if self._folder.exists() else []  # noqa: PTH208 (it runs for each question)
        return sorted(int(name[:8]) for name in names if _PART.fullmatch(name))

    def count(self) -> int:
        return max(self._numbers(), default=0)

    @cached_property
    def _rows(self) -> Rows:
        numbers = tuple(self._numbers())
        last = _path(self._folder, numbers[-1]).stat() if numbers else None
        return _read(self._folder.absolute(), self._schema, numbers, last and (last.st_ino, last.st_ctime_ns))

    def images_after(self, count: int) -> set[str]:
        return {image for image, (path, _, _) in self._rows.items() if int(path.stem) > count}

    def images(self) -> KeysView[str]:
        return self._rows.keys()

    def path(self, image: str) -> Path:
        return self._rows[image][0]

    def cells(self, image: str, *columns: str) -> list[Any]:
        _, table, row = self._rows[image]
        return [table[column][row].as_py() for column in columns]

    def values(self, image: str, column: str) -> pa.Array:
        """Those of a cell that holds a list."""
        _, table, row = self._rows[image]
        return table[column][row].values

    def next_path(self) -> Path:
        return _path(self._folder, self.count() + 1)

    def append(self, rows: list[dict[str, Any]]) -> None:
        """The caller holds the collection's lock."""
        with replacing(self.next_path()) as scratch:
            pq.write_table(pa.Table.from_pylist(rows, self._schema), scratch)
        self.__dict__.pop("_rows", None)
