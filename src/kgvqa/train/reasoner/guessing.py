"""The guessers' inputs, and their guesses."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kgvqa.batching import in_batches
from kgvqa.embeddings import Embedder, Vectors
from kgvqa.hardware import Hardware
from kgvqa.models.guesser import Glance, Guesser
from kgvqa.retrieval.linking import Asked, content_words
from kgvqa.text import plain_name, words

QUESTIONS_A_BATCH = 256
MOST_LABELS = 36


class Glances:
    """Many questions and photos, embedded once."""

    def __init__(self, asked: Sequence[Asked], embed: Embedder, feature_size: int = 0) -> None:
        self._asked, self._feature_size = asked, feature_size
        texts = {
            "words": [words(each.question) for each in asked],
            "labels": [[plain_name(seen.label) for seen in each.scene.objects[:MOST_LABELS]] for each in asked],
            "captions": [content_words(" ".join(its.text for its in each.scene.captions)) for each in asked],
        }
        terms = sorted({text for lists in texts.values() for its in lists for text in its})
        ids = {term: id_ for id_, term in enumerate(terms, 1)}  # Row 0 is padding.
        self._vectors = torch.nn.functional.pad(torch.from_numpy(embed(terms)), (0, 0, 1, 0))
        self._ids = {kind: [torch.tensor([*map(ids.get, its)] or [0]) for its in texts[kind]] for kind in texts}
        self.questions = torch.from_numpy(embed([each.question for each in asked]))

    @cached_property
    def _features(self) -> Tensor:
        means = np.zeros((len(self._asked), self._feature_size), np.float32)
        for row, each in enumerate(self._asked if self._feature_size else []):
            if len(features := each.scene.features_and_boxes()[0]):
                means[row] = features.mean(0, dtype=np.float32)
        return torch.from_numpy(means)

    def terms(self, kind: str, position: int) -> Vectors:
        """One question's words, labels or captions; a row of zeros if it has none."""
        return self._vectors[self._ids[kind][position]].numpy()

    def __getitem__(self, positions: Sequence[int]) -> Glance:
        ids = {kind: pad_sequence([its[at] for at in positions], batch_first=True) for kind, its in self._ids.items()}

        def mean(kind: str) -> Tensor:
            return self._vectors[ids[kind]].sum(1) / ids[kind].count_nonzero(1).clamp(min=1)[:, None]

        rows = list(positions)
        labels = self._vectors[ids["labels"]]
        return Glance(self.questions[rows], mean("words"), labels, mean("captions"), self._features[rows])


@torch.no_grad()
def guesses(
    guessers: Sequence[Guesser], glances: Glances, positions: Sequence[int], hardware: Hardware
) -> Iterator[Vectors]:
    """Each training answer's log-probability, by the guessers' mean."""
    for batch in in_batches(positions, QUESTIONS_A_BATCH):
        glance = glances[batch].to(hardware.device)
        answers = torch.stack([guesser.eval()(glance) for guesser in guessers])
        yield from (answers.logsumexp(0) - math.log(len(guessers))).cpu().numpy()
