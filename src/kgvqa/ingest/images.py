"""Detect the photos in a folder, into a collection."""

import hashlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.progress import note, progress
from kgvqa.text import PHOTO_SUFFIXES, image_key
from kgvqa.vision.owlvit import Detector
from kgvqa.vision.photos import read_photo
from kgvqa.vision.settings import DetectorSettings
from kgvqa.workspace import Workspace
from kgvqa.workspace.collection import Collection, PhotoFile
from kgvqa.workspace.regions import Regions

PHOTOS_A_BATCH = 4
SECONDS_A_PART = 30  # The most work that a kill can lose.
UNREADABLE_SUFFIXES = {".heic", ".heif"}  # Photos all the same, so they are named and not passed over.


@dataclass
class DetectionReport:
    detected: int = 0
    already_known: int = 0
    skipped: list[str] = field(default_factory=list)

    def skip(self, reason: str) -> None:
        note(f"Skipped: {reason}")
        self.skipped.append(reason)


def ingest_images(workspace: Workspace, name: str, folder: Path, hardware: Hardware, **asked: Any) -> DetectionReport:
    """`asked` holds fields of DetectorSettings; the others are the collection's own, or else the defaults."""
    paths = _photo_paths(folder)
    with workspace.writing("collection", name):
        known = workspace.collection(name) if name in workspace.collection_names() else None
        settings = DetectorSettings.of(known.extractor) if known else DetectorSettings()
        detector = Detector(replace(settings, **asked), workspace.cache, hardware)
        collection = known or Collection.create(workspace.collection_folder(name), detector.extractor)
        if differences := collection.extractor.differences(detector.extractor):
            raise InputError(
                f"Collection {name!r} was detected with another {' and '.join(differences)}. "
                f"Use a new name, or first `kgvqa forget collection {name}`."
            )
        report = DetectionReport()
        _detect(detector, _new_files(collection, folder, paths, report), collection, report)
        return report


def _photo_paths(folder: Path) -> list[Path]:
    paths = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    photos = sorted(path for path in paths if path.suffix.lower() in PHOTO_SUFFIXES | UNREADABLE_SUFFIXES)
    if not photos:
        raise InputError(f"{folder} holds no photos ({', '.join(sorted(PHOTO_SUFFIXES))}).")
    return photos


def _new_files(collection: Collection, folder: Path, paths: list[Path], report: DetectionReport) -> list[PhotoFile]:
    """The photos that are new, or were edited since their detection."""
    new: dict[str, PhotoFile] = {}
    with progress("Listing photos", len(paths), "photos") as bar:
        for path in paths:
            bar.update()
            try:
                str(path.resolve()).encode()
                digest = hashlib.sha256(path.read_bytes()).hexdigest()[:32]
            except UnicodeEncodeError:
                report.skip(f"The name {str(path)!a} is not UTF-8. Rename it.")
                continue
            except OSError as error:
                report.skip(f"Cannot read the photo {path} ({error.strerror}).")
                continue
            image = image_key(path.relative_to(folder).as_posix())
            file = PhotoFile(image, str(path.resolve()), digest)
            earlier = new.get(image) or (collection.file(image) if image in collection else None)
            if earlier and earlier.digest == digest:
                report.already_known += 1
            elif earlier and earlier.path != file.path:
                report.skip(f"{path} and {earlier.path} would both be image {image!r}. Rename one.")
            else:
                new[image] = file
    return list(new.values())


def _batches(files: list[PhotoFile], report: DetectionReport) -> Iterator[dict[PhotoFile, Image.Image]]:
    for start in range(0, len(files), PHOTOS_A_BATCH):
        batch = {}
        for file in files[start : start + PHOTOS_A_BATCH]:
            try:
                batch[file] = read_photo(Path(file.path))
            except InputError as error:
                report.skip(str(error))
        if batch:
            yield batch


def _detect(detector: Detector, files: list[PhotoFile], collection: Collection, report: DetectionReport) -> None:
    unsaved: list[tuple[PhotoFile, Regions]] = []
    saved_at = time.monotonic()
    try:
        with progress("Detecting", report.already_known + len(files), "photos", report.already_known) as bar:
            for batch in _batches(files, report):
                unsaved += zip(batch, detector.detect(list(batch.values())), strict=True)
                report.detected += len(batch)
                bar.update(len(batch))
                if time.monotonic() - saved_at >= SECONDS_A_PART:
                    part, unsaved = unsaved, []
                    collection.append(part)
                    saved_at = time.monotonic()
    finally:
        if unsaved:
            collection.append(unsaved)
