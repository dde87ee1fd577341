import json
import os
import tarfile
from pathlib import Path

import pytest
from samples import run_command

from kgvqa.workspace import Workspace


def assert_holds(found, stored):
    """Later versions may add keys, and other processors round differently."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(stored, abs=0.011, rel=0.01) if isinstance(stored, float) else stored)


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path, shared_cache, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    (workspace := Workspace("workspace")).cache.symlink_to(shared_cache)
    return workspace


def test_a_stored_workspace_gives_what_it_gave_and_takes_more(stored):
    for line, result in json.loads(Path("results.json").read_text()):
        assert_holds(json.loads(run_command(stored, *line, "--json")), result)
    assert run_command(stored, "forget", "source", "mine") == "Forgot 1 facts of mine.\n"
    assert run_command(stored, "sync") == "Collection toy: 100 images written.\n"


def test_a_newer_run_is_refused_by_name(stored):
    path = stored.run_folder("kan") / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    for line in (["evaluate", "kan", "toy/val"], ["compare", "kan"]):
        assert "Run 'kan' has format 99" in run_command(stored, *line, fails=True)


@pytest.mark.parametrize(
    "name",
    [
        *("collections/toy/00000001.parquet", "collections/toy/00000001.npy", "splits/toy/val.parquet"),
        *("runs/kan/weights.safetensors", "runs/kan/trained-on.parquet", "runs/kan/run.json", "graph/graph.lbdb"),
    ],
)
def test_a_file_that_was_cut_off_is_named(stored, name):
    os.truncate(path := stored.folder / name, path.stat().st_size // 2)
    (message,) = run_command(stored, "evaluate", "kan", "toy/val", fails=True).splitlines()
    assert name in message
