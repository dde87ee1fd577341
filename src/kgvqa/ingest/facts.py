"""A table of facts: read for `ingest facts`, and written for `export facts`."""

import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from kgvqa.errors import InputError
from kgvqa.files import holds_json, replacing
from kgvqa.graph import Fact, Graph
from kgvqa.graph.loading import FACTS
from kgvqa.graph.relations import check_relation
from kgvqa.graph.schema import DEFAULT_WEIGHT
from kgvqa.ingest.fvqa import read_released_facts
from kgvqa.ingest.values import concept, number
from kgvqa.progress import progress
from kgvqa.tables import read_table, write_table

HEADINGS = {
    "head": ["head", "subject", "start"],
    "relation": ["relation", "predicate", "rel", "relationship"],
    "tail": ["tail", "object", "end"],
    "weight": ["weight", "score", "confidence"],
    "text": ["text", "sentence"],
    "source": ["source"],
}
MAX_SOURCES = 1000  # Each is loaded by itself.

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_facts(path: Path, source: str | None = None) -> dict[str, pa.Table]:
    """The file's facts by source: `source`, else the row's own, else the file's name."""
    default_source = path.name.removesuffix(".gz").rsplit(".", 1)[0]
    by_source: dict[str, list[tuple[str, str, str, float, str | None]]] = {}
    weights, check = _Weights(), cache(check_relation)
    with progress("Reading facts", None, "rows") as bar:
        for line, row in _rows(path):
            try:
                check(row["relation"])
                head, tail = concept(row["head"]), concept(row["tail"])
                weight = weights.parse(row.get("weight", ""), line)
            except InputError as error:
                raise InputError(f"{path}, {line}: {error}") from error
            text = " ".join(row.get("text", "").split()) or None
            name = source or row.get("source") or default_source
            by_source.setdefault(name, []).append((head, row["relation"], tail, weight, text))
            bar.update()
    weights.check(path)
    if len(by_source) > MAX_SOURCES:
        raise InputError(
            f"The `source` column of {path} has {len(by_source):,} values. A source is a set of facts that is "
            "loaded and forgotten together: name one with --source."
        )
    if not by_source:
        raise InputError(f"{path} has a header and no facts.")
    return {name: _table(rows) for name, rows in by_source.items()}


def given_facts(facts: Iterable[Sequence[Any]]) -> pa.Table:
    """From tuples of head, relation and tail, then perhaps a weight and a text."""
    rows = []
    for fact in facts:
        if isinstance(fact, str) or not 3 <= len(fact) <= 5 or not all(isinstance(part, str) for part in fact[:3]):
            raise InputError(f"{fact!r:.80} is no fact. Give a list of tuples, such as [('cup', 'MadeBy', 'Acme')].")
        (head, relation, tail), (weight, text) = fact[:3], (*fact[3:], None, None)[:2]
        ends = concept(head), concept(tail)
        check_relation(relation)
        if not isinstance(text, str | None) or isinstance(weight, str):
            raise InputError(f"{fact!r:.80} is no fact. Its weight must be a number, and its text a string or None.")
        weight = _Weights().parse("" if weight is None else str(weight), "")
        rows.append((ends[0], relation, ends[1], weight, " ".join((text or "").split()) or None))
    if not rows:
        raise InputError("There are no facts to add.")
    return _table(rows)


def _table(rows: list[tuple[str, str, str, float, str | None]]) -> pa.Table:
    return pa.table([list(column) for column in zip(*rows, strict=True)], schema=FACTS)


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    if not holds_json(path):
        return ((f"line {line}", row) for line, row in read_table(path, HEADINGS, ["head", "relation", "tail"]))
    return (
        (f"fact {id_}", fact._asdict() | {"weight": "" if fact.weight is None else str(fact.weight)})
        for id_, fact in read_released_facts(path).items()
        if fact.head and fact.tail
    )


class _Weights:
    """`1,5` has a decimal comma. `1,500` has one only if another row shows that the file uses them."""

    def __init__(self) -> None:
        self._decimal_commas = False
        self._doubt: tuple[str, str] | None = None

    def parse(self, cell: str, line: str) -> float:
        if (weight := number(cell, "weight")) is None:
            return DEFAULT_WEIGHT
        if _MAYBE_THOUSANDS.fullmatch(cell):
            self._doubt = self._doubt or (line, cell)
        elif "," in cell:
            self._decimal_commas = True
        return weight

    def check(self, path: Path) -> None:
        if self._doubt and not self._decimal_commas:
            line, cell = self._doubt
            raise InputError(
                f"{path}, {line}: the weight {cell!r} can be read two ways. "
                f"Write {cell.replace(',', '.')} or {cell.replace(',', '')}."
            )


def export_facts(graph: Graph, path: Path, source: str | None = None) -> int:
    """Comma-separated if the name says `.csv`, else tab-separated; gzipped if it ends in `.gz`."""
    if source is not None and source not in graph.summary().sources:
        raise InputError(f"The graph has no source {source!r}. `kgvqa info` lists its sources.")
    name, columns = path.name.lower(), [field.name for field in fields(Fact)]
    separator = "," if name.removesuffix(".gz").endswith(".csv") else "\t"
    opener = gzip.open if name.endswith(".gz") else open
    with (
        replacing(path) as scratch,
        opener(scratch, "wt", encoding="utf-8", newline="") as stream,
        progress("Exporting", None, "facts") as bar,
    ):
        bar.iterable = map(attrgetter(*columns), graph.assertions(source))
        return write_table(stream, columns, bar, separator)
