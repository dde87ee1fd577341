"""KGVQA_MISHAPS=20 makes these thorough. Each run of them draws the same shares of each command."""

import os
import random
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from mishaps import Outcomes, contents, run_apart
from neo4j_server import free_port, running_server
from samples import load, summary

from kgvqa.errors import GraphError
from kgvqa.graph import GraphAddress
from kgvqa.workspace import Workspace

pytestmark = pytest.mark.slow
TIMES = int(os.environ.get("KGVQA_MISHAPS", 1))


def shares(trial):
    """One from each of as many equal stretches."""
    draw = random.Random(" ".join(trial.line[:2]))
    return [(at + draw.random()) / TIMES for at in range(TIMES)]


def assert_one_line(log, *advice):
    said = log.read_text()
    assert "Traceback" not in said
    assert any(each in said.splitlines()[-1] for each in advice), said


def test_a_kill(trial, tmp_path):
    outcomes = Outcomes(trial, tmp_path / "log")
    for share in shares(trial):
        trial.reset()
        run_apart(trial.address, trial.line, outcomes.log, kill_after=share * outcomes.seconds)
        outcomes.check_and_repeat()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("Filling a disk needs the right to mount a small one.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(trial, small_disk, tmp_path):
    trial.address = GraphAddress(Workspace(small_disk / "workspace"), trial.address.server)
    outcomes, filler = Outcomes(trial, tmp_path / "log"), small_disk / "filler"
    free_after = shutil.disk_usage(small_disk).free
    for share in shares(trial):
        trial.reset()
        free = shutil.disk_usage(small_disk).free
        filler.write_bytes(bytes(free - int(share * max(free - free_after, 20_000))))
        if run_apart(trial.address, trial.line, outcomes.log)[0]:
            assert_one_line(outcomes.log, "The disk is full")
            run_apart(trial.address, trial.line, outcomes.log, heedless=True)
        filler.unlink()
        outcomes.check_and_repeat()


@contextmanager
def relay(server, budget):
    """Another way to the server, which breaks for good once `budget[0]` messages have gone to it."""

    def pump(source, sink, cost):
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and budget[0] > 0:
                budget[0] -= cost
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while client := door.accept()[0]:
                upstream = socket.create_connection(("127.0.0.1", int(server.rpartition(":")[2])))
                for ends in ((client, upstream, 1), (upstream, client, 0)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as door:
        threading.Thread(target=accept, daemon=True).start()
        yield f"bolt://127.0.0.1:{door.getsockname()[1]}"
        door.shutdown(socket.SHUT_RDWR)


@pytest.mark.neo4j
@pytest.mark.parametrize("address", ["server"], indirect=True)
def test_losing_the_server(trial, tmp_path):
    outcomes, plenty = Outcomes(trial, tmp_path / "log"), 10**6

    def run_with(messages):
        trial.reset()
        with relay(trial.address.server, budget := [messages]) as way:
            return run_apart(trial.address, trial.line, outcomes.log, server=way)[0], messages - budget[0]

    _, needed = run_with(plenty)
    for share in shares(trial) if needed else []:
        if run_with(int(share * needed))[0]:
            assert_one_line(outcomes.log, "Cannot reach Neo4j")
        outcomes.check_and_repeat()


@pytest.mark.neo4j
@pytest.mark.usefixtures("neo4j_server")  # It skips where there is no Java.
def test_a_server_that_is_killed_in_a_load(workspace, inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", password := "a password")
    address = GraphAddress(workspace, f"neo4j://127.0.0.1:{(port := free_port())}")
    line, log = ["ingest", "facts", str(inputs / "facts.csv")], tmp_path / "log"

    def kill_once_facts_arrive():
        with suppress(GraphError):
            while not summary(address).sources.get("facts"):
                pass
        server.kill()

    with running_server(tmp_path / "neo4j", port, password) as server:
        load(address, [("cat", "IsA", "pet")])
        before, _ = contents(address)
        threading.Thread(target=kill_once_facts_arrive, daemon=True).start()
        assert run_apart(address, line, log)[0] == 1
        assert_one_line(log, "Cannot reach Neo4j")
    with running_server(tmp_path / "neo4j", port, password):
        now, unfinished = contents(address)
        assert (now["source", "test"], unfinished) == (before["source", "test"], {("source", "facts")})
        assert not run_apart(address, line, log)[0]
        assert summary(address).sources == {"facts": 2000, "test": 1}
