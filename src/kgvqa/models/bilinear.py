"""Bilinear attention (Kim, Jun and Zhang 2018).

Shapes: B questions, G glimpses, M things (regions or caption words), N question words, W the width.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from kgvqa.models.dropout import Dropout
from kgvqa.models.interface import masked_softmax
from kgvqa.models.packing import Packed

RANK = 3  # Of the attention map, in widths.


def normed_linear(inputs: int, outputs: int) -> nn.Linear:
    """With one learned length for the whole weight matrix."""
    layer = nn.Linear(inputs, outputs)
    weight_norm(layer, dim=None)  # type: ignore[arg-type]
    return layer


def projection(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(Dropout(dropout), normed_linear(inputs, outputs), nn.ReLU(inplace=True))


class BilinearAttention(nn.Module):
    def __init__(self, thing_size: int, width: int, glimpses: int, dropout: float, heavy_dropout: float) -> None:
        super().__init__()
        self.things = projection(thing_size, RANK * width, dropout)
        self.things.insert(2, Dropout(heavy_dropout, inplace=True))  # It commutes with the ReLU.
        self.words = projection(width, RANK * width, dropout)
        self.glimpses = normed_linear(RANK * width, glimpses)
        nn.init.normal_(start := torch.empty(glimpses, RANK * width))
        self.glimpses.weight = start

    def forward(self, things: Packed, words: Packed) -> tuple[Tensor, Tensor]:
        """The maps, each one softmax over all pairs, and their logits: both (B, G, M, N)."""
        asked = words.through(self.words)  # The glimpses go on this side, which is the shorter.
        by_glimpse = asked[:, None] * self.glimpses.weight.to(asked.dtype)[:, None]  # (B, G, N, RANK * W)
        logits = (by_glimpse.flatten(1, 2) @ things.through(self.things).mT).view(*by_glimpse.shape[:3], -1).mT
        logits = logits.float() + self.glimpses.bias[:, None, None]
        pairs = (things.mask[:, :, None] & words.mask[:, None, :])[:, None]
        maps = masked_softmax(logits.flatten(2), pairs.flatten(2)).view(logits.shape)
        return maps, logits.masked_fill(~pairs, -torch.inf)


class Glimpse(nn.Module):
    """What one map sees: a vector (B, W) to add to every word of the question."""

    def __init__(self, thing_size: int, width: int, dropout: float) -> None:
        super().__init__()
        self.things = projection(thing_size, width, dropout)
        self.words = projection(width, width, dropout)
        self.output = nn.Sequential(Dropout(dropout), normed_linear(width, width))

    def forward(self, things: Packed, words: Packed, attention: Tensor) -> Tensor:
        seen: Tensor = self.output(((attention.mT @ things.through(self.things)) * words.through(self.words)).sum(1))
        return seen
