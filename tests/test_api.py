import pickle

import pytest
from samples import load

import kgvqa


@pytest.fixture
def client(workspace):
    return kgvqa.open(workspace.folder)


def test_facts_are_added_read_and_forgotten(address):
    client = kgvqa.open(address.workspace.folder, address.server)
    assert client.add_facts([("Cup", "made by", "Acme"), ("cup", "IsA", "thing", 2.5, "A cup is a thing")]) == 2
    assert client.add_facts([("cup", "MadeBy", "acme")]) == 0
    assert [(fact.text, fact.source) for fact in client.facts("cups")] == [
        ("A cup is a thing", "own"),
        ("cup made by acme", "own"),
    ]
    assert client.forget_fact("cup", "is a", "thing") == 1
    assert client.facts("cup", "IsA") == []


@pytest.mark.parametrize(
    "facts",
    [
        [],
        ["cup"],
        ("cup", "IsA", "mug"),
        [("cup", "IsA", "")],
        [("a", "?", "b")],
        [("a", "b", "c", "1,500")],
        [("a", "b", "c", 1, float("nan"))],
    ],
)
def test_what_is_no_fact_is_refused_and_leaves_nothing(client, workspace, facts):
    with pytest.raises(kgvqa.InputError):
        client.add_facts(facts)
    assert not workspace.folder.exists()


def test_a_query_keeps_whole_numbers_whole(client, embedded):
    load(embedded, [("cup", "IsA", "mug")])
    table = client.query("UNWIND [9007199254740993, null] AS n RETURN n, 'x' AS text")
    assert (table["n"][0], table["n"].isna().tolist(), list(table.columns)) == (
        9007199254740993,
        [False, True],
        ["n", "text"],
    )
    assert client.query("MATCH (c:Concept {name: 'absent'}) RETURN c.name AS name").shape == (0, 1)


@pytest.mark.usefixtures("world")
def test_a_retriever_and_an_answer_cross_to_another_process(client):
    retriever, asked = client.retriever("ours", facts=3), (["facts:cup"], ["What is the spoon made of?"])
    found = retriever(*asked)
    assert found == pickle.loads(pickle.dumps(retriever))(*asked)
    assert [fact.tail for fact in found[0].facts][:1] == ["steel"]
    answer = client.ask("facts:cup", "What is the spoon made of?", "ours")
    assert pickle.loads(pickle.dumps(answer)) == answer
    assert client.subgraph("facts:blank", "What is it?").edge_index.shape == (2, 0)


@pytest.mark.usefixtures("world")
@pytest.mark.parametrize(
    ("photo", "question", "settings"),
    [
        (".", "Why?", {}),
        ("x" * 300, "Why?", {}),
        ("facts:cup", "Why\udcff?", {}),
        ("facts:cup", "???", {}),
        ("facts:cup", "Why?", {"objects": 2}),
    ],
)
def test_bad_input_is_an_input_error(client, photo, question, settings):
    with pytest.raises(kgvqa.InputError):
        client.retrieve(photo, question, **settings)
