"""ConceptNet's assertions dump: tab-separated, with an edge's URI, relation, start, end and JSON on each line."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from kgvqa.batching import ahead
from kgvqa.errors import InputError, first_line
from kgvqa.files import MAX_LINE_LENGTH, open_lines, unpacked
from kgvqa.graph.loading import FACTS
from kgvqa.graph.schema import DEFAULT_WEIGHT
from kgvqa.ingest.download import RemoteFile
from kgvqa.progress import progress
from kgvqa.text import concept_name

SOURCE = "conceptnet"
OFFICIAL_DUMP = RemoteFile(
    url="https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz",
    size=497_963_447,
    sha256="accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e",
)
ENGLISH = "/c/en/"
BLOCK_BYTES = 4 << 20

_COLUMNS = ["edge", "relation", "start", "end", "details"]
_PLAIN_NAME = "^[a-z0-9]+( [a-z0-9]+)*$"  # The normaliser would leave it as it is.
_DETAILS = pa.schema({"weight": pa.float64(), "surfaceText": pa.string()})


def read_conceptnet(path: Path) -> pa.Table:
    """The English-to-English edges without their senses. Loading merges the pairs that then recur."""
    try:
        facts = pa.concat_tables([FACTS.empty_table(), *map(_facts, ahead(_english_edges(path)))])
    except pa.ArrowInvalid as error:
        raise InputError(_find_fault(path) or f"{path} is no ConceptNet dump: {first_line(error)}") from error
    if not len(facts):
        raise InputError(f"{path} has no edge between two English concepts. Is it ConceptNet's assertions dump?")
    return facts


def _blocks(path: Path) -> Iterator[bytes]:
    """Of whole lines. Given the stream itself, Arrow reads on after an error, and crashes Python's exit."""
    with (
        path.open("rb") as raw,
        unpacked(raw) as stream,
        progress("Reading ConceptNet", path.stat().st_size, "B") as bar,
    ):
        while block := stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE_LENGTH):
            yield block
            bar.update(raw.tell() - bar.n)


def _english_edges(path: Path) -> Iterator[pa.RecordBatch]:
    for block in ahead(_blocks(path)):
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=_COLUMNS, block_size=len(block) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            # As bytes, so that nine rows in ten are dropped without being checked as UTF-8.
            pyarrow.csv.ConvertOptions(include_columns=_COLUMNS[1:], column_types=dict.fromkeys(_COLUMNS, pa.binary())),
        )
        english = pc.and_(pc.starts_with(rows["start"], ENGLISH), pc.starts_with(rows["end"], ENGLISH))
        yield from filter(len, rows.filter(english).to_batches())


def _facts(edges: pa.RecordBatch) -> pa.Table:
    lines = b"\n".join(edges["details"].to_pylist())
    details = pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(explicit_schema=_DETAILS, unexpected_field_behavior="ignore"),
    )
    text = pc.replace_substring_regex(details["surfaceText"], r"^\*|\[\[|\]\]", "")
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"\s+", " "))
    head, tail = _terms(edges["start"]), _terms(edges["end"])
    facts = pa.table(
        [
            head,
            edges["relation"].cast(pa.string()),
            tail,
            details["weight"].fill_null(DEFAULT_WEIGHT),
            pc.if_else(pc.equal(text, ""), None, text),
        ],
        schema=FACTS,
    )
    # The official dump has a few URIs without a term.
    return facts.filter(pc.and_(pc.not_equal(head, tail), pc.and_(pc.not_equal(head, ""), pc.not_equal(tail, ""))))


def _terms(uris: pa.Array) -> pa.Array:
    """`/c/en/ice_cream/n/wn/food` gives `ice cream`."""
    terms = pc.list_element(pc.split_pattern(uris.cast(pa.string()), "/", max_splits=4), 3)
    names = pc.replace_substring(terms, "_", " ")
    unusual = pc.invert(pc.match_substring_regex(names, _PLAIN_NAME))
    normalised = pa.array(map(concept_name, names.filter(unusual).to_pylist()), pa.string())
    return pc.replace_with_mask(names, unusual, normalised)


def _find_fault(path: Path) -> str | None:
    """The fast reader does not count lines, so a slow second pass finds the one to name."""
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            cells = line.rstrip("\r\n").split("\t")
            if cells == [""]:
                continue
            if len(cells) != len(_COLUMNS):
                return (
                    f"{path}, line {number}: {len(cells)} tab-separated columns, where ConceptNet's dump has 5. "
                    "Get a whole copy, or use `kgvqa ingest facts` for a table of your own."
                )
            if cells[2].startswith(ENGLISH) and cells[3].startswith(ENGLISH):
                try:
                    pa.scalar(json.loads(cells[4]), pa.struct(_DETAILS))
                except (ValueError, TypeError):
                    return f"{path}, line {number}: the last column is not an edge's JSON. Get a whole copy."
    return None
