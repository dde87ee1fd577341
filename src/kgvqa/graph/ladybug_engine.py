"""The embedded engine."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from shutil import disk_usage
from typing import TYPE_CHECKING, Any

import ladybug
from filelock import ReadWriteLock, Timeout

from kgvqa.batching import in_batches
from kgvqa.errors import GraphError, first_line
from kgvqa.files import replacing
from kgvqa.graph.engine import Engine, Row
from kgvqa.graph.statements import quoted
from kgvqa.progress import note

if TYPE_CHECKING:
    import pyarrow as pa

LOCK_WAIT_SECONDS = 600
SPARE_BYTES = 32 << 20
ROWS_A_CHUNK = 1_000_000
EDGES_A_COPY = 2_000_000  # Each further COPY into a table rewrites it, so few and large is quickest.

SCHEMA = [
    "CREATE NODE TABLE Concept(name STRING PRIMARY KEY)",
    "CREATE NODE TABLE Image(key STRING PRIMARY KEY, collection STRING, name STRING, width INT64, height INT64)",
    "CREATE NODE TABLE Caption(key STRING PRIMARY KEY, text STRING, score DOUBLE, rank INT64, box DOUBLE[])",
    "CREATE NODE TABLE KgvqaFormat(version INT64 PRIMARY KEY)",
    "CREATE NODE TABLE KgvqaLoad(key STRING PRIMARY KEY, source STRING, file STRING, finished BOOLEAN)",
    "CREATE NODE TABLE KgvqaSync(collection STRING PRIMARY KEY)",
    "CREATE REL TABLE DEPICTS(FROM Image TO Concept, count INT64, score DOUBLE)",
    "CREATE REL TABLE HAS_CAPTION(FROM Image TO Caption)",
    "CREATE MACRO type(r) AS label(r)",  # So that one statement, ours or a user's, runs on both engines.
]


# Ladybug's IN compares each row with each item, and its plans for UNWIND join whole tables. A regular
# expression is one pass: on 1.2M concepts, 2,000 names take 0.6 s in place of 8.6. Only `=` uses the index.
_ANY_NAME = r"WHERE regexp_full_match(\g<node>.\g<key>, $names)"
_ONE_NAME = r"WHERE \g<node>.\g<key> = $names"


class LadybugEngine(Engine):
    OWN_LABEL = ""

    def __init__(self, path: Path | str, closer: ExitStack, *, read_only: bool) -> None:
        self._path, self._closer, self._read_only = path, closer, read_only
        if read_only:  # No one can write while we read.
            file = Path(path).stat()
            self.state = file.st_dev, file.st_ino, file.st_size, file.st_ctime_ns

    @cached_property
    def _connection(self) -> ladybug.Connection:
        """Opening takes longer than many a question, which may find all that it needs remembered."""
        try:
            # A log that a full disk has torn is replayed up to its last whole commit.
            database = ladybug.Database(
                self._path, read_only=self._read_only, throw_on_wal_replay_failure=False, **_sizes()
            )
            self._closer.callback(database.close)
        except RuntimeError as error:
            raise GraphError(
                f"Cannot open the embedded graph {self._path} ({first_line(error)}). If it is damaged, restore it from "
                "a copy; or move its folder away, ingest the facts again and run `kgvqa sync`."
            ) from error
        return self._closer.enter_context(closing(ladybug.Connection(database)))

    def _require_room(self) -> None:
        """On a full disk Ladybug may abort the process, and its errors do not name the cause."""
        if not self._read_only and isinstance(self._path, Path) and disk_usage(self._path.parent).free < SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._path.parent))

    def _execute(self, statement: str, parameters: dict[str, Any]) -> ladybug.QueryResult:
        self._require_room()
        try:
            result = self._connection.execute(statement, parameters)
        except RuntimeError as error:
            self._require_room()
            " ".join(map(str, parameters.values())).encode()  # Ladybug's words for text that is no UTF-8 are obscure.
            raise GraphError(f"The embedded graph refused the statement: {first_line(error)}") from error
        assert isinstance(result, ladybug.QueryResult)
        return result

    def _rendered(self, statement: str, parameters: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        match parameters.get("names"):
            case [name]:
                return self.render(statement, _ONE_NAME), parameters | {"names": name}
            case [*names]:
                parameters = parameters | {"names": "|".join(map(_literal_pattern, names))}
        return self.render(statement, _ANY_NAME), parameters

    def run(self, statement: str, **parameters: Any) -> list[Row]:
        with self._execute(*self._rendered(statement, parameters)) as result:
            return list(_rows(result))

    def table(self, statement: str, schema: "pa.Schema", **parameters: Any) -> "pa.Table":
        with self._execute(*self._rendered(statement, parameters)) as result:
            chunk = min(result.get_num_tuples() + 1, ROWS_A_CHUNK)  # By default, even one row reserves 100 MB.
            return result.get_as_arrow(chunk).rename_columns(schema.names).cast(schema)

    def delete(self, match: str, **parameters: Any) -> None:
        self.run(f"{match} {'DELETE' if '[x:' in match else 'DETACH DELETE'} x", **parameters)

    def drop_relation(self, relation_type: str, source: str) -> None:
        # Deleting a concept also visits every table, so each one less counts.
        self.run(f"DROP TABLE {quoted(relation_type)}")

    def types(self) -> list[str]:
        return [name for (name,) in self.run("CALL show_tables() WHERE type = 'REL' RETURN name")]

    def add_concepts(self, names: "pa.Array") -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        held = self.table("MATCH (c:Concept) RETURN c.name", pa.schema({"name": pa.string()}))["name"]
        if len(new := names.filter(pc.invert(pc.is_in(names, held)))):
            self.add_nodes("Concept", pa.table({"name": new}))

    def add_nodes(self, label: str, nodes: "pa.Table") -> None:
        self.run(f"COPY {label} FROM $rows", rows=nodes)

    @contextmanager
    def adding_facts(self, relation_type: str) -> Iterator[None]:
        self.run(
            f"CREATE REL TABLE IF NOT EXISTS {quoted(relation_type)}"
            "(FROM Concept TO Concept, weight DOUBLE, text STRING, source STRING)"
        )
        yield

    def add_edges(self, start_label: str, relation_type: str, end_label: str, edges: "pa.Table") -> Iterator[int]:
        for batch in in_batches(edges, EDGES_A_COPY):
            self.run(f"COPY {quoted(relation_type)} FROM $rows", rows=batch.combine_chunks())
            yield len(batch)

    def run_guest(self, statement: str, seconds: float) -> tuple[list[str], Iterator[Row]]:
        result = self._execute(statement, {})
        return result.get_column_names(), (_plain(row) for row in _rows(result))


def _sizes() -> dict[str, Any]:
    """Ladybug reserves 8 TB of addresses, which a cluster's `ulimit -v` or `-d` does not allow."""
    if sys.platform != "linux":
        return {}
    import resource

    limits = {resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)}
    if not (limits := limits - {resource.RLIM_INFINITY}):
        return {}
    return dict.fromkeys(["max_db_size", "buffer_pool_size"], 1 << (min(limits) // 8).bit_length() - 1)


def _rows(result: ladybug.QueryResult) -> Iterator[Any]:
    while result.has_next():
        yield result.get_next()


def _literal_pattern(name: str) -> str:
    # By code point, since Ladybug rewrites doubled backslashes in a pattern.
    return re.sub(r"[^a-zA-Z0-9 ]", lambda mark: rf"\x{{{ord(mark[0]):x}}}", name)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_RELS" in value:
        return {"nodes": _plain(value["_NODES"]), "relationships": _plain(value["_RELS"])}
    if "_LABEL" in value:  # It carries the columns of every table that its pattern could match.
        properties = {key: item for key, item in value.items() if key[0] != "_" and item is not None}
        return {"type": value["_LABEL"], **properties} if "_SRC" in value else properties
    return {key: _plain(item) for key, item in value.items()}


@contextmanager
def _connected(path: Path | str, *, read_only: bool = False) -> Iterator[LadybugEngine]:
    with ExitStack() as closer:
        yield LadybugEngine(path, closer, read_only=read_only)


@contextmanager
def _locked(path: Path, *, write: bool) -> Iterator[None]:
    """Ladybug lets a reader in beside a writer, and the reader then miscounts or crashes."""
    if not os.access(path.parent, os.W_OK):
        raise GraphError(f"Even a reader must write a lock in {path.parent}. Copy the workspace, or use Neo4j.")
    with closing(ReadWriteLock(path.with_suffix(".lock"), is_singleton=False)) as lock, ExitStack() as held:
        hold = lock.write_lock if write else lock.read_lock
        try:
            held.enter_context(hold(timeout=1))
        except Timeout:
            note("Waiting for another kgvqa command to finish with the graph.")
            try:
                held.enter_context(hold(timeout=LOCK_WAIT_SECONDS))
            except Timeout as error:
                raise GraphError("Another kgvqa command still holds the graph. Try again after it.") from error
        yield


def _create_schema(engine: LadybugEngine) -> None:
    for statement in SCHEMA:
        engine.run(statement)


@contextmanager
def open_ladybug(path: Path, *, write: bool) -> Iterator[LadybugEngine]:
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path, write=True):
            if not path.exists():
                with replacing(path) as scratch, _connected(scratch) as engine:
                    _create_schema(engine)
            with _connected(path) as engine:
                yield engine
    elif not path.exists():
        with _connected(":memory:") as engine:
            _create_schema(engine)
            yield engine
    else:
        if any(path.parent.glob(f"{path.name}.*")):  # A killed writer's log, which only a writer can replay.
            with open_ladybug(path, write=True) as engine:
                engine.run("CHECKPOINT")
        with _locked(path, write=False), _connected(path, read_only=True) as engine:
            yield engine
