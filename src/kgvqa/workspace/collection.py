"""A named set of images whose regions come from one extractor.

It grows by parts: `N.npy` holds the features, and `N.parquet` one row an image. The Parquet file is written
last, so a part exists whole or not at all. Where two parts hold one image, the later one counts.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from kgvqa.errors import InputError
from kgvqa.files import read_json, replacing, write_json
from kgvqa.workspace.regions import Extractor, Regions, SeenObject, seen_objects

SCHEMA = pa.schema(
    {
        "image": pa.string(),
        "path": pa.string(),
        "digest": pa.string(),
        "width": pa.int32(),
        "height": pa.int32(),
        "boxes": pa.list_(pa.list_(pa.float32(), 4)),
        "labels": pa.list_(pa.string()),
        "scores": pa.list_(pa.float32()),
        "first_feature": pa.int64(),
    }
)
OPEN_PARTS = 128  # Each memory map holds a file descriptor.


@dataclass(frozen=True)
class PhotoFile:
    image: str
    path: str
    digest: str


class Collection:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.folder = folder
        self.extractor = Extractor(**read_json(folder / "extractor.json"))
        self._part_features = lru_cache(OPEN_PARTS)(lambda part: np.load(part.with_suffix(".npy"), "r"))

    @classmethod
    def create(cls, folder: Path, extractor: Extractor) -> "Collection":
        write_json(folder / "extractor.json", asdict(extractor))
        return cls(folder)

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9]*.parquet"))

    @cached_property
    def _rows(self) -> dict[str, tuple[Path, pa.Table, int]]:
        rows = {}
        for part in self._parts():
            with pq.ParquetFile(part) as file:
                table = file.read()
            rows.update({image: (part, table, row) for row, image in enumerate(table["image"].to_pylist())})
        return rows

    def __contains__(self, image: str) -> bool:
        return image in self._rows

    def images(self) -> list[str]:
        return sorted(self._rows)

    def _cells(self, image: str, *columns: str) -> list[Any]:
        if image not in self:
            raise InputError(
                f"Collection {self.name!r} has no image {image!r}. Add it with `kgvqa ingest images {self.name} DIR`."
            )
        _, table, row = self._rows[image]
        return [table[column][row].as_py() for column in columns]

    def file(self, image: str) -> PhotoFile:
        return PhotoFile(image, *self._cells(image, "path", "digest"))

    def size(self, image: str) -> tuple[int, int]:
        width, height = self._cells(image, "width", "height")
        return width, height

    def objects(self, image: str) -> list[SeenObject]:
        labels, scores = self._cells(image, "labels", "scores")
        return seen_objects(labels, scores, self.extractor.min_score)

    def features(self, image: str) -> NDArray[np.float16]:
        (first,) = self._cells(image, "first_feature")
        part, table, row = self._rows[image]
        return np.asarray(self._part_features(part)[first : first + len(table["scores"][row])])

    def regions(self, image: str) -> Regions:
        boxes, labels, scores = self._cells(image, "boxes", "labels", "scores")
        corners = np.array(boxes, np.float32).reshape(-1, 4)
        return Regions(*self.size(image), corners, labels, np.array(scores, np.float32), self.features(image))

    def append(self, found: Sequence[tuple[PhotoFile, Regions]]) -> None:
        """Add one part. The caller holds the collection's lock."""
        rows, first_feature = [], 0
        for file, regions in found:
            rows.append(
                asdict(file)
                | {
                    "width": regions.width,
                    "height": regions.height,
                    "boxes": regions.boxes.tolist(),
                    "labels": regions.labels,
                    "scores": regions.scores.tolist(),
                    "first_feature": first_feature,
                }
            )
            first_feature += len(regions.labels)
        number = max((int(part.stem) for part in self._parts()), default=0) + 1
        part = self.folder / f"{number:08}.parquet"
        with replacing(part.with_suffix(".npy")) as scratch, scratch.open("wb") as stream:
            np.save(stream, np.concatenate([regions.features for _, regions in found]))
        with replacing(part) as scratch:
            pq.write_table(pa.Table.from_pylist(rows, SCHEMA), scratch)
        self.__dict__.pop("_rows", None)
