"""Detect, and on request describe, the photos in a folder, into a collection."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kgvqa.batching import in_batches
from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.progress import note, progress
from kgvqa.text import image_key
from kgvqa.vision.captioner import Captioner
from kgvqa.vision.detector import Detector, load_detector
from kgvqa.vision.photos import photo_digest, photo_paths, read_photo
from kgvqa.vision.settings import DetectorSettings
from kgvqa.workspace import Workspace
from kgvqa.workspace.collection import Collection, Description, PhotoFile, changing

PHOTOS_A_BATCH = 4
SECONDS_A_PART = 30  # The most work that a kill can lose.


@dataclass
class DetectionReport:
    detected: int = 0
    already_known: int = 0
    described: int = 0
    skipped: list[str] = field(default_factory=list)

    def skip(self, reason: str) -> None:
        note(f"Skipped: {reason}")
        self.skipped.append(reason)


def ingest_images(
    workspace: Workspace, name: str, folder: Path, hardware: Hardware, captioner: str | None = None, **asked: Any
) -> DetectionReport:
    """`asked` holds fields of DetectorSettings; the others are the collection's own, or else the defaults."""
    paths, report = photo_paths(folder), DetectionReport()
    with changing(workspace, name) as collection:
        made_elsewhere = collection.extractor.kind in ("imported", "labels") and collection.images()
        describer = Captioner(captioner, hardware) if captioner else None
        if describer and made_elsewhere and not asked:
            files = _files(folder, paths, report, lambda _: None)
        else:
            settings = replace(DetectorSettings.of(collection.extractor), **asked)
            detector = load_detector(settings, workspace.cache, hardware)
            collection.adopt(detector.extractor)
            files = _files(folder, paths, report, collection.file)
            new = [file for file in files if not (held := collection.file(file.image)) or held.digest != file.digest]
            report.already_known = len(files) - len(new)
            _detect(detector, new, collection, report)
        if describer:
            _describe(
                describer, [file for file in files if collection.has(file.image, features=False)], collection, report
            )
    return report


def _files(
    folder: Path, paths: list[Path], report: DetectionReport, held: Callable[[str], PhotoFile | None]
) -> list[PhotoFile]:
    """One file an image. A photo may be edited in place, but not replaced by another of its name."""
    files: dict[str, PhotoFile] = {}
    with progress("Listing photos", len(paths), "photos") as bar:
        for path in paths:
            bar.update()
            try:
                str(path.resolve()).encode()
                digest = photo_digest(path)
            except UnicodeEncodeError:
                report.skip(f"The name {str(path)!a} is not UTF-8. Rename it.")
                continue
            except InputError as error:
                report.skip(str(error))
                continue
            image = image_key(path.relative_to(folder).as_posix())
            file = PhotoFile(image, str(path.resolve()), digest)
            earlier = files.get(image) or held(image)
            if earlier and earlier.digest != digest and earlier.path != file.path:
                report.skip(f"{path} and {earlier.path} would both be image {image!r}. Rename one.")
            else:
                files[image] = file
    return list(files.values())


def _batches(files: list[PhotoFile], report: DetectionReport) -> Iterator[dict[PhotoFile, Image.Image]]:
    for some in in_batches(files, PHOTOS_A_BATCH):
        batch = {}
        for file in some:
            try:
                batch[file] = read_photo(Path(file.path))
            except InputError as error:
                report.skip(str(error))
        if batch:
            yield batch


def _detect(detector: Detector, files: list[PhotoFile], collection: Collection, report: DetectionReport) -> None:
    with (
        _saving(collection.append) as keep,
        progress("Detecting", report.already_known + len(files), "photos", report.already_known) as bar,
    ):
        for batch in _batches(files, report):
            keep(zip(batch, detector.detect(list(batch.values())), strict=True))
            report.detected += len(batch)
            bar.update(len(batch))


def _describe(captioner: Captioner, files: list[PhotoFile], collection: Collection, report: DetectionReport) -> None:
    """Captions that were ingested from a file stay. Ours are written again for another model or an edited photo."""

    def origin(file: PhotoFile) -> str:
        return f"{captioner.name} {file.digest}"

    due = [
        file
        for file in files
        if (held := collection.description(file.image)) is None or held.origin not in (None, origin(file))
    ]
    with (
        _saving(lambda part: collection.set_captions(dict(part))) as keep,
        progress("Describing", len(files), "photos", len(files) - len(due)) as bar,
    ):
        for batch in _batches(due, report):
            for file, photo in batch.items():
                captions = captioner.describe(photo, _boxes_on(photo, collection, file.image))
                keep([(file.image, Description(captions, max(photo.size), origin(file)))])
                report.described += 1
                bar.update()


def _boxes_on(photo: Image.Image, collection: Collection, image: str) -> NDArray[np.float32]:
    """Imported boxes may have been drawn on the photo at another size."""
    if not all(size := collection.size(image)):
        return np.zeros((0, 4), np.float32)
    return collection.features_and_boxes(image)[1] * np.tile(np.divide(photo.size, size), 2).astype(np.float32)


@contextmanager
def _saving(save: Callable[[list[Any]], None]) -> Iterator[Callable[[Iterable[Any]], None]]:
    """Gathers results, and saves them now and then, and however the block ends."""
    unsaved: list[Any] = []
    saved_at = time.monotonic()

    def flush() -> None:
        nonlocal unsaved, saved_at
        part, unsaved, saved_at = unsaved, [], time.monotonic()
        if part:
            save(part)

    def keep(results: Iterable[Any]) -> None:
        unsaved.extend(results)
        if time.monotonic() - saved_at >= SECONDS_A_PART:
            flush()

    try:
        yield keep
    finally:
        flush()
