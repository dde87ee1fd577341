"""A reasoner's answers to many questions, and how much its cited facts matter to them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import tracked
from kgvqa.train.examples import Example
from kgvqa.train.inference import Evidence, Predictions, choose
from kgvqa.train.knowledge import leads
from kgvqa.train.metrics import METRICS
from kgvqa.train.reasoner.reasoning import Reasoning
from kgvqa.train.runs import Run
from kgvqa.train.scoring import TOP, Prediction, percent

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
    predictions, ceilings, citations, draw = [], [], [], random.Random(0)
    for position, (example, conclusion) in enumerate(zip(examples, reasoning.conclusions(), strict=True)):
        question, subgraph, best = example.question, conclusion.subgraph, conclusion.ranked[:TOP]
        ranked, chances = reasoning.spelled(subgraph, best), torch.from_numpy(conclusion.answers[best])
        choice = choose(question.choices, ranked, chances, lambda phrases: torch.from_numpy(reasoning.embed(phrases)))
        predictions.append(Prediction(ranked, choice))
        if not question.difficult:
            right = reasoning.spelled(subgraph, reasoning.subgraphs.same_form(subgraph, question.answers))
            ceilings.append(max((METRICS[question.metric](answer, question.answers) for answer in right), default=0))
        if cited := list(conclusion.cited()):
            rest = sorted(set(subgraph.facts.tolist()).difference(cited))
            citations.append(_Citation(position, ranked[0], cited, draw.sample(rest, min(len(cited), len(rest)))))
    sample = draw.sample(citations, min(EVIDENCE_SAMPLE, len(citations)))
    evidence = _evidence(reasoning, sample, len(citations) / len(examples)) if sample else None
    return Predictions(predictions, percent(ceilings or [0]), evidence)


def _evidence(reasoning: Reasoning, sample: list[_Citation], cited_share: float) -> Evidence:
    guesses = reasoning.guesses([each.position for each in sample])
    confidences = [
        reasoning.confidence_without(each.position, guess, each.answer, [[], each.cited, each.others])
        for each, guess in zip(tracked(sample, "Removing the evidence"), guesses, strict=True)
    ]
    return Evidence(percent([cited_share]), len(sample), *map(percent, zip(*confidences, strict=True)))
