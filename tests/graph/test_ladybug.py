import subprocess
import sys

import psutil
import pytest
from samples import facts_about, load

from kgvqa.errors import GraphError
from kgvqa.graph import ladybug_engine

HOLDER = """
import sys
from kgvqa.graph import GraphAddress
from kgvqa.workspace import Workspace
with GraphAddress(Workspace(sys.argv[1])).open(sys.argv[2]) as graph:
    if sys.argv[2] == "write":
        graph.engine.run("MATCH (c:Concept {name: 'cat'}) CREATE (c)-[:IsA]->(:Concept {name: 'hunter'})")
    print("open", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def held_by_another_process(embedded, monkeypatch):
    monkeypatch.setattr(ladybug_engine, "LOCK_WAIT_SECONDS", 0.1)
    load(embedded, [("cat", "IsA", "pet")])

    def hold(purpose):
        command = [sys.executable, "-c", HOLDER, embedded.workspace.folder, purpose]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"open\n"
        return holder

    return hold


def test_a_writer_locks_out_readers_and_its_death_frees_them(embedded, held_by_another_process):
    with held_by_another_process("write") as writer:
        with pytest.raises(GraphError, match="still holds the graph"):
            facts_about(embedded, "cat")
        writer.kill()
    assert [fact.tail for fact in facts_about(embedded, "cat")] == ["hunter", "pet"]


def test_a_reader_locks_out_writers_and_not_readers(embedded, held_by_another_process):
    with held_by_another_process("read"):
        assert len(facts_about(embedded, "cat")) == 1
        with pytest.raises(GraphError, match="still holds the graph"):
            load(embedded, [("dog", "IsA", "pet")])
    assert load(embedded, [("dog", "IsA", "pet")]).added == 1


def test_remembered_facts_take_little_room(embedded):
    load(embedded, [(f"thing {number}", "IsA", "thing") for number in range(50)])
    facts_about(embedded, "thing")
    before = psutil.Process().memory_info().vms
    assert all(facts_about(embedded, f"thing {number}") for number in range(50))
    assert psutil.Process().memory_info().vms - before < 1e9
