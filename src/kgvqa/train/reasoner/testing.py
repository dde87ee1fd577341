"""A reasoner's answers to many questions, and how much its cited facts matter to them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import tracked
from kgvqa.train.examples import Example
from kgvqa.train.inference import Evidence, Predictions, choose
from kgvqa.train.knowledge import leads
from kgvqa.train.metrics import METRICS
from kgvqa.train.reasoner.reasoning import Conclusion, Reasoning
from kgvqa.train.runs import Run
from kgvqa.train.scoring import TOP, Prediction, percent
from kgvqa.workspace.split import Question

EVIDENCE_SAMPLE = 300


@dataclass(frozen=True)
class _Citation:
    position: int
    answer: str
    cited: list[int]
    others: list[int]  # As many, drawn from the rest of the subgraph.


def predict(run: Run, examples: Sequence[Example], address: GraphAddress, hardware: Hardware) -> Predictions:
    reasoning = Reasoning(
        run, address, [example.asked for example in examples], hardware, leads(examples, run.settings)
    )

    def judge(positions: Sequence[int]) -> list[tuple[Prediction, float | None, _Citation | None]]:
        return [
            _judged(reasoning, position, examples[position].question, conclusion)
            for position, conclusion in zip(positions, reasoning.conclusions(positions), strict=True)
        ]

    predictions, ceilings, cited = zip(*hardware.team.map(judge, range(len(examples))), strict=True)
    citations, evidence = list(filter(None, cited)), None
    if sample := random.Random(0).sample(citations, min(EVIDENCE_SAMPLE, len(citations))):
        confidences = zip(*hardware.team.map(partial(_confidences, reasoning), sample), strict=True)
        evidence = Evidence(percent([len(citations) / len(examples)]), len(sample), *map(percent, confidences))
    return Predictions(list(predictions), percent([each for each in ceilings if each is not None] or [0]), evidence)


def _judged(
    reasoning: Reasoning, position: int, question: Question, conclusion: Conclusion
) -> tuple[Prediction, float | None, _Citation | None]:
    """The answer, the most that any of its candidates could earn, and what it cites."""
    subgraph, best = conclusion.subgraph, conclusion.ranked[:TOP]
    ranked, chances = reasoning.spelled(subgraph, best), torch.from_numpy(conclusion.answers[best])
    choice = choose(question.choices, ranked, chances, lambda phrases: torch.from_numpy(reasoning.embed(phrases)))
    right = reasoning.spelled(subgraph, reasoning.subgraphs.same_form(subgraph, question.answers))
    ceiling = max((METRICS[question.metric](answer, question.answers) for answer in right), default=0)
    citation = None
    if cited := list(conclusion.cited()):
        rest = sorted(set(subgraph.facts.tolist()).difference(cited))
        citation = _Citation(
            position, ranked[0], cited, random.Random(position).sample(rest, min(len(cited), len(rest)))
        )
    return Prediction(ranked, choice), None if question.difficult else ceiling, citation


def _confidences(reasoning: Reasoning, sample: Sequence[_Citation]) -> list[list[float]]:
    guesses = reasoning.guesses([each.position for each in sample])
    return [
        reasoning.confidence_without(each.position, guess, each.answer, [[], each.cited, each.others])
        for each, guess in zip(tracked(sample, "Removing the evidence"), guesses, strict=True)
    ]
