"""Removals. Each returns how much went, and takes along the concepts that it leaves without a relationship."""

from kgvqa.errors import InputError
from kgvqa.graph import statements
from kgvqa.graph.store import Graph
from kgvqa.progress import progress
from kgvqa.text import concept_name


def forget_source(graph: Graph, source: str) -> int:
    summary = graph.summary()
    if source not in summary.sources and all(load.source != source for load in summary.loads):
        raise InputError(f"The graph has no source {source!r}. `kgvqa info` lists its sources.")
    graph.mark_load(source, "forget source", finished=False)
    types = graph.fact_types()
    shared = {relation_type for relation_type, its_source, _ in graph.fact_counts() if its_source != source}
    with progress("Forgetting", len(types), "relations") as bar:
        for relation_type in types:
            if relation_type in shared:
                graph.engine.delete(statements.source_match(relation_type), source=source)
            else:
                graph.engine.drop_relation(relation_type, source)
            bar.update()
        graph.engine.delete(statements.ORPHANS_MATCH)
    graph.engine.delete(statements.LOADS_MATCH, source=source)
    return summary.sources.get(source, 0)


def forget_fact(graph: Graph, head: str, relation: str, tail: str, source: str | None = None) -> int:
    """Remove one source's assertion of the triple, or by default every source's."""
    parameters = {"head": concept_name(head), "tail": concept_name(tail)} | ({"source": source} if source else {})
    removed = 0
    for relation_type in graph.fact_types([relation]):
        match = statements.fact_match(relation_type, one_source=bool(source))
        removed += graph.engine.run(statements.counting(match), **parameters)[0][0]
        graph.engine.delete(match, **parameters)
    for end in ("head", "tail"):  # Also if the fact has gone: an interrupted attempt may have left these.
        graph.engine.delete(statements.NAMED_ORPHANS_MATCH, names=[parameters[end]])
    if not removed:
        by = f" from source {source!r}" if source else ""
        raise InputError(f"The graph has no fact ({head}, {relation}, {tail}){by}. See `kgvqa facts {head!r}`.")
    return removed


def forget_images(graph: Graph, collection: str) -> int:
    count: int = graph.engine.run(statements.counting(statements.COLLECTION_MATCH), collection=collection)[0][0]
    graph.mark_sync(collection, finished=False)
    graph.engine.delete(statements.COLLECTION_MATCH, collection=collection)
    graph.engine.delete(statements.LOOSE_CAPTIONS_MATCH)
    graph.engine.delete(statements.ORPHANS_MATCH)
    graph.mark_sync(collection, finished=True)
    return count
