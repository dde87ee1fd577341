"""An open graph: its facts and counts, in one order whatever the engine, and the state of its loads."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from kgvqa.batching import in_batches
from kgvqa.errors import GraphError, InputError
from kgvqa.graph import statements
from kgvqa.graph.engine import NAMES_A_STATEMENT, Engine, Row
from kgvqa.graph.memory import Found, remembered
from kgvqa.graph.relations import ABSTRACT_TAILS, TEMPLATES, relation_key, relation_name
from kgvqa.graph.schema import IMAGE_TYPES, Fact, image_node_key, stored_fact
from kgvqa.text import concept_candidates
from kgvqa.workspace.regions import Caption

if TYPE_CHECKING:
    from kgvqa.graph.neighbourhood import Neighbourhood

OWN_SOURCE_FACTS = 2000
FEW_NAMES = 256


@dataclass(frozen=True)
class Load:
    source: str
    file: str
    finished: bool


@dataclass(frozen=True)
class GraphSummary:
    concepts: int
    facts: int  # A triple counts once for each source that asserts it.
    images: int
    captions: int
    relations: dict[str, int]
    sources: dict[str, int]
    loads: list[Load]


class Graph:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def read(self, statement: str, **parameters: Any) -> list[Row]:
        key = statement, repr(parameters)
        return remembered(self.engine.state, key, lambda: self.engine.run(statement, **parameters))

    def _by_names(self, names: Iterable[str], fetch: Callable[..., Found], statement: str) -> Iterator[Found]:
        """A few are fetched one by one, and remembered, since the next question on a photo needs most again."""
        names = sorted(set(names))
        if len(names) > FEW_NAMES:
            return (fetch(statement, names=batch) for batch in in_batches(names, NAMES_A_STATEMENT))
        state = self.engine.state
        return (remembered(state, (statement, name), partial(fetch, statement, names=[name])) for name in names)

    def fact_types(self, relations: Iterable[str] | None = None) -> list[str]:
        """The graph's types for these relations, however they are spelled; by default, for all."""
        types = sorted(set(remembered(self.engine.state, "types", self.engine.types)) - IMAGE_TYPES)
        return types if relations is None else _types_for(relations, types)

    def around(
        self, concepts: Iterable[str], relations: Sequence[str] | None = None, own_sources: Sequence[str] = ()
    ) -> "Neighbourhood":
        """The facts with any of the concepts at either end."""
        import pyarrow as pa

        from kgvqa.graph.neighbourhood import COLUMNS, NO_ROWS, Neighbourhood

        self.require_finished()
        held = self.fact_types()
        _require_relations(relations or [], held)
        types = held if relations is None else _types_for(relations, held)
        names, statement = frozenset(concepts if types else []), statements.facts_touching(types)

        def gather() -> Neighbourhood:
            tables = self._by_names(names, partial(self.engine.table, schema=COLUMNS), statement)
            return Neighbourhood(pa.concat_tables([NO_ROWS, *tables]), own_sources)

        return remembered(self.engine.state, (statement, names, tuple(own_sources)), gather)

    def facts_about(self, concept: str, relations: Sequence[str] | None = None) -> list[Fact]:
        """The facts with the concept at either end, strongest first."""
        found = self.around([concept], relations)
        return found.facts(found.about(concept))

    def link(self, labels: Iterable[str]) -> dict[str, str]:
        """Each label's concept: the first name that it may stand for and that has facts, or else its own."""
        candidates = {label: concept_candidates(label) for label in labels}
        in_doubt = [name for names in candidates.values() if len(names) > 1 for name in names]
        types = self.fact_types()
        found = self._by_names(in_doubt if types else [], self.engine.run, statements.concepts_with_facts(types))
        known = {name for rows in found for (name,) in rows}
        return {label: next((name for name in names if name in known), names[0]) for label, names in candidates.items()}

    def own_sources(self, further: Sequence[str] = ()) -> list[str]:
        """The small sources, which are taken for the user's own, and the further ones."""
        return own_among(self._count_facts()[1], further)

    def things_of(self, sources: list[str]) -> list[str]:
        """The sources' concepts that a photo could show, and so no activities or properties."""
        rows = self.read(statements.concepts_of_sources(self.fact_types()), sources=sources) if sources else []
        heads = {head for head, _, _ in rows}
        tails = {tail for _, relation_type, tail in rows if relation_type not in ABSTRACT_TAILS}
        return sorted(filter(None, heads | tails))

    def assertions(self, source: str | None = None) -> Iterator[Fact]:
        """Every fact, once for each source that asserts it, one relation after another."""
        self.require_finished()
        for relation_type in self.fact_types():
            rows = self.engine.run(statements.facts_of_type(relation_type))
            facts = (stored_fact(*row) for row in rows if row[0] is not None and row[2] is not None)
            chosen = (fact for fact in facts if source in (None, fact.source))
            yield from sorted(chosen, key=lambda fact: (fact.triple, fact.source))

    def captions(self, collection: str, images: Iterable[str]) -> dict[str, list[Caption]]:
        """Each image's captions, by rank. One that another program added without a rank comes last."""
        if not self.is_synced(collection):
            raise GraphError(f"Collection {collection!r} is only partly in the graph. Run `kgvqa sync {collection}`.")
        keys = {image_node_key(collection, image): image for image in images}
        found: dict[str, list[Caption]] = {}
        for fetched in self._by_names(keys, self.engine.run, statements.CAPTIONS):
            rows = [row for row in fetched if row[2]]
            for key, _, *caption in sorted(rows, key=lambda row: (row[1] is None, row[1] or 0, row[2])):
                found.setdefault(keys[key], []).append(Caption(*caption))
        return found

    def images(self, collection: str) -> dict[str, tuple[int, int]]:
        """With their widths and heights."""
        return {name: (width, height) for name, width, height in self.read(statements.IMAGES, collection=collection)}

    def is_synced(self, collection: str) -> bool:
        return not self.read(statements.counting(statements.SYNC_MATCH), collection=collection)[0][0]

    def mark_sync(self, collection: str, *, finished: bool) -> None:
        if finished:
            self.engine.delete(statements.SYNC_MATCH, collection=collection)
        else:
            self.engine.run(statements.BEGIN_SYNC, collection=collection)

    def loads(self) -> list[Load]:
        return [Load(*row) for row in sorted(map(tuple, self.read(statements.LOADS)))]

    def mark_load(self, source: str, file: str, *, finished: bool) -> None:
        self.engine.run(statements.MARK_LOAD, key=f"{source}\t{file}", source=source, file=file, finished=finished)

    def require_finished(self) -> None:
        for load in self.loads():
            if not load.finished:
                raise GraphError(
                    f"Source {load.source!r} is incomplete: a command on it ({load.file}) is still running or "
                    f"was interrupted. Let it finish, run it again, or `kgvqa forget source {load.source}`."
                )

    def require_facts(self) -> None:
        if not any(self.read(statements.any_fact(each)) for each in self.fact_types()):
            raise GraphError("The graph holds no facts. Load some with `kgvqa ingest conceptnet`.")

    def fact_counts(self) -> list[Row]:
        """Each type and source, with how many facts have both."""
        return self.read(statements.count_facts(types)) if (types := self.fact_types()) else []

    def _count_facts(self) -> tuple[Counter[str], Counter[str]]:
        """By relation, and by source."""
        relations: Counter[str] = Counter()
        sources: Counter[str] = Counter()
        for relation_type, source, count in self.fact_counts():
            relations[relation_name(relation_type)] += count
            sources[source or ""] += count
        return relations, sources

    def summary(self) -> GraphSummary:
        relations, sources = self._count_facts()
        return GraphSummary(
            concepts=self.engine.run(statements.COUNT_CONCEPTS)[0][0],
            facts=sources.total(),
            images=self.engine.run(statements.COUNT_IMAGES)[0][0],
            captions=self.engine.run(statements.COUNT_CAPTIONS)[0][0],
            relations=dict(sorted(relations.items(), key=lambda item: (-item[1], item[0]))),
            sources=dict(sorted(sources.items())),
            loads=self.loads(),
        )


def own_among(sizes: Mapping[str, int], further: Sequence[str]) -> list[str]:
    return sorted(name for name, size in sizes.items() if size <= OWN_SOURCE_FACTS or name in further)


def _types_for(relations: Iterable[str], types: list[str]) -> list[str]:
    wanted = set(map(relation_key, relations))
    return [each for each in types if relation_key(each) in wanted]


def _require_relations(relations: Sequence[str], types: list[str]) -> None:
    """A mistyped relation must not pass for one that has no facts."""
    known = set(map(relation_key, [*TEMPLATES, *types]))
    if unknown := [name for name in relations if relation_key(name) not in known]:
        raise InputError(f"The graph has no relation {unknown[0]!r}. `kgvqa info --json` lists its relations.")
