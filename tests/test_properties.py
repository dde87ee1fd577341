"""Generated inputs. The seed is fixed, so every run tries the same."""

import gzip
import json
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import edge, empty_server, load

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress, forgetting
from kgvqa.ingest.captions import read_captions
from kgvqa.ingest.conceptnet import read_conceptnet
from kgvqa.ingest.facts import read_facts
from kgvqa.ingest.labels import read_labels
from kgvqa.ingest.question_files import read_questions
from kgvqa.tables import write_table
from kgvqa.text import concept_name, image_key, words
from kgvqa.workspace import Workspace

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

AWKWARD = [
    "null",
    "NaN",
    "u.s.a.",
    "o'clock",
    '12"',
    "a`b",
    "=1+1",
    "'=x",
    "<b>",
    "a,b;c|d",
    "\\",
    ".*",
    "İ",
    "ß",
    "猫",
]
names = (st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["C"]), max_size=12)).filter(concept_name)
relations = st.sampled_from(["IsA", "is a", "image", "Größe", "made `by`", "Order"])
facts = st.lists(st.tuples(names, relations, names, st.sampled_from([1.0, 2.5, -1.0, 1e-7])), min_size=1, max_size=8)


@seeded
@given(st.text(), names)
def test_a_name_is_normal_after_one_pass_however_it_was_written(text, name):
    assert concept_name(concept_name(text)) == concept_name(text)
    assert concept_name(f" {unicodedata.normalize('NFD', name).replace(' ', '_')}\t") == concept_name(name)
    assert words(" ".join(words(text))) == words(text)


@seeded
@given(st.integers(0, 10**12 - 1), st.sampled_from(["{}", "{}.JPG", "{:012}.jpg", "val/COCO_val2014_{:012}.jpg"]))
def test_every_spelling_of_an_image_is_its_number(number, spelling):
    assert image_key(spelling.format(number)) == image_key(number) == image_key(float(number)) == str(number)


@seeded
@given(facts, st.sampled_from("\t,;|"), st.sampled_from(["utf-8", "utf-8-sig"]), st.sampled_from([open, gzip.open]))
def test_a_written_table_reads_back(tmp_path, rows, separator, encoding, opener):
    with opener(path := tmp_path / "facts", "wt", encoding=encoding, newline="") as stream:
        write_table(stream, ["Head", "Relation", "Tail", "Weight"], rows, separator)
    read = [tuple(row.values())[:4] for row in read_facts(path)["facts"].to_pylist()]
    assert read == [(concept_name(head), relation, concept_name(tail), weight) for head, relation, tail, weight in rows]


@seeded
@given(st.lists(names, min_size=1, max_size=5))
def test_labels_are_the_same_from_a_table_and_from_json(tmp_path, labels):
    with (table := tmp_path / "labels.csv").open("w", newline="", encoding="utf-8") as stream:
        write_table(stream, ["image", "label"], [(7, label) for label in labels], ",")
    (lines := tmp_path / "labels.jsonl").write_text(json.dumps({"image": "7.jpg", "labels": labels}))
    assert read_labels([table]) == read_labels([lines])
    assert [label.name for label in read_labels([table])["7"]] == list(map(concept_name, labels))


@seeded
@given(st.lists(names.filter(lambda name: "/" not in name), min_size=1, max_size=5))
def test_the_dumps_quick_reader_names_concepts_as_the_normaliser_does(tmp_path, terms):
    lines = (edge("IsA", f"/c/en/{term.replace(' ', '_')}/n", "/c/en/a_long_other_thing") for term in terms)
    (path := tmp_path / "dump.csv").write_text("".join(lines), encoding="utf-8")
    assert read_conceptnet(path)["head"].to_pylist() == list(map(concept_name, terms))


READERS = {
    "facts": (read_facts, {"1": {"e1_label": "cat", "e1": "/c/en/cat", "r": "IsA", "e2_label": "pet", "score": 1}}),
    "labels": (lambda path: read_labels([path]), {"image": 1, "labels": ["cat"], "scores": [1], "attributes": ["x"]}),
    "densecap": (
        lambda path: read_captions([path], set()),
        {"opt": {"image_size": 7}, "results": [{"img_name": 1, "captions": ["a"], "boxes": [[1, 2, 3, 4]]}]},
    ),
    "regions": (
        lambda path: read_captions([path], set()),
        [{"id": 1, "regions": [{"phrase": "a", "x": 1, "y": 1, "width": 1, "height": 1}]}],
    ),
    "questions": (
        lambda path: read_questions([path], set()),
        [{"id": 1, "image": 1, "question": "Why?", "answers": ["a"], "choices": ["a"], "correct_choice_idx": 0}],
    ),
}
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


def damaged(value):
    """The value with another in place of it, or of one of its parts."""
    if not isinstance(value, dict | list):
        return values
    parts = dict(enumerate(value)) if isinstance(value, list) else value

    def with_other(key):
        rebuild = dict if isinstance(value, dict) else lambda changed: list(changed.values())
        return damaged(parts[key]).map(lambda other: rebuild(parts | {key: other}))

    return st.one_of(values, *map(with_other, parts))


@pytest.mark.parametrize("kind", READERS)
@seeded
@given(st.data())
def test_a_damaged_file_is_read_or_named(tmp_path, kind, data):
    (read, whole), path = READERS[kind], tmp_path / "file.json"
    path.write_text(json.dumps(whole))
    assert read(path)
    path.write_text(json.dumps(data.draw(damaged(whole))))
    try:
        said = read(path) and str(path)
    except InputError as error:
        said = str(error)
    assert str(path) in said or "These files hold no" in said


@pytest.mark.neo4j
@settings(seeded, max_examples=8)
@given(st.lists(st.tuples(st.sampled_from("ab"), facts, st.booleans()), min_size=1, max_size=3))
def test_both_engines_hold_the_same_after_the_same_edits(server, tmp_path_factory, edits):
    def result(address):
        named = set()
        for source, rows, forget_one in edits:
            rows = [(concept_name(head), relation, concept_name(tail), weight) for head, relation, tail, weight in rows]
            load(address, rows, source)
            named |= {end for head, _, tail, _ in rows for end in (head, tail)}
            if forget_one:
                with address.open("write") as graph:
                    forgetting.forget_fact(graph, *rows[0][:3], source)
        with address.open() as graph:
            return graph.summary(), list(graph.assertions()), {name: graph.facts_about(name) for name in named}

    empty_server(server)
    assert result(server) == result(GraphAddress(Workspace(tmp_path_factory.mktemp("embedded"))))
