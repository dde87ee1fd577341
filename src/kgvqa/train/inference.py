"""A model's answers to many questions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgvqa.batching import in_batches
from kgvqa.hardware import Hardware
from kgvqa.models.interface import Outputs
from kgvqa.progress import progress
from kgvqa.train.batches import Batcher
from kgvqa.train.examples import Example
from kgvqa.train.scoring import TOP, Prediction

QUESTIONS_A_BATCH = 128


@dataclass(frozen=True)
class Evidence:
    """Whether cited facts matter: the answer's mean confidence with them, without them, and without as many others."""

    answers_with_facts: float  # A percentage, as are the confidences.
    sampled: int
    confidence: float
    without_cited: float
    without_random: float


@dataclass(frozen=True)
class Predictions:
    answers: list[Prediction]
    ceiling: float | None  # The most that the model's candidate answers could score.
    evidence: Evidence | None = None


@torch.no_grad()
def infer(model: nn.Module, batcher: Batcher, examples: Sequence[Example], hardware: Hardware) -> Iterator[Outputs]:
    model.eval()
    with progress("Answering", len(examples), "questions") as bar:
        for batch in in_batches(examples, QUESTIONS_A_BATCH):
            with hardware.autocast():
                outputs = model(batcher.inputs(batch).to(hardware.device))
            bar.update(len(batch))
            yield outputs


@torch.no_grad()
def predict(model: nn.Module, batcher: Batcher, examples: Sequence[Example], hardware: Hardware) -> list[Prediction]:
    vocabulary, predictions = batcher.vocabulary, []

    def meanings(phrases: Sequence[str]) -> Tensor:
        return functional.normalize(vocabulary.meanings(phrases, model.get_parameter("embedding.weight")))

    rows = (logits for outputs in infer(model, batcher, examples, hardware) for logits in outputs.logits.float())
    for example, logits in zip(examples, rows, strict=True):
        top, best = logits.topk(min(TOP, len(logits)))
        ranked = [vocabulary.answers[at] for at in best.tolist()]
        predictions.append(Prediction(ranked, choose(example.question.choices, ranked, top.softmax(0), meanings)))
    return predictions


def choose(
    choices: list[str] | None, ranked: list[str], chances: Tensor, meanings: Callable[[Sequence[str]], Tensor]
) -> str | None:
    """Many choices are no known answer, so take the nearest in meaning."""
    if not choices or ranked[0] in choices:
        return ranked[0] if choices else None
    return choices[int((meanings(choices) @ meanings(ranked).T * chances).amax(1).argmax())]
