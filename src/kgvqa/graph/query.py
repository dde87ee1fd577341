"""A user's Cypher, under limits of time, rows and memory.

The statement runs in a process of its own. Ladybug overruns its own timeout, and one huge value from either
engine would otherwise fill the caller's memory.
"""

import faulthandler
import json
import math
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

from kgvqa.errors import GraphError, KgvqaError
from kgvqa.graph import GraphAddress
from kgvqa.graph.guard import checked_statement
from kgvqa.workspace import Workspace

WATCH_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class QueryLimits:
    seconds: float = 30
    rows: int = 10_000
    megabytes: int = 2048


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[list[Any]]


def run_query(address: GraphAddress, cypher: str, limits: QueryLimits) -> QueryResult:
    request = {
        "workspace": str(address.workspace.folder),
        "server": address.server,
        "statement": checked_statement(cypher),
        "limits": asdict(limits),
    }
    # -P keeps the current folder, and whatever Python files lie in it, off the worker's import path.
    command = [sys.executable, "-P", "-m", __name__]
    with tempfile.TemporaryFile("w+") as request_file:  # A pipe would have to be fed while we watch.
        json.dump(request, request_file)
        request_file.seek(0)
        with subprocess.Popen(command, stdin=request_file, stdout=subprocess.PIPE) as worker:
            try:
                output = _watch(worker, limits)
            finally:
                worker.kill()
    if output.startswith(b"Timeout"):
        raise GraphError(f"The statement was stopped after {limits.seconds:g} s. Narrow it, or raise --timeout.")
    if worker.returncode:
        raise GraphError(f"The engine died on this statement (status {worker.returncode}). Try a simpler one.")
    reply = json.loads(output)
    if "error" in reply:
        raise GraphError(reply["error"])
    return QueryResult(**reply)


def _watch(worker: "subprocess.Popen[bytes]", limits: QueryLimits) -> bytes:
    import psutil

    process = psutil.Process(worker.pid)
    while True:
        with suppress(subprocess.TimeoutExpired):
            return worker.communicate(timeout=WATCH_SECONDS)[0]
        with suppress(psutil.NoSuchProcess):
            if process.memory_info().rss > limits.megabytes << 20:
                raise GraphError(
                    f"The statement was stopped at {limits.megabytes} MB. Narrow it, or raise --max-memory."
                )


def _jsonable(value: Any) -> Any:
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if hasattr(value, "as_tuple"):  # Ladybug sums integers into a Decimal.
        return int(value) if value == int(value) else float(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    limits = QueryLimits(**request["limits"])
    with GraphAddress(Workspace(request["workspace"]), request["server"]).open() as graph:
        # This watchdog needs neither the interpreter's lock nor a living parent. It starts once the graph is
        # open, so that waiting for a writer does not count.
        faulthandler.dump_traceback_later(limits.seconds, exit=True, file=sys.stdout)
        # The server's limit is the backstop for when it does not notice that we have gone.
        columns, stream = graph.engine.run_guest(request["statement"], limits.seconds + 1)
        if len(set(columns)) < len(columns):
            raise GraphError("Two columns of the result have one name. Rename one with AS.")
        rows = [_jsonable(list(row)) for row in islice(stream, limits.rows + 1)]
        faulthandler.cancel_dump_traceback_later()
        if len(rows) > limits.rows:
            raise GraphError(f"The result has more than {limits.rows:,} rows. Add a LIMIT, or raise --max-rows.")
    return {"columns": columns, "rows": rows}


if __name__ == "__main__":
    try:
        print(json.dumps(_answer(json.load(sys.stdin))))
    except KgvqaError as refusal:
        print(json.dumps({"error": str(refusal)}))
