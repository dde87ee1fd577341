"""Results of pure functions, kept in a file that may always be deleted."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

WAIT_SECONDS = 600


class Cache:
    """Bytes by text, for one model. Each call connects anew, so threads and processes can share it."""

    def __init__(self, folder: Path, kind: str, model: str) -> None:
        files = sorted(Path(model).glob("*.safetensors"))  # A folder's model may be trained on under its name.
        identity = repr([model, *((file.resolve(), file.stat().st_mtime_ns) for file in files)]) if files else model
        self._path = folder / f"{kind}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.sqlite"

    def _connect(self) -> closing[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, timeout=WAIT_SECONDS)
        connection.execute("CREATE TABLE IF NOT EXISTS result (key TEXT PRIMARY KEY, value BLOB)")
        return closing(connection)

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Those that it holds."""
        with self._connect() as store:
            lookup = "SELECT key, value FROM result WHERE key IN (SELECT value FROM json_each(?))"
            return dict(store.execute(lookup, [json.dumps(list(keys))]))

    def put(self, results: Mapping[str, bytes]) -> None:
        with self._connect() as store, store:
            store.executemany("INSERT OR IGNORE INTO result VALUES (?, ?)", results.items())
