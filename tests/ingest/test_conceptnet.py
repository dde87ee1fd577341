import gzip
import json

import pytest
from samples import edge, summary

from kgvqa.errors import InputError
from kgvqa.ingest import conceptnet

DUMP = "".join(
    [
        edge("IsA", "/c/en/ice_cream/n/wn/food", "/c/en/dessert/n", weight=2.0),
        edge(
            "IsA",
            "/c/en/ice_cream",
            "/c/en/dessert",
            weight=1.0,
            surfaceText='*[[Ice cream]] is a "[[dessert]]"',
        ),
        edge("AtLocation", "/c/en/ice_cream", "/c/en/café", weight=0.5, surfaceText=None, sources=[{"a": 1}]),
        edge("Synonym", "/c/en/ice_cream/n", "/c/en/ice_cream/v", weight=1.0),
        edge("Synonym", "/c/en/ice_cream", "/c/fr/glace", weight=1.0),
        edge("Synonym", "/c/enm/ice", "/c/en/ice_cream", weight=1.0),
        edge("ExternalURL", "/c/en/ice_cream", "http://example.org/c/en/ice", weight=1.0),
        edge("RelatedTo", "/c/en/", "/c/en/ice_cream", weight=1.0),
        edge("dbpedia/genre", "/c/en/null", "/c/en/nan", weight=1),
    ]
).encode()


@pytest.mark.parametrize(
    "content", [DUMP, gzip.compress(DUMP), DUMP.replace(b"\n", b"\r\n\r\n")], ids=["plain", "gz", "crlf"]
)
def test_english_edges_are_merged_and_worded(address, kgvqa, tmp_path, content):
    (dump := tmp_path / "assertions.csv").write_bytes(content)
    assert "3 facts added" in kgvqa("ingest", "conceptnet", dump, on=address)
    assert "0 facts added, 0 updated, 3 unchanged" in kgvqa("ingest", "conceptnet", dump, on=address)
    with address.open() as graph:
        assert [(*fact.triple, fact.weight, fact.text) for fact in graph.assertions("conceptnet")] == [
            ("ice cream", "AtLocation", "café", 0.5, "you are likely to find ice cream in café"),
            ("null", "DbpediaGenre", "nan", 1.0, "null belongs to the genre nan"),
            ("ice cream", "IsA", "dessert", 2.0, 'Ice cream is a "dessert"'),
        ]


def test_rows_across_many_blocks_all_arrive(tmp_path, monkeypatch):
    monkeypatch.setattr(conceptnet, "BLOCK_BYTES", 512)
    (dump := tmp_path / "dump.gz").write_bytes(gzip.compress(DUMP * 100))
    assert len(conceptnet.read_conceptnet(dump)) == 400


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(DUMP * 50)[:-30], "cut off"),
        (DUMP + b"/a/[]\t/r/IsA\t/c/en/a", "line 10: 3 tab-separated columns"),
        (DUMP + b'/a/[]\t/r/IsA\t/c/en/a\t/c/en/b\t{"weig', "line 10: the last column"),
        (b"head,relation,tail\n", "ingest facts"),
        (edge("IsA", "/c/fr/chat", "/c/fr/animal").encode(), "no edge between two English"),
        (b"", "Is it ConceptNet"),
    ],
    ids=range(6),
)
def test_a_bad_dump_is_named(tmp_path, content, message):
    (dump := tmp_path / "dump").write_bytes(content)
    with pytest.raises(InputError, match=message):
        conceptnet.read_conceptnet(dump)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["assertions-testbuild.csv", "assertions-multilingual.csv.gz"])
def test_real_dumps_agree_with_a_line_loop(address, kgvqa, data, name):
    path, weights = data / "conceptnet" / name, {}
    for line in (gzip.open if name.endswith(".gz") else open)(path, "rt", encoding="utf-8"):
        _, relation, *ends, details = line.split("\t")
        if all(end.startswith("/c/en/") for end in ends):
            head, tail = (end.split("/")[3].replace("_", " ") for end in ends)
            key = head, relation[3:].replace("/", "").lower(), tail
            if head != tail:
                weights[key] = max(weights.get(key, 0), json.loads(details)["weight"])
    kgvqa("ingest", "conceptnet", path, on=address)
    with address.open() as graph:
        assert {(f.head, f.relation.lower(), f.tail): f.weight for f in graph.assertions()} == weights
    assert summary(address).facts == len(weights) > 50
