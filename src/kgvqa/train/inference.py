"""A model's answers to many questions."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from kgvqa.batching import in_batches
from kgvqa.hardware import Hardware
from kgvqa.models.interface import Model, Outputs
from kgvqa.progress import progress
from kgvqa.train.batches import Batcher
from kgvqa.train.examples import Example
from kgvqa.train.scoring import TOP, Prediction

QUESTIONS_A_BATCH = 128


@torch.no_grad()
def infer(model: Model, batcher: Batcher, examples: Sequence[Example], hardware: Hardware) -> Iterator[Outputs]:
    model.eval()
    with progress("Answering", len(examples), "questions") as bar:
        for batch in in_batches(examples, QUESTIONS_A_BATCH):
            with hardware.autocast():
                outputs = model(batcher.inputs(batch).to(hardware.device))
            bar.update(len(batch))
            yield outputs


@torch.no_grad()
def predict(model: Model, batcher: Batcher, examples: Sequence[Example], hardware: Hardware) -> list[Prediction]:
    vocabulary, predictions = batcher.vocabulary, []

    def meanings(phrases: Sequence[str]) -> Tensor:
        return functional.normalize(vocabulary.meanings(phrases, model.embedding.weight))

    rows = (logits for outputs in infer(model, batcher, examples, hardware) for logits in outputs.logits.float())
    for example, logits in zip(examples, rows, strict=True):
        top, best = logits.topk(min(TOP, len(logits)))
        ranked, choice = [vocabulary.answers[at] for at in best.tolist()], None
        if choices := example.question.choices:  # Many are no known answer, so take the nearest in meaning.
            nearness = (meanings(choices) @ meanings(ranked).T * top.softmax(0)).amax(1)
            choice = ranked[0] if ranked[0] in choices else choices[int(nearness.argmax())]
        predictions.append(Prediction(ranked, choice))
    return predictions
