"""Several programs on one graph or workspace."""

import json
import os
import subprocess
import sys

import neo4j
import pytest
from samples import USES, add_toy_world, load, run_command

import kgvqa as library
from kgvqa.train.loop import Trainer
from kgvqa.workspace import Workspace


def elsewhere(address, *line):
    graph = ["--graph", address.server] if address.server else []
    command = [sys.executable, "-m", "kgvqa", "--workspace", address.workspace.folder, *graph, *map(str, line)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_writer_beside_a_training_run(address, kgvqa, workspace, monkeypatch):
    line = ["train", "kan", "--train", "toy/train", "--preset", "tiny", "--epochs", 2]
    line += ["--word-vectors", add_toy_world(address)]
    kgvqa(*line, "--run", "undisturbed", on=address)
    save, others = Trainer._save, []

    def save_and_disturb(trainer):
        save(trainer)
        if not others:
            others.append(elsewhere(address, "forget", "fact", "pen", "UsedFor", "writing"))
            others.append(elsewhere(address, "forget", "run", "disturbed"))

    monkeypatch.setattr(Trainer, "_save", save_and_disturb)
    kgvqa(*line, "--run", "disturbed", on=address)
    assert [each.stdout + each.stderr for each in others] == [
        "Forgot the fact.\n",
        "Error: Another kgvqa command is writing run 'disturbed'. Wait for it.\n",
    ]
    one, other = (workspace.run_folder(name) / "weights.safetensors" for name in workspace.run_names())
    assert one.read_bytes() == other.read_bytes()


def test_a_second_writer_of_a_collection_is_told_to_wait(kgvqa, workspace, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("image,label\n1,cat\n")
    with workspace.writing("collection", "home"):
        assert "is writing collection 'home'" in kgvqa("ingest", "labels", "home", labels, fails=True)
    assert json.loads(kgvqa("ingest", "labels", "home", labels, "--json"))["images"] == 1


@pytest.fixture
def uses(address, kgvqa):
    """What a long-lived client, such as the page's, cites for a pen."""
    glove = add_toy_world(address)
    line = ["train", "kan", "--train", "toy/train", "--preset", "tiny", "--epochs", 1, "--word-vectors", glove]
    kgvqa(*line, "--run", "kan", on=address)
    client, toy = library.open(address.workspace.folder, address.server), address.workspace.collection("toy")
    pen = next(image for image in toy.images() if toy.labels(image)[0].name == "pen")

    def cited():
        return {fact.tail for fact in client.ask(f"toy:{pen}", "What is it for?", "kan").facts}

    assert cited() == cited() == {USES["pen"]}
    return cited


def test_an_answer_follows_another_process(address, uses, tmp_path):
    (table := tmp_path / "more.csv").write_text("head,relation,tail\npen,UsedFor,drawing\n")
    assert not elsewhere(address, "ingest", "facts", table).returncode
    assert uses() == {"writing", "drawing"}
    assert not elsewhere(address, "forget", "source", "more").returncode
    assert uses() == {"writing"}


@pytest.mark.neo4j
@pytest.mark.parametrize("address", ["server"], indirect=True)
def test_an_answer_follows_an_edit_in_neo4j_or_from_another_workspace(address, uses, tmp_path):
    with neo4j.GraphDatabase.driver(address.server, auth=("neo4j", os.environ["NEO4J_PASSWORD"])) as driver:
        driver.execute_query("MATCH (c:Concept {name: 'writing'}) SET c.name = 'signing'")
    assert uses() == {"signing"}
    load(address, [("pen", "MadeOf", "steel")])
    run_command(Workspace(tmp_path / "other"), "forget", "fact", "pen", "UsedFor", "signing", on=address)
    assert uses() == {"steel"}


@pytest.mark.neo4j
def test_the_password_is_in_no_file_and_no_message(server, kgvqa, workspace):
    line = ["train", "kan", "--train", "toy/train", "--preset", "tiny", "--epochs", 1, "--run", "kan", "--json"]
    said = kgvqa(*line, "--word-vectors", add_toy_world(server), on=server) + kgvqa("info", "--json", on=server)
    said += kgvqa("query", "RETURN nonsense", on=server, fails=True)
    stored = b"".join(path.read_bytes() for path in workspace.folder.rglob("*") if path.is_file())
    plain_part = os.environ["NEO4J_PASSWORD"].split()[-1]  # The rest might be stored escaped.
    assert plain_part.encode() not in stored + said.encode()
