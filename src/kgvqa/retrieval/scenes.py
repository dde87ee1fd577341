"""What is known of a photo."""

import hashlib
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from kgvqa.errors import GraphError
from kgvqa.graph import GraphAddress
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Caption, Label, seen_objects


class Scene:
    """A large split's labels and features would not fit in memory, so they are read when needed."""

    def __init__(
        self,
        read_labels: Callable[[], list[Label]],
        captions: Sequence[Caption],
        features_and_boxes: Callable[[], tuple[NDArray[np.float16], NDArray[np.float32]]],
        regions_digest: str = "",
    ) -> None:
        """The best caption comes first."""
        self._read_labels, self.captions, self.features_and_boxes = read_labels, captions, features_and_boxes
        labels = read_labels()
        self.objects = seen_objects(labels)
        names, scores, attributes, _ = zip(*labels, strict=True) if labels else [()] * 4
        described = "\n".join([*names, *filter(None, attributes), repr(captions), regions_digest])
        self.digest = hashlib.sha256(described.encode() + array("d", scores).tobytes()).hexdigest()[:16]

    @cached_property
    def labels(self) -> list[Label]:
        return self._read_labels()

    def with_further(self, labels: Sequence[Label]) -> "Scene":
        return Scene([*self.labels, *labels].copy, self.captions, self.features_and_boxes)


def scenes(collection: Collection, images: Iterable[str], captions_from: GraphAddress | None) -> dict[str, Scene]:
    images, captions = set(images), {}
    if captions_from:
        with captions_from.open() as graph:
            captions = graph.captions(collection.name, images)
            if not captions and any(map(collection.description, images)) and not graph.images(collection.name):
                raise GraphError(f"This graph lacks the collection's captions. Run `kgvqa sync {collection.name}`.")
    return {
        image: Scene(
            partial(collection.labels, image),
            captions.get(image, []),
            partial(collection.features_and_boxes, image),
            file.digest if (file := collection.file(image)) else "",
        )
        for image in images
    }
