"""Bulk writes: facts, and images with the concepts that they depict."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from kgvqa.graph import statements
from kgvqa.graph.engine import in_batches
from kgvqa.graph.relations import relation_types, template
from kgvqa.graph.schema import DEPICTS
from kgvqa.graph.store import Graph
from kgvqa.progress import progress

# What readers hand over. Names are normalised; a null text is worded from the relation's template.
FACTS = pa.schema(
    {
        "head": pa.string(),
        "relation": pa.string(),
        "tail": pa.string(),
        "weight": pa.float64(),
        "text": pa.string(),
    }
)
_HELD = pa.schema({"head": pa.string(), "tail": pa.string(), "old_weight": pa.float64(), "old_text": pa.string()})


@dataclass
class LoadReport:
    source: str
    added: int = 0
    updated: int = 0
    unchanged: int = 0


@dataclass(frozen=True)
class ImageRecord:
    name: str
    width: int
    height: int
    depicts: dict[str, tuple[int, float]]  # concept: count, score


def load_facts(graph: Graph, by_source: Mapping[str, pa.Table], file: str) -> list[LoadReport]:
    """Add the facts that each source does not assert yet, and give the others their new weight and text.

    A large load takes many transactions. It stays marked as unfinished until the last, and a second attempt
    adds only what the first did not.
    """
    names = [name for facts in by_source.values() for name in pc.unique(facts["relation"]).to_pylist()]
    types = relation_types(names, graph.fact_types())
    for source in by_source:
        graph.mark_load(source, file, finished=False)
    with progress("Writing facts", sum(map(len, by_source.values())), "facts") as bar:
        ends = [chunk for facts in by_source.values() for end in ("head", "tail") for chunk in facts[end].chunks]
        graph.engine.add_concepts(pc.unique(pa.chunked_array(ends)))
        reports = [_load_source(graph, facts, source, types, bar.update) for source, facts in by_source.items()]
    for source in by_source:
        graph.mark_load(source, file, finished=True)
    return reports


def _load_source(
    graph: Graph, facts: pa.Table, source: str, types: dict[str, str], advance: Callable[[int], object]
) -> LoadReport:
    report, existing = LoadReport(source), graph.fact_types()
    spellings: dict[str, list[str]] = {}
    for name in pc.unique(facts["relation"]).to_pylist():
        spellings.setdefault(types[name], []).append(name)
    for relation_type, names in sorted(spellings.items()):
        rows = facts.filter(pc.is_in(facts["relation"], pa.array(names)))
        read = len(rows)
        rows = _worded(_merged(rows), relation_type)
        graph.engine.prepare_relation(relation_type)
        if relation_type in existing:
            rows = _update_held(graph, rows, relation_type, report)
        advance(read - len(rows))
        rows = rows.append_column("source", pa.repeat(source, len(rows)))
        pa.default_memory_pool().release_unused()  # The engine needs that room now.
        for count in graph.engine.add_edges("Concept", relation_type, rows):
            report.added += count
            advance(count)
    return report


def _merged(rows: pa.Table) -> pa.Table:
    """One row a pair of concepts: the greatest weight, and the text of the heaviest row that has one."""
    ranked = rows.drop_columns("relation").sort_by([("weight", "descending"), ("text", "ascending")])
    merged = ranked.group_by(["head", "tail"], use_threads=False).aggregate([("weight", "max"), ("text", "first")])
    return merged.select(["head", "tail", "weight_max", "text_first"]).rename_columns(
        ["head", "tail", "weight", "text"]
    )


def _worded(rows: pa.Table, relation_type: str) -> pa.Table:
    before, between, after = template(relation_type).split("{}")
    sentences = pc.binary_join_element_wise(before, rows["head"], between, rows["tail"], after, "")
    return rows.set_column(3, "text", pc.coalesce(rows["text"], sentences))


def _update_held(graph: Graph, rows: pa.Table, relation_type: str, report: LoadReport) -> pa.Table:
    """Update the rows that the source asserts already, and return the others."""
    new, changed = [rows.slice(0, 0)], []
    held = graph.engine.table(statements.facts_of_source(relation_type), _HELD, source=report.source)
    if not len(held):
        return rows
    for batch, old in _beside_held(rows, held):
        is_held = pc.is_valid(old["head"])
        same = pc.and_(pc.equal(batch["weight"], old["old_weight"]), pc.equal(batch["text"], old["old_text"]))
        new.append(batch.filter(pc.invert(is_held)))
        changed.append(batch.filter(pc.and_not(is_held, same.fill_null(False))))
    for batch in in_batches(pa.concat_tables(changed)):
        heads = pc.unique(batch["head"]).to_pylist()
        graph.engine.run(
            statements.update_facts(relation_type), rows=batch.to_pylist(), names=heads, source=report.source
        )
    report.updated += sum(map(len, changed))
    report.unchanged += len(rows) - sum(map(len, changed + new))
    return pa.concat_tables(new)


def _beside_held(rows: pa.Table, held: pa.Table) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Batches of rows, each with the held fact for the same pair, or nulls. A join takes twice the memory."""
    pairs, held_pairs = (pc.binary_join_element_wise(each["head"], each["tail"], "\t") for each in (rows, held))
    positions, held = pc.index_in(pairs, held_pairs), held.combine_chunks()
    for batch, at in zip(in_batches(rows, 100_000), in_batches(positions, 100_000), strict=True):
        yield batch, held.take(at)


def load_images(graph: Graph, collection: str, images: Sequence[ImageRecord]) -> None:
    """Create or update the images, and replace what they depict."""
    engine = graph.engine
    keyed = {f"{collection}:{image.name}": image for image in images}
    depictions = [
        {"image": key, "concept": concept, "count": count, "score": score}
        for key, image in keyed.items()
        for concept, (count, score) in image.depicts.items()
    ]
    with progress("Linking objects", len(keyed) + len(depictions), "steps") as bar:
        for keys in in_batches(list(keyed)):
            rows = [
                {"key": key, "name": keyed[key].name, "width": keyed[key].width, "height": keyed[key].height}
                for key in keys
            ]
            engine.run(statements.WRITE_IMAGES, rows=rows, collection=collection)
            engine.delete(statements.DEPICTIONS_MATCH, names=keys)
            bar.update(len(keys))
        if depictions:
            edges = pa.Table.from_pylist(depictions)
            engine.add_concepts(pc.unique(edges["concept"]))
            for count in engine.add_edges("Image", DEPICTS, edges):
                bar.update(count)
    engine.delete(statements.ORPHANS_MATCH)
