"""Write a collection's images and objects into a graph."""

from kgvqa.graph import Graph
from kgvqa.graph.loading import ImageRecord, load_images
from kgvqa.text import concept_candidates
from kgvqa.workspace.collection import Collection


def sync_collection(graph: Graph, collection: Collection) -> int:
    """A label is linked to the first concept that it may stand for and that has facts, else to its own name."""
    objects = {image: collection.objects(image) for image in collection.images()}
    labels = {seen.label for found in objects.values() for seen in found}
    candidates = {label: concept_candidates(label) for label in labels}
    known = graph.concepts_with_facts(name for names in candidates.values() for name in names)
    concepts = {label: next((n for n in names if n in known), names[0]) for label, names in candidates.items()}
    records = []
    for image, found in objects.items():
        depicts: dict[str, tuple[int, float]] = {}
        for seen in found:
            count, score = depicts.get(concepts[seen.label], (0, 0.0))
            depicts[concepts[seen.label]] = (count + seen.count, max(score, seen.score))
        records.append(ImageRecord(image, *collection.size(image), depicts))
    load_images(graph, collection.name, records)
    return len(records)
