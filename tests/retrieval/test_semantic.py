import json

import numpy as np
import pytest
from samples import add_collection, asked, load

from kgvqa import embeddings
from kgvqa.caching import Cache
from kgvqa.embeddings import Embedder
from kgvqa.retrieval import semantic
from kgvqa.retrieval.settings import DEFAULT_ENCODER, RetrievalSettings

FACTS = [
    ("umbrella", "IsA", "device", 9.0),
    ("umbrella", "AtLocation", "closet", 8.0),
    ("umbrella", "UsedFor", "keeping dry in the rain", 0.5),
    ("trumpet", "AtLocation", "jazz club"),
    ("monitor", "UsedFor", "showing text"),
    ("cat", "CapableOf", "purring"),
    ("kite", "CapableOf", "flying"),
    ("indoor", "Antonym", "outdoor"),
    ("image", "Synonym", "picture"),
]


def retrieve(address, *question, facts=10, **more):
    (found,) = semantic.retrieve(
        address, [asked(*question, **more)], RetrievalSettings(retriever="semantic", facts=facts)
    )
    return found


@pytest.mark.usefixtures("warm")
def test_the_question_outranks_the_weight(address):
    load(address, FACTS)
    for question, tail in {
        "How does it help in wet weather?": "keeping dry in the rain",
        "Where is it stored?": "closet",
    }.items():
        assert [fact.tail for fact in retrieve(address, question, "umbrella", facts=1).facts] == [tail]


@pytest.mark.usefixtures("warm")
def test_labels_their_parts_captions_and_the_question_all_link(embedded):
    load(embedded, FACTS)
    labels = ["tv or monitor", "egyptian cat", "museum/indoor", "umbrellas"]
    found = retrieve(
        embedded, "Is the umbrella in this image from the jazz clubs?", *labels, captions=["two red kites"]
    )
    assert (found.explicit, found.implicit) == (["umbrella"], ["monitor"])
    assert (found.phrases, found.without_facts) == (
        ["cat", "indoor", "kite", "jazz club"],
        ["egyptian cat", "museum/indoor"],
    )
    assert {fact.triple for fact in found.facts} == {fact[:3] for fact in FACTS[:8]}
    assert retrieve(embedded, "What is it?").facts == []


def test_only_what_an_edit_adds_is_embedded_again(embedded, kgvqa, workspace, monkeypatch):
    def tails():
        line = ["retrieve", "home", "1", "What colour is it?", "--retriever", "semantic", "--json"]
        return [fact["tail"] for fact in json.loads(kgvqa(*line))["facts"]]

    load(embedded, FACTS)
    add_collection(workspace, "home", {"1": (["umbrella"], [0] * 8)}, kind="imported")
    before, encoded, encode = tails(), [], embeddings.encode
    monkeypatch.setattr(embeddings, "encode", lambda name, texts: encoded.extend(texts) or encode(name, texts))
    load(embedded, [("umbrella", "IsA", "bright colour")], "mine")
    assert tails() == ["bright colour", *before]
    kgvqa("forget", "source", "mine")
    assert (tails(), encoded) == (before, ["bright colour"])


def test_an_embedding_is_the_same_new_cached_alone_and_in_company(tmp_path, monkeypatch):
    texts = ["a cat", "null", "", 'it\'s "quoted" \\ ü', "a cat", "word " * 500, "nul\0byte"]
    new, at_hand = (Embedder(DEFAULT_ENCODER, tmp_path)(texts) for _ in range(2))
    assert np.array_equal(new, at_hand)
    embeddings._at_hand.cache_clear()
    monkeypatch.setattr(embeddings, "TEXTS_AT_HAND", 4)
    for order in ([0, 1], [2, 1], [5, 6], [0, 3], list(range(7))):
        assert np.array_equal(Embedder(DEFAULT_ENCODER, tmp_path)([texts[at] for at in order]), new[order])
    np.testing.assert_allclose(Embedder(DEFAULT_ENCODER, tmp_path / "other")(texts[:1])[0], new[4], atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(new, axis=1), 1, atol=1e-3)


def test_a_damaged_cache_says_that_it_can_go(tmp_path):
    (cache := Cache(tmp_path, "embeddings", "model")).path.write_text("no database")
    with pytest.raises(OSError, match=r"embeddings-.*safe to delete"):
        cache.get(["cat"])
