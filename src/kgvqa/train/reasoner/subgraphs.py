"""A question's subgraph: its candidate answers, the facts between them, and the cues by which both are judged.

Spellings with one form, such as `bananas` and `banana`, are one node.
Shapes: T terms, A training answers, D the embedding size; one question's N nodes, F facts and 2F edges.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from kgvqa.embeddings import Embedder, Vectors
from kgvqa.geometric import Data
from kgvqa.graph.neighbourhood import Ids, Neighbourhood
from kgvqa.models.reasoner_config import ReasonerConfig
from kgvqa.retrieval.linking import STOP_WORDS, Asked, content_lemmas, content_words, label_names
from kgvqa.retrieval.pool import Pool, Pools, relation_phrase
from kgvqa.retrieval.stated import statements
from kgvqa.text import answer_form, plain_name, words
from kgvqa.train.reasoner.guessing import Glances

UNGUESSED = -12.0  # The log-probability of an answer that no guesser knows.


@dataclass(frozen=True)
class Subgraph:
    terms: Ids  # (N,): each node's spelling
    node_cues: NDArray[np.float16]  # (N, NODE_CUES)
    linked: NDArray[np.bool_]  # (N,): whether the photo or the question mentions it
    facts: Ids  # (F,): their numbers in the neighbourhood
    edges: Ids  # (2, 2F): start and end nodes, from head to tail for each fact, and then back
    edge_cues: NDArray[np.float16]  # (2F, EDGE_CUES)
    stated: Vectors  # (2F,): the odds that the edge is an own fact which states the answer
    question: Vectors  # (D,)
    seen: Vectors  # (D,): the mean of the labels


class Subgraphs:
    def __init__(
        self,
        config: ReasonerConfig,
        near: Neighbourhood,
        embed: Embedder,
        answers: list[str],
        term_centre: Vectors,
        asked: Sequence[Asked],
    ) -> None:
        self._config, self._asked, self._glances, self._centre = config, asked, Glances(asked, embed), term_centre
        self.near, self._embed = near, embed
        self._pools = Pools(near, embed, [*answers, *(name for each in asked for name in _own_candidates(each))])
        self.terms = self._pools.terms
        numbers: dict[str, int] = {}
        self._forms = np.array([numbers.setdefault(answer_form(term), len(numbers)) for term in self.terms])
        self._form_numbers = numbers
        self._answer_terms = np.array([self._pools.term_ids[answer] for answer in answers])
        self._answer_meanings = _unit(self._pools.vectors[self._answer_terms] - term_centre)
        self._answer_forms = self._forms[self._answer_terms]
        self._relation_lemmas = [set(content_lemmas(relation_phrase(each))) for each in near.relation_types]
        self._degrees = np.bincount(np.append(near.heads, near.tails), minlength=len(self.terms))

    def build(self, position: int, guess: Vectors, lead: int, without: Collection[int] = ()) -> Subgraph:
        """The facts are sought from the question at `lead`, which differs only where knowledge is shuffled."""
        asked, near = self._asked[position], self.near
        question = self._glances.questions[position].numpy()
        pool = self._pools.pool(self._asked[lead], self._glances.questions[lead].numpy(), without)

        ranked = np.argsort(-guess, kind="stable")
        ranked = ranked[guess[ranked] > UNGUESSED]
        guessed = ranked[_first_of_each(self._answer_forms[ranked])]  # The likeliest spelling of each form.
        in_question = np.isin(self._answer_forms[guessed], self._form_ids(asked.mentions.question))
        own = [self._pools.term_ids[name] for name in _own_candidates(asked)]
        candidates = np.concatenate(
            [self._answer_terms[guessed[: self._config.guesses]], self._answer_terms[guessed[in_question]], own]
        ).astype(np.int64)

        stated = {
            (each.fact, each.forward): each.odds for each in statements(near, self._embed, self._asked[lead], without)
        }
        chosen = self._choose_facts(pool, self._forms[candidates], [fact for fact, _ in stated])
        facts = pool.facts[chosen]
        ends = np.concatenate([near.heads[facts], near.tails[facts]])
        terms = np.append(candidates, ends)
        terms = terms[_first_of_each(self._forms[terms])]
        forms = self._forms[terms]
        starts = _positions(self._forms[ends], forms)
        edges = np.stack([starts, np.roll(starts, len(facts))])

        rank = _positions(forms, self._answer_forms[guessed])  # -1 if it is no training answer
        known = rank >= 0
        terms[known] = self._answer_terms[guessed[rank[known]]]
        stated_odds = np.array(
            [stated.get((fact, ahead), 0) for ahead in (True, False) for fact in facts.tolist()], np.float32
        )
        for edge in np.argsort(stated_odds)[np.sort(stated_odds) > 0]:  # The user's spelling wins.
            terms[edges[1, edge]] = np.roll(ends, len(facts))[edge]
        likelihood = np.full((2, len(terms)), UNGUESSED)
        likelihood[0, known] = guess[guessed[rank[known]]]
        totals = np.bincount(self._answer_forms[ranked], np.exp(guess[ranked]))
        likelihood[1, known] = np.log(totals[forms[known]])

        vectors = self._pools.vectors[terms]
        mentioned = self._mention_cues(asked, forms)
        linked = np.any(mentioned[:4], axis=0)
        degrees = np.zeros(len(terms))  # Only a mentioned concept has all its facts at hand.
        np.maximum.at(degrees, starts, self._degrees[ends] * ((pool.seen[ends] > 0) | pool.in_question[ends]))
        shared = self._pools.shared_words(asked.question)[terms]
        lengths = self._pools.lengths[terms]
        node_cues = [
            *((likelihood + 4) / 3),
            known,
            np.log1p(np.where(known, rank, len(guess))) / 4 - 1,
            *mentioned,
            *self._meaning_cues(position, vectors, guess),
            shared / lengths,
            np.sqrt(shared),
            np.log(lengths),
        ]
        scores = pool.scores[chosen]
        lemmas = set(content_lemmas(asked.question))
        relations = near.relations[facts]
        fact_cues = [
            (scores - scores.max(initial=0)) / 3,
            4 * (self._pools.relation_vectors @ question)[relations] - 1,
            np.array([len(lemmas & its) / max(len(its), 1) for its in self._relation_lemmas])[relations],
            3 * (vectors[starts[: len(facts)]] * vectors[starts[len(facts) :]]).sum(1) - 1,
            scores / 3 - 2,
        ]
        edge_cues = [*np.tile(fact_cues, 2), np.repeat([1, -1], len(facts)), np.log1p(degrees[starts]) / 4]
        return Subgraph(
            terms=terms,
            node_cues=np.stack(node_cues, 1).astype(np.float16),
            linked=linked,
            facts=facts,
            edges=edges,
            edge_cues=np.stack(edge_cues, 1).astype(np.float16),
            stated=stated_odds,
            question=question,
            seen=self._glances.terms("labels", position).mean(0),
        )

    def _form_ids(self, names: Sequence[str]) -> Ids:
        return np.array([self._form_numbers.get(answer_form(name), -1) for name in names], np.int64)

    def same_form(self, subgraph: Subgraph, names: Sequence[str]) -> Ids:
        """The nodes that stand for any of the names."""
        return np.flatnonzero(np.isin(self._forms[subgraph.terms], self._form_ids(names)))

    def _choose_facts(self, pool: Pool, candidates: Ids, stated: list[int]) -> Ids:
        """Positions in the pool: the closest facts, and the best few that lead from a mention to each candidate."""
        heads, tails = self.near.heads[pool.facts], self.near.tails[pool.facts]
        starts, ends = np.append(heads, tails), self._forms[np.append(tails, heads)]
        wanted = np.flatnonzero(np.isin(ends, candidates))
        wanted = wanted[np.lexsort((-pool.scores[wanted % len(heads)], ends[wanted]))] if len(heads) else wanted
        chosen = [pool.best(self._config.closest_facts), np.searchsorted(pool.facts, stated)]
        for mentioned in (pool.seen, pool.in_question):
            leading = wanted[mentioned[starts[wanted]] > 0]
            place = np.arange(len(leading)) - np.searchsorted(ends[leading], ends[leading])
            chosen.append(leading[place < self._config.facts_per_guess] % max(len(heads), 1))
        positions = np.unique(np.concatenate(chosen))
        return np.compress(self._forms[heads[positions]] != self._forms[tails[positions]], positions)

    def _mention_cues(self, asked: Asked, forms: Ids) -> NDArray[np.float64]:
        """(9, N). The first four say what mentions each node."""
        mentioned, tokens = asked.mentions, words(asked.question)
        alternatives = [
            " ".join(tokens[max(start, 0) : end])
            for at in (at for at, word in enumerate(tokens) if word == "or")
            for length in (1, 2, 3)
            for start, end in ((at - length, at), (at + 1, at + 1 + length))
        ]
        focus = content_words(asked.question)[:1]  # What *animal* is this?
        lists = (mentioned.labels, mentioned.label_parts, mentioned.captions, mentioned.question, alternatives, focus)
        cues = np.zeros((9, len(forms)))
        for row, names in enumerate(lists):
            cues[row] = np.isin(forms, self._form_ids(names))
        cues[6] = "or" in tokens
        node_of = {form: node for node, form in enumerate(forms.tolist())}
        for seen in reversed(asked.scene.objects):
            for form in node_of.keys() & self._form_ids(label_names(seen.label)).tolist():
                cues[7:, node_of[form]] = np.log1p(seen.regions), seen.score
        return cues

    def _meaning_cues(self, position: int, vectors: Vectors, guess: Vectors) -> list[Vectors]:
        """How each node resembles the expected answer, the question, its words and the labels."""
        expected = _unit(vectors - self._centre) @ _unit(np.exp(guess) @ self._answer_meanings)
        tokens = words(self._asked[position].question)
        content = [at for at, word in enumerate(tokens) if word not in STOP_WORDS] or [0]
        to_words = vectors @ self._glances.terms("words", position)[content].T
        to_labels = vectors @ self._glances.terms("labels", position).T
        to_question = vectors @ self._glances.questions[position].numpy()
        cosines = (expected, to_question, to_words.max(1), to_words[:, 0], to_labels.max(1), to_labels.mean(1))
        return list(4 * np.array(cosines, np.float32) - 1.5)

    def batch(self, subgraphs: Sequence[Subgraph]) -> Data:
        """One graph of all, in which each distinct relation is embedded once."""

        def joined(name: str) -> NDArray[np.generic]:
            return np.concatenate([getattr(each, name) for each in subgraphs])

        sizes = [len(each.terms) for each in subgraphs]
        offsets = np.cumsum([0, *sizes[:-1]])
        facts = np.concatenate([np.tile(each.facts, 2) for each in subgraphs])
        relations, relation = np.unique(self.near.relations[facts], return_inverse=True)
        arrays = {
            "x": joined("node_cues").astype(np.float32),
            "edge_index": np.concatenate([each.edges + at for each, at in zip(subgraphs, offsets, strict=True)], 1),
            "edge_attr": joined("edge_cues").astype(np.float32),
            "edge_weight": self.near.weights[facts].astype(np.float32),
            "backward": np.concatenate([np.repeat([0, 1], len(each.facts)) for each in subgraphs]),
            "batch": np.repeat(np.arange(len(sizes)), sizes),
            "relation": relation,
            "relation_vectors": self._pools.relation_vectors[relations],
            "question": np.stack([each.question for each in subgraphs]),
            "seen": np.stack([each.seen for each in subgraphs]),
        }
        return Data(**{name: torch.from_numpy(array) for name, array in arrays.items()})


def _own_candidates(asked: Asked) -> list[str]:
    """An answer may be something in the photo or a word of the question, whatever the graph holds."""
    labels = [plain_name(seen.label) for seen in asked.scene.objects]
    return labels + content_words(asked.question)


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6))


def _first_of_each(values: Ids) -> Ids:
    return np.sort(np.unique(values, return_index=True)[1])


def _positions(values: Ids, distinct: Ids) -> Ids:
    """Where each value is among the distinct ones, or -1."""
    table = np.full(max(values.max(initial=0), distinct.max(initial=0)) + 1, -1)
    table[distinct] = np.arange(len(distinct))
    return table[values]
