"""Real processes under torchrun, on one machine."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from neo4j_server import free_port
from PIL import Image
from safetensors.torch import load_file
from samples import USES, add_toy_world, load, summary, tiny_detector

from kgvqa.workspace.split import Split

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_thread():
    """As in torchrun's processes. More would sum in another order, which Adam magnifies."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def torchrun(address, *line, machines=1, fails=False):
    """Two processes in all. Returns stdout, or with `fails` stderr."""
    meeting = (
        f"--nnodes {machines} --nproc-per-node {2 // machines} --master-addr 127.0.0.1 --master-port {free_port()}"
    )
    graph = ["--graph", address.server] if address.server else []
    command = ["-m", "--", "kgvqa", "--workspace", address.workspace.folder, *graph, *map(str, line)]
    launchers = [
        subprocess.Popen(
            [sys.executable, "-m", "torch.distributed.run", *meeting.split(), "--node-rank", str(rank), *command],
            env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(machines)
    ]
    output, errors = map("".join, zip(*(each.communicate(timeout=300) for each in launchers), strict=True))
    assert [bool(each.returncode) for each in launchers] == [fails] * machines, errors
    return errors if fails else output


def weights(workspace, run):
    return load_file(workspace.run_folder(run) / "weights.safetensors")


@pytest.mark.parametrize(
    ("address", "model", "machines"),
    [pytest.param("server", "kan", 2, marks=pytest.mark.neo4j), ("embedded", "coin --knowledge labels", 1)],
    indirect=["address"],
)
def test_two_processes_give_the_weights_and_scores_of_one(address, kgvqa, workspace, model, machines):
    """With dropout, a last batch of one question, and 79 questions to score."""
    glove = add_toy_world(address)
    for name, count in (("toy/train", 65), ("toy/val", 79)):
        Split(name, "toy", workspace.split(name).questions[:count]).write(workspace.split_path(name))
    line = f"train {model} --train toy/train --val toy/val --held-out 0 --epochs 3 --precision fp32 --json".split()
    alone = json.loads(kgvqa(*line, "--word-vectors", glove, "--run", "one", on=address))
    shared = json.loads(torchrun(address, *line, "--word-vectors", glove, "--run", "two", machines=machines))
    assert_same_weights(workspace)
    assert [each["loss"] for each in shared["history"]] == pytest.approx(
        [each["loss"] for each in alone["history"]], 1e-3
    )
    assert shared["val"] == json.loads(kgvqa("evaluate", "two", "toy/val", "--precision", "fp32", "--json", on=address))
    assert len(shared["val"]["per_question"]) == 79


def assert_same_weights(workspace):
    torch.testing.assert_close(weights(workspace, "two"), weights(workspace, "one"), atol=1e-4, rtol=0)


@pytest.mark.usefixtures("world")
@pytest.mark.parametrize("knowledge", ["graph", "none"])
def test_two_processes_train_the_reasoner_of_one(embedded, kgvqa, workspace, knowledge):
    line = f"train reasoner --train facts/train --val facts/val --preset tiny --knowledge {knowledge} --json".split()
    kgvqa(*line, "--run", "one")
    shared = json.loads(torchrun(embedded, *line, "--run", "two"))
    assert_same_weights(workspace)
    assert shared["val"] == json.loads(kgvqa("evaluate", "two", "facts/val", "--json"))


def test_two_processes_detect_each_photo_once(embedded, kgvqa, workspace, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for at, pixels in enumerate(np.random.default_rng(0).integers(255, size=(13, 40, 50, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(photos / f"{at}.png")
    (names := tmp_path / "names.txt").write_text("\n".join(USES))
    options = [photos, "--detector", tiny_detector(tmp_path / "detector"), "--vocabulary", names, "--input-size", 64]
    kgvqa("ingest", "images", "one", *options)
    assert json.loads(torchrun(embedded, "ingest", "images", "two", *options, "--json"))["detected"] == 13
    one, two = map(workspace.collection, ("one", "two"))
    assert (two.images(), summary(embedded).images) == (one.images(), 26)
    for image in one.images():
        np.testing.assert_allclose(two.features_and_boxes(image)[0], one.features_and_boxes(image)[0], atol=0.05)


def test_a_refusal_ends_every_process(embedded):
    load(embedded, [("cat", "IsA", "pet")])
    errors = torchrun(embedded, "train", "kan", "--train", "absent", "--run", "kan", fails=True)
    assert "Error: Workspace" in errors
    assert "has no split 'absent'" in errors
