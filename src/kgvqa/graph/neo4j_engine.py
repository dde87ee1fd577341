"""The server engine, through the official driver."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import neo4j
from neo4j.exceptions import AuthError, ConfigurationError, DriverError, Neo4jError
from neo4j.graph import Node, Path, Relationship

from kgvqa.batching import ahead, in_batches
from kgvqa.errors import GraphError, InputError, first_line
from kgvqa.graph.engine import Engine, Row
from kgvqa.graph.schema import NODE_KEYS
from kgvqa.graph.statements import quoted, source_match
from kgvqa.progress import note

if TYPE_CHECKING:
    import pyarrow as pa

ROWS_A_TRANSACTION = 10_000
CONNECT_SECONDS = 5

SCHEMA = [
    *(
        f"CREATE CONSTRAINT kgvqa_{label.lower()} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
        for label, key in NODE_KEYS.items()
    ),
    "CREATE LOOKUP INDEX kgvqa_relation_types IF NOT EXISTS FOR ()-[r]-() ON EACH type(r)",
    "CREATE INDEX kgvqa_image_collection IF NOT EXISTS FOR (i:Image) ON (i.collection)",
    "MERGE (:KgvqaLock)",
]
# Without the hint the planner scans for a long list: whole types or, on stale statistics, the whole index.
_MEMBERSHIP = r"USING INDEX SEEK \g<node>:\g<label>(\g<key>) WHERE \g<node>.\g<key> IN $names"
_FORBIDDEN_OPERATORS = ("LoadCSV", "ProcedureCall")


class Neo4jEngine(Engine):
    OWN_LABEL = ":Kgvqa"  # Other applications may keep concepts and images in the same database.

    def __init__(self, session: neo4j.Session) -> None:
        self._session = session
        self.tag: dict[str, str] | None = None  # On each transaction, for SHOW TRANSACTIONS.
        self._concept_ids: dict[str, str] = {}  # Of those last added.

    def note_state(self) -> None:
        """A bookmark names the database and its latest commit. The session's next statement waits for that commit."""
        self.run("RETURN 1")
        self.state = self._session.last_bookmarks().raw_values or None

    def run(self, statement: str, **parameters: Any) -> list[Row]:
        return list(self._session.run(neo4j.Query(self.render(statement, _MEMBERSHIP), self.tag), parameters))

    def table(self, statement: str, schema: "pa.Schema", **parameters: Any) -> "pa.Table":
        import pyarrow as pa

        result, batches = self._session.run(self.render(statement, _MEMBERSHIP), parameters), []
        while rows := result.fetch(ROWS_A_TRANSACTION):
            batches.append(pa.record_batch([list(column) for column in zip(*rows, strict=True)], schema=schema))
        return pa.Table.from_batches(batches, schema)

    def delete(self, match: str, **parameters: Any) -> None:
        in_steps = f"CALL (x) {{ DETACH DELETE x }} IN TRANSACTIONS OF {ROWS_A_TRANSACTION} ROWS"
        self.run(f"{match} {in_steps}", **parameters)

    def drop_relation(self, relation_type: str, source: str) -> None:
        self.run(f"DROP INDEX {_weight_index(relation_type)} IF EXISTS")
        self.delete(source_match(relation_type), source=source)

    def types(self) -> list[str]:
        # The procedure omits a type whose last fact has gone. Its index remains, as its table does on Ladybug.
        used = self.run("CALL db.relationshipTypes()")
        indexed = self.run("SHOW INDEXES YIELD name, labelsOrTypes WHERE name STARTS WITH 'kgvqa_weight_'")
        return list({name for (name,) in used} | {name for _, (name,) in indexed})

    def add_concepts(self, names: "pa.Array") -> None:
        merge = "UNWIND $names AS name MERGE (c:Concept {name: name}) ON CREATE SET c<own>"
        self._concept_ids = {}
        for batch in in_batches(names.sort(), ROWS_A_TRANSACTION):
            (found,) = self.run(f"{merge} RETURN collect(name), collect(elementId(c))", names=batch.to_pylist())
            self._concept_ids.update(zip(*found, strict=True))

    @contextmanager
    def adding_facts(self, relation_type: str) -> Iterator[None]:
        yield  # An index is far quicker to build at once than to keep up.
        index = _weight_index(relation_type)
        self.run(f"CREATE INDEX {index} IF NOT EXISTS FOR ()-[r:{quoted(relation_type)}]-() ON (r.weight)")

    def add_nodes(self, label: str, nodes: "pa.Table") -> None:
        for batch in in_batches(nodes, ROWS_A_TRANSACTION):
            self.run(f"UNWIND $rows AS row CREATE (n:{label}<own>) SET n = row", rows=batch.to_pylist())

    def add_edges(self, start_label: str, relation_type: str, end_label: str, edges: "pa.Table") -> Iterator[int]:
        # One list a column is far cheaper to send than one map a row.
        start, end, *properties = edges.column_names
        ends = {start: start_label, end: end_label}

        def matched(column: str) -> str:
            if ends[column] != "Concept":
                return f"MATCH ({column}:{ends[column]} {{{NODE_KEYS[ends[column]]}: ${column}[i]}})"
            # An id is quicker than the index. The name is checked, since a deleted node's id is given out again.
            return f"MATCH ({column}) WHERE elementId({column}) = ${column}_id[i] AND {column}.name = ${column}[i]"

        def with_ids(batch: "pa.Table") -> dict[str, list[Any]]:
            lists: dict[str, list[Any]] = batch.to_pydict()
            concepts = (column for column, label in ends.items() if label == "Concept")
            return lists | {f"{column}_id": [self._concept_ids[name] for name in lists[column]] for column in concepts}

        values = ", ".join(f"{key}: ${key}[i]" for key in properties)
        statement = (
            f"UNWIND range(0, size(${start}) - 1) AS i {matched(start)} {matched(end)} "
            f"CREATE ({start})-[:{quoted(relation_type)} {{{values}}}]->({end})"
        )
        # Sorted, a hub's edges come together.
        for batch in ahead(map(with_ids, in_batches(edges.sort_by(end), ROWS_A_TRANSACTION))):
            self.run(statement, **batch)
            yield len(batch[start])

    def run_guest(self, statement: str, seconds: float) -> tuple[list[str], Iterator[Row]]:
        """The server's own reading of the statement is a second guard, and the read session a third."""
        transaction = self._session.begin_transaction(timeout=seconds)  # Never committed.
        explained = transaction.run(f"EXPLAIN {statement}").consume()
        if explained.query_type != "r" or any(
            operator.startswith(_FORBIDDEN_OPERATORS) for operator in plan_operators(explained.plan or {})
        ):
            raise InputError("`query` only reads the graph, and Neo4j says that this statement does more.")
        result = transaction.run(statement)
        return list(result.keys()), (_plain(list(record)) for record in result)


def _weight_index(relation_type: str) -> str:
    return quoted(f"kgvqa_weight_{relation_type}")


def plan_operators(plan: dict[str, Any]) -> Iterator[str]:
    yield plan.get("operatorType", "").partition("@")[0]
    for child in plan.get("children", []):
        yield from plan_operators(child)


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return {"nodes": _plain(list(value.nodes)), "relationships": _plain(list(value.relationships))}
    if isinstance(value, Relationship):
        return {"type": value.type, **_plain(dict(value))}
    if isinstance(value, Node | dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.iso_format() if hasattr(value, "iso_format") else value


def _is_running(driver: neo4j.Driver, tag: str) -> bool:
    with driver.session() as session:
        return bool(
            session.run("SHOW TRANSACTIONS YIELD metaData WHERE metaData.kgvqa = $tag RETURN 1", tag=tag).values()
        )


@contextmanager
def _sole_writer(driver: neo4j.Driver) -> Iterator[None]:
    """Two loads side by side would each add the same facts. The server frees this lock if we die."""
    with driver.session() as session:
        if _is_running(driver, "writer"):
            note("Waiting for another kgvqa command to finish with the graph.")
        with session.begin_transaction(metadata={"kgvqa": "writer"}, timeout=0) as holder:
            holder.run("MATCH (l:KgvqaLock) SET l.held = true").consume()
            while _is_running(driver, "write"):  # A dead writer's last statement may outlive its lock.
                time.sleep(0.1)
            yield
            holder.rollback()


@contextmanager
def open_neo4j(address: str, *, write: bool) -> Iterator[Neo4jEngine]:
    if "@" in address:
        raise InputError("Leave the login out of the graph's address. Set NEO4J_USERNAME and NEO4J_PASSWORD.")
    password = os.environ.get("NEO4J_PASSWORD")
    login = (os.environ.get("NEO4J_USERNAME", "neo4j"), password) if password else None
    try:
        with ExitStack() as stack:
            driver = stack.enter_context(_driver(address, login))
            driver.verify_connectivity()
            mode = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
            session = driver.session(default_access_mode=mode, fetch_size=ROWS_A_TRANSACTION)
            engine = Neo4jEngine(stack.enter_context(session))
            if write:
                for statement in SCHEMA:
                    engine.run(statement)
                stack.enter_context(_sole_writer(driver))
                engine.tag = {"kgvqa": "write"}
            else:
                engine.note_state()
            yield engine
    except AuthError as error:
        raise GraphError(f"{address} refused the login. Check NEO4J_USERNAME and NEO4J_PASSWORD.") from error
    except Neo4jError as error:
        raise GraphError(f"Neo4j refused the statement: {first_line(Exception(error.message))}") from error
    except DriverError as error:
        raise GraphError(
            f"Cannot reach Neo4j at {address}. Check the address and that the server runs. ({first_line(error)})"
        ) from error


def _driver(address: str, login: tuple[str, str] | None) -> neo4j.Driver:
    wrong = InputError(f"{address!r} is no Neo4j address. Write it as neo4j://host:7687.")
    if not address.startswith(("neo4j", "bolt")):
        raise wrong
    try:
        return neo4j.GraphDatabase.driver(
            address,
            auth=login,
            connection_timeout=CONNECT_SECONDS,
            connection_acquisition_timeout=2 * CONNECT_SECONDS,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except (ConfigurationError, ValueError) as error:
        raise wrong from error
