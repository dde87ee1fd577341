"""Results of pure functions, kept in a file that may always be deleted."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from kgvqa.batching import in_batches
from kgvqa.progress import progress

WAIT_SECONDS = 600
KEYS_A_COMMIT = 2048


class Cache:
    """Bytes by text, for one model. Each call connects anew, so threads and processes can share it."""

    def __init__(self, folder: Path, kind: str, model: str) -> None:
        files = sorted(Path(model).glob("*.safetensors"))  # A folder's model may be trained on under its name.
        identity = repr([model, *((file.resolve(), file.stat().st_mtime_ns) for file in files)]) if files else model
        self.path = folder / f"{kind}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.sqlite"

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=WAIT_SECONDS)) as connection:
                connection.execute("CREATE TABLE IF NOT EXISTS result (key TEXT PRIMARY KEY, value BLOB)")
                yield connection
        except sqlite3.DatabaseError as error:
            raise OSError(f"Cannot use the cache {self.path} ({error}). It is safe to delete.") from error

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Those that it holds."""
        with self._connect() as store:
            lookup = "SELECT key, value FROM result WHERE key IN (SELECT value FROM json_each(?))"
            return dict(store.execute(lookup, [json.dumps(list(keys))]))

    def put(self, results: Mapping[str, bytes]) -> None:
        with self._connect() as store, store:
            store.executemany("INSERT OR IGNORE INTO result VALUES (?, ?)", results.items())

    def fill(
        self, keys: Iterable[str], compute: Callable[[list[str]], Iterable[bytes]], description: str = ""
    ) -> dict[str, bytes]:
        """All the keys' results. What is missing is computed and kept, a batch at a time."""
        wanted = sorted(set(keys))
        known = self.get(wanted)
        missing = sorted((key for key in wanted if key not in known), key=len)
        with progress(description, len(missing), "texts") as bar:
            for batch in in_batches(missing, KEYS_A_COMMIT):
                self.put(new := dict(zip(batch, compute(batch), strict=True)))
                known |= new
                bar.update(len(batch))
        return known
