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
        if rows["head"].null_count or rows["tail"].null_count:
            rows = rows.filter(pc.field("head").is_valid() & pc.field("tail").is_valid())
        self._rows = rows = rows.combine_chunks()
        self.concepts, (heads, tails) = _numbered(rows["head"], rows["tail"])
        self.relation_types, (relations,) = _numbered(rows["relation"])
        source_names, (sources,) = _numbered(rows["source"].fill_null(""))
        weights = rows["weight"].fill_null(DEFAULT_WEIGHT).to_numpy()
        triples = (heads * len(self.relation_types) + relations) * len(self.concepts) + tails
        order = np.argsort(triples)
        repeats = np.diff(triples[order], prepend=-1) == 0
        places = np.flatnonzero(repeats | np.roll(repeats, -1))
        rivals = order[places]  # Few, so only their texts are sorted.
        _, (texts,) = _numbered(rows["text"].take(rivals).fill_null(""))
        order[places] = rivals[np.lexsort((texts, sources[rivals], -weights[rivals], triples[rivals]))]
        order = order[~repeats]
        self._order = order = order[np.argsort(-weights[order], kind="stable")]
        self.heads, self.relations, self.tails = heads[order], relations[order], tails[order]
        self.weights: NDArray[np.float64] = weights[order]
        is_own = np.isin(source_names, list(own_sources))[sources]
        self.own = np.isin(triples[order], triples[is_own])  # Whether any of the user's own sources asserts it.
        self.ids = {name: id_ for id_, name in enumerate(self.concepts)}

    def __len__(self) -> int:
        return len(self.heads)

    @cached_property
    def _by_concept(self) -> tuple[Ids, Ids]:
        """Facts grouped by either end, and where each concept's group starts."""
        count = len(self)
        pairs = np.append(self.heads * count + np.arange(count), self.tails * count + np.arange(count))
        pairs = np.sort(pairs[np.append(np.ones(count, bool), self.heads != self.tails)])
        return pairs % max(count, 1), np.searchsorted(pairs, np.arange(len(self.concepts) + 1) * count)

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
        wanted = keys if relations is None else list(map(relation_key, relations))
        return np.isin(self.relations, np.flatnonzero(np.isin(keys, wanted)))

    def facts(self, numbers: Iterable[int]) -> list[Fact]:
        rows = self._rows.take(self._order[np.fromiter(numbers, np.int64)])
        return [stored_fact(*row) for row in zip(*(column.to_pylist() for column in rows.columns), strict=True)]

    def triple(self, number: int) -> tuple[str, str, str]:
        relation = relation_name(self.relation_types[self.relations[number]])
        return self.concepts[self.heads[number]], relation, self.concepts[self.tails[number]]


def _numbered(*columns: pa.ChunkedArray) -> tuple[list[str], list[Ids]]:
    """The columns' distinct values in order, and each column as positions among those."""
    encoded = pa.concat_arrays([column.combine_chunks() for column in columns]).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return encoded.dictionary.take(order).to_pylist(), np.split(places[encoded.indices.to_numpy()], len(columns))
