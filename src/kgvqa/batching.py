"""Work in bulk."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")


def in_batches(items: Sequence[Any], size: int) -> Iterator[Any]:
    """Slices of the items' own kind, so that a list gives lists and an Arrow table gives tables."""
    return (items[start : start + size] for start in range(0, len(items), size))


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """A thread makes each item while the caller works on the one before. No item may be None."""
    waiting = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, waiting, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, waiting, None)
            yield item


@contextmanager
def many_objects() -> Iterator[None]:
    """For making millions that will stay: the cycle collector would go over them all, again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
