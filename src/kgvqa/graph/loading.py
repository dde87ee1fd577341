"""Bulk writes of facts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgvqa.batching import in_batches
from kgvqa.graph import statements
from kgvqa.graph.engine import NAMES_A_STATEMENT
from kgvqa.graph.relations import relation_types, template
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
    relations = facts["relation"].combine_chunks().dictionary_encode()
    spellings: dict[str, list[int]] = {}
    for number, name in enumerate(relations.dictionary.to_pylist()):
        spellings.setdefault(types[name], []).append(number)
    for relation_type, numbers in sorted(spellings.items()):
        rows = facts.drop_columns("relation").filter(np.isin(relations.indices, numbers))
        read = len(rows)
        rows = _worded(_merged(rows), relation_type)
        if relation_type in existing:
            rows = _update_held(graph, rows, relation_type, report)
        advance(read - len(rows))
        rows = rows.append_column("source", pa.repeat(source, len(rows))).combine_chunks()
        pa.default_memory_pool().release_unused()  # The engine needs that room now.
        with graph.engine.adding_facts(relation_type):
            for count in graph.engine.add_edges("Concept", relation_type, "Concept", rows):
                report.added += count
                advance(count)
    return report


def _merged(rows: pa.Table) -> pa.Table:
    """One row a pair of concepts: the greatest weight, and the text of the heaviest row that has one."""
    heads, tails = (rows[end].combine_chunks().dictionary_encode().indices.to_numpy() for end in ("head", "tail"))
    _, pair, count = np.unique(heads.astype(np.int64) * len(rows) + tails, return_inverse=True, return_counts=True)
    recurs = count[pair] > 1
    merged = (
        rows.filter(recurs)
        .sort_by([("weight", "descending"), ("text", "ascending")])
        .group_by(["head", "tail"], use_threads=False)
        .aggregate([("weight", "max"), ("text", "first")])
        .select(["head", "tail", "weight_max", "text_first"])
    )
    return pa.concat_tables([rows.filter(~recurs), merged.rename_columns(rows.column_names)])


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
    for batch in in_batches(pa.concat_tables(changed), NAMES_A_STATEMENT):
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
