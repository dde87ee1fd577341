"""A named set of images whose regions come from one extractor, with labels and captions given apart from those."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgvqa.errors import InputError, PhotoError
from kgvqa.files import intact, read_json, replacing, write_json
from kgvqa.workspace.parts import Parts
from kgvqa.workspace.regions import Caption, Extractor, Label, Regions, SeenObject, seen_objects, sure_labels

_TEXTS = pa.list_(pa.string())
_REGIONS = {
    "path": pa.string(),
    "digest": pa.string(),
    "width": pa.int32(),
    "height": pa.int32(),
    "boxes": pa.list_(pa.list_(pa.float32(), 4)),
    "labels": _TEXTS,
    "scores": pa.list_(pa.float32()),
    "attributes": _TEXTS,
    "first_feature": pa.int64(),
}
_LABELS = {"labels": pa.list_(pa.struct({"name": pa.string(), "score": pa.float64(), "attribute": pa.string()}))}
_CAPTIONS = {
    "captions": pa.list_(pa.struct({"text": pa.string(), "score": pa.float64(), "box": pa.list_(pa.float64())})),
    "longest_side": pa.int32(),
    "origin": pa.string(),
}
OPEN_PARTS = 128  # Each memory map holds a file descriptor.


@dataclass(frozen=True)
class PhotoFile:
    image: str
    path: str
    digest: str


@dataclass(frozen=True)
class Description:
    captions: list[Caption]  # The best first.
    longest_side: int | None = None  # Of the resized image that the boxes lie on; None if they are in its pixels.
    origin: str | None = None  # The model and photo, if kgvqa wrote the captions.


def _mapped_features(part: Path) -> NDArray[np.float16]:
    with intact(path := part.with_suffix(".npy")):
        return np.asarray(np.load(path, "r"))


class Collection:
    """It comes to exist with its first write, and is unfinished from any write until the graph has caught up."""

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.folder = folder
        self._extractor_file, self._unfinished_file = folder / "extractor.json", folder / "unfinished.json"
        held = read_json(self._extractor_file) if self._extractor_file.exists() else {"kind": "labels"}
        self.extractor = Extractor(**held)
        self._regions = Parts(folder, _REGIONS)  # Beside each part lies an .npy file of its features.
        self._labels = Parts(folder / "labels", _LABELS)
        self._captions = Parts(folder / "captions", _CAPTIONS)
        self._all_parts = self._regions, self._labels, self._captions
        self._part_features = lru_cache(OPEN_PARTS)(_mapped_features)

    @property
    def finished(self) -> bool:
        return not self._unfinished_file.exists()

    def require_finished(self) -> None:
        if not self.finished:
            raise InputError(
                f"Collection {self.name!r} is incomplete: a command on it is still running or was interrupted. "
                f"Let it finish, run it again, or accept what is there with `kgvqa sync {self.name}`."
            )

    def unfinished_images(self) -> set[str]:
        if self.finished:
            return set()
        return set().union(*map(Parts.images_after, self._all_parts, read_json(self._unfinished_file)))

    def mark_finished(self) -> None:
        self._unfinished_file.unlink(missing_ok=True)

    def _begin_write(self) -> None:
        if self.finished:
            write_json(self._unfinished_file, [parts.count() for parts in self._all_parts])
        if not self._regions.count():
            write_json(self._extractor_file, asdict(self.extractor))

    def has(self, image: str, *, features: bool) -> bool:
        """Whether a model can look at the image: one that needs features, or one that reads labels."""
        return image in self._regions.images() or (not features and image in self._labels.images())

    def images(self) -> list[str]:
        """Those with regions, labels or captions."""
        return sorted(self._regions.images() | self._labels.images() | self._captions.images())

    def require(self, image: str, *, features: bool) -> None:
        if not self.has(image, features=features):
            raise PhotoError(f"Collection {self.name!r} has no image {image!r}. Check the name, or ingest the image.")

    def file(self, image: str) -> PhotoFile | None:
        if image not in self._regions.images():
            return None
        return PhotoFile(image, *self._regions.cells(image, "path", "digest"))

    def photo(self, image: str) -> Path | None:
        """The photo's file, if it is still where it was ingested."""
        file = self.file(image)
        path = Path(file.path) if file and self.extractor.kind != "imported" else None
        return path if path and path.is_file() else None

    def size(self, image: str) -> tuple[int, int]:
        width, height = self._regions.cells(image, "width", "height") if image in self._regions.images() else (0, 0)
        return width, height

    def labels(self, image: str) -> list[Label]:
        if image in self._labels.images():
            return [Label(**label) for label in self._labels.cells(image, "labels")[0]]
        return self.detected_labels(image)

    def detected_labels(self, image: str) -> list[Label]:
        if image not in self._regions.images():
            return []
        names, attributes = (
            its and list(map(sys.intern, its)) for its in self._regions.cells(image, "labels", "attributes")
        )
        return sure_labels(
            names, self._regions.values(image, "scores").to_numpy(), attributes, self.extractor.min_score
        )

    def objects(self, image: str) -> list[SeenObject]:
        return seen_objects(self.labels(image))

    def features_and_boxes(self, image: str) -> tuple[NDArray[np.float16], NDArray[np.float32]]:
        (first,) = self._regions.cells(image, "first_feature")
        boxes = self._regions.values(image, "boxes").flatten().to_numpy().reshape(-1, 4)
        features = self._part_features(self._regions.path(image))[first : first + len(boxes)]
        return features, boxes

    def regions(self, image: str) -> Regions:
        labels, attributes = self._regions.cells(image, "labels", "attributes")
        (features, boxes), scores = self.features_and_boxes(image), self._regions.values(image, "scores").to_numpy()
        return Regions(*self.size(image), boxes, labels, scores, features, attributes)

    def description(self, image: str) -> Description | None:
        if image not in self._captions.images():
            return None
        captions, longest_side, origin = self._captions.cells(image, *_CAPTIONS)
        return Description([Caption(**caption) for caption in captions], longest_side, origin)

    def append(self, found: Sequence[tuple[PhotoFile, Regions]]) -> None:
        """The features are written first, so a part exists whole or not at all."""
        self._begin_write()
        rows, first_feature = [], 0
        for file, regions in found:
            arrays = {"boxes": regions.boxes.tolist(), "scores": regions.scores.tolist()}
            rows.append(vars(file) | vars(regions) | arrays | {"first_feature": first_feature})
            first_feature += len(regions.boxes)
        np.save(features := BytesIO(), np.concatenate([regions.features for _, regions in found]))
        with replacing(self._regions.next_path().with_suffix(".npy")) as scratch:
            scratch.write_bytes(features.getbuffer())  # numpy's own error would not say that the disk is full.
        self._regions.append(rows)

    def adopt(self, extractor: Extractor) -> None:
        """Get ready for this extractor's regions. It is recorded only with the first of them."""
        if not self._regions.count():
            self.extractor = extractor
        elif differences := self.extractor.differences(extractor):
            raise InputError(
                f"The regions of collection {self.name!r} come from an extractor with another "
                f"{' and '.join(differences)}. Use a new name, or first `kgvqa forget collection {self.name}`."
            )

    def set_labels(self, labels: Mapping[str, Sequence[Label]]) -> None:
        self._begin_write()
        self._labels.append(
            [{"image": image, "labels": [label._asdict() for label in its]} for image, its in labels.items()]
        )

    def set_captions(self, described: Mapping[str, Description]) -> None:
        self._begin_write()
        rows = [vars(its) | {"image": key, "captions": list(map(vars, its.captions))} for key, its in described.items()]
        self._captions.append(rows)
