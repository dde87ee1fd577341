import numpy as np
import pytest
from samples import load

from kgvqa.errors import GraphError, InputError
from kgvqa.retrieval.paper import mentioned_labels, retrieve
from kgvqa.retrieval.settings import RetrievalSettings
from kgvqa.workspace.regions import seen_objects, sure_labels

FACTS = [
    ("umbrella", "UsedFor", "rain", 5.0),
    ("parasol", "IsA", "umbrella", 4.0),
    ("umbrella", "AtLocation", "closet", 3.0),
    ("umbrella", "Antonym", "sun", 9.0),
    ("bird", "AtLocation", "tree", 2.0),
    *((name, "IsA", "thing") for name in ("car", "sky", "road", "bus")),
]
LABELS = ["gizmo"] * 4 + ["tree"] * 3 + ["bird"] * 2 + ["sky", "road", "car", "bus", "umbrella"] + ["bus"] * 5
OBJECTS = seen_objects(
    sure_labels(LABELS, np.float32([0.5] * 9 + [0.9, 0.5, 0.5, 0.2, 0.2] + [0.05] * 5), None, min_score=0.1)
)


def retrieved(address, question, **settings):
    with address.open() as graph:
        return retrieve(graph, [(question, OBJECTS)], RetrievalSettings(**settings))[0]


def test_explicit_objects_come_first_then_by_count_score_and_name(address):
    load(address, FACTS)
    found = retrieved(address, "Why are they holding umbrellas?")
    assert (found.explicit, found.implicit) == (["umbrella"], ["tree", "bird", "sky", "car"])
    assert found.without_facts == ["gizmo"]
    assert [fact.triple for fact in found.facts] == [FACTS[at][:3] for at in (0, 1, 4, 6, 5)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"facts_per_object": 3}, [0, 1, 2]),
        ({"relations": "all"}, [3, 0]),
        ({"relations": ["at location"]}, [2]),
        ({"direction": "out"}, [0, 2]),
        ({"direction": "in"}, [1]),
    ],
)
def test_settings(embedded, settings, expected):
    load(embedded, FACTS)
    found = retrieved(embedded, "Is the umbrella near a tree?", objects=1, **settings)
    assert [fact.triple for fact in found.facts] == [FACTS[at][:3] for at in expected]


def test_an_empty_graph_and_a_mistyped_relation_are_errors(embedded):
    with pytest.raises(GraphError, match="holds no facts"):
        retrieved(embedded, "Why?")
    load(embedded, FACTS)
    with pytest.raises(InputError, match="no relation 'UsdFor'"):
        retrieved(embedded, "Why?", relations=["IsA", "UsdFor"])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Are the hot dogs for the people?", ["hot dog", "person"]),
        ("Is the dog's hot dog hot?", ["dog", "hot dog"]),
        ("What is on TV?", ["television,tv"]),
        ("Whose T-shirts and knives?", ["t shirt", "knife"]),
        ("Is one ski broken?", ["skis"]),
        ("Does he wear glasses?", ["glasses"]),
        ("Is the glass full?", ["glass"]),
        ("Is the doghouse short?", []),
    ],
)
def test_mentions(question, expected):
    labels = [
        "dog",
        "hot dog",
        "person",
        "television,tv",
        "t shirt",
        "knife",
        "skis",
        "glass",
        "glasses",
        "shorts",
    ]
    assert mentioned_labels(question, labels) == expected


def test_a_split_takes_no_more_statements_than_one_question(address, monkeypatch):
    load(address, FACTS)
    asked, ran, found = [(f"Is the {label} there?", OBJECTS) for label in LABELS] * 50, [], []
    with address.open("write") as graph:  # A writer remembers nothing.
        render = graph.engine.render
        monkeypatch.setattr(graph.engine, "render", lambda *parts: ran.append(len(found)) or render(*parts))
        for questions in (asked[-1:], asked):
            found.append(retrieve(graph, questions, RetrievalSettings())[-1])
    assert found[0] == found[1]
    assert 0 < ran.count(1) == ran.count(0)
