"""Write a collection's images and objects into a graph."""

from kgvqa.graph import Graph
from kgvqa.graph.loading import ImageRecord, load_images
from kgvqa.workspace.collection import Collection


def sync_collection(graph: Graph, collection: Collection) -> int:
    objects = {image: collection.objects(image) for image in collection.images()}
    concepts = graph.link({seen.label for found in objects.values() for seen in found})
    records = []
    for image, found in objects.items():
        depicts: dict[str, tuple[int, float]] = {}
        for seen in found:
            count, score = depicts.get(concepts[seen.label], (0, 0.0))
            depicts[concepts[seen.label]] = (count + seen.count, max(score, seen.score))
        records.append(ImageRecord(image, *collection.size(image), depicts))
    load_images(graph, collection.name, records)
    return len(records)
