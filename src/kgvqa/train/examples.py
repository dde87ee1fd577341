"""Questions joined with their regions and their facts, and then made into batches."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgvqa.errors import InputError
from kgvqa.graph import Fact, GraphAddress
from kgvqa.models.interface import PADDING, Inputs
from kgvqa.progress import note
from kgvqa.retrieval.paper import retrieve
from kgvqa.train.settings import Recipe, RunSettings
from kgvqa.train.vocabulary import Vocabulary
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.split import Question, Split


@dataclass(frozen=True)
class Example:
    question: Question
    features: Callable[[], NDArray[np.float16]]  # Read when needed: a split's features may not fit in memory.
    facts: Sequence[Fact]


def with_photos(split: Split, collection: Collection, *, drop_others: bool) -> Split:
    """Dropping questions changes the denominator, so it happens only on request."""
    missing = [question.image for question in split.questions if question.image not in collection]
    if missing and (not drop_others or len(missing) == len(split.questions)):
        raise InputError(
            f"{len(missing):,} of the {len(split.questions):,} questions of {split.name} are on images that "
            f"collection {collection.name!r} lacks, such as {missing[0]!r}. Ingest those photos, "
            "or leave their questions out with --only-with-photos."
        )
    if missing:
        note(f"Leaving out {len(missing):,} questions of {split.name} that have no photo.")
    return replace(split, questions=[question for question in split.questions if question.image in collection])


def gather_examples(
    split: Split, collection: Collection, address: GraphAddress, settings: RunSettings
) -> list[Example]:
    """Shuffled photos bring their own objects, and so their facts; shuffled knowledge moves the facts alone."""
    questions = split.questions
    images = [question.image for question in questions]
    if settings.shuffle_photos:
        images = [images[other] for other in _on_other_photos(questions, settings.seed)]
    facts: Sequence[Sequence[Fact]] = [[]] * len(questions)
    if settings.knowledge != "none":
        objects = cache(collection.objects)
        asked = [(question.text, objects(image)) for question, image in zip(questions, images, strict=True)]
        with address.open() as graph:
            facts = [found.facts for found in retrieve(graph, asked, settings.retrieval)]
        if not any(facts):
            raise InputError(
                f"The graph has no fact about any object in {split.name}. "
                "Load some with `kgvqa ingest conceptnet`, or use --knowledge none."
            )
    if settings.knowledge == "shuffled":
        facts = [facts[other] for other in _on_other_photos(questions, settings.seed)]
    return [
        Example(question, partial(collection.features, image), its_facts)
        for question, image, its_facts in zip(questions, images, facts, strict=True)
    ]


def _on_other_photos(questions: Sequence[Question], seed: int) -> list[int]:
    """For each question, the position of one on another photo, drawn at random."""
    positions = {question.image: position for position, question in enumerate(questions)}
    images = sorted(positions)
    random.Random(seed).shuffle(images)
    following = dict(zip(images, images[1:] + images[:1], strict=True))
    return [positions[following[question.image]] for question in questions]


class Batcher:
    def __init__(self, vocabulary: Vocabulary, recipe: Recipe) -> None:
        self.vocabulary, self._recipe = vocabulary, recipe
        self._fact_ids = cache(partial(vocabulary.encode, limit=recipe.fact_words))

    def inputs(self, examples: Sequence[Example]) -> Inputs:
        questions = [self.vocabulary.encode(each.question.text, self._recipe.question_words) for each in examples]
        facts = [_padded([self._fact_ids(fact.text) for fact in each.facts]) for each in examples]
        regions = _stacked([each.features() for each in examples])
        return Inputs(*map(torch.from_numpy, (_padded(questions), regions, _stacked(facts))))

    def targets(self, examples: Sequence[Example]) -> Tensor:
        targets = np.zeros((len(examples), len(self.vocabulary.answers)), np.float32)
        for row, example in enumerate(examples):
            credits = self.vocabulary.targets(example.question)
            targets[row, list(credits)] = list(credits.values())
        return torch.from_numpy(targets)


def _padded(sequences: Sequence[list[int]]) -> NDArray[np.int64]:
    padded = np.full((len(sequences), max([1, *map(len, sequences)])), PADDING, np.int64)
    for row, sequence in enumerate(sequences):
        padded[row, : len(sequence)] = sequence
    return padded


def _stacked(tables: Sequence[NDArray[np.generic]]) -> NDArray[np.generic]:
    """Filled up with zeros, and with at least one row each."""
    rows, columns = np.max([table.shape for table in tables], axis=0)
    stacked = np.zeros((len(tables), max(rows, 1), columns), tables[0].dtype)
    for index, table in enumerate(tables):
        stacked[index, : table.shape[0], : table.shape[1]] = table
    return stacked
