"""A small workspace with earlier data, and every command that writes to it."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import USES, add_toy_world, edge, empty_server, load, run_command, tiny_detector

from kgvqa.graph import GraphAddress
from kgvqa.workspace import Workspace

TRAIN = "--train toy/train --preset tiny --run new"
COMMANDS = {
    "conceptnet": "ingest conceptnet {}/dump.csv",
    "facts": "ingest facts {}/facts.csv",
    "images": "ingest images new {0}/photos --detector {0}/detector --vocabulary {0}/names.txt --input-size 64",
    "features": "ingest features new {}/features",
    "labels": "ingest labels old {}/labels.jsonl",
    "captions": "ingest captions old {}/captions.json",
    "questions": "ingest questions new {}/questions.csv",
    "forget-source": "forget source old",
    "forget-fact": "forget fact old0 IsA kind0",
    "forget-collection": "forget collection old",
    "forget-split": "forget split toy/val",
    "forget-run": "forget run old",
    "kan": f"train kan {TRAIN} --epochs 6 --word-vectors {{}}/glove.txt",
    "coin": f"train coin {TRAIN} --epochs 3 --word-vectors {{}}/glove.txt --knowledge labels",
    "reasoner": f"train reasoner {TRAIN} --epochs 2",
}
ALWAYS_ON_THE_SERVER = ("facts", "captions", "forget-source")
RELATIONS = ["IsA", "HasA", "MadeOf", "PartOf"]


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    triples = [(f"new{at}", RELATIONS[at % 4], f"kind{at % 50}") for at in range(2000)]
    (folder / "dump.csv").write_text("".join(edge(r, f"/c/en/{h}", f"/c/en/{t}", weight=2) for h, r, t in triples))
    (folder / "facts.csv").write_text("head,relation,tail\n" + "".join(f"{h},{r},{t}\n" for h, r, t in triples))
    (folder / "questions.csv").write_text("image,question,answer\n" + "".join(f"{at},Why?,no\n" for at in range(2000)))
    (folder / "labels.jsonl").write_text("".join(f'{{"image": {at}, "labels": ["pen"]}}\n' for at in range(200)))
    (folder / "old.jsonl").write_text("".join(f'{{"image": {at}, "labels": ["cup"]}}\n' for at in range(100)))
    results = [{"img_name": at, "captions": ["a cup", f"cup {at}"]} for at in range(100)]
    (folder / "captions.json").write_text(json.dumps({"results": results}))
    (folder / "names.txt").write_text("\n".join(USES))
    for kind in ("features", "photos"):
        (folder / kind).mkdir()
    for at in range(24):
        np.savez(folder / "features" / f"{at}.npz", x=rng.random((3, 512)), bbox=rng.random((3, 4)))
        Image.fromarray(rng.integers(255, size=(40, 50, 3), dtype=np.uint8)).save(folder / "photos" / f"{at}.png")
    tiny_detector(folder / "detector")
    return folder


def add_facts(address):
    load(address, [(thing, "UsedFor", use) for thing, use in USES.items()] + [("cup", "IsA", "container")])
    load(address, [(f"old{at}", RELATIONS[at % 4], f"kind{at % 50}") for at in range(500)], "old")


@pytest.fixture(scope="session")
def earlier(tmp_path_factory, inputs):
    address = GraphAddress(workspace := Workspace(tmp_path_factory.mktemp("earlier")))
    glove = shutil.move(add_toy_world(address), inputs)
    add_facts(address)
    run_command(workspace, "ingest", "labels", "old", inputs / "old.jsonl")
    run_command(workspace, *f"train kan {TRAIN} --run old --epochs 1 --word-vectors".split(), glove)
    return workspace.folder


@dataclass
class Trial:
    address: GraphAddress
    line: list[str]
    earlier: Path

    def reset(self):
        """The cache stays, whatever has befallen it."""
        workspace = self.address.workspace
        for part in workspace.folder.glob("*/"):
            if part != workspace.cache:
                shutil.rmtree(part)
        shutil.copytree(self.earlier, workspace.folder, dirs_exist_ok=True)
        if self.address.server:
            shutil.rmtree(workspace.graph_path.parent)
            empty_server(self.address)
            add_facts(self.address)
            run_command(workspace, "sync", "old", on=self.address)


@pytest.fixture(params=COMMANDS)
def trial(request, address, inputs, earlier):
    if address.server and request.param not in ALWAYS_ON_THE_SERVER and "KGVQA_MISHAPS" not in os.environ:
        pytest.skip("It is tried on Neo4j only with KGVQA_MISHAPS.")
    return Trial(address, COMMANDS[request.param].format(inputs).split(), earlier)
