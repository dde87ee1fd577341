import pytest
from samples import asked

from kgvqa.embeddings import Embedder
from kgvqa.graph.neighbourhood import COLUMNS, Neighbourhood
from kgvqa.retrieval.settings import DEFAULT_ENCODER
from kgvqa.retrieval.stated import statements

FACTS = [
    ("espresso cup", "MadeBy", "acme", "mine"),
    ("spoon", "MadeBy", "zorbel", "mine"),
    ("spoon", "WashedWith", "sand", "mine"),
    ("brightco", "Sells", "spoon", "mine"),
    ("kettle", "MadeBy", "hotco", "mine"),
    ("spoon", "NotMadeOf", "gold", "mine"),
    ("dog", "TrainedBy", "alice", "mine"),
    ("dog", "TrainedBy", "carol", "mine"),
    ("table", "MadeBy", "doubtco", "mine", -1.0),
    ("spoon", "OwnedBy", "somebody", "general"),
]


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("Who makes the cup?", ["acme"]),
        ("Who made these spoons?", ["zorbel"]),
        ("What do I wash the spoon with?", ["sand"]),
        ("Who sells the spoon?", ["brightco"]),  # The answer is the head.
        ("What here is made by Acme?", ["espresso cup"]),
        ("Who makes the kettle?", ["hotco"]),  # It is named in full, though it is not in the photo.
        ("Who makes the table?", []),
        ("Who makes the piano?", []),
        ("Who makes the espresso?", []),
        ("Who trained this?", []),  # A hot dog is no dog.
        ("Who trained the dog, Alice or Bob?", ["alice"]),
        ("What is the spoon made of?", []),
        ("What is the spoon not made of?", ["gold"]),
        ("Who does not make the spoon?", []),
        ("In this photo, is the cup made by hand?", []),
        ("What is the cup made of?", []),
        ("What colour is the cup?", []),
        ("How many spoons are there?", []),
        ("Is the cup made by hand?", []),
        ("Who owns the spoon?", []),  # That fact is not the user's own.
    ],
)
def test_which_own_fact_states_the_answer(question, answers, shared_cache):
    rows = [dict(zip(["head", "relation", "tail", "source", "weight"], fact, strict=False)) for fact in FACTS]
    near = Neighbourhood(COLUMNS.empty_table().from_pylist(rows, COLUMNS), ["mine"])
    found = statements(
        near, Embedder(DEFAULT_ENCODER, shared_cache), asked(question, "espresso cup", "spoon", "table", "hot dog")
    )
    assert [near.triple(each.fact)[2 if each.forward else 0] for each in found] == answers
