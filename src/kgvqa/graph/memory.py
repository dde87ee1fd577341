"""What this process has read from a graph, for as long as that graph stays as it is."""

from collections.abc import Callable, Hashable, Sized
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

MOST_ROWS = 1_000_000
ROWS_AN_ENTRY = 20  # What an empty result costs.

Found = TypeVar("Found", bound=Sized)

_results: LRUCache[Hashable, Any] = LRUCache(MOST_ROWS, lambda found: len(found) + ROWS_AN_ENTRY)
_lock = Lock()


def remembered(state: Hashable | None, key: Hashable, read: Callable[[], Found]) -> Found:
    """`state` is the engine's: any edit changes it. Where it is None, as for a writer, nothing is kept."""
    if state is None:
        return read()
    with _lock:
        found: Found | None = _results.get((state, key))
    if found is None:
        found = read()
        if len(found) <= MOST_ROWS // 2:
            with _lock:
                _results[state, key] = found
    return found
