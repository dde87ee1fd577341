import pytest
from samples import load, summary

from kgvqa.errors import GraphError, InputError
from kgvqa.graph.guard import checked_statement
from kgvqa.graph.query import QueryLimits, run_query


def rows(address, cypher, **limits):
    return run_query(address, cypher, QueryLimits(**limits)).rows


@pytest.mark.parametrize(
    "cypher",
    [
        "",
        "CREATE (:Concept {name: 'x'})",
        "match (c) detach delete c",
        "MATCH (c) SET c.name = 'x'",
        "MATCH (c) SET`c`.name = 'x'",
        "MATCH (c)/**/DELETE/**/c",
        "MATCH (c)\u00a0DELETE\u00a0c",
        "WITH 1 AS x MERGE (:Concept {name: 'x'})",
        "WITH 1 AS x INSERT (:Concept)",
        "MATCH (c) WHERE c.x = 1DELETE c",
        "MATCH (c) WHERE c.x = 1. DELETE c",
        "MATCH (c) WHERE c.x = 0x1FDELETE c",
        "MATCH (c) // a comment\rDELETE c",
        "MATCH (c) WHERE c.name = '\\\\' DELETE c //'",
        "MATCH (c) WHERE c.name = '\\u0027 DELETE c //'",
        "RETURN 1; CHECKPOINT",
        "RETURN 'unclosed",
        "LOAD FROM 'notes.csv' RETURN *",
        "WITH 1 AS x LOAD FROM 'notes.csv' RETURN *",
        "WITH 1 AS x LOAD CSV FROM 'file:///notes.csv' AS row RETURN row",
        "COPY (MATCH (c) RETURN c) TO 'notes.csv'",
        "EXPORT DATABASE 'copy'",
        "INSTALL httpfs",
        "LOAD EXTENSION httpfs",
        "ATTACH 'other' AS other (dbtype lbug)",
        "EXPLAIN MATCH (c) RETURN c",
        "CALL timeout=0",
        "CALL read_csv_serial('notes.csv') RETURN *",
        "CALL { CREATE (:X) } RETURN 1",
        "MATCH (c) CALL db.labels() YIELD label RETURN label",
        "RETURN apoc.cypher.runFirstColumnSingle('...', {})",
        "RETURN `apoc.version`()",
        "RETURN apoc . date . format(1)",
    ],
)
def test_anything_but_reading_is_refused(cypher):
    with pytest.raises(InputError):
        checked_statement(cypher)


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (c:Concept {name: 'create; delete'}) RETURN c.name AS `set`",
        'MATCH (c)-[:IsA*1..3]->(p) WHERE c.name = "it\'s // no comment" RETURN p.copy, {load: 1.5e3}',
        "MATCH (c)-[:Use|Set]->(:Copy) RETURN duration.between(date(), date())",
        "WITH [1] AS x RETURN x[0..size(x)]",
        "MATCH (c) CALL (c) { MATCH (c)--(o) RETURN count(o) AS n } RETURN n",
    ],
)
def test_reading_is_admitted_unchanged(cypher):
    assert checked_statement(f"/* SET */ {cypher}; // DELETE") == cypher


def test_values_have_one_shape_on_both_engines(address):
    load(address, [("cat", "IsA", "pet", 2.0, "Cats are pets")])
    cat, pet = {"name": "cat"}, {"name": "pet"}
    fact = {"type": "IsA", "weight": 2.0, "text": "Cats are pets", "source": "test"}
    cypher = "MATCH p = (h:Concept)-[r:IsA]->() RETURN h, r, p, type(r), [h.name], date('2020-01-02'), null, sum(2)"
    path = {"nodes": [cat, pet], "relationships": [fact]}
    assert rows(address, cypher) == [[cat, fact, path, "IsA", ["cat"], "2020-01-02", None, 2]]


def test_a_refusal_leaves_graph_and_files_alone(address, tmp_path):
    load(address, [("cat", "IsA", "pet")])
    notes = tmp_path / "notes.csv"
    notes.write_text("mine")
    for cypher in ("MATCH (c) DETACH DELETE c", f"COPY (MATCH (c:Concept) RETURN c.name) TO '{notes}'"):
        with pytest.raises(InputError, match="only reads"):
            rows(address, cypher)
    with pytest.raises(GraphError, match="refused the statement"):
        rows(address, "MATCH (c RETURN c")
    assert (summary(address).facts, notes.read_text()) == (1, "mine")


def test_a_long_statement_arrives_and_no_column_is_lost(embedded):
    assert rows(embedded, f"RETURN size('{'a' * 90_000}')") == [[90_000]]
    with pytest.raises(GraphError, match="one name"):
        rows(embedded, "RETURN 1 AS a, 2 AS a")


def test_the_row_limit(address):
    assert len(rows(address, "UNWIND range(1, 5) AS n RETURN n", rows=5)) == 5
    with pytest.raises(GraphError, match="more than 5 rows"):
        rows(address, "UNWIND range(1, 6) AS n RETURN n", rows=5)


def test_the_time_limit(address):
    load(address, [(f"a{number}", "IsA", f"b{number}") for number in range(2000)])
    endless = (
        "MATCH (a:Concept), (b:Concept), (c:Concept) WHERE size(a.name) + size(b.name) < size(c.name) RETURN count(*)"
    )
    with pytest.raises(GraphError, match=r"stopped after 0\.5 s"):
        rows(address, endless, seconds=0.5)
    assert load(address, [("cat", "IsA", "pet")]).added == 1


def test_the_memory_limit(address):
    with pytest.raises(GraphError, match="stopped at 300 MB"):
        rows(address, "RETURN range(1, 20000000)", megabytes=300, seconds=120)
