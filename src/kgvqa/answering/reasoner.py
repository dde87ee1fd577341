"""An answer by a trained reasoner."""

from kgvqa.answering.grounded import grounds
from kgvqa.answering.result import ALTERNATIVES, CONSIDERED, Answer, evidence, ranking
from kgvqa.answering.sight import Sight
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.retrieval.linking import Asked
from kgvqa.train.reasoner.reasoning import Reasoning
from kgvqa.train.runs import Run


class ReasonerModel:
    def __init__(self, run: Run, address: GraphAddress, hardware: Hardware) -> None:
        self._run, self._address, self._hardware = run, address, hardware

    def answer(self, sight: Sight, question: str) -> Answer:
        reasoning = Reasoning(self._run, self._address, [Asked(question, sight.scene)], self._hardware)
        (guess,) = reasoning.guesses([0])
        (conclusion,) = reasoning.conclude([reasoning.subgraph(0, guess)])
        near, best, shares = reasoning.near, conclusion.ranked[: 1 + ALTERNATIVES], conclusion.cited()
        answers, confidences = reasoning.spelled(conclusion.subgraph, best), conclusion.answers[best].tolist()
        without = reasoning.confidence_without(0, guess, answers[0], [[fact] for fact in shares])
        cited = [
            evidence(fact, confidences[0] - left, share)
            for fact, left, share in zip(near.facts(shares), without, shares.values(), strict=True)
        ]
        others = near.facts(conclusion.ranked_facts()[: CONSIDERED + len(cited)])
        return Answer(
            model="reasoner",
            **ranking(answers, confidences),
            **grounds(sight, question, answers[0], near, cited, others),
        )
