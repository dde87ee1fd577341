"""Bilinear attention (Kim, Jun and Zhang 2018).

Shapes: B questions, G glimpses, M things (regions or caption words), N question words, W the width.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from kgvqa.models.interface import masked_softmax

RANK = 3  # Of the attention map, in widths.


def normed_linear(inputs: int, outputs: int) -> nn.Linear:
    """With one learned length for the whole weight matrix."""
    layer = nn.Linear(inputs, outputs)
    weight_norm(layer, dim=None)  # type: ignore[arg-type]
    return layer


def projection(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Dropout(dropout), normed_linear(inputs, outputs), nn.ReLU())


class BilinearAttention(nn.Module):
    def __init__(self, thing_size: int, width: int, glimpses: int, dropout: float, heavy_dropout: float) -> None:
        super().__init__()
        self.things = projection(thing_size, RANK * width, dropout)
        self.words = projection(width, RANK * width, dropout)
        self.dropout = nn.Dropout(heavy_dropout)
        self.glimpses = normed_linear(RANK * width, glimpses)
        nn.init.normal_(start := torch.empty(glimpses, RANK * width))
        self.glimpses.weight = start

    def forward(self, things: Tensor, thing_mask: Tensor, words: Tensor, word_mask: Tensor) -> tuple[Tensor, Tensor]:
        """The maps, each one softmax over all pairs, and their logits: both (B, G, M, N)."""
        by_glimpse = self.words(words)[:, None] * self.glimpses.weight[:, None]  # (B, G, N, RANK * W)
        logits = torch.einsum("bmr,bgnr->bgmn", self.dropout(self.things(things)), by_glimpse)
        logits = logits.float() + self.glimpses.bias[:, None, None]
        pairs = (thing_mask[:, :, None] & word_mask[:, None, :])[:, None]
        maps = masked_softmax(logits.flatten(2), pairs.flatten(2)).view_as(logits)
        return maps, logits.masked_fill(~pairs, -torch.inf)


class Glimpse(nn.Module):
    """What one map sees: a vector (B, W) to add to every word of the question."""

    def __init__(self, thing_size: int, width: int, dropout: float) -> None:
        super().__init__()
        self.things = projection(thing_size, width, dropout)
        self.words = projection(width, width, dropout)
        self.output = nn.Sequential(nn.Dropout(dropout), normed_linear(width, width))

    def forward(self, things: Tensor, words: Tensor, attention: Tensor) -> Tensor:
        seen: Tensor = self.output(((attention.transpose(1, 2) @ self.things(things)) * self.words(words)).sum(1))
        return seen
