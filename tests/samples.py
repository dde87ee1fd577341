"""Small, made-up inputs that several tests share."""

import json
import random

import numpy as np
import pyarrow as pa

from kgvqa.graph.loading import FACTS, load_facts
from kgvqa.workspace.collection import Collection, PhotoFile
from kgvqa.workspace.regions import Extractor, Regions
from kgvqa.workspace.split import Question, Split

USES = {"knife": "cutting", "umbrella": "rain", "bed": "sleeping", "pen": "writing"}
COLOURS = ["red", "green", "blue", "white"]


def load(address, rows, source="test"):
    """Each row is a head, relation and tail, then perhaps a weight and a text."""
    filled = [dict(zip(FACTS.names, (*row, *(1.0, None)[len(row) - 3 :]), strict=True)) for row in rows]
    with address.open("load") as graph:
        (report,) = load_facts(graph, {source: pa.Table.from_pylist(filled, FACTS)}, "facts.tsv")
    return report


def facts_about(address, concept, relations=None):
    with address.open() as graph:
        return graph.facts_about([concept], relations).get(concept, [])


def summary(address):
    with address.open() as graph:
        return graph.summary()


def add_collection(workspace, name, images, **extractor):
    """`images` maps each key to its regions' labels and features."""
    settings = {"model": "made-up", "weights_digest": "0", "input_size": 32, "regions": 3, "min_score": 0.1}
    extractor = Extractor(**settings | {"feature_size": 8, "vocabulary": list(USES)} | extractor)
    workspace.create()
    collection = Collection.create(workspace.collection_folder(name), extractor)
    found = []
    for image, (labels, features) in images.items():
        boxes = np.tile(np.float32([1, 2, 30, 20]), (len(labels), 1))
        scores = np.full(len(labels), 0.5, np.float32)
        regions = Regions(40, 30, boxes, labels, scores, np.float16(features).reshape(len(labels), 8))
        found.append((PhotoFile(image, f"{image}.jpg", image), regions))
    collection.append(found)
    return collection


def add_toy_world(address):
    """A photo's colour shows only in its features, and its object's use only in the graph."""
    rng, images, questions = random.Random(0), {}, []
    for image in map(str, range(100)):
        thing, colour, regions = rng.choice(list(USES)), rng.randrange(4), rng.randint(1, 3)
        features = [[(at == colour) + rng.gauss(0, 0.05) for at in range(8)] for _ in range(regions)]
        images[image] = [thing] * regions, features
        questions.append(Question(f"{image}0", image, "What colour is it?", [COLOURS[colour]] * 10, "colour"))
        questions.append(Question(f"{image}1", image, "What is it for?", [USES[thing]] * 10, "use"))
    workspace = address.workspace
    add_collection(workspace, "toy", images)
    for name, part in {"toy/train": questions[:120], "toy/val": questions[120:]}.items():
        Split(name, "toy", part).write(workspace.split_path(name))
    load(address, [(thing, "UsedFor", use) for thing, use in USES.items()])
    words = ["what", "colour", "is", "it", "for", "used", *USES, *USES.values(), *COLOURS]
    glove = workspace.folder / "glove.txt"
    glove.write_text("".join(f"{word} {' '.join(str(rng.gauss(0, 0.5)) for _ in range(12))}\n" for word in words))
    return glove


def edge(relation, start, end, **details):
    """A line of ConceptNet's dump."""
    return f"/a/[]\t/r/{relation}\t{start}\t{end}\t{json.dumps(details, ensure_ascii=False)}\n"
