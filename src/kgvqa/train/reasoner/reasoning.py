"""A reasoner at work: from questions to ranked answers, ranked facts, and each fact's share in the answer."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import torch

from kgvqa.embeddings import Embedder, Vectors
from kgvqa.graph import GraphAddress
from kgvqa.graph.neighbourhood import Ids, Neighbourhood
from kgvqa.hardware import Hardware
from kgvqa.models.guesser import Guesser
from kgvqa.models.reasoner import Reasoner
from kgvqa.models.reasoner_config import ReasonerConfig
from kgvqa.progress import tracked
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.semantic import facts_around
from kgvqa.train.reasoner.guessing import Glances, guesses
from kgvqa.train.reasoner.subgraphs import Subgraph, Subgraphs
from kgvqa.train.runs import Run

QUESTIONS_A_BATCH = 64
REPEAT_DISCOUNT = 0.1  # A further fact for the same answer tells less than the first for another.
CITED_SHARE = 0.05  # A fact is cited if it holds so much of the answer's probability,
GROUNDED_SHARE = 0.5  # and if the facts together hold so much.


@dataclass(frozen=True)
class Conclusion:
    subgraph: Subgraph
    answers: Vectors  # (N,) probabilities
    edges: Vectors  # (2F,): each edge's part of its end's probability

    @cached_property
    def ranked(self) -> Ids:
        return np.argsort(-self.answers, kind="stable")

    def ranked_facts(self) -> Ids:
        """The best fact for an answer stands for all of that answer's, so that the first few facts differ."""
        facts, (_, ends) = self.subgraph.facts, self.subgraph.edges
        order = np.argsort(-self.edges, kind="stable")
        best = order[np.unique(ends[order], return_index=True)[1]]
        worth = self.edges * REPEAT_DISCOUNT
        worth[best] = np.bincount(ends, self.edges)[ends[best]]
        return facts[np.argsort(-worth.reshape(2, -1).max(0), kind="stable")]

    def cited(self) -> dict[int, float]:
        """The facts that produced the best answer, with their shares in it, the greatest first."""
        best = self.ranked[0]
        edges = np.flatnonzero(self.subgraph.edges[1] == best)
        edges = edges[np.argsort(-self.edges[edges], kind="stable")]
        shares = self.edges[edges] / self.answers[best]
        if shares.sum() < GROUNDED_SHARE:
            return {}
        facts = np.tile(self.subgraph.facts, 2)[edges]
        least = min(CITED_SHARE, shares[0])
        return {int(fact): float(share) for fact, share in zip(facts, shares, strict=True) if share >= least}


class Reasoning:
    """Some questions, embedded, with the facts around them as the graph holds those now."""

    def __init__(
        self,
        run: Run,
        address: GraphAddress,
        asked: Sequence[Asked],
        hardware: Hardware,
        leads: Sequence[int] = (),
        *,
        training: bool = False,
    ) -> None:
        """`leads` says, for each question, from which its facts are sought; by default from itself."""
        assert isinstance(run.model, Reasoner)
        assert isinstance(run.settings.config, ReasonerConfig)
        self.model, self.config, self._hardware = run.model, run.settings.config, hardware
        self._asked, self._leads, self._answers = asked, leads or range(len(asked)), run.vocabulary.answers
        self.embed = Embedder(run.settings.retrieval.encoder, address.workspace.cache)
        if run.settings.knowledge == "none":
            self.near = Neighbourhood()
        else:
            self.near = facts_around(address, asked, run.settings.retrieval, mark_own=not training)
        self.guesser_embed = Embedder(self.config.guesser_encoder, address.workspace.cache)
        self.glances = Glances(asked, self.guesser_embed, run.extractor.feature_size)

    @cached_property
    def subgraphs(self) -> Subgraphs:
        centre = self.model.network.centres[1].cpu().numpy()
        return Subgraphs(self.config, self.near, self.embed, self._answers, centre, self._asked)

    def guesses(self, positions: Sequence[int], by: Sequence[Guesser] = ()) -> Iterator[Vectors]:
        return guesses(by or self.model.all_guessers, self.glances, positions, self._hardware)

    def subgraph(self, position: int, guess: Vectors, without: Collection[int] = ()) -> Subgraph:
        return self.subgraphs.build(position, guess, self._leads[position], without)

    def conclusions(self, positions: Sequence[int] = ()) -> Iterator[Conclusion]:
        positions = positions or range(len(self._asked))
        return self.conclude(map(self.subgraph, tracked(positions, "Reasoning"), self.guesses(positions)))

    @torch.no_grad()
    def conclude(self, subgraphs: Iterable[Subgraph]) -> Iterator[Conclusion]:
        waiting = iter(subgraphs)
        while batch := list(islice(waiting, QUESTIONS_A_BATCH)):
            verdict = self.model.network.eval()(self.subgraphs.batch(batch).to(self._hardware.device))
            answers = verdict.answers.exp().cpu().split([len(each.terms) for each in batch])
            edges = verdict.edges.exp().cpu().split([2 * len(each.facts) for each in batch])
            for subgraph, its_answers, its_edges in zip(batch, answers, edges, strict=True):
                stated = np.bincount(subgraph.edges[1], subgraph.stated, len(subgraph.terms)).astype(np.float32)
                total = 1 + stated.sum()  # The network's verdict has odds of 1, beside those of what is stated.
                yield Conclusion(
                    subgraph, (its_answers.numpy() + stated) / total, (its_edges.numpy() + subgraph.stated) / total
                )

    def spelled(self, subgraph: Subgraph, nodes: Iterable[int]) -> list[str]:
        return [self.subgraphs.terms[subgraph.terms[node]] for node in nodes]

    def confidence_without(
        self, position: int, guess: Vectors, answer: str, removals: Iterable[list[int]]
    ) -> list[float]:
        """The answer's probability if the graph lacked each list of facts. Other facts then take their places."""
        return [
            float(each.answers[self.subgraphs.same_form(each.subgraph, [answer])].sum())
            for each in self.conclude(self.subgraph(position, guess, facts) for facts in removals)
        ]
