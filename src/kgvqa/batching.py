"""Work in slices."""

from collections.abc import Iterator, Sequence
from typing import Any


def in_batches(items: Sequence[Any], size: int) -> Iterator[Any]:
    """Slices of the items' own kind, so that a list gives lists and an Arrow table gives tables."""
    return (items[start : start + size] for start in range(0, len(items), size))
