"""The knowledge graph, in an embedded LadybugDB file or on a Neo4j server."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal

from kgvqa.errors import InputError, check_format
from kgvqa.graph import statements
from kgvqa.graph.engine import Engine
from kgvqa.graph.schema import FORMAT, Fact
from kgvqa.graph.store import Graph
from kgvqa.workspace import Workspace

__all__ = ["Fact", "Graph", "GraphAddress"]

Purpose = Literal["read", "write"]


@dataclass(frozen=True)
class GraphAddress:
    """A Neo4j server if `server` is given, and otherwise the workspace's embedded graph."""

    workspace: Workspace
    server: str | None = None
    own_sources: tuple[str, ...] = ()  # Those to treat as the user's own, though they are large.

    @contextmanager
    def open(self, purpose: Purpose = "read") -> Iterator[Graph]:
        """Keep it short: an open embedded graph locks out writers, and a writer locks out everyone."""
        with self._engine(purpose) as engine:
            graph = Graph(engine)
            for (version,) in graph.read(statements.READ_FORMAT):
                check_format("The graph", version, FORMAT)
            if purpose == "write":
                engine.run(statements.WRITE_FORMAT, version=FORMAT)
            yield graph

    def check(self) -> None:
        """Fail now, and not after an hour's work, if the graph cannot be opened."""
        with self.open():
            pass

    def require_exists(self) -> None:
        """Opening for a write would leave a mistyped workspace behind."""
        if not self.server and not self.workspace.folder.exists():
            raise InputError(f"Workspace {self.workspace.folder} does not exist. Check --workspace.")

    def _engine(self, purpose: Purpose) -> AbstractContextManager[Engine]:
        # Each engine's library is slow to import, so only the one in use is.
        if self.server:
            from kgvqa.graph.neo4j_engine import open_neo4j

            return open_neo4j(self.server, write=purpose == "write")
        from kgvqa.graph.ladybug_engine import open_ladybug

        if purpose == "write":
            self.workspace.create()
        return open_ladybug(self.workspace.graph_path, write=purpose == "write")
