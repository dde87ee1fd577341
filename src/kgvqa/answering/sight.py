"""From a photo to what is known of it. A photo is processed once, however many questions follow."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache
from PIL import Image

from kgvqa.answering.result import DetectedObject
from kgvqa.answering.settings import AskSettings
from kgvqa.errors import InputError, PhotoError
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.retrieval.scenes import Scene, scenes
from kgvqa.text import image_key
from kgvqa.train.examples import require_usable_regions
from kgvqa.vision.detector import Detector, Recogniser, load_detector
from kgvqa.vision.photos import photo_digest, read_photo, upright_rgb
from kgvqa.vision.settings import DetectorSettings
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Extractor, sure_labels

if TYPE_CHECKING:
    from kgvqa.vision.captioner import Captioner

PHOTOS_KEPT = 32
_STORED = re.compile(r"([\w.-]+):(.+)", re.DOTALL)

Photo = str | Path | Image.Image  # A file, `COLLECTION:IMAGE`, or an image in memory.


@dataclass(frozen=True, eq=False)
class Sight:
    scene: Scene
    extractor: Extractor  # Of its regions; of the kind "labels" if it has none.
    picture: Callable[[], Image.Image | None]  # None for an image of which there are only labels or features.
    digest: Callable[[], str]

    def objects(self, attention: Iterable[float | None]) -> list[DetectedObject]:
        """With the attention given for each label."""
        labels = self.scene.labels
        boxed = any(label.region is not None for label in labels)
        boxes = self.scene.features_and_boxes()[1].astype(float).round(1).tolist() if boxed else []
        return [
            DetectedObject(
                label.name,
                label.score,
                boxes[label.region] if label.region is not None and any(boxes[label.region]) else None,
                None if share is None else round(share, 4),
            )
            for label, share in zip(labels, attention, strict=True)
        ]


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What a model must be told of a photo."""

    extractor: Extractor  # That of its training photos.
    stored_captions: bool = False
    new_captions: bool = False  # Whether to write some for a photo that is in no collection.
    every_label: bool = False  # Whether to add the detector's labels to those that were ingested.
    own_concepts: bool = False  # Whether to look for the concepts of the user's own facts too.


def _no_picture() -> None:
    return None


class Eyes:
    def __init__(self, address: GraphAddress, needs: Needs, hardware: Hardware, settings: AskSettings) -> None:
        self._address, self._needs, self._hardware, self._settings = address, needs, hardware, settings
        self._seen: LRUCache[str, Scene] = LRUCache(PHOTOS_KEPT)
        self._detectors: list[Detector] = []

    @cached_property
    def _detector(self) -> Detector:
        needed = self._needs.extractor
        if needed.kind == "imported":
            raise InputError(
                "This run was trained on features made elsewhere, which kgvqa cannot make for a new photo. "
                "Ingest the photo's features, and ask about COLLECTION:IMAGE."
            )
        own, chosen = DetectorSettings.of(needed), self._settings
        detector = self._load(replace(own, model=chosen.detector or own.model, weights=chosen.weights or own.weights))
        require_usable_regions(needed, detector.extractor, "this photo")
        return detector

    @cached_property
    def _captioner(self) -> "Captioner":
        from kgvqa.vision.captioner import Captioner  # Most runs do without, and so without transformers.

        return Captioner(self._settings.captioner, self._hardware)

    def see(self, photos: Sequence[Photo]) -> list[Sight]:
        concepts = self._own_concepts()
        sights: dict[int, Sight] = {}
        wanted: dict[str, dict[int, str]] = {}
        for at, photo in enumerate(photos):
            if isinstance(photo, Image.Image):
                sights[at] = self._in_memory(upright_rgb(photo))
            elif os.path.exists(photo):  # noqa: PTH110 (Path raises on a name that is too long)
                sights[at] = self._new(photo_digest(Path(photo)), partial(read_photo, Path(photo)))
            elif stored := _STORED.fullmatch(str(photo)):
                wanted.setdefault(stored[1], {})[at] = image_key(stored[2])
            else:
                raise PhotoError(f"The photo {photo} does not exist. Give a file, or COLLECTION:IMAGE.")
        for name, images in wanted.items():
            found = self._stored(self._address.workspace.collection(name), list(images.values()))
            sights |= {at: found[image] for at, image in images.items()}
        recognised = {sight: self._recognising(sight, concepts) for sight in set(sights.values())}
        return [recognised[sights[at]] for at in range(len(photos))]

    def _own_concepts(self) -> list[str]:
        if not self._needs.own_concepts:
            return []
        with self._address.open() as graph:
            graph.require_facts()  # Before any model is downloaded.
            return graph.things_of(graph.own_sources(self._address.own_sources))

    def _in_memory(self, picture: Image.Image) -> Sight:
        return self._new(hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest(), picture.copy)

    def _new(self, digest: str, picture: Callable[[], Image.Image]) -> Sight:
        if digest not in self._seen:
            photo = picture()  # Before the detector, which is slow to load.
            (regions,) = self._detector.detect([photo])
            labels = sure_labels(regions.labels, regions.scores, None, self._detector.extractor.min_score)
            captions = self._captioner.describe(photo, regions.boxes) if self._needs.new_captions else []
            self._seen[digest] = Scene(labels.copy, captions, lambda: (regions.features, regions.boxes))
        return Sight(self._seen[digest], self._detector.extractor, picture, lambda: digest)

    def _stored(self, collection: Collection, images: Sequence[str]) -> dict[str, Sight]:
        needs = self._needs
        require_usable_regions(needs.extractor, collection.extractor, f"collection {collection.name!r}")
        for image in images:
            collection.require(image, features=bool(needs.extractor.feature_size))
        sights = {}
        for image, scene in scenes(collection, images, self._address if needs.stored_captions else None).items():
            if needs.every_label:
                scene = scene.with_further(
                    [each for each in collection.detected_labels(image) if each not in scene.labels]
                )
            path = collection.photo(image)
            picture = partial(read_photo, path) if path else _no_picture
            extractor = collection.extractor if collection.has(image, features=True) else Extractor(kind="labels")
            sights[image] = Sight(scene, extractor, picture, partial(photo_digest, path) if path else str)
        return sights

    def _recognising(self, sight: Sight, concepts: Sequence[str]) -> Sight:
        """With a label for each region that shows one of the concepts, if its detector can look for any name."""
        names = sorted(set(concepts).difference(sight.extractor.vocabulary))
        if not names or sight.extractor.kind != "owlvit":
            return sight
        detector = self._detector_of(sight.extractor)
        assert isinstance(detector, Recogniser)
        found = detector.recognise(sight.scene.features_and_boxes()[0], names)
        return replace(sight, scene=sight.scene.with_further(found))

    def _detector_of(self, extractor: Extractor) -> Detector:
        loaded = next((each for each in self._detectors if not each.extractor.differences(extractor)), None)
        return loaded or self._load(DetectorSettings.of(extractor))

    def _load(self, settings: DetectorSettings) -> Detector:
        self._detectors.append(load_detector(settings, self._address.workspace.cache, self._hardware))
        return self._detectors[-1]
