"""Detect, and on request describe, the photos in a folder, into a collection."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from kgvqa.batching import ahead, in_batches
from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.progress import note, progress
from kgvqa.team import Team
from kgvqa.text import image_key
from kgvqa.vision.captioner import Captioner
from kgvqa.vision.detector import Detector, load_detector
from kgvqa.vision.photos import photo_digest, photo_paths, pixels_of, read_photo
from kgvqa.vision.settings import DetectorSettings
from kgvqa.workspace.collection import Collection, Description, PhotoFile

PHOTOS_A_BATCH = 4
PHOTOS_A_MOVE = 1000
PIXELS_A_BATCH = 60_000_000
SECONDS_A_PART = 30  # The most work that a kill can lose.

Photos = dict[PhotoFile, Image.Image]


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
    collection: Collection, folder: Path, cache: Path, hardware: Hardware, captioner: str | None = None, **asked: Any
) -> DetectionReport:
    """`asked` holds fields of DetectorSettings; the others are the collection's own, or else the defaults."""
    paths, job = photo_paths(folder), _Job(collection, hardware.team)
    made_elsewhere = collection.extractor.kind in ("imported", "labels") and collection.images()
    describer = Captioner(captioner, hardware) if captioner else None
    if describer and made_elsewhere and not asked:
        files = _files(folder, paths, job.report, lambda _: None)
    else:
        detector = load_detector(replace(DetectorSettings.of(collection.extractor), **asked), cache, hardware)
        collection.adopt(detector.extractor)
        files = _files(folder, paths, job.report, collection.file)
        job.detect(detector, files)
    if describer:
        job.describe(describer, files)
    return job.report


def _files(
    folder: Path, paths: list[Path], report: DetectionReport, held: Callable[[str], PhotoFile | None]
) -> list[PhotoFile]:
    """One file an image. A photo may be edited in place, but not replaced by another of its name."""
    files: dict[str, PhotoFile] = {}
    with progress("Listing photos", len(paths), "photos") as bar:
        for path in paths:
            bar.update()
            try:
                digest = photo_digest(path)
                str(path.resolve()).encode()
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
                report.skip(f"{path} and another photo, from {earlier.path}, would both be image {image!r}. Rename it.")
            else:
                files[image] = file
    return list(files.values())


@dataclass
class _Job:
    collection: Collection
    team: Team
    report: DetectionReport = field(default_factory=DetectionReport)

    def detect(self, detector: Detector, files: list[PhotoFile]) -> None:
        new = [file for file in files if not (held := self.collection.file(file.image)) or held.digest != file.digest]
        self.report.already_known = len(files) - len(new)
        self.team.lead(lambda: self._follow(files))
        with progress("Detecting", len(files), "photos", len(files) - len(new)) as bar:
            self.report.detected = self._work(
                new, PHOTOS_A_BATCH, lambda photos: detector.detect(list(photos.values())), self.collection.append, bar
            )

    def _follow(self, files: list[PhotoFile]) -> None:
        """A photo that has moved keeps its regions, and one that was edited loses the captions that we wrote."""
        collection, moved, outdated = self.collection, [], {}
        for file in files:
            if (held := collection.file(file.image)) and held.digest == file.digest and not Path(held.path).exists():
                moved.append(file)
            its = collection.description(file.image)
            if its and its.captions and its.origin and not its.origin.endswith(file.digest):
                outdated[file.image] = replace(its, captions=[])
        for batch in in_batches(moved, PHOTOS_A_MOVE):
            collection.append([(file, collection.regions(file.image)) for file in batch])
        if outdated:
            note(f"Edited photos have lost their captions: {len(outdated):,}. --captions describes them again.")
            collection.set_captions(outdated)

    def describe(self, captioner: Captioner, files: list[PhotoFile]) -> None:
        """Captions that were ingested from a file stay. Ours are written again for another model or an edited photo."""
        collection = Collection(self.collection.folder)  # As the leader left it.

        def origin(file: PhotoFile) -> str:
            return f"{captioner.name} {file.digest}"

        def described(photos: Photos) -> list[Description]:
            return [
                Description(
                    captioner.describe(photo, _boxes_on(photo, collection, file.image)), max(photo.size), origin(file)
                )
                for file, photo in photos.items()
            ]

        def save(part: list[tuple[PhotoFile, Description]]) -> None:
            self.collection.set_captions({file.image: its for file, its in part})

        known = [file for file in files if collection.has(file.image, features=False)]
        due = [
            file
            for file in known
            if (held := collection.description(file.image)) is None or held.origin not in (None, origin(file))
        ]
        with progress("Describing", len(known), "photos", len(known) - len(due)) as bar:
            self.report.described = self._work(due, 1, described, save, bar)

    def _work(
        self,
        files: list[PhotoFile],
        batch_size: int,
        process: Callable[[Photos], Sequence[Any]],
        save: Callable[[list[Any]], None],
        bar: "tqdm[NoReturn]",
    ) -> int:
        """Each process takes a batch at a time, and the leader saves what all have found. Returns how many that was."""
        team, done = self.team, 0
        rounds = list(in_batches(list(_batches(files, batch_size)), team.size))
        read = ahead(_read([file for batch in team.share(each) for file in batch]) for each in rounds)

        def processed(photos: Photos, faults: list[str], _: object) -> list[tuple[list[Any], list[str]]]:
            return [(list(zip(photos, process(photos), strict=True)) if photos else [], faults)]

        with _saving(save if team.leads else lambda _: None) as keep:
            for batches, mine in zip(rounds, read, strict=True):
                for results, faults in team.map(partial(processed, *mine), batches):
                    keep(results)
                    for fault in faults:
                        self.report.skip(fault)
                    done += len(results)
                    bar.update(len(results) + len(faults))
        team.lead(lambda: None)  # The others must not read on before the leader has saved.
        return done


def _batches(files: list[PhotoFile], size: int) -> Iterator[list[PhotoFile]]:
    """Very large photos go one by one, for memory's sake."""
    for batch in in_batches(files, size):
        yield from in_batches(batch, 1 if sum(pixels_of(Path(file.path)) for file in batch) > PIXELS_A_BATCH else size)


def _read(files: list[PhotoFile]) -> tuple[Photos, list[str]]:
    """The photos, and what is wrong with the others."""
    photos, faults = {}, []
    for file in files:
        try:
            photos[file] = read_photo(Path(file.path))
        except InputError as error:
            faults.append(str(error))
    return photos, faults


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
