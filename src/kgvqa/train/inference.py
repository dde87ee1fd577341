"""A model's answers to many questions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from kgvqa.batching import ahead, in_batches
from kgvqa.hardware import Hardware
from kgvqa.models.interface import Outputs
from kgvqa.progress import progress
from kgvqa.train.batches import Batcher
from kgvqa.train.examples import Example
from kgvqa.train.scoring import TOP, Prediction

CPU_BATCH, GPU_BATCH = 32, 256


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
def infer(
    model: nn.Module, batcher: Batcher, batches: Iterable[Sequence[Example]], hardware: Hardware
) -> Iterator[Outputs]:
    model.eval()
    for inputs in ahead(map(batcher.inputs, batches)):
        with hardware.autocast():
            outputs = model(inputs.to(hardware.device))
        yield outputs


@torch.no_grad()
def predict(model: nn.Module, batcher: Batcher, examples: Sequence[Example], hardware: Hardware) -> list[Prediction]:
    """Questions on one photo go in one batch, so that it is encoded once. A team shares out whole batches."""
    vocabulary = batcher.vocabulary

    def meanings(phrases: Sequence[str]) -> Tensor:
        return functional.normalize(vocabulary.meanings(phrases, model.get_parameter("embedding.weight"))).cpu()

    def answer(batches: Sequence[list[int]]) -> list[tuple[int, Prediction]]:
        found = []
        outputs = infer(model, batcher, ([examples[at] for at in batch] for batch in batches), hardware)
        with progress("Answering", sum(map(len, batches)), "questions") as bar, parametrize.cached():
            for batch, its in zip(batches, outputs, strict=True):
                top, best = its.logits.float().topk(min(TOP, len(vocabulary.answers)))
                for at, chances, ids in zip(batch, top.softmax(1).cpu(), best.tolist(), strict=True):
                    ranked = [vocabulary.answers[id_] for id_ in ids]
                    found.append(
                        (at, Prediction(ranked, choose(examples[at].question.choices, ranked, chances, meanings)))
                    )
                bar.update(len(batch))
        return found

    order = sorted(range(len(examples)), key=lambda at: examples[at].question.image)
    size = CPU_BATCH if hardware.device.type == "cpu" else GPU_BATCH
    predictions = dict(hardware.team.map(answer, list(in_batches(order, size))))
    return [predictions[at] for at in range(len(examples))]


def choose(
    choices: list[str] | None, ranked: list[str], chances: Tensor, meanings: Callable[[Sequence[str]], Tensor]
) -> str | None:
    """Many choices are no known answer, so take the nearest in meaning."""
    if not choices or ranked[0] in choices:
        return ranked[0] if choices else None
    return choices[int((meanings(choices) @ meanings(ranked).T * chances).amax(1).argmax())]
