import socket

import neo4j
import pytest
from samples import add_collection, facts_about, load, summary

from kgvqa.errors import GraphError, InputError
from kgvqa.graph import GraphAddress, forgetting, statements
from kgvqa.graph.neo4j_engine import plan_operators
from kgvqa.ingest.sync import sync_collection
from kgvqa.retrieval.paper import retrieve
from kgvqa.retrieval.settings import PAPER_RELATIONS, RetrievalSettings
from kgvqa.workspace.regions import SeenObject

pytestmark = pytest.mark.neo4j


def test_constraints_and_indexes_exist(server):
    load(server, [("cat", "IsA", "pet"), ("cup", "made by", "acme")])
    with server.open() as graph:
        unique = graph.engine.run("SHOW CONSTRAINTS YIELD labelsOrTypes, properties")
        indexes = graph.engine.run("SHOW INDEXES YIELD type, entityType, labelsOrTypes, properties")
    assert {("Concept", "name"), ("Image", "key")} <= {(label, key) for (label,), (key,) in unique}
    for expected in [
        ("LOOKUP", None, None),
        ("RANGE", ["IsA"], ["weight"]),
        ("RANGE", ["MadeBy"], ["weight"]),
    ]:
        assert expected in [(kind, *on) for kind, entity, *on in indexes if entity == "RELATIONSHIP"]


@pytest.mark.parametrize("relations", [list(PAPER_RELATIONS), ["SymbolOf"], "all"])
def test_retrieval_seeks_and_never_scans(server, monkeypatch, relations):
    common = [(f"c{number}", PAPER_RELATIONS[number % 8], f"c{number * 7 % 500}") for number in range(5000)]
    load(server, [*common, ("c1", "SymbolOf", "c2")])
    ran, run = [], neo4j.Session.run
    with server.open() as graph:
        with monkeypatch.context() as patch:
            patch.setattr(
                neo4j.Session,
                "run",
                lambda self, query, values: ran.append((str(query), values)) or run(self, query, values),
            )
            objects = [SeenObject(f"c{number}s", 1, 0.5) for number in range(300)]
            assert retrieve(graph, [("Why?", objects)], RetrievalSettings(relations=relations))[0].facts

        def operators(statement, values):
            profile = graph.engine._session.run("PROFILE " + statement, values).consume().profile
            return list(plan_operators(profile))

        linking, fetching = (operators(*statement) for statement in ran if ":Concept" in statement[0])
        for plan in (linking, fetching):
            assert sum("IndexSeek" in operator for operator in plan) == 2, plan
            assert not [operator for operator in plan if "Scan" in operator]
        assert [operator for operator in operators(statements.facts_of_type("IsA"), {}) if "Scan" in operator]


def test_other_applications_nodes_stay(server):
    with server.open("write") as graph:
        graph.engine.run("CREATE (:Concept {name: 'cat'}), (:Concept {name: 'idea'}), (:Image {collection: 'home'})")
    load(server, [("cat", "IsA", "pet")])
    with server.open("write") as graph:
        sync_collection(graph, add_collection(server.workspace, "home", {"1": (["cat"], [0] * 8)}))
        forgetting.forget_source(graph, "test")
        assert forgetting.forget_images(graph, "home") == 1
        left = graph.engine.run("MATCH (n:Concept|Image) RETURN coalesce(n.name, n.collection) AS name ORDER BY name")
    assert [name for (name,) in left] == ["cat", "home", "idea"]


@pytest.mark.parametrize(
    "statement", ["CREATE (:X)", "LOAD CSV FROM 'file:///a.csv' AS row RETURN row", "CALL db.labels()"]
)
def test_the_servers_plan_is_a_second_guard(server, statement):
    with server.open() as graph, pytest.raises(InputError, match="only reads"):
        graph.engine.run_guest(statement, 5)


def test_a_wrong_login_or_address_is_named_without_the_password(server, monkeypatch):
    load(server, [("cat", "IsA", "pet")])
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(GraphError, match="Cannot reach Neo4j"):
            summary(GraphAddress(server.workspace, f"neo4j://127.0.0.1:{silent.getsockname()[1]}"))
    for wrong in (server.server.replace("//", "//neo4j:hunter2@"), server.server.replace("neo4j:", "http:")):
        with pytest.raises(InputError) as refusal:
            summary(GraphAddress(server.workspace, wrong))
        assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv("NEO4J_PASSWORD", "hunter2")
    with pytest.raises(GraphError, match="refused the login") as refusal:
        facts_about(server, "cat")
    assert "hunter2" not in str(refusal.value)
