"""The evidence of the reasoner and the reader, whose facts each hold a share of the answer."""

from collections.abc import Iterable
from typing import Any

from kgvqa.answering.result import CONSIDERED, FactEvidence
from kgvqa.answering.sight import Sight
from kgvqa.graph import Fact
from kgvqa.graph.neighbourhood import Neighbourhood
from kgvqa.retrieval.linking import Asked, label_names, phrases
from kgvqa.retrieval.semantic import retrieved
from kgvqa.text import match_form


def grounds(
    sight: Sight, question: str, answer: str, near: Neighbourhood, cited: list[FactEvidence], best: Iterable[Fact]
) -> dict[str, Any]:
    """An Answer's later fields. An object's attention is the share of the facts on it, or 1 if it is the answer."""

    def attention(label: str) -> float:
        names = {*label_names(label), *phrases(label)}
        on_it = sum(fact.attention for fact in cited if names & {fact.head, fact.tail})
        return 1.0 if match_form(answer) in map(match_form, label_names(label)) else min(on_it, 1.0)

    started = retrieved(near, Asked(question, sight.scene), [])
    triples = {fact.triple for fact in cited}
    return {
        "question": question,
        "objects": sight.objects(attention(label.name) for label in sight.scene.labels),
        "explicit": started.explicit,
        "implicit": started.implicit,
        "facts": cited,
        "considered": [fact for fact in dict.fromkeys(best) if fact.triple not in triples][:CONSIDERED],
        "knowledge_share": round(sum(fact.attention for fact in cited), 4),
        "picture": sight.picture,
    }
