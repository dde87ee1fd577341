"""Write a collection's images, objects and captions into a graph."""

from dataclasses import replace

from kgvqa.graph import Graph
from kgvqa.graph.images import ImageRecord, load_images
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Caption


def sync_collection(graph: Graph, collection: Collection) -> int:
    objects = {image: collection.objects(image) for image in collection.images()}
    concepts = graph.link({seen.label for found in objects.values() for seen in found})

    def record(image: str) -> ImageRecord:
        depicts: dict[str, tuple[int, float]] = {}
        for seen in objects[image]:
            count, score = depicts.get(concepts[seen.label], (0, seen.score))
            depicts[concepts[seen.label]] = (count + seen.count, max(score, seen.score))
        return ImageRecord(image, *collection.size(image), depicts, _captions(collection, image))

    load_images(graph, collection.name, list(objects), record)
    return len(objects)


def _captions(collection: Collection, image: str) -> list[Caption] | None:
    """With boxes in the photo's pixels. Boxes on a resized image are dropped until its size is known."""
    description = collection.description(image)
    if description is None or description.longest_side is None:
        return description.captions if description else None
    scale = max(collection.size(image)) / description.longest_side
    return [
        replace(caption, box=[round(edge * scale, 1) for edge in caption.box] if caption.box and scale else None)
        for caption in description.captions
    ]
