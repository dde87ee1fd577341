"""What both engines must do alike."""

import random
import threading

import pytest
from samples import add_collection, facts_about, load, summary

from kgvqa.errors import GraphError, InputError
from kgvqa.graph import Fact, forgetting, statements
from kgvqa.graph.query import QueryLimits, run_query
from kgvqa.ingest.sync import sync_collection

AWKWARD = [
    "null",
    "nan",
    "u.s.a.",
    "c++",
    "it's",
    'say "hi"',
    "a`b",
    "back\\slash",
    "\\\\",
    ".*",
    "a|b",
    "[1,2]",
]
AWKWARD += ["'}) detach delete (c) //", "<b>bold</b>", "$names", "crème", "日本", "😀", "\uff5e", "007", "{}"]


def test_an_empty_graph_reads_as_empty(address):
    held = summary(address)
    assert (held.concepts, held.facts, held.images, held.captions) == (0, 0, 0, 0)
    assert facts_about(address, "cat") == []
    assert not address.workspace.folder.exists()


def test_facts_come_from_both_ends_by_weight_and_then_by_triple(address):
    rows = [("cat", "IsA", "pet", 2.0), ("kitten", "IsA", "cat", 2.0), ("cat", "HasA", "tail", 2.0)]
    load(address, [*rows, ("cat", "CapableOf", "purr", 3.5, "Cats purr"), ("dog", "IsA", "pet", 9.0)])
    assert facts_about(address, "cat") == [
        Fact("cat", "CapableOf", "purr", 3.5, "Cats purr", "test"),
        Fact("cat", "HasA", "tail", 2.0, "cat has tail", "test"),
        Fact("cat", "IsA", "pet", 2.0, "cat is a type of pet", "test"),
        Fact("kitten", "IsA", "cat", 2.0, "kitten is a type of cat", "test"),
    ]
    assert [fact.tail for fact in facts_about(address, "cat", ["has a", "MadeOf"])] == ["tail"]


def test_random_graphs_give_what_a_plain_computation_gives(address):
    rng = random.Random(1)
    names = AWKWARD + [f"thing {number}" for number in range(20)]
    strongest = {}
    for source in ("b", "a", "c"):
        triples = {(rng.choice(names), rng.choice(["IsA", "Order", "Größe"]), rng.choice(names)) for _ in range(300)}
        rows = [(*triple, rng.choice([1.0, 1.0, 2.5]), f"by {source}") for triple in sorted(triples)]
        load(address, rows, source)
        for *triple, weight, _ in rows:
            strongest[tuple(triple)] = min(strongest.get(tuple(triple), (0, "")), (-weight, source))
    ranked = sorted(strongest, key=lambda triple: (strongest[triple][0], triple))
    with address.open() as graph:
        near = graph.around(names + [f"absent {number}" for number in range(2500)])
    assert {name: near.facts(near.about(name)) for name in names} == {
        name: [
            Fact(*triple, -strongest[triple][0], f"by {strongest[triple][1]}", strongest[triple][1])
            for triple in ranked
            if name in (triple[0], triple[2])
        ]
        for name in names
    }


def test_loading_twice_changes_nothing_and_a_new_weight_is_taken(address):
    rows = [("cat", "IsA", "pet", 1.0), ("cat", "IsA", "pet", 3.0), ("dog", "IsA", "pet", 1.0)]
    assert load(address, rows).added == 2
    before = summary(address)
    again = load(address, rows)
    assert (again.added, again.updated, again.unchanged, summary(address)) == (0, 0, 2, before)
    load(address, rows, "other")
    edited = load(address, [("cat", "IsA", "pet", 5.0, "New"), ("cow", "IsA", "pet")])
    assert (edited.added, edited.updated, edited.unchanged) == (1, 1, 0)
    with address.open() as graph:
        held = [(fact.head, fact.weight, fact.source) for fact in graph.assertions()]
    assert held == [
        ("cat", 3, "other"),
        ("cat", 5, "test"),
        ("cow", 1, "test"),
        ("dog", 1, "other"),
        ("dog", 1, "test"),
    ]


def test_spellings_of_a_relation_are_one_type_and_any_name_is_legal(address):
    load(
        address,
        [("a", name, f"b{at}") for at, name in enumerate(["is a", "isa", "IS_A", "made by", "MADEBY"])],
    )
    others = [
        "madeby",
        "image",
        "Concept",
        "depicts",
        "has caption",
        "match",
        "3d",
        "x`]->() //",
        "webchild/fast",
    ]
    load(address, [("a", name, "c") for name in others], "later")
    assert summary(address).relations == {"IsA": 3, "MadeBy": 3} | dict.fromkeys(
        ["3d", "Concept", "Depicts", "HasCaption", "Image", "Match", "WebchildFast", "X"], 1
    )
    assert facts_about(address, "c", ["IMAGE"]) == [Fact("a", "Image", "c", 1.0, "a image c", "later")]


def test_forgetting_a_source_keeps_the_others_assertions(address):
    load(address, [("cat", "IsA", "pet", 1.0)], "one")
    load(address, [("cat", "IsA", "pet", 4.0), ("cat", "HasA", "tail")], "two")
    assert [(fact.tail, fact.source) for fact in facts_about(address, "cat")] == [
        ("pet", "two"),
        ("tail", "two"),
    ]
    with address.open("write") as graph:
        assert forgetting.forget_source(graph, "two") == 2
        with pytest.raises(InputError, match="no source 'two'"):
            forgetting.forget_source(graph, "two")
    assert [(fact.tail, fact.source) for fact in facts_about(address, "cat")] == [("pet", "one")]
    assert summary(address).concepts == 2


def test_a_relation_keeps_its_spelling_after_its_last_fact(address):
    load(address, [("cat", "livesin", "house")])
    with address.open("write") as graph:
        forgetting.forget_fact(graph, "cat", "livesin", "house")
    assert facts_about(address, "cat", ["lives in"]) == []
    load(address, [("cat", "lives in", "house")])
    assert summary(address).relations == {"Livesin": 1}


def test_forgetting_one_fact(address):
    for source in ("one", "two", "three"):
        load(address, [("cat", "IsA", "pet"), ("pet", "IsA", "cat")], source)
    with address.open("write") as graph:
        assert forgetting.forget_fact(graph, "Cat", "is a", "pet", "one") == 1
        assert forgetting.forget_fact(graph, "cat", "IsA", "pet") == 2
        with pytest.raises(InputError, match="no fact"):
            forgetting.forget_fact(graph, "cat", "IsA", "pet")
    assert [fact.head for fact in facts_about(address, "cat")] == ["pet"]


def test_an_interrupted_load_is_refused_until_it_is_repeated(address, monkeypatch):
    rows = [("cat", "HasA", "tail"), ("cat", "IsA", "pet")]
    with address.open() as graph:
        engine, prepare = type(graph.engine), type(graph.engine).adding_facts

    def interrupt_at_the_second(self, relation):
        if relation == "IsA":
            raise KeyboardInterrupt
        return prepare(self, relation)

    with monkeypatch.context() as patch:
        patch.setattr(engine, "adding_facts", interrupt_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            load(address, rows)
    with pytest.raises(GraphError, match="'test' is incomplete"):
        facts_about(address, "cat")
    assert load(address, rows).added == 1
    assert len(facts_about(address, "cat")) == 2


def test_writers_side_by_side_add_each_fact_once(address):
    rows = [(f"thing {number}", "IsA", "thing") for number in range(3000)]
    load(address, [("a", "IsA", "b")], "first")
    added = []
    writers = [threading.Thread(target=lambda: added.append(load(address, rows).added)) for _ in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert (sorted(added), summary(address).sources["test"]) == ([0, 0, 3000], 3000)


def test_images_depict_their_concepts_and_follow_a_later_sync(address):
    labels = ["knives", "knife", "television,tv", "gizmo"]
    collection = add_collection(address.workspace, "home", {"a/1": (labels, [0] * 32), "empty": ([], [])})
    depicted = "MATCH (i:Image)-[d:DEPICTS]->(c) RETURN i.key, i.width, c.name, d.count, d.score ORDER BY c.name"
    with address.open("write") as graph:
        sync_collection(graph, collection)
    load(address, [("knife", "UsedFor", "cutting"), ("tv", "UsedFor", "news")])
    with address.open("write") as graph:
        sync_collection(graph, collection)
    assert run_query(address, depicted, QueryLimits()).rows == [
        ["home:a/1", 40, "gizmo", 1, 0.5],
        ["home:a/1", 40, "knife", 2, 0.5],
        ["home:a/1", 40, "tv", 1, 0.5],
    ]
    assert (summary(address).images, summary(address).concepts, summary(address).facts) == (2, 5, 2)
    with address.open("write") as graph:
        assert forgetting.forget_images(graph, "home") == 2
    assert (summary(address).images, summary(address).concepts, summary(address).facts) == (0, 4, 2)


def test_a_fact_that_another_program_added_bare_is_read(address):
    load(address, [("cat", "IsA", "pet"), ("dog", "HasA", "tail")])
    with address.open("write") as graph:
        graph.engine.run("MATCH (h:Concept {name: 'cat'}), (t:Concept {name: 'tail'}) CREATE (h)-[:HasA]->(t)")
    assert facts_about(address, "cat")[0] == Fact("cat", "HasA", "tail", 1.0, "cat has tail", "")


def test_a_newer_format_is_refused(address):
    with address.open("write") as graph:
        graph.engine.run(statements.WRITE_FORMAT, version=99)
    with pytest.raises(InputError, match="format 99"):
        summary(address)


def test_the_state_holds_until_any_program_changes_the_graph(address):
    def state_and_sources():
        with address.open() as graph:
            return graph.engine.state, graph.own_sources()

    load(address, [("cup", "IsA", "container")], "first")
    before = state_and_sources()
    assert before[0] is not None
    assert state_and_sources() == before
    for source in ("other", "third"):
        with address._engine("write") as engine:
            engine.run("MATCH (:Concept)-[r:IsA]->(:Concept) SET r.source = $source", source=source)
        assert state_and_sources()[1] == [source]
