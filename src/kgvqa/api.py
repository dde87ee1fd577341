"""The Python interface. docs/python.md shows it at work. Torch is imported only by what needs it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from kgvqa.answering.settings import AskSettings
from kgvqa.errors import InputError
from kgvqa.graph import Fact, GraphAddress, forgetting
from kgvqa.graph.query import QueryLimits, run_query
from kgvqa.retrieval.settings import RetrievalSettings, Retrieved
from kgvqa.workspace import DEFAULT_FOLDER, READER, Workspace

if TYPE_CHECKING:
    import pandas

    from kgvqa.answering.answerer import Answerer
    from kgvqa.answering.result import Answer
    from kgvqa.answering.searcher import Searcher
    from kgvqa.answering.sight import Photo
    from kgvqa.geometric import Data
    from kgvqa.hardware import Hardware

OWN_SOURCE = "own"
SUBGRAPH_FACTS = 100


def open(
    workspace: str | Path | None = None,
    graph: str | None = None,
    *,
    own_sources: Sequence[str] = (),
    device: str = "auto",
    precision: str = "auto",
    **settings: Any,
) -> "Client":
    """`workspace` and `graph` default as on the command line. `settings` are `vlm`, `captioner`, `detector`
    and `weights`, as for `kgvqa ask`."""
    folder = workspace or os.environ.get("KGVQA_WORKSPACE") or DEFAULT_FOLDER
    address = GraphAddress(
        Workspace(Path(folder).expanduser().absolute()), graph or os.environ.get("KGVQA_GRAPH"), tuple(own_sources)
    )
    return Client(address, AskSettings(**settings), device, precision)


class Client:
    """A workspace and its graph. It keeps models loaded and holds no connection, so there is nothing to close.

    Threads may share it. A photo is a file, `COLLECTION:IMAGE` or a PIL image.
    """

    def __init__(
        self, address: GraphAddress, settings: AskSettings, device: str = "auto", precision: str = "auto"
    ) -> None:
        self._address, self._settings, self._device, self._precision = address, settings, device, precision
        self._answerers: dict[tuple[str, bool], tuple[object, Answerer]] = {}
        self._searchers: dict[str, tuple[object, Searcher]] = {}
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads its own models."""
        return Client, (self._address, self._settings, self._device, self._precision)

    @cached_property
    def _hardware(self) -> "Hardware":
        from kgvqa.hardware import choose_hardware

        return choose_hardware(self._device, self._precision)

    def runs(self) -> list[str]:
        return self._address.workspace.run_names()

    def _version(self, run: str) -> object:
        """It changes when the run is trained again."""
        return run in self.runs() and (self._address.workspace.run_folder(run) / "run.json").stat().st_mtime_ns

    def ask(self, photo: "Photo", question: str, run: str = READER, *, knowledge: bool = True) -> "Answer":
        """By the reader, or by a trained run."""
        from kgvqa.answering.answerer import Answerer

        with self._lock:
            key, version = (run, knowledge), self._version(run)
            if key not in self._answerers or self._answerers[key][0] != version:
                answerer = Answerer(self._address, run, self._hardware, self._settings, knowledge=knowledge)
                self._answerers[key] = version, answerer
            return self._answerers[key][1].ask(photo, question)

    def retrieve(self, photo: "Photo", question: str, retriever: str = "semantic", **settings: Any) -> Retrieved:
        """`retriever` is "semantic", "paper" or a reasoner's run. `settings` are as for `kgvqa retrieve`."""
        return self.retriever(retriever, **settings)([photo], [question])[0]

    def retriever(self, name: str = "semantic", **settings: Any) -> "FactSource":
        """For many questions at once, also in a DataLoader's workers."""
        return FactSource(self, RetrievalSettings.each([name], **settings)[0])

    def _retrieve(
        self, settings: RetrievalSettings, photos: Sequence["Photo"], questions: Sequence[str]
    ) -> list[Retrieved]:
        from kgvqa.answering.searcher import Searcher

        with self._lock:
            key, version = repr(settings), self._version(settings.retriever)
            if key not in self._searchers or self._searchers[key][0] != version:
                self._searchers[key] = version, Searcher(self._address, settings, self._hardware, self._settings)
            return self._searchers[key][1].retrieve(photos, questions)

    def subgraph(self, photo: "Photo", question: str, retriever: str = "semantic", **settings: Any) -> "Data":
        """The best facts as a torch-geometric graph, with sentence embeddings for its concepts and relations."""
        from kgvqa.answering.subgraph import as_data

        settings = settings if retriever == "paper" else {"facts": SUBGRAPH_FACTS} | settings
        return as_data(self.retrieve(photo, question, retriever, **settings), self._address.workspace.cache)

    def facts(self, concept: str, relations: Sequence[str] | None = None) -> list[Fact]:
        """Strongest first."""
        relations = [relations] if isinstance(relations, str) else relations
        with self._address.open() as graph:
            found = graph.facts_about(graph.link([concept])[concept], relations)
            if not found:
                graph.require_facts()
        return found

    def query(self, cypher: str, **limits: Any) -> "pandas.DataFrame":
        """One read-only statement. `limits` are `seconds`, `rows` and `megabytes`."""
        import pandas

        result = run_query(self._address, cypher, QueryLimits(**limits))
        return pandas.DataFrame(
            {name: _column([row[at] for row in result.rows]) for at, name in enumerate(result.columns)}
        )

    def add_facts(self, facts: Iterable[Sequence[Any]], source: str = OWN_SOURCE) -> int:
        """Each is a head, relation and tail, then perhaps a weight and a text. Returns how many were new."""
        from kgvqa.graph.loading import load_facts
        from kgvqa.ingest.facts import given_facts

        if not source.strip():
            raise InputError("The source has no name. Give it one.")
        table = given_facts(facts)
        with self._address.open("write") as graph:
            return load_facts(graph, {source: table}, "add_facts")[0].added

    def forget_fact(self, head: str, relation: str, tail: str, source: str | None = None) -> int:
        """One source's assertion, or by default every source's. Returns how many went."""
        self._address.require_exists()
        with self._address.open("write") as graph:
            return forgetting.forget_fact(graph, head, relation, tail, source)


def _column(values: list[Any]) -> "pandas.Series[Any]":
    """Whole numbers stay whole beside a null."""
    import pandas

    return pandas.Series(values, dtype="Int64" if {*map(type, values)} == {int, type(None)} else None)


@dataclass(frozen=True)
class FactSource:
    """Call it with photos and as many questions. It can be pickled, and asks the graph afresh on each call."""

    client: Client
    settings: RetrievalSettings

    def __call__(self, photos: Sequence["Photo"], questions: Sequence[str]) -> list[Retrieved]:
        if isinstance(photos, str) or isinstance(questions, str) or len(photos) != len(questions):
            raise InputError("Give a list of photos, and a list with one question for each.")
        return self.client._retrieve(self.settings, photos, questions) if len(photos) else []
