"""What is known of a photo."""

import hashlib
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from kgvqa.graph import GraphAddress
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Caption, Label, SeenObject, seen_objects


@dataclass(frozen=True, eq=False)
class Scene:
    labels: list[Label]
    captions: Sequence[Caption]  # The best first.
    # Read when needed: a split's features may not fit in memory.
    features_and_boxes: Callable[[], tuple[NDArray[np.float16], NDArray[np.float32]]]
    regions_digest: str = ""

    @cached_property
    def digest(self) -> str:
        names, scores, attributes, _ = zip(*self.labels, strict=True) if self.labels else [()] * 4
        described = repr((names, any(attributes) and attributes, self.captions, self.regions_digest))
        return hashlib.sha256(described.encode() + array("d", scores).tobytes()).hexdigest()[:16]

    @cached_property
    def objects(self) -> list[SeenObject]:
        return seen_objects(self.labels)


def scenes(collection: Collection, images: Iterable[str], captions_from: GraphAddress | None) -> dict[str, Scene]:
    images, captions = set(images), {}
    if captions_from:
        with captions_from.open() as graph:
            captions = graph.captions(collection.name, images)
    return {
        image: Scene(
            collection.labels(image),
            captions.get(image, []),
            partial(collection.features_and_boxes, image),
            file.digest if (file := collection.file(image)) else "",
        )
        for image in images
    }
