"""Every Cypher statement that both engines run. Values travel as parameters, and type names are quoted.

An engine fills in two marks. `<own>` limits a node pattern to the nodes that kgvqa made, and
`<where x:Label(key) in $names>` is its quickest way to start from a list of keys. A statement named for a match
has no RETURN: it goes to `Engine.delete` or `counting`, which act on what it binds to `x`.
"""

from collections.abc import Iterable


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _any_of(types: Iterable[str]) -> str:
    return "|".join(map(quoted, types))


READ_FORMAT = "MATCH (f:KgvqaFormat) RETURN f.version"
WRITE_FORMAT = "MERGE (f:KgvqaFormat {version: $version})"

LOADS = "MATCH (l:KgvqaLoad) RETURN l.source, l.file, l.finished"
MARK_LOAD = "MERGE (l:KgvqaLoad {key: $key}) SET l.source = $source, l.file = $file, l.finished = $finished"
LOADS_MATCH = "MATCH (x:KgvqaLoad) WHERE x.source = $source"

BEGIN_SYNC = "MERGE (s:KgvqaSync {collection: $collection})"
SYNC_MATCH = "MATCH (x:KgvqaSync) WHERE x.collection = $collection"

COUNT_CONCEPTS = "MATCH (c:Concept) RETURN count(c)"
COUNT_IMAGES = "MATCH (i:Image<own>) RETURN count(i)"
COUNT_CAPTIONS = "MATCH (:Image<own>)-[r:HAS_CAPTION]->(:Caption) RETURN count(r)"

_FACT = "h.name AS head, type(r) AS relation, t.name AS tail, r.weight AS weight, r.text AS text, r.source AS source"


def _edges(types: Iterable[str], variable: str = "r") -> str:
    return f"MATCH (h:Concept)-[{variable}:{_any_of(types)}]->(t:Concept)"


def count_facts(types: Iterable[str]) -> str:
    return f"{_edges(types)} RETURN type(r), r.source, count(*)"


def any_fact(relation_type: str) -> str:
    return f"{_edges([relation_type])} RETURN 1 LIMIT 1"


def facts_touching(types: list[str]) -> str:
    """One half a direction: an OR over both ends would make Neo4j scan."""
    halves = (f"{_edges(types)} <where {end}:Concept(name) in $names> RETURN {_FACT}" for end in "ht")
    return " UNION ALL ".join(halves)


def facts_of_type(relation_type: str) -> str:
    return f"{_edges([relation_type])} RETURN {_FACT}"


def facts_of_source(relation_type: str) -> str:
    return (
        f"{_edges([relation_type])} WHERE r.source = $source "
        "RETURN h.name AS head, t.name AS tail, r.weight AS old_weight, r.text AS old_text"
    )


def concepts_of_sources(types: Iterable[str]) -> str:
    return f"{_edges(types)} WHERE coalesce(r.source, '') IN $sources RETURN h.name, type(r), t.name"


def update_facts(relation_type: str) -> str:
    return (
        f"UNWIND $rows AS row {_edges([relation_type])} "
        "<where h:Concept(name) in $names> AND h.name = row.head AND t.name = row.tail AND r.source = $source "
        "SET r.weight = row.weight, r.text = row.text"
    )


def source_match(relation_type: str) -> str:
    return f"{_edges([relation_type], 'x')} WHERE x.source = $source"


def fact_match(relation_type: str, *, one_source: bool) -> str:
    match = f"{_edges([relation_type], 'x')} WHERE h.name = $head AND t.name = $tail"
    return match + " AND x.source = $source" if one_source else match


ORPHANS_MATCH = "MATCH (x:Concept<own>) WHERE NOT EXISTS { MATCH (x)--() }"
NAMED_ORPHANS_MATCH = "MATCH (x:Concept<own>) <where x:Concept(name) in $names> AND NOT EXISTS { MATCH (x)--() }"

RESIZE_IMAGES = "UNWIND $rows AS row MERGE (i:Image<own> {key: row.key}) SET i.width = row.width, i.height = row.height"
DEPICTIONS_MATCH = "MATCH (i:Image<own>)-[x:DEPICTS]->(c:Concept) <where i:Image(key) in $names>"
DEPICTIONS = f"{DEPICTIONS_MATCH} RETURN i.key, c.name, x.count, x.score"
CAPTIONS_MATCH = "MATCH (i:Image<own>)-[:HAS_CAPTION]->(x:Caption<own>) <where i:Image(key) in $names>"
LOOSE_CAPTIONS_MATCH = "MATCH (x:Caption<own>) WHERE NOT EXISTS { MATCH (x)--() }"
CAPTIONS = (
    "MATCH (i:Image)-[:HAS_CAPTION]->(c:Caption) <where i:Image(key) in $names> "
    "RETURN i.key, c.rank, c.text, c.score, c.box"
)
COLLECTION_MATCH = "MATCH (x:Image<own>) WHERE x.collection = $collection"
IMAGES = f"{COLLECTION_MATCH} RETURN x.name, x.width, x.height"


def concepts_with_facts(types: list[str]) -> str:
    halves = (
        f"{_edges(types)} <where {end}:Concept(name) in $names> RETURN DISTINCT {end}.name AS name" for end in "ht"
    )
    return " UNION ALL ".join(halves)


def counting(match: str) -> str:
    return f"{match} RETURN count(x)"
