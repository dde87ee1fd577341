"""The candidates for a question: every fact one step from what it or its photo mentions, roughly scored.

Embedding thousands of sentences for each question would be slow, so a fact is scored by its three parts.
Shapes: T terms around all the questions, of which the concepts come first; P facts in one question's pool.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgvqa.embeddings import Embedder, Vectors
from kgvqa.graph.neighbourhood import Ids, Neighbourhood
from kgvqa.graph.relations import template
from kgvqa.retrieval.linking import Asked, content_lemmas

Scores = NDArray[np.float32]

SURENESS = {"captions": 0.6, "label_parts": 0.7, "labels": 1.0}  # That the photo shows what these mention.

# A good fact leads from something in the photo, by the relation that is asked for, to something like the question.
SEEN_END, SEEN_END_SIMILARITY, OTHER_END_SIMILARITY, RELATION_SIMILARITY = 3, 1, 6, 4
VAGUE_RELATIONS = {"RelatedTo": -1}


@dataclass(frozen=True)
class Pool:
    facts: Ids  # (P,), strongest first
    scores: Scores  # (P,)
    seen: Scores  # (T,): how surely the photo shows the term
    in_question: NDArray[np.bool_]  # (T,)

    def best(self, count: int) -> Ids:
        """Positions in the pool. Of equals, the stronger fact comes first."""
        threshold = np.partition(self.scores, -count)[-count] if len(self.scores) > count else -np.inf
        good = np.flatnonzero(self.scores >= threshold)
        return good[np.argsort(-self.scores[good], kind="stable")[:count]]


def relation_phrase(relation_type: str) -> str:
    return template(relation_type).format("it", "something")


class Pools:
    def __init__(self, near: Neighbourhood, embed: Embedder, further_terms: Iterable[str] = ()) -> None:
        self.near = near
        self.terms = list(dict.fromkeys([*near.concepts, *further_terms]))
        self.term_ids = {term: id_ for id_, term in enumerate(self.terms)}
        self.vectors = embed(self.terms)
        self.relation_vectors = embed(list(map(relation_phrase, near.relation_types)))
        self.lengths = np.array([max(len(content_lemmas(term)), 1) for term in self.terms], np.float32)
        self._vagueness = np.array([VAGUE_RELATIONS.get(each, 0) for each in near.relation_types], np.float32)
        holders: dict[str, list[int]] = {}
        for id_, term in enumerate(self.terms):
            for lemma in content_lemmas(term):
                holders.setdefault(lemma, []).append(id_)
        self._holders = {lemma: np.array(ids) for lemma, ids in holders.items()}

    def shared_words(self, question: str) -> Scores:
        """(T,): how many content words each term has in common with the question."""
        shared = np.zeros(len(self.terms), np.float32)
        for lemma in content_lemmas(question):
            shared[self._holders.get(lemma, [])] += 1
        return shared

    def pool(self, asked: Asked, question_vector: Vectors, without: Collection[int] = ()) -> Pool:
        near, mentioned = self.near, asked.mentions
        in_pool = np.zeros(len(near.heads), bool)
        for name in mentioned.names:
            in_pool[near.about(name)] = True
        in_pool[list(without)] = False
        facts = np.flatnonzero(in_pool)
        heads, tails = near.heads[facts], near.tails[facts]

        seen, similarity = np.zeros((2, len(self.terms)), np.float32)
        in_question, is_end = np.zeros((2, len(self.terms)), bool)
        for kind, sureness in SURENESS.items():
            seen[self._concept_ids(getattr(mentioned, kind))] = sureness
        in_question[self._concept_ids(mentioned.question)] = True
        is_end[heads] = is_end[tails] = True
        ends = np.flatnonzero(is_end)
        similarity[ends] = self.vectors.take(ends, axis=0) @ question_vector
        shared = self.shared_words(asked.question)

        def leading(start: Ids, end: Ids) -> Scores:
            in_photo = SEEN_END * seen[start] + SEEN_END_SIMILARITY * similarity[start]
            overlap = shared[end] / self.lengths[end] + np.sqrt(shared[end])
            return np.asarray(in_photo + OTHER_END_SIMILARITY * similarity[end] + overlap, np.float32)

        by_relation = RELATION_SIMILARITY * self.relation_vectors @ question_vector + self._vagueness
        scores = np.maximum(leading(heads, tails), leading(tails, heads)) + by_relation[near.relations[facts]]
        return Pool(facts, scores, seen, in_question)

    def _concept_ids(self, names: Iterable[str]) -> list[int]:
        return [self.near.ids[name] for name in names if name in self.near.ids]
