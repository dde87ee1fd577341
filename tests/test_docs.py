import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import add_collection, load, run_command

from kgvqa import demo
from kgvqa.workspace import Workspace

DOCS = Path(__file__).parent.parent / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture
def graph(address, kgvqa, tmp_path):
    load(
        address, [("giraffe", "AtLocation", "zoo", 4.0), ("knife", "UsedFor", "cutting"), ("saw", "UsedFor", "cutting")]
    )
    add_collection(address.workspace, "home", {"1": (["knife"], [0] * 8)})
    (file := tmp_path / "densecap.json").write_text(
        '{"results": [{"img_name": "1.jpg", "captions": ["a sharp knife"]}]}'
    )
    kgvqa("ingest", "captions", "home", file, on=address)


@pytest.mark.usefixtures("graph")
def test_the_cypher_examples(address, kgvqa):
    assert [json.loads(kgvqa("query", cypher, "--json", on=address)) for cypher in examples("graph.md", "cypher")] == [
        [{"place": "zoo", "weight": 4.0}],
        [{"photo": "home:1", "object": "knife", "captions": ["a sharp knife"]}],
        [{"relation": "AtLocation", "facts": 1}],
        [{"object": "knife", "photos": 1, "regions": 1}],
        [{"first": "knife is used for cutting", "through": "cutting", "second": "saw is used for cutting"}],
        [{"source": "test", "facts": ["knife is used for cutting"]}],
    ]


@pytest.mark.neo4j
@pytest.mark.usefixtures("graph")
@pytest.mark.parametrize("address", ["server"], indirect=True)
def test_the_py2neo_example(address, monkeypatch, capsys):
    monkeypatch.setenv("KGVQA_GRAPH", address.server)
    exec(*examples("graph.md", "python"), {})
    assert capsys.readouterr().out == "4.0 you are likely to find giraffe in zoo\na sharp knife\n"


def test_the_facts_example(kgvqa, tmp_path):
    (table := tmp_path / "shop.csv").write_text(*examples("formats.md", "csv"))
    kgvqa("ingest", "facts", table)
    texts = [fact["text"] for fact in json.loads(kgvqa("facts", "espresso cup", "--json"))]
    assert texts == ["Acme makes our espresso cups", "espresso cup is a type of cup"]


@pytest.mark.slow
def test_the_python_examples(tmp_path, shared_cache):
    workspace = Workspace(tmp_path / "kgvqa-workspace")
    run_command(workspace, "ingest", "facts", demo.FACTS)
    workspace.cache.symlink_to(shared_cache)
    for name in ("coffee.png", "chelsea.png"):
        shutil.copy(demo.shipped_photo(name), tmp_path)
    run_command(workspace, "ingest", "images", "home", tmp_path)
    program = "\n".join(examples("python.md", "python"))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.stdout == "".join(examples("python.md", "text")), done.stderr
    assert (tmp_path / "why.png").stat().st_size > 50_000
