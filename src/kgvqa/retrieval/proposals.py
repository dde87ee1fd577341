"""The answers that facts propose for a question, each with the odds that it is right."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from kgvqa.embeddings import Embedder, Vectors
from kgvqa.graph import Fact
from kgvqa.graph.neighbourhood import Ids, Neighbourhood
from kgvqa.graph.relations import template
from kgvqa.retrieval.linking import Asked, content_lemmas
from kgvqa.retrieval.pool import VAGUE_RELATIONS, Pools
from kgvqa.retrieval.stated import statements
from kgvqa.text import match_form, words

FACTS_WEIGHED = 12
_OBJECT_WORDS = frozenset({"object", "objects", "thing", "things", "item", "items", "stuff"})
_PHOTO_WORDS = frozenset({"image", "picture", "photo"})

# Logistic weights for `Proposer.cues`, from scripts/fit_reader.py.
WEIGHTS = {
    "constant": -9.17,
    "start in the photo": -0.57,
    "answer in the photo": 0.59,
    "start in the question": -1.62,
    "answer in the question": -3.07,
    "answer is an offered choice": 4.83,
    "question covered": -0.16,
    "words covered": 0.55,
    "likeness of the fact": 4.27,
    "likeness of the relation": 1.87,
    "likeness of the start": 0.66,
    "likeness of the answer": 5.79,
    "vague relation": -0.19,
    "rivals": -0.15,
    "behind the best fact": 0.31,
    "both ends in the photo": 0.06,
    "from the question to the photo": 1.96,
    "asks to pick an object": -0.7,
    "asks to pick an object, and this is one": 1.88,
    "points at the photo": 0.3,
    "points at the photo, and this is in it": 1.19,
}


@dataclass(frozen=True)
class Proposal:
    answer: str
    fact: Fact
    log_odds: float
    stated: float = 0.0  # Further odds, if it is an own fact that states the answer.


class Proposer:
    def __init__(self, near: Neighbourhood, embed: Embedder) -> None:
        self.near, self._embed, self._pools = near, embed, Pools(near, embed)

    def proposals(self, asked: Asked) -> list[Proposal]:
        """Each end of each good fact, the likeliest first."""
        facts, answers, cues = self.cues(asked)
        log_odds = (cues @ np.array(list(WEIGHTS.values()))).tolist()
        found = {(each.fact, each.answer): each for each in map(Proposal, answers, self.near.facts(facts), log_odds)}
        for statement in statements(self.near, self._embed, asked):
            (fact,) = self.near.facts([statement.fact])
            answer = fact.tail if statement.forward else fact.head
            found[fact, answer] = replace(
                found.get((fact, answer), Proposal(answer, fact, -math.inf)), stated=statement.odds
            )
        return sorted(found.values(), key=lambda proposal: (-proposal.stated, -proposal.log_odds))

    def cues(self, asked: Asked) -> tuple[Ids, Sequence[str], Vectors]:
        """For each proposal: its fact, its answer, and a cue for each of the weights."""
        near, pools = self.near, self._pools
        (question,) = self._embed([asked.question])
        pool = pools.pool(asked, question)
        best = pool.best(FACTS_WEIGHED)
        spellings = map(near.triple, pool.facts[best])
        best = best[np.array([match_form(head) != match_form(tail) for head, _, tail in spellings], bool)]
        facts, forward = np.tile(pool.facts[best], 2), np.repeat([True, False], len(best))
        heads, relations, tails = near.heads[facts], near.relations[facts], near.tails[facts]
        starts, ends = np.where(forward, heads, tails), np.where(forward, tails, heads)
        types = [near.relation_types[relation] for relation in relations]
        gapped = [  # The fact with a gap where the answer was.
            template(type_).format(*(near.concepts[start], "what")[:: 1 if ahead else -1])
            for type_, start, ahead in zip(types, starts, forward, strict=True)
        ]
        lemmas = set(content_lemmas(asked.question))
        covered = np.array([len(lemmas.intersection(content_lemmas(text))) for text in gapped])
        pooled_heads, pooled_relations, pooled_tails = (
            its[pool.facts] for its in (near.heads, near.relations, near.tails)
        )
        rivals = [  # The answers that the same start and relation would give.
            np.count_nonzero((pooled_relations == relation) & ((pooled_heads if ahead else pooled_tails) == start))
            for start, relation, ahead in zip(starts, relations, forward, strict=True)
        ]
        in_question = pools.shared_words(asked.question) / pools.lengths
        tokens = words(asked.question)
        picks = "which" in tokens[:2] or not _OBJECT_WORDS.isdisjoint(tokens)
        points = not _PHOTO_WORDS.isdisjoint(tokens)
        cues: list[ArrayLike] = [
            np.ones(len(facts)),
            pool.seen[starts],
            pool.seen[ends],
            in_question[starts],
            in_question[ends],
            in_question[ends] * ("or" in tokens),
            covered / max(len(lemmas), 1),
            np.sqrt(covered),
            self._embed(gapped) @ question,
            pools.relation_vectors[relations] @ question,
            pools.vectors[starts] @ question,
            pools.vectors[ends] @ question,
            np.isin(types, list(VAGUE_RELATIONS)),
            np.log(rivals),
            np.tile(pool.scores.max(initial=0) - pool.scores[best], 2),
            pool.seen[ends] * pool.seen[starts],
            pool.seen[ends] * in_question[starts],
            *(np.full(len(facts), picks), picks * pool.seen[ends]),
            *(np.full(len(facts), points), points * pool.seen[ends]),
        ]
        return facts, [near.concepts[end] for end in ends], np.array(cues, np.float32).T
