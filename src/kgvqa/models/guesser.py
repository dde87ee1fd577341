"""The reasoner's first stage: likely answers from the question and the photo alone, with no facts.

Shapes: B questions, M labels, D the embedding size, F the feature size, A answers.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgvqa.models.interface import masked_softmax

LABEL_DROPOUT = 0.2
ANSWER_SCALE = 0.5  # An answer's own vector learns more slowly than what all answers share.


@dataclass(frozen=True)
class Glance:
    """Sentence embeddings. Zeros stand for what is missing."""

    question: Tensor  # (B, D)
    words: Tensor  # (B, D): the mean over the question's words
    labels: Tensor  # (B, M, D)
    captions: Tensor  # (B, D): the mean over their words
    features: Tensor  # (B, F): the mean over the regions; F may be 0

    def to(self, device: torch.device) -> "Glance":
        return Glance(*(part.to(device) for part in vars(self).values()))


def spread(vectors: Tensor, centre: Tensor) -> Tensor:
    """Embeddings all lean one way. Without that, and with components of about 1, they train far better."""
    centred = (vectors - centre) * vectors.any(-1, keepdim=True)
    return functional.normalize(centred, dim=-1) * math.sqrt(vectors.shape[-1])


class Guesser(nn.Module):
    centres: Tensor  # (2, D): of questions, and of terms
    feature_centre: Tensor  # (F,)
    known: Tensor  # (A,): the answers that its own training questions had; knowing of others would be a leak

    def __init__(self, size: int, feature_size: int, answers: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(2, size))
        self.register_buffer("feature_centre", torch.zeros(feature_size))
        self.register_buffer("known", torch.ones(answers, dtype=torch.bool))
        self.label_query = nn.Linear(size, size)
        self.shortcuts = nn.Linear(size, 3)  # How far an answer resembles the question, its words or the labels.
        self.expect = nn.Sequential(
            nn.Dropout(0.45),
            nn.Linear(3 * size + feature_size, width),
            nn.GELU(),
            nn.Dropout(0.5),
            nn.Linear(width, size),
        )
        self.answer_vectors = nn.Parameter(torch.zeros(answers, size))
        self.bias = nn.Parameter(torch.zeros(answers))
        for layer in (self.label_query, self.shortcuts):
            nn.init.zeros_(layer.weight)

    @torch.no_grad()
    def start_from(self, sample: Glance, answer_vectors: Tensor, credit: Tensor, known: Tensor) -> None:
        self.centres.copy_(torch.stack([sample.question.mean(0), answer_vectors.mean(0)]))
        self.feature_centre.copy_(sample.features.mean(0))
        self.answer_vectors.copy_(functional.normalize(answer_vectors - answer_vectors.mean(0)) / ANSWER_SCALE)
        self.bias.copy_(0.7 * (credit + 0.5).log())
        self.known.copy_(known)

    def forward(self, glance: Glance) -> Tensor:
        """Each answer's log-probability: (B, A)."""
        question = spread(glance.question, self.centres[0])
        words, labels, captions = (spread(x, self.centres[1]) for x in (glance.words, glance.labels, glance.captions))
        present = glance.labels.any(-1)
        if self.training:
            present &= torch.rand(present.shape, device=present.device) > LABEL_DROPOUT
        relevance = (labels * (self.label_query(question) + 3 * question)[:, None]).mean(-1)
        seen = spread((masked_softmax(relevance, present)[..., None] * labels).sum(1), question.new_zeros(()))
        features = functional.normalize(glance.features - self.feature_centre) * question.norm(dim=1, keepdim=True)
        shares = question.new_tensor([0.3, 0.3, 0]) + 0.05 * self.shortcuts(question)
        expected = self.expect(torch.cat([question, seen, words + 0.5 * captions, features], 1))  # (B, D)
        expected = expected + (shares[..., None] * torch.stack([question, seen, words], 1)).sum(1)
        logits: Tensor = expected @ self.answer_vectors.T * ANSWER_SCALE + self.bias
        return logits.masked_fill(~self.known, -1e4).log_softmax(1)
