"""The reader: a vision-language model's own answer, weighed against those that the facts propose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kgvqa.answering.grounded import grounds
from kgvqa.answering.opinions import Opinions
from kgvqa.answering.result import Answer, FactEvidence, evidence, ranking
from kgvqa.answering.sight import Needs, Sight
from kgvqa.embeddings import Embedder
from kgvqa.graph import GraphAddress
from kgvqa.graph.neighbourhood import Neighbourhood
from kgvqa.hardware import Hardware
from kgvqa.models.reader import Candidate, confidences, weigh
from kgvqa.retrieval.linking import Asked, content_lemmas
from kgvqa.retrieval.proposals import Proposal, Proposer
from kgvqa.retrieval.semantic import facts_around
from kgvqa.retrieval.settings import DEFAULT_ENCODER, RetrievalSettings
from kgvqa.text import answer_form, words
from kgvqa.workspace.regions import Extractor

NEEDS = Needs(extractor=Extractor(kind="labels"), stored_captions=True, every_label=True, own_concepts=True)
PROPOSED = 5  # Answers.
LEAST_LOG_ODDS = -3.5  # A fact below it could not change the answer.
FACTS_AN_ANSWER = 3
BEARING = 0.1  # Facts are evidence only if the answer's confidence falls so far without them.


@dataclass(frozen=True)
class Reading:
    candidates: list[Candidate[Proposal]]  # The model's own answer comes first.

    @property
    def ranked(self) -> list[tuple[str, float]]:
        pairs = zip((candidate.answer for candidate in self.candidates), confidences(self.candidates), strict=True)
        return sorted(pairs, key=lambda pair: -pair[1])

    def cited(self) -> list[FactEvidence]:
        sure = confidences(self.candidates)
        best = sure.index(max(sure))
        winner = self.candidates[best]

        def without(support: list[Proposal]) -> list[float]:
            return confidences([replace(each, support=support) if each is winner else each for each in self.candidates])

        bare = without([])
        if bare[best] == max(bare) and sure[best] - bare[best] < BEARING:
            return []
        shares = [part / sure[best] for part in weigh(self.candidates)[best][1:]]
        return [
            evidence(proposal.fact, sure[best] - without(winner.support[:at] + winner.support[at + 1 :])[best], share)
            for at, (proposal, share) in enumerate(zip(winner.support, shares, strict=True))
            if share >= BEARING or not at
        ]


def _echoes(answer: str, question: str) -> bool:
    """`A or B?` invites that."""
    lemmas = set(content_lemmas(answer))
    return bool(lemmas) and lemmas.issubset(content_lemmas(question)) and "or" not in words(question)


class Reader:
    def __init__(self, address: GraphAddress, model: str, hardware: Hardware, *, knowledge: bool = True) -> None:
        self._address, self._knowledge = address, knowledge
        self.opinions = Opinions(model, address.workspace.cache, hardware)

    def proposer(self, asked: Sequence[Asked]) -> Proposer:
        settings = RetrievalSettings(retriever="semantic")
        near = facts_around(self._address, asked, settings, mark_own=True) if self._knowledge else Neighbourhood()
        return Proposer(near, Embedder(DEFAULT_ENCODER, self._address.workspace.cache))

    def read(self, sight: Sight, question: str, proposals: Sequence[Proposal]) -> Reading:
        by_form: dict[str, list[Proposal]] = {}
        for proposal in proposals:
            if proposal.stated or proposal.log_odds >= LEAST_LOG_ODDS:
                by_form.setdefault(answer_form(proposal.answer), []).append(proposal)
        groups = [group[:FACTS_AN_ANSWER] for group in by_form.values()][:PROPOSED]
        own, (own_score, *scores) = self.opinions(sight, question, [group[0].answer for group in groups])
        found = [(own, own_score, by_form.get(answer_form(own), [])[:FACTS_AN_ANSWER])]
        for group, score in zip(groups, scores, strict=True):
            # No concept answers a yes-or-no question, and no fact counts as stating the answer to one.
            if answer_form(group[0].answer) != answer_form(own) and (group[0].stated or own not in ("yes", "no")):
                found.append((group[0].answer, score, group))
        return Reading([Candidate(*each, echoes=_echoes(each[0], question)) for each in found])

    def answer(self, sight: Sight, question: str) -> Answer:
        proposer = self.proposer([asked := Asked(question, sight.scene)])
        proposals = proposer.proposals(asked)
        reading = self.read(sight, question, proposals)
        answers, sure = zip(*reading.ranked, strict=True)
        others = (proposal.fact for proposal in proposals)
        return Answer(
            model="reader",
            **ranking(answers, sure),
            **grounds(sight, question, answers[0], proposer.near, reading.cited(), others),
        )
