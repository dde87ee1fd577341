"""The facts around some concepts, as arrays: retrieval weighs thousands of them for each question."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgvqa.graph.relations import relation_key, relation_name
from kgvqa.graph.schema import DEFAULT_WEIGHT, Fact, stored_fact

Ids = NDArray[np.int64]

COLUMNS = pa.schema({name: pa.float64() if name == "weight" else pa.string() for name in Fact.__dataclass_fields__})
NO_ROWS = COLUMNS.empty_table()


class Neighbourhood:
    """Each triple once, from its strongest source. Facts are numbered strongest first, and concepts by name.

    Ties are broken here, as the engines collate differently.
    """

    def __init__(self, rows: pa.Table = NO_ROWS, own_sources: Collection[str] = ()) -> None:
        rows = rows.filter(pc.field("head").is_valid() & pc.field("tail").is_valid())
        self.concepts, (heads, tails) = _numbered(rows["head"], rows["tail"])
        self.relation_types, (relations,) = _numbered(rows["relation"])
        source_names, (sources,) = _numbered(rows["source"].fill_null(""))
        _, (texts,) = _numbered(rows["text"].fill_null(""))
        weights = rows["weight"].fill_null(DEFAULT_WEIGHT).to_numpy()
        triples = (heads * len(self.relation_types) + relations) * len(self.concepts) + tails
        order = np.lexsort((texts, sources, triples, -weights))
        order = order[np.sort(np.unique(triples[order], return_index=True)[1])]
        self.heads, self.relations, self.tails = heads[order], relations[order], tails[order]
        self.weights: NDArray[np.float64] = weights[order]
        is_own = np.isin(source_names, list(own_sources))[sources]
        self.own = np.isin(triples[order], triples[is_own])  # Whether any of the user's own sources asserts it.
        self.ids = {name: id_ for id_, name in enumerate(self.concepts)}
        self._rows = rows.take(order).combine_chunks()

    @cached_property
    def _by_concept(self) -> tuple[Ids, Ids]:
        """Facts grouped by either end, and where each concept's group starts."""
        numbers = np.arange(len(self.heads))
        no_loop = self.heads != self.tails
        ends, facts = np.append(self.heads, self.tails[no_loop]), np.append(numbers, numbers[no_loop])
        order = np.lexsort((facts, ends))
        return facts[order], np.searchsorted(ends[order], np.arange(len(self.concepts) + 1))

    @property
    def digest(self) -> str:
        """Of the triples and their weights."""
        digest = hashlib.sha256(repr((self.concepts, self.relation_types)).encode())
        for column in (self.heads, self.relations, self.tails, self.weights):
            digest.update(column.tobytes())
        return digest.hexdigest()

    def about(self, concept: str) -> Ids:
        """The facts with the concept at either end, strongest first."""
        facts, starts = self._by_concept
        id_ = self.ids.get(concept)
        return facts[:0] if id_ is None else facts[starts[id_] : starts[id_ + 1]]

    def under(self, relations: Iterable[str] | None) -> NDArray[np.bool_]:
        """For each fact, whether it has one of the relations, however those are spelled. None stands for all."""
        keys = list(map(relation_key, self.relation_types))
        return np.isin(keys, keys if relations is None else list(map(relation_key, relations)))[self.relations]

    def facts(self, numbers: Iterable[int]) -> list[Fact]:
        rows = self._rows.take(np.fromiter(numbers, np.int64))
        return [stored_fact(*row) for row in zip(*(column.to_pylist() for column in rows.columns), strict=True)]

    def triple(self, number: int) -> tuple[str, str, str]:
        relation = relation_name(self.relation_types[self.relations[number]])
        return self.concepts[self.heads[number]], relation, self.concepts[self.tails[number]]


def _numbered(*columns: pa.ChunkedArray) -> tuple[list[str], list[Ids]]:
    """The columns' distinct values in order, and each column as positions among those."""
    distinct = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string()).unique().sort()
    return distinct.to_pylist(), [pc.index_in(column, distinct).to_numpy().astype(np.int64) for column in columns]
