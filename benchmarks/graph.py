"""Reading the dump, loading its facts, and fetching the paper's facts for a whole split."""

import gzip
import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import ladybug
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from neo4j_server import free_port, java, running_server

from benchmarks.bench import TRAIN, Bench
from benchmarks.measuring import Cost, Row, measured, seconds_of
from kgvqa.batching import many_objects
from kgvqa.graph import GraphAddress
from kgvqa.graph.loading import load_facts
from kgvqa.ingest.conceptnet import read_conceptnet
from kgvqa.retrieval import paper
from kgvqa.retrieval.settings import PAPER_RELATIONS, RetrievalSettings
from kgvqa.workspace import Workspace
from kgvqa.workspace.regions import SeenObject

PASSWORD = "benchmark"
SAMPLE = 60  # Questions for the loop of queries.

LOAD_CSV = """LOAD CSV WITH HEADERS FROM 'file:///{0}.csv' AS row CALL (row) {{
  MERGE (h:Concept {{name: row.head}}) MERGE (t:Concept {{name: row.tail}})
  MERGE (h)-[r:{0} {{source: row.source}}]->(t) SET r.weight = toFloat(row.weight), r.text = row.text
}} IN TRANSACTIONS OF 10000 ROWS"""
HEAVIEST = f"""MATCH (c:Concept {{name: $name}})-[r:{"|".join(PAPER_RELATIONS)}]-(other:Concept)
RETURN other.name, type(r), r.weight, r.text ORDER BY r.weight DESC LIMIT 2"""


def our_reading(dump: Path) -> float:
    return seconds_of(lambda: read_conceptnet(dump))


def line_loop(dump: Path) -> float:
    started, facts = time.perf_counter(), []
    with gzip.open(dump, "rt", encoding="utf-8") as lines:
        for line in lines:
            _, relation, start, end, details = line.split("\t")
            if start.startswith("/c/en/") and end.startswith("/c/en/"):
                about, ends = json.loads(details), [uri.split("/")[3].replace("_", " ") for uri in (start, end)]
                facts.append((*ends, relation, about["weight"], about.get("surfaceText")))
    return time.perf_counter() - started


def our_load(facts: Path, workspace: Path, server: str | None = None) -> float:
    table, started = pq.read_table(facts), time.perf_counter()
    with GraphAddress(Workspace(workspace), server).open("write") as graph:
        load_facts(graph, {"conceptnet": table}, facts.name)
        if server:
            graph.engine.run("CALL db.awaitIndexes(3600)")
    return time.perf_counter() - started


def _prepared(facts: Path) -> tuple[pa.Table, dict[str, pa.Table]]:
    """The concepts, and each relation's rows as they are stored. The baselines get these for nothing."""
    table = pq.read_table(facts)
    text = pc.coalesce(table["text"], pc.binary_join_element_wise(table["head"], "is related to", table["tail"], " "))
    rows = pa.table({name: table[name] for name in ("head", "tail", "weight")} | {"text": text})
    rows = rows.append_column("source", pa.repeat("conceptnet", len(rows)))
    names = pc.unique(pa.chunked_array([*table["head"].chunks, *table["tail"].chunks]))
    relations = pc.unique(table["relation"]).to_pylist()
    return pa.table({"name": names}), {
        relation.removeprefix("/r/"): rows.filter(pc.equal(table["relation"], relation)) for relation in relations
    }


def bare_copy(folder: Path, relations: list[str]) -> float:
    started = time.perf_counter()
    with closing(ladybug.Database(folder / "bare.lbdb")) as database, closing(ladybug.Connection(database)) as bare:
        bare.execute("CREATE NODE TABLE Concept(name STRING PRIMARY KEY)")
        bare.execute(f"COPY Concept FROM '{folder}/Concept.parquet'")
        for name in relations:
            bare.execute(f"CREATE REL TABLE {name}(FROM Concept TO Concept, weight DOUBLE, text STRING, source STRING)")
            bare.execute(f"COPY {name} FROM '{folder}/{name}.parquet'")
    return time.perf_counter() - started


def load_csv(folder: Path, server: str, relations: list[str]) -> float:
    with GraphAddress(Workspace(folder), server).open("write") as graph:  # That makes the index on names.
        return seconds_of(lambda: [graph.engine.run(LOAD_CSV.format(name)) for name in relations])


def admin_import(home: Path, relations: list[str]) -> float:
    """Into a stopped server, whose database it replaces."""
    files = home / "import"
    (files / "nodes.header").write_text("name:ID\n")
    (files / "edges.header").write_text(":START_ID,:END_ID,weight:double,text,source\n")
    line = [*java(), "org.neo4j.cli.AdminTool", "database", "import", "full", "neo4j", "--overwrite-destination"]
    line += [f"--nodes=Concept={files}/nodes.header,{files}/Concept.rows"]
    line += [f"--relationships={name}={files}/edges.header,{files}/{name}.rows" for name in relations]
    environment = os.environ | {"NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")}
    return seconds_of(lambda: subprocess.run(line, cwd=home, env=environment, check=True, capture_output=True))


@contextmanager
def _server(home: Path) -> Iterator[str]:
    os.environ["NEO4J_PASSWORD"] = PASSWORD
    with running_server(home, port := free_port(), PASSWORD, csv=True):
        yield f"neo4j://127.0.0.1:{port}"


@many_objects()
def _asked(workspace: Workspace) -> list[tuple[str, list[SeenObject]]]:
    split = workspace.split(TRAIN)
    objects = cache(workspace.collection(split.collection).objects)
    return [(question.text, objects(question.image)) for question in split.questions]


def our_retrieval(folder: Path, server: str | None) -> float:
    asked, started = _asked(Workspace(folder)), time.perf_counter()
    with GraphAddress(Workspace(folder), server).open() as graph:
        paper.retrieve(graph, asked, RetrievalSettings())
    return time.perf_counter() - started


def query_loop(folder: Path, server: str | None, by_label: bool) -> float:
    """Scaled up from a sample. With a cache by label, each label's one query is timed, and counts once."""
    asked, choosing, querying = _asked(Workspace(folder)), 0.0, 0.0
    seen: set[str] = set()
    sample = asked[::20] if by_label else random.Random(0).sample(asked, SAMPLE)
    with GraphAddress(Workspace(folder), server).open() as graph:
        graph.engine.run(HEAVIEST, name="")  # The plan is made once.
        for question, objects in sample:
            started, labels = time.perf_counter(), [each.label for each in objects]
            chosen = list(dict.fromkeys(paper.mentioned_labels(question, labels) + labels))[: RetrievalSettings.objects]
            choosing += time.perf_counter() - started
            for label in set(chosen) - seen if by_label else chosen:
                started = time.perf_counter()
                graph.engine.run(HEAVIEST, name=label)
                querying += time.perf_counter() - started
            seen.update(chosen)
    scale = len(asked) / len(sample)
    return choosing * scale + querying * (1 if by_label else scale)


def _retrieval_rows(bench: Bench, server: str | None) -> Iterator[Row]:
    work = f"the paper's facts for {bench.questions:,} questions, {'Neo4j' if server else 'embedded'}"
    ours = measured(our_retrieval, bench.workspace(), server)
    yield Row(work, ours, measured(query_loop, bench.workspace(), server, False), "a query an object")
    yield Row(work, ours, measured(query_loop, bench.workspace(), server, True), "the same, cached by label")


def reading_rows(bench: Bench) -> Iterator[Row]:
    ours, baseline = (measured(read, bench.dump()) for read in (our_reading, line_loop))
    yield Row("reading the dump", ours, baseline, "a `gzip.open` line loop")


def embedded_rows(bench: Bench) -> Iterator[Row]:
    concepts, relations = _prepared(bench.facts())
    with bench.scratch() as folder:
        for name, rows in (relations | {"Concept": concepts}).items():
            pq.write_table(rows, folder / f"{name}.parquet")
        ours = measured(our_load, bench.facts(), folder / "ours")
        yield Row("loading its facts, embedded", ours, measured(bare_copy, folder, list(relations)), "bare `COPY`")
    yield from _retrieval_rows(bench, None)


def neo4j_rows(bench: Bench) -> Iterator[Row]:
    """Each load has a new server. Memory is the client's."""
    concepts, relations = _prepared(bench.facts())
    work = "loading its facts, Neo4j"
    with bench.scratch() as folder:
        with _server(folder / "ours") as server:
            ours: Cost = measured(our_load, bench.facts(), folder, server)
            yield from _retrieval_rows(bench, server)
        (files := folder / "plain" / "import").mkdir(parents=True)
        for name, rows in (relations | {"Concept": concepts}).items():
            pyarrow.csv.write_csv(rows, files / f"{name}.csv")
            pyarrow.csv.write_csv(rows, files / f"{name}.rows", pyarrow.csv.WriteOptions(include_header=False))
        with _server(files.parent) as server:
            yield Row(work, ours, measured(load_csv, folder, server, list(relations)), "`LOAD CSV` with `MERGE`")
        yield Row(work, ours, measured(admin_import, files.parent, list(relations)), "`neo4j-admin import`")
