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
    engine = graph.engine
    graph.mark_sync(collection, finished=False)
    with progress("Writing images", len(names), "images") as bar:
        for step in in_batches(names, IMAGES_A_STEP):
            images = {image_node_key(collection, name): record(name) for name in step}
            rows = [
                {"key": key, "name": image.name, "width": image.width, "height": image.height}
                for key, image in images.items()
            ]
            engine.run(statements.WRITE_IMAGES, rows=rows, collection=collection)
            _replace_depictions(engine, images)
            _replace_captions(engine, {key: its.captions for key, its in images.items() if its.captions is not None})
            bar.update(len(step))
    engine.delete(statements.ORPHANS_MATCH)
    graph.mark_sync(collection, finished=True)


def _replace_depictions(engine: Engine, images: dict[str, ImageRecord]) -> None:
    for keys in in_batches(list(images), NAMES_A_STATEMENT):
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


def _replace_captions(engine: Engine, captions: dict[str, list[Caption]]) -> None:
    for keys in in_batches(list(captions), NAMES_A_STATEMENT):
        engine.delete(statements.CAPTIONS_MATCH, names=keys)
    engine.delete(statements.LOOSE_CAPTIONS_MATCH)  # Left by an interruption between the next two steps.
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
