import json
import os
import subprocess
import sys

import pytest
from samples import add_collection, load


def test_facts_query_sync_and_retrieve(address, kgvqa):
    load(
        address,
        [
            ("umbrella", "UsedFor", "rain", 2.0, "[red]Keeps[/red] :cat: \x1b[2J"),
            ("=cmd()", "IsA", "umbrella"),
        ],
    )
    add_collection(address.workspace, "street", {"136": (["umbrella"], [0] * 8)})
    found = json.loads(kgvqa("facts", "Umbrellas", "--json", on=address))
    assert [list(fact) for fact in found] == [["head", "relation", "tail", "weight", "text", "source"]] * 2
    assert "[red]Keeps[/red] :cat: \\x1b[2J" in kgvqa("facts", "umbrella", on=address)
    assert json.loads(kgvqa("facts", "umbrella", "--relation", "is a", "--json", on=address)) == found[1:]

    cypher = "MATCH (c:Concept)-[r:IsA]->() RETURN c.name AS name, r.weight AS weight"
    assert json.loads(kgvqa("query", cypher, "--json", on=address)) == [{"name": "=cmd()", "weight": 1.0}]
    assert kgvqa("query", cypher, "--csv", on=address) == "name,weight\n'=cmd(),1.0\n"
    assert kgvqa("query", cypher, on=address).split()[-2:] == ["=cmd()", "1.0"]

    kgvqa("sync", on=address)
    info = json.loads(kgvqa("info", "--json", on=address))
    assert [info[key] for key in ("concepts", "facts", "images", "captions")] == [3, 2, 1, 0]
    chosen = json.loads(kgvqa("retrieve", "street", "000000000136.jpg", "Why umbrellas?", "--json", on=address))
    assert (chosen["explicit"], chosen["implicit"], chosen["facts"]) == (["umbrella"], [], found)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (["facts", "cat"], "kgvqa ingest conceptnet"),
        (["retrieve", "coco", "1", "Why?"], "kgvqa ingest images coco"),
        (["train", "kan", "--train", "coco/train", "--run", "kan"], "kgvqa ingest questions coco/train"),
        (["forget", "source", "mine"], "does not exist"),
        (["forget", "run", "kan"], "does not exist"),
        (["ask", "photo.jpg", "Why?", "--run", "kan"], "kgvqa train kan"),
    ],
)
def test_a_missing_step_gets_one_line_that_names_it(kgvqa, workspace, line, advice):
    (message,) = kgvqa(*line, fails=True).splitlines()
    assert advice in message
    assert not workspace.folder.exists()


def test_a_newer_workspace_is_refused(kgvqa, workspace):
    workspace.create()
    (workspace.folder / "kgvqa-workspace.json").write_text('{"format": 99}')
    assert "has format 99" in kgvqa("info", fails=True)


def test_another_programs_folders_are_left_alone(kgvqa, workspace):
    (theirs := workspace.folder / "runs" / "first").mkdir(parents=True)
    assert "is no workspace" in kgvqa("forget", "run", "first", fails=True)
    assert theirs.exists()


def test_facts_never_come_from_a_concept_that_only_looks_alike(embedded, kgvqa):
    load(embedded, [("glass", "MadeOf", "sand"), ("glasses", "UsedFor", "reading"), ("c", "IsA", "letter")])
    assert kgvqa("facts", "glasses", "--relation", "MadeOf", "--json") == kgvqa("facts", "c++", "--json") == "[]\n"


def test_an_export_does_not_replace_a_pipe(embedded, kgvqa, tmp_path):
    load(embedded, [("cat", "IsA", "pet")])
    os.mkfifo(pipe := tmp_path / "pipe")
    assert "no ordinary file" in kgvqa("export", "facts", pipe, "--overwrite", fails=True)
    assert pipe.is_fifo()


def test_graph_commands_do_not_import_torch(embedded):
    load(embedded, [("cat", "IsA", "pet")])
    command = [sys.executable, "-X", "importtime", "-m", "kgvqa", "--workspace", embedded.workspace.folder]
    for line in (["facts", "cat"], ["info"]):
        imports = subprocess.run([*command, *line], capture_output=True, text=True, check=True).stderr
        assert " ladybug" in imports
        assert " torch" not in imports


def test_a_name_that_is_no_text_is_named(address, kgvqa):
    load(address, [("cat", "IsA", "pet")])
    assert "Mend that text" in kgvqa("facts", "caf\udce9", on=address, fails=True)
