"""Attention layers, as in MCAN (Yu et al. 2019). Equation numbers are those of the KAN paper.

Shapes: B sequences, T their length, P their real positions, S the length of what they attend to, W the width.
A sequence may be all padding, and then gives no NaN.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgvqa.models.dropout import Dropout
from kgvqa.models.interface import masked_softmax
from kgvqa.models.packing import Packed

MASKED = -1e9


class MultiHeadAttention(nn.Module):
    """Eqs. 14-16."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, Dropout(dropout)
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))

    def forward(self, states: Packed, context: Packed) -> Tensor:  # (P, W)
        def by_head(sequences: Packed, layer: nn.Linear) -> Tensor:  # (B, heads, T, W / heads)
            return torch.unflatten(sequences.through(layer), -1, (self.heads, -1)).transpose(1, 2)

        queries, keys, values = by_head(states, self.query), by_head(context, self.key), by_head(context, self.value)
        bias = (~context.mask[:, None, None, :]).to(queries.dtype) * MASKED
        rate = self.dropout.p if self.training else 0.0
        if queries.is_cpu and (rate or queries.dtype == torch.bfloat16):  # Its fused kernel: no dropout, slow bf16.
            scores = torch.add(bias, queries @ keys.mT, alpha=queries.shape[-1] ** -0.5)
            attended = self.dropout(scores.softmax(-1)) @ values
        else:
            attended = functional.scaled_dot_product_attention(queries, keys, values, bias, rate)
        merged: Tensor = self.merge(states.pack(attended.transpose(1, 2)).flatten(1))
        return merged


def two_layers(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    """Dropout and ReLU commute. In this order both can work in place."""
    between = Dropout(dropout, inplace=True), nn.ReLU(inplace=True)
    return nn.Sequential(nn.Linear(inputs, hidden), *between, nn.Linear(hidden, outputs))


class AttentionLayer(nn.Module):
    """Self-attention, attention to the question if `guided`, then feed-forward; each is added, then normed.

    Unguided it is a layer of the CAM (Eq. 18), and guided a layer of an EAM (Eqs. 19 and 20).
    """

    def __init__(self, width: int, heads: int, hidden: int, dropout: float, *, guided: bool) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(width, heads, dropout)
        self.guided_attention = MultiHeadAttention(width, heads, dropout) if guided else None
        self.feed_forward = two_layers(width, hidden, width, dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + guided))
        self.dropout = Dropout(dropout, inplace=True)

    def forward(self, states: Packed, question: Packed | None = None) -> Packed:
        def added(change: Tensor, norm: nn.Module) -> Packed:
            return states.holding(norm(states.values + self.dropout(change)))

        states = added(self.self_attention(states, states), self.norms[0])
        if self.guided_attention:
            states = added(self.guided_attention(states, question), self.norms[1])
        return added(self.feed_forward(states.values), self.norms[-1])


class AttentionPool(nn.Module):
    """One vector for a sequence, and the weight that each position had in it."""

    def __init__(self, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.score = two_layers(width, width, 1, dropout)
        self.project = nn.Linear(width, outputs)

    def forward(self, states: Packed) -> tuple[Tensor, Tensor]:
        weights = masked_softmax(states.through(self.score).squeeze(-1), states.mask)  # (B, T)
        padded = states.pad(states.values)
        return self.project((weights[:, None].to(padded.dtype) @ padded)[:, 0]), weights
