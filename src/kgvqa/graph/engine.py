"""What an engine must do: run the shared statements, and the few things that it does its own way."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

Row = Sequence[Any]
NAMES_A_STATEMENT = 2000

_MEMBERSHIP = re.compile(r"<where (?P<node>\w+):(?P<label>\w+)\((?P<key>\w+)\) in \$names>")


class Engine(ABC):
    OWN_LABEL: str
    # For a reader: equal only while nothing, by whatever program, has changed in this graph.
    state: Hashable | None = None

    def render(self, statement: str, membership: str) -> str:
        """`membership` replaces that mark, in terms of its groups."""
        return _MEMBERSHIP.sub(membership, statement).replace("<own>", self.OWN_LABEL)

    @abstractmethod
    def run(self, statement: str, **parameters: Any) -> list[Row]: ...

    @abstractmethod
    def table(self, statement: str, schema: "pa.Schema", **parameters: Any) -> "pa.Table":
        """Like `run`, for results too large to hold as Python objects."""

    @abstractmethod
    def delete(self, match: str, **parameters: Any) -> None:
        """Remove the nodes or relationships that `match` binds to `x`, however many."""

    @abstractmethod
    def drop_relation(self, relation_type: str, source: str) -> None:
        """Remove a type that no other source uses, with its facts."""

    @abstractmethod
    def types(self) -> list[str]:
        """Every relationship type, those without relationships included."""

    @abstractmethod
    def add_concepts(self, names: "pa.Array") -> None:
        """Create those of the distinct `names` that are missing."""

    @abstractmethod
    def add_nodes(self, label: str, nodes: "pa.Table") -> None:
        """Create nodes that are all new. The columns are their properties, in the schema's order."""

    @abstractmethod
    def adding_facts(self, relation_type: str) -> AbstractContextManager[None]:
        """Around additions: it makes the table or the index that facts of this type need."""

    @abstractmethod
    def add_edges(self, start_label: str, relation_type: str, end_label: str, edges: "pa.Table") -> Iterator[int]:
        """Create relationships, yielding how many after each step.

        The columns are the start's key, the end's key, then the properties in the schema's order. A concept must
        be among those last given to `add_concepts`.
        """

    @abstractmethod
    def run_guest(self, statement: str, seconds: float) -> tuple[list[str], Iterator[Row]]:
        """Run a user's statement as it stands. Nodes, relationships and paths come back as plain values."""
