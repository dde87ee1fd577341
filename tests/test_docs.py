import json
import re
from pathlib import Path

from samples import add_collection, load

DOCS = Path(__file__).parent.parent / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_cypher_examples(address, kgvqa):
    load(address, [("giraffe", "AtLocation", "zoo", 4.0), ("knife", "UsedFor", "cutting")])
    add_collection(address.workspace, "home", {"1": (["knife"], [0] * 8)})
    kgvqa("sync", on=address)
    assert [json.loads(kgvqa("query", cypher, "--json", on=address)) for cypher in examples("graph.md", "cypher")] == [
        [{"place": "zoo", "weight": 4.0}],
        [{"photo": "home:1", "object": "knife"}],
        [{"relation": "AtLocation", "facts": 1}],
    ]


def test_the_facts_example(kgvqa, tmp_path):
    (table := tmp_path / "shop.csv").write_text(*examples("formats.md", "csv"))
    kgvqa("ingest", "facts", table)
    texts = [fact["text"] for fact in json.loads(kgvqa("facts", "espresso cup", "--json"))]
    assert texts == ["Acme makes our espresso cups", "espresso cup is a type of cup"]
