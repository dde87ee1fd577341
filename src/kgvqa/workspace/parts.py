"""A table with one row an image, which grows by numbered Parquet files. Of two rows for an image the later counts."""

from collections.abc import KeysView
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kgvqa.files import replacing


class Parts:
    def __init__(self, folder: Path, columns: dict[str, pa.DataType]) -> None:
        self._folder, self._schema = folder, pa.schema({"image": pa.string(), **columns})

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]*.parquet"))

    @cached_property
    def _rows(self) -> dict[str, tuple[Path, pa.Table, int]]:
        rows = {}
        for path in self.paths():
            table = pq.read_table(path, schema=self._schema)
            rows.update({image: (path, table, row) for row, image in enumerate(table["image"].to_pylist())})
        return rows

    def images(self) -> KeysView[str]:
        return self._rows.keys()

    def path(self, image: str) -> Path:
        return self._rows[image][0]

    def cells(self, image: str, *columns: str) -> list[Any]:
        _, table, row = self._rows[image]
        return [table[column][row].as_py() for column in columns]

    def next_path(self) -> Path:
        return self._folder / f"{max((int(path.stem) for path in self.paths()), default=0) + 1:08}.parquet"

    def append(self, rows: list[dict[str, Any]]) -> None:
        """The caller holds the collection's lock."""
        with replacing(self.next_path()) as scratch:
            pq.write_table(pa.Table.from_pylist(rows, self._schema), scratch)
        self.__dict__.pop("_rows", None)
