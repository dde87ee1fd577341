"""Retrieval by meaning, with no training."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from kgvqa.embeddings import Embedder
from kgvqa.graph import GraphAddress
from kgvqa.graph.neighbourhood import Ids, Neighbourhood
from kgvqa.progress import tracked
from kgvqa.retrieval.linking import Asked, content_lemmas, label_names
from kgvqa.retrieval.paper import mentioned_labels
from kgvqa.retrieval.pool import Pool, Pools
from kgvqa.retrieval.settings import RetrievalSettings, Retrieved
from kgvqa.text import match_form, plain_name

RERANKED = 200
# What a fact loses if the question has both its ends, if a better fact joins them, and if better ones touch them.
ECHO, SAME_ENDS, SAME_END = 2, 1, 0.4


def retrieve(address: GraphAddress, asked: Sequence[Asked], settings: RetrievalSettings) -> list[Retrieved]:
    embed = Embedder(settings.encoder, address.workspace.cache)
    pools = Pools(facts_around(address, asked, settings), embed)
    found = []
    for each, vector in zip(tracked(asked, "Retrieving"), embed([each.question for each in asked]), strict=True):
        pool = pools.pool(each, vector)
        found.append(retrieved(pools.near, each, _most_telling(pools, pool, each.question, settings.facts)))
    return found


def _most_telling(pools: Pools, pool: Pool, question: str, count: int) -> Ids:
    """The best facts, less those that only repeat the question or each other."""
    best = pool.best(max(RERANKED, count))
    facts, near = pool.facts[best], pools.near
    ends = np.stack([near.heads[facts], near.tails[facts]], 1)
    scores = pool.scores[best] - ECHO * (pools.shared_words(question) / pools.lengths)[ends].min(1)
    met: Counter[object] = Counter()
    for at in np.argsort(-scores, kind="stable"):
        forms = frozenset(match_form(near.concepts[end]) for end in ends[at])
        scores[at] -= SAME_ENDS * met[forms] + SAME_END * sum(math.log1p(met[form]) for form in forms)
        met.update([forms, *forms])
    return facts[np.argsort(-scores, kind="stable")[:count]]


def facts_around(
    address: GraphAddress, asked: Sequence[Asked], settings: RetrievalSettings, *, mark_own: bool = False
) -> Neighbourhood:
    with address.open() as graph:
        names = {name for each in asked for name in each.mentions.names}
        near = graph.around(names, settings.followed, graph.own_sources(address.own_sources) if mark_own else ())
        if not near.concepts:
            graph.require_facts()
    return near


def retrieved(near: Neighbourhood, asked: Asked, facts: Iterable[int]) -> Retrieved:
    """The facts, with the concepts from which the search for them started."""
    labels = [seen.label for seen in asked.scene.objects]
    concepts = {label: [name for name in label_names(label) if name in near.ids] for label in labels}
    lemmas = set(content_lemmas(asked.question))
    by_last_word = [label for label in labels if lemmas.intersection(content_lemmas(plain_name(label))[-1:])]
    explicit = [name for label in mentioned_labels(asked.question, labels) + by_last_word for name in concepts[label]]
    of_labels = dict.fromkeys(name for names in concepts.values() for name in names)
    return Retrieved(
        explicit=list(dict.fromkeys(explicit)),
        implicit=[name for name in of_labels if name not in explicit],
        facts=near.facts(facts),
        without_facts=[label for label in labels if not concepts[label]],
        phrases=[name for name in asked.mentions.names if name in near.ids and name not in of_labels],
    )
