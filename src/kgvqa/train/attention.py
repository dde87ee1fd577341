"""Training KAN and CoIn: their vocabularies, the weights that they start from, and their loss."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from kgvqa.batching import many_objects
from kgvqa.hardware import Hardware
from kgvqa.models.interface import Inputs
from kgvqa.progress import note
from kgvqa.text import words
from kgvqa.train.examples import Example
from kgvqa.train.inference import predict
from kgvqa.train.loop import Epoch, Trainer
from kgvqa.train.runs import Run, build_model
from kgvqa.train.scoring import accuracy
from kgvqa.train.settings import RunSettings
from kgvqa.train.stepping import Objective
from kgvqa.train.vocabulary import SPECIAL_WORDS, Vocabulary, answers_for, best_answers_by_opening
from kgvqa.train.word_vectors import word_vectors
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Question

CEILING_SAMPLE = 10_000


@many_objects()
def untrained_run(
    folder: Path,
    settings: RunSettings,
    extractor: Extractor,
    fitted: Sequence[Example],
    held_out: Sequence[Example],
    cache: Path,
) -> Run:
    recipe, questions = settings.recipe, [example.question for example in fitted]
    answers, metric = answers_for(questions, recipe)
    texts = {question.text for question in questions} | set().union(*(each.knowledge for each in fitted))
    if not extractor.feature_size:
        texts |= {label.name for scene in {example.scene for example in fitted} for label in scene.labels}
    needed = set(words(" ".join(set(" ".join(texts.union(answers, extractor.vocabulary)).split()))))
    known, vectors = word_vectors(needed, settings.word_vectors, cache, recipe.common_words)
    vectors = functional.pad(vectors, (0, 0, len(SPECIAL_WORDS), 0))
    vocabulary = Vocabulary(SPECIAL_WORDS + known, answers, metric)
    ceiling = vocabulary.ceiling(questions[:: len(questions) // CEILING_SAMPLE + 1])
    note(f"Training on {len(fitted):,} questions, with {len(answers):,} answers that could score {ceiling:.1f} there.")

    torch.manual_seed(settings.seed)
    model = build_model(settings, extractor, vocabulary, vectors)
    model.embedding.requires_grad_(recipe.tune_words)
    if recipe.informed_classifier:
        _inform(model.classifier, vocabulary, vectors, questions)
    baseline = best_answers_by_opening(questions + [example.question for example in held_out], metric)
    return Run(folder, settings, extractor, vocabulary, baseline, model)


def answer_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Summed over answers and averaged over questions."""
    return functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="sum") / len(logits)


def objective(run: Run, hardware: Hardware) -> Objective:
    batcher = run.batcher

    def loss(loaded: tuple[Inputs, Tensor]) -> Tensor:
        inputs, targets = loaded
        with hardware.autocast():
            logits = run.model(inputs.to(hardware.device)).logits
        return answer_loss(logits, targets.to(hardware.device))

    return Objective(run.model, loss, lambda batch: (batcher.inputs(batch), batcher.targets(batch)))


def fit(run: Run, fitted: Sequence[Example], held_out: Sequence[Example], hardware: Hardware) -> list[Epoch]:
    def held_out_accuracy() -> float:
        answers = [given.ranked[0] for given in predict(run.model, run.batcher, held_out, hardware)]
        return accuracy([example.question for example in held_out], answers)

    trainer = Trainer(objective(run, hardware), run.settings.recipe, hardware, run.settings.seed, run.folder)
    return trainer.fit(fitted, held_out_accuracy if held_out else None)


@torch.no_grad()
def _inform(classifier: nn.Linear, vocabulary: Vocabulary, vectors: Tensor, questions: Sequence[Question]) -> None:
    """Start each answer from its meaning and its frequency, which a few thousand questions are slow to teach."""
    size = min(vectors.shape[1], classifier.in_features)
    weight = classifier.weight.clone()
    weight[:, :size] = functional.normalize(vocabulary.meanings(vocabulary.answers, vectors)[:, :size])
    if parametrize.is_parametrized(classifier):
        classifier.weight = weight
    else:
        classifier.weight.copy_(weight)
    credit = [0.0] * len(vocabulary.answers)
    for question in questions:
        for answer, earned in vocabulary.targets(question).items():
            credit[answer] += earned
    classifier.bias.copy_((torch.tensor(credit) / len(questions)).logit(eps=1e-6))
