"""Retrieval by meaning, with no training."""

from collections.abc import Iterable, Sequence

from kgvqa.embeddings import Embedder
from kgvqa.graph import GraphAddress
from kgvqa.graph.neighbourhood import Neighbourhood
from kgvqa.progress import tracked
from kgvqa.retrieval.linking import Asked, label_names
from kgvqa.retrieval.paper import mentioned_labels
from kgvqa.retrieval.pool import Pools
from kgvqa.retrieval.settings import RetrievalSettings, Retrieved


def retrieve(address: GraphAddress, asked: Sequence[Asked], settings: RetrievalSettings) -> list[Retrieved]:
    embed = Embedder(settings.encoder, address.workspace.cache)
    pools = Pools(facts_around(address, asked, settings), embed)
    found = []
    for each, vector in zip(tracked(asked, "Retrieving"), embed([each.question for each in asked]), strict=True):
        pool = pools.pool(each, vector)
        found.append(retrieved(pools.near, each, pool.facts[pool.best(settings.facts)]))
    return found


def facts_around(address: GraphAddress, asked: Sequence[Asked], settings: RetrievalSettings) -> Neighbourhood:
    with address.open() as graph:
        near = graph.around({name for each in asked for name in each.mentions.names}, settings.followed)
        if not near.concepts:
            graph.require_facts()
    return near


def retrieved(near: Neighbourhood, asked: Asked, facts: Iterable[int]) -> Retrieved:
    """The facts, with the concepts from which the search for them started."""
    labels = [seen.label for seen in asked.scene.objects]
    concepts = {label: [name for name in label_names(label) if name in near.ids] for label in labels}
    explicit = [name for label in mentioned_labels(asked.question, labels) for name in concepts[label]]
    of_labels = dict.fromkeys(name for names in concepts.values() for name in names)
    return Retrieved(
        explicit=list(dict.fromkeys(explicit)),
        implicit=[name for name in of_labels if name not in explicit],
        facts=near.facts(facts),
        without_facts=[label for label in labels if not concepts[label]],
        phrases=[name for name in asked.mentions.names if name in near.ids and name not in of_labels],
    )
