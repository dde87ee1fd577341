"""PYTHONPATH=tests python tests/stored/store.py NAME

It stores a small workspace as today's code writes it, beside what that gives. Run it for a release with a new format,
and never change or remove an earlier one.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import load_file, save_file
from samples import add_toy_world, load, run_command

from kgvqa.graph import GraphAddress
from kgvqa.workspace import Workspace

RUNS = {"kan": "--word-vectors glove.txt --epochs 4", "coin": "--word-vectors glove.txt --epochs 4", "reasoner": ""}
COMMANDS = [
    ["info"],
    ["facts", "pen"],
    ["query", "MATCH (i:Image {key: 'toy:7'})-[r]->(n) RETURN i, r, n ORDER BY type(r)"],
    ["retrieve", "toy", "8", "What is it for?"],
    ["compare", *RUNS],
    *(["ask", "toy:7", "What is it for?", "--run", run, "--precision", "fp32"] for run in ("kan", "coin")),
    *(["evaluate", run, "toy/val", "--precision", "fp32"] for run in RUNS),
]


def fill(workspace):
    shutil.move(add_toy_world(address := GraphAddress(workspace)), ".")
    load(address, [("pen", "image", "u.s.a.", 2.5, "A sentence")], "mine")
    Path("labels.csv").write_text("image,label,score,attribute\n8,pen,0.5,red\n")
    described = [{"img_name": at, "captions": ["a red pen"], "boxes": [[1, 1, 9, 9]]} for at in range(100)]
    Path("captions.json").write_text(json.dumps({"results": described}))
    run_command(workspace, "ingest", "labels", "toy", "labels.csv")
    run_command(workspace, "ingest", "captions", "toy", "captions.json")
    for run, options in RUNS.items():
        run_command(workspace, *f"train {run} --train toy/train --preset tiny --run {run} {options}".split())
        weights = load_file(path := workspace.run_folder(run) / "weights.safetensors")
        # Rounded, they pack into a tenth of the room.
        save_file({name: ((its * 32).round() / 32).to(its.dtype) for name, its in weights.items()}, path)


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(sys.argv[1])
    with TemporaryDirectory() as folder, chdir(folder):
        fill(workspace := Workspace("workspace"))
        results = [[line, json.loads(run_command(workspace, *line, "--json"))] for line in COMMANDS]
        Path("results.json").write_text(json.dumps(results))
        shutil.rmtree(workspace.cache)
        shutil.make_archive(str(target), "xztar")
