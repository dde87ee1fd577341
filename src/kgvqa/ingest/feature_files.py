"""The layouts in which region features are passed around. docs/formats.md names their makers."""

import zipfile
import zlib
from base64 import b64decode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from kgvqa.errors import InputError, first_line
from kgvqa.files import limited_lines, unpacked
from kgvqa.pickles import read_pickle

RESNET_FEATURE = 2048
MAX_ROW_BYTES = 100_000_000  # 9,000 regions of that size.
ARRAY_SUFFIXES = (".npz", ".npy")


@dataclass(frozen=True)
class ImportedImage:
    name: str
    place: str  # For messages.
    width: int
    height: int
    boxes: NDArray[np.float32]  # (N, 4)
    features: NDArray[Any]  # (N, D)
    object_ids: NDArray[Any] | None = None
    scores: NDArray[Any] | None = None
    attribute_ids: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        parts = (self.features, self.object_ids, self.scores, self.attribute_ids)
        if any(part is not None and len(part) != len(self.boxes) for part in parts):
            raise ValueError(f"{len(self.boxes)} boxes, and another number of features or labels")

    def surest_first(self) -> "ImportedImage":
        if self.scores is None:
            return self
        order = np.argsort(-self.scores, kind="stable")
        arrays: dict[str, Any] = {
            name: part[order] for name, part in vars(self).items() if isinstance(part, np.ndarray)
        }
        return replace(self, **arrays)


def read_feature_files(paths: Sequence[Path]) -> Iterator[ImportedImage]:
    for path in paths:
        if path.is_dir():
            for file in sorted(path.rglob("[!.]*")):
                if file.suffix.lower() in ARRAY_SUFFIXES:
                    yield _from_arrays(file, file.relative_to(path).with_suffix("").as_posix())
                elif ".tsv" in file.name.lower() and file.is_file():
                    yield from _from_tsv(file)
        elif path.suffix.lower() in ARRAY_SUFFIXES:
            yield _from_arrays(path, path.stem)
        else:
            yield from _from_tsv(path)


def _from_tsv(path: Path) -> Iterator[ImportedImage]:
    with path.open("rb") as raw, unpacked(raw) as stream:
        for number, line in enumerate(limited_lines(stream, path, MAX_ROW_BYTES), 1):
            cells = line.rstrip(b"\r\n").split(b"\t")
            if not line.strip() or cells[0] in (b"image_id", b"img_id"):
                continue
            try:
                yield _from_row(cells, f"{path}, line {number}")
            except ValueError as error:
                raise InputError(f"{path}, line {number}: no whole bottom-up row ({first_line(error)}).") from error


def _from_row(cells: list[bytes], place: str) -> ImportedImage:
    def numbers(cell: bytes, dtype: type) -> NDArray[Any]:
        return np.frombuffer(b64decode(cell, validate=True), dtype)

    if len(cells) not in (6, 10):
        raise ValueError(f"{len(cells)} columns, not 6 or 10")
    name, count = cells[0].decode("utf-8-sig"), int(cells[-3])
    boxes, features = (
        numbers(cells[-2], np.float32).reshape(count, 4),
        numbers(cells[-1], np.float32).reshape(count, -1 if count else 0),
    )
    if len(cells) == 6:
        return ImportedImage(name, place, int(cells[1]), int(cells[2]), boxes, features)
    # This layout has the height first. A detector without attributes fills their columns with zeros.
    attributes = numbers(cells[5], np.int64) if numbers(cells[6], np.float32).any() else None
    labels = numbers(cells[3], np.int64), numbers(cells[4], np.float32), attributes
    return ImportedImage(name, place, int(cells[2]), int(cells[1]), boxes, features, *labels)


def _from_arrays(path: Path, name: str) -> ImportedImage:
    try:
        stored = _stored(path)
        info = stored.get("info") or {}
        features, boxes = _first(stored, "x", "features", "feat"), _first(stored, "bbox", "boxes")
        if features is None or features.ndim != 2:
            raise ValueError("no matrix under `x` or `features`")
        if boxes is None:  # Then a region is a row, unless only the rows are as many as a ResNet feature is long.
            features = features.T if len(features) == RESNET_FEATURE != features.shape[1] else features
            boxes = np.zeros((len(features), 4))
        # MCAN stores a region a column. Only bottom-up-attention.pytorch writes `info`, which settles a square.
        elif features.shape[1] == len(boxes) and (len(features) != len(boxes) or not info):
            features = features.T
        width, height = (int(np.asarray(stored.get(key, 0)).item()) for key in ("image_w", "image_h"))
        labels = (_first(info, key) for key in ("objects_id", "objects_conf", "attrs_id"))
        return ImportedImage(name, str(path), width, height, boxes.reshape(-1, 4).astype(np.float32), features, *labels)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} holds no region features that kgvqa knows ({first_line(error)}).") from error


def _first(stored: dict[str, Any], *keys: str) -> NDArray[Any] | None:
    return next((np.asarray(stored[key]) for key in keys if stored.get(key) is not None), None)


def _stored(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as stream:
            content = _read_array(stream)
        return content if isinstance(content, dict) else {"x": content}
    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): _read_array(archive.open(name)) for name in archive.namelist()}


def _read_array(stream: IO[bytes]) -> Any:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    if read_header(stream)[2].hasobject:
        return read_pickle(stream)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
