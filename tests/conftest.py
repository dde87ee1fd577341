import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from neo4j_server import free_port, running_server
from samples import add_fact_world, empty_server, run_command

from kgvqa.graph import GraphAddress
from kgvqa.workspace import Workspace

PASSWORD = 'a "test" pass\\word hunter7'


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    logins = [f"{kind}_{part}" for kind in ("NEO4J", "KGVQA_WEB") for part in ("USERNAME", "PASSWORD")]
    for name in ("KGVQA_GRAPH", "KGVQA_WORKSPACE", *logins):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    if not os.environ.get("CI") and not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("Neo4j needs Java and Maven. In CI this is a failure.")
    port = free_port()
    with running_server(tmp_path_factory.mktemp("neo4j"), port, PASSWORD):
        yield f"neo4j://127.0.0.1:{port}"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def embedded(workspace):
    return GraphAddress(workspace)


@pytest.fixture
def server(workspace, neo4j_server, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", PASSWORD)
    address = GraphAddress(workspace, neo4j_server)
    yield address
    monkeypatch.setenv("NEO4J_PASSWORD", PASSWORD)
    empty_server(address)


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.neo4j)])
def address(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def kgvqa(workspace):
    return partial(run_command, workspace)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """For the tests of what lies above the caches, so that names and photos are not processed again for each."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def warm(workspace, shared_cache):
    workspace.create()
    workspace.cache.symlink_to(shared_cache)


@pytest.fixture(scope="session")
def trained_world(tmp_path_factory, shared_cache):
    workspace = Workspace(tmp_path_factory.mktemp("world"))
    add_fact_world(GraphAddress(workspace))
    workspace.cache.symlink_to(shared_cache)
    run_command(workspace, "train", "reasoner", "--train", "facts/train", "--preset", "tiny", "--run", "ours")
    return workspace.folder


@pytest.fixture
def world(workspace, trained_world):
    """A copy of `add_fact_world`, with a reasoner called `ours`."""
    shutil.copytree(trained_world, workspace.folder, symlinks=True)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("KGVQA_DATA"):
        pytest.skip("KGVQA_DATA does not name a folder of real data.")
    return Path(os.environ["KGVQA_DATA"])
