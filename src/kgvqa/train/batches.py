"""Examples as tensors."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgvqa.models.interface import PADDING, Inputs
from kgvqa.retrieval.scenes import Scene
from kgvqa.text import plain_name
from kgvqa.train.examples import Example
from kgvqa.train.settings import Recipe
from kgvqa.train.vocabulary import Vocabulary


class Batcher:
    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, *, labels_as_regions: bool) -> None:
        self.vocabulary, self._recipe, self._labels_as_regions = vocabulary, recipe, labels_as_regions
        self._word_ids = cache(partial(vocabulary.encode, limit=recipe.fact_words))
        self._label_ids = cache(lambda label: self._word_ids(plain_name(label)))

    def inputs(self, examples: Sequence[Example]) -> Inputs:
        questions = [self.vocabulary.encode(each.question.text, self._recipe.question_words) for each in examples]
        scenes: dict[Scene, int] = {}
        images = np.array([scenes.setdefault(each.scene, len(scenes)) for each in examples])
        regions, boxes = map(_stacked, zip(*map(self._regions, scenes), strict=True))
        knowledge = _stacked([_padded(list(map(self._word_ids, each.knowledge))) for each in examples])
        shared = [images] if len(scenes) < len(examples) else []
        return Inputs(*map(torch.from_numpy, (_padded(questions), regions, boxes[images], knowledge, *shared)))

    def _regions(self, scene: Scene) -> tuple[NDArray[Any], NDArray[np.float32]]:
        most = self._recipe.boxes
        if self._labels_as_regions:
            words = _padded([self._label_ids(label.name) for label in scene.labels[:most]])
            return words, np.zeros((len(words), 4), np.float32)
        features, boxes = scene.features_and_boxes()
        return features[:most], boxes[:most]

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


def _stacked(tables: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Filled up with zeros, and with at least one row each."""
    rows, columns = np.max([table.shape for table in tables], axis=0)
    stacked = np.zeros((len(tables), max(rows, 1), columns), tables[0].dtype)
    for index, table in enumerate(tables):
        stacked[index, : table.shape[0], : table.shape[1]] = table
    return stacked
