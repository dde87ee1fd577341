"""Answer questions about photos from a knowledge graph, and show the facts behind each answer.

Start with `kgvqa.open()`. The names in `__all__` are the public interface; the modules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgvqa.errors import GraphError, InputError, KgvqaError

if TYPE_CHECKING:
    from kgvqa.answering.result import Answer
    from kgvqa.api import Client, FactSource, open
    from kgvqa.graph import Fact
    from kgvqa.retrieval.settings import Retrieved

__all__ = ["Answer", "Client", "Fact", "FactSource", "GraphError", "InputError", "KgvqaError", "Retrieved", "open"]

_HOMES = {"Answer": "answering.result", "Fact": "graph", "Retrieved": "retrieval.settings"}


def __getattr__(name: str) -> Any:
    """On first use, so that commands start at once."""
    if name not in __all__:
        raise AttributeError(f"module 'kgvqa' has no attribute {name!r}")
    return getattr(import_module(f"kgvqa.{_HOMES.get(name, 'api')}"), name)
