"""Bulk writes of images, with the concepts that they depict and their captions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from kgvqa.batching import in_batches
from kgvqa.graph import statements
from kgvqa.graph.engine import NAMES_A_STATEMENT, Engine
from kgvqa.graph.schema import DEPICTS, HAS_CAPTION, image_node_key
from kgvqa.graph.store import Graph
from kgvqa.progress import progress
from kgvqa.workspace.regions import Caption

IMAGES_A_STEP = 10_000

_CAPTIONS = pa.schema(
    {"key": pa.string(), "text": pa.string(), "score": pa.float64(), "rank": pa.int64(), "box": pa.list_(pa.float64())}
)


@dataclass(frozen=True)
class ImageRecord:
    name: str
    width: int  # 0 if it is not known
    height: int
    depicts: dict[str, tuple[int, float]]  # concept: count, score
    captions: list[Caption] | None  # None leaves the graph's own.


def load_images(graph: Graph, collection: str, names: Sequence[str], record: Callable[[str], ImageRecord]) -> None:
    """Create or update the images, and replace what they depict and their captions."""
    engine, sizes = graph.engine, graph.images(collection)
    graph.mark_sync(collection, finished=False)
    engine.delete(statements.LOOSE_CAPTIONS_MATCH)  # Left by an interruption between adding and joining them.
    with progress("Writing images", len(names), "images") as bar:
        for step in in_batches(names, IMAGES_A_STEP):
            images = {image_node_key(collection, name): record(name) for name in step}
            held = {key for key, image in images.items() if image.name in sizes}
            rows = [
                {"key": key, "collection": collection, "name": its.name, "width": its.width, "height": its.height}
                for key, its in images.items()
                if sizes.get(its.name) != (its.width, its.height)
            ]
            if new := [row for row in rows if row["key"] not in held]:
                engine.add_nodes("Image", pa.Table.from_pylist(new))
            if resized := [row for row in rows if row["key"] in held]:
                engine.run(statements.RESIZE_IMAGES, rows=resized)
            _replace_depictions(engine, images, held)
            _replace_captions(
                engine, {key: its.captions for key, its in images.items() if its.captions is not None}, held
            )
            bar.update(len(step))
    engine.delete(statements.ORPHANS_MATCH)
    graph.mark_sync(collection, finished=True)


def _replace_depictions(engine: Engine, images: dict[str, ImageRecord], held: set[str]) -> None:
    """Only those that differ, since deleting is slow."""
    stored: dict[str, dict[str, tuple[int, float]]] = {}
    for keys in in_batches(sorted(held), NAMES_A_STATEMENT):
        for key, concept, count, score in engine.run(statements.DEPICTIONS, names=keys):
            stored.setdefault(key, {})[concept] = count, score
    images = {key: image for key, image in images.items() if image.depicts != stored.get(key, {})}
    for keys in in_batches(sorted(images.keys() & stored), NAMES_A_STATEMENT):
        engine.delete(statements.DEPICTIONS_MATCH, names=keys)
    edges = pa.Table.from_pylist(
        [
            {"image": key, "concept": concept, "count": count, "score": float(score)}
            for key, image in images.items()
            for concept, (count, score) in image.depicts.items()
        ]
    )
    if len(edges):
        engine.add_concepts(pc.unique(edges["concept"]))
        sum(engine.add_edges("Image", DEPICTS, "Concept", edges))


def _replace_captions(engine: Engine, captions: dict[str, list[Caption]], held: set[str]) -> None:
    for keys in in_batches(sorted(held.intersection(captions)), NAMES_A_STATEMENT):
        engine.delete(statements.CAPTIONS_MATCH, names=keys)
    rows = [
        vars(caption) | {"image": image, "key": f"{image}#{rank}", "rank": rank}
        for image, its_captions in captions.items()
        for rank, caption in enumerate(its_captions, 1)
    ]
    if rows:
        nodes = pa.Table.from_pylist(rows, _CAPTIONS)
        engine.add_nodes("Caption", nodes)
        edges = pa.table({"image": [row["image"] for row in rows], "caption": nodes["key"]})
        sum(engine.add_edges("Image", HAS_CAPTION, "Caption", edges))
