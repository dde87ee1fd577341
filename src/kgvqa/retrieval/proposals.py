"""The answers that facts propose for a question, each with the odds that it is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kgvqa.embeddings import Embedder, Vectors
from kgvqa.graph import Fact
from kgvqa.graph.neighbourhood import Ids, Neighbourhood
from kgvqa.graph.relations import template
from kgvqa.retrieval.linking import Asked, content_lemmas
from kgvqa.retrieval.pool import VAGUE_RELATIONS, Pools
from kgvqa.text import words

FACTS_WEIGHED = 12

# Logistic weights for `Proposer.cues`, from scripts/fit_reader.py.
WEIGHTS = {
    "constant": 0.0,
    "start in the photo": 0.0,
    "answer in the photo": 0.0,
    "start in the question": 0.0,
    "answer in the question": 0.0,
    "answer is an offered choice": 0.0,
    "question covered": 0.0,
    "words covered": 0.0,
    "likeness of the fact": 0.0,
    "likeness of the relation": 0.0,
    "likeness of the start": 0.0,
    "likeness of the answer": 0.0,
    "vague relation": 0.0,
    "rivals": 0.0,
    "behind the best fact": 0.0,
}


@dataclass(frozen=True)
class Proposal:
    answer: str
    fact: Fact
    log_odds: float


class Proposer:
    def __init__(self, near: Neighbourhood, embed: Embedder) -> None:
        self.near, self._embed, self._pools = near, embed, Pools(near, embed)

    def proposals(self, asked: Asked) -> list[Proposal]:
        """Each end of each good fact, the likeliest first."""
        facts, answers, cues = self.cues(asked)
        log_odds = (cues @ np.array(list(WEIGHTS.values()))).tolist()
        found = map(Proposal, answers, self.near.facts(facts), log_odds)
        return sorted(found, key=lambda proposal: -proposal.log_odds)

    def cues(self, asked: Asked) -> tuple[Ids, Sequence[str], Vectors]:
        """For each proposal: its fact, its answer, and a cue for each of the weights."""
        near, pools = self.near, self._pools
        (question,) = self._embed([asked.question])
        pool = pools.pool(asked, question)
        best = pool.best(FACTS_WEIGHED)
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
        cues: list[ArrayLike] = [
            np.ones(len(facts)),
            pool.seen[starts],
            pool.seen[ends],
            in_question[starts],
            in_question[ends],
            in_question[ends] * ("or" in words(asked.question)),
            covered / max(len(lemmas), 1),
            np.sqrt(covered),
            self._embed(gapped) @ question,
            pools.relation_vectors[relations] @ question,
            pools.vectors[starts] @ question,
            pools.vectors[ends] @ question,
            np.isin(types, list(VAGUE_RELATIONS)),
            np.log(rivals),
            np.tile(pool.scores.max(initial=0) - pool.scores[best], 2),
        ]
        return facts, [near.concepts[end] for end in ends], np.array(cues, np.float32).T
