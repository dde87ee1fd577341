"""What the graph holds, on either engine. docs/graph.md draws it."""

from dataclasses import dataclass

from kgvqa.graph.relations import relation_name, template

FORMAT = 1
DEFAULT_WEIGHT = 1.0
DEPICTS = "DEPICTS"
HAS_CAPTION = "HAS_CAPTION"
IMAGE_TYPES = frozenset({DEPICTS, HAS_CAPTION})
NODE_KEYS = {
    "Concept": "name",
    "Image": "key",
    "Caption": "key",
    "KgvqaFormat": "version",
    "KgvqaLoad": "key",
    "KgvqaSync": "collection",
}


def image_node_key(collection: str, image: str) -> str:
    return f"{collection}:{image}"


@dataclass(frozen=True, slots=True)
class Fact:
    head: str
    relation: str
    tail: str
    weight: float
    text: str
    source: str

    @property
    def triple(self) -> tuple[str, str, str]:
        return self.head, self.relation, self.tail


def stored_fact(
    head: str, relation_type: str, tail: str, weight: float | None, text: str | None, source: str | None
) -> Fact:
    """A fact that another program added may lack its weight, text or source."""
    text = text or template(relation_type).format(head, tail)
    weight = DEFAULT_WEIGHT if weight is None else float(weight)
    return Fact(head, relation_name(relation_type), tail, weight, text, source or "")
