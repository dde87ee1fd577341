"""Write a collection's images, objects and captions into a graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from kgvqa.batching import many_objects
from kgvqa.graph import Graph, GraphAddress
from kgvqa.graph.images import ImageRecord, load_images
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Caption

if TYPE_CHECKING:  # It needs torch.
    from kgvqa.team import Team


@contextmanager
def changing(address: GraphAddress, name: str, team: "Team | None" = None) -> Iterator[Collection]:
    """The collection, locked. What the block changes in it then goes into the graph."""
    workspace = address.workspace

    def catch_up() -> None:
        with address.open("write") as graph:
            held = set(graph.images(name)) if graph.is_synced(name) else set()
            if due := collection.unfinished_images() | (set(collection.images()) - held):
                sync_collection(graph, collection, sorted(due))
        collection.mark_finished()

    address.check()
    lock = workspace.writing("collection", name)
    with team.holding(lock) if team else lock:
        collection = Collection(workspace.collection_folder(name))
        yield collection
        team.lead(catch_up) if team else catch_up()


@many_objects()
def sync_collection(graph: Graph, collection: Collection, images: Sequence[str] = ()) -> int:
    """By default all its images."""
    objects = {image: collection.objects(image) for image in images or collection.images()}
    concepts = graph.link({seen.label for found in objects.values() for seen in found})

    def record(image: str) -> ImageRecord:
        depicts: dict[str, tuple[int, float]] = {}
        for seen in objects[image]:
            count, score = depicts.get(concepts[seen.label], (0, seen.score))
            depicts[concepts[seen.label]] = (count + seen.regions, max(score, seen.score))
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
