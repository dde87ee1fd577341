"""Small, made-up inputs that several tests share."""

import json
import random

import numpy as np
import pyarrow as pa
from click.testing import CliRunner

from kgvqa import demo
from kgvqa.cli import main
from kgvqa.graph.loading import FACTS, load_facts
from kgvqa.ingest.sync import changing
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.scenes import Scene
from kgvqa.vision.settings import DEFAULT_DETECTOR
from kgvqa.workspace.collection import Collection, PhotoFile
from kgvqa.workspace.regions import Caption, Extractor, Label, Regions
from kgvqa.workspace.split import Question, Split

USES = {"knife": "cutting", "umbrella": "rain", "bed": "sleeping", "pen": "writing"}
COLOURS = ["red", "green", "blue", "white"]


def run_command(workspace, *arguments, on=None, fails=False):
    """Returns stdout, or with `fails` stderr."""
    graph = ["--graph", on.server] if on and on.server else []
    line = ["--workspace", workspace.folder, *graph, *arguments]
    result = CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


def load(address, rows, source="test"):
    """Each row is a head, relation and tail, then perhaps a weight and a text."""
    filled = [dict(zip(FACTS.names, (*row, *(1.0, None)[len(row) - 3 :]), strict=True)) for row in rows]
    with address.open("write") as graph:
        (report,) = load_facts(graph, {source: pa.Table.from_pylist(filled, FACTS)}, "facts.tsv")
    return report


def empty_server(address):
    with address._engine("write") as engine:
        engine.delete("MATCH (x) WHERE NOT x:KgvqaLock")
        for (index,) in engine.run("SHOW INDEXES YIELD name WHERE name STARTS WITH 'kgvqa_weight_'"):
            engine.run(f"DROP INDEX `{index}`")


def tiny_detector(folder):
    """An untrained OWL-ViT, for tests of what lies around detection."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.OwlViTConfig(text_config=sizes, vision_config=sizes | {"image_size": 64}, projection_dim=16)
    transformers.OwlViTForObjectDetection(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(DEFAULT_DETECTOR).save_pretrained(folder)
    return folder


def facts_about(address, concept, relations=None):
    with address.open() as graph:
        return graph.facts_about(concept, relations)


def summary(address):
    with address.open() as graph:
        return graph.summary()


def add_collection(workspace, name, images, **extractor):
    """`images` maps each key to its regions' labels and features."""
    settings = {"model": "made-up", "weights_digest": "0", "input_size": 32, "regions": 3, "min_score": 0.1}
    extractor = Extractor(**settings | {"feature_size": 8, "vocabulary": list(USES)} | extractor)
    workspace.create()
    collection = Collection(workspace.collection_folder(name))
    collection.extractor = extractor
    found = []
    for image, (labels, features) in images.items():
        boxes = np.tile(np.float32([1, 2, 30, 20]), (len(labels), 1))
        scores = np.full(len(labels), 0.5, np.float32)
        regions = Regions(40, 30, boxes, labels, scores, np.float16(features).reshape(len(labels), 8))
        found.append((PhotoFile(image, f"{image}.jpg", image), regions))
    collection.append(found)
    collection.mark_finished()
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


QUESTIONS = {
    "UsedFor": ["What is the {} used for?", "What is this {} for?"],
    "MadeOf": ["What is the {} made of?", "What material is this {}?"],
    "AtLocation": ["Where would you find the {}?", "Where is this {} found?"],
    "CapableOf": ["What can the {} do?", "What is this {} able to do?"],
    "IsA": ["What type of thing is the {}?", "The {} is a kind of what?"],
    "HasA": ["What does the {} have?"],
    "PartOf": ["What is the {} part of?"],
}


def add_fact_world(address):
    """The demo's facts, with a question on each. No object of `facts/val` is asked about in `facts/train`."""
    workspace, rng = address.workspace, random.Random(0)
    facts = [line.split("\t")[:3] for line in demo.FACTS.read_text().splitlines() if line.count("\t") >= 2]
    facts = list(
        {(head, relation): [head, relation, tail] for head, relation, tail in facts if relation in QUESTIONS}.values()
    )
    load(address, facts)
    things = sorted({head for head, _, _ in facts})
    labels, splits = {"cup": [Label("cup"), Label("spoon")], "blank": []}, {"train": [], "val": []}
    for thing, relation, tail in facts:
        for wording in QUESTIONS[relation]:
            image = str(len(labels))
            labels[image] = list(map(Label, [thing, *rng.sample(things, 2)]))
            question = Question(image, image, wording.format(thing), [tail], supporting=[[thing, relation, tail]])
            splits["train" if things.index(thing) % 4 else "val"].append(question)
    for number, thing in enumerate(things[:30]):
        labels[f"plain{number}"] = [Label(thing)]
        question = Question(f"p{number}", f"plain{number}", f"Is there a {thing} here?", ["yes"])
        splits["train" if number % 4 else "val"].append(question)
    with changing(address, "facts") as collection:
        collection.set_labels(labels)
    for name, questions in splits.items():
        Split(f"facts/{name}", "facts", questions).write(workspace.split_path(f"facts/{name}"))


def asked(question, *labels, captions=()):
    return Asked(question, Scene(list(map(Label, labels)).copy, list(map(Caption, captions)), None))
