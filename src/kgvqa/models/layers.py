"""Attention layers, as in MCAN (Yu et al. 2019). Equation numbers are those of the KAN paper.

Shapes: B sequences, T their length, S the length of what they attend to, W the width.
A mask is True at real positions. A sequence may be all padding, and then gives zeros, never NaN.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgvqa.models.interface import masked_softmax


class MultiHeadAttention(nn.Module):
    """Eqs. 14-16."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))

    def forward(self, states: Tensor, context: Tensor, context_mask: Tensor) -> Tensor:
        def by_head(sequence: Tensor) -> Tensor:  # (B, heads, T, W / heads)
            return torch.unflatten(sequence, -1, (self.heads, -1)).transpose(1, 2)

        attended = functional.scaled_dot_product_attention(
            by_head(self.query(states)),
            by_head(self.key(context)),
            by_head(self.value(context)),
            attn_mask=context_mask[:, None, None, :],
            dropout_p=self.dropout if self.training else 0.0,
        )
        merged: Tensor = self.merge(attended.transpose(1, 2).flatten(2))
        return merged


def two_layers(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, outputs))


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
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        states: Tensor,
        mask: Tensor,
        question: Tensor | None = None,
        question_mask: Tensor | None = None,
    ) -> Tensor:
        states = self.norms[0](states + self.dropout(self.self_attention(states, states, mask)))
        if self.guided_attention:
            states = self.norms[1](states + self.dropout(self.guided_attention(states, question, question_mask)))
        output: Tensor = self.norms[-1](states + self.dropout(self.feed_forward(states)))
        return output


class AttentionPool(nn.Module):
    """One vector for a sequence, and the weight that each position had in it."""

    def __init__(self, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.score = two_layers(width, width, 1, dropout)
        self.project = nn.Linear(width, outputs)

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        weights = masked_softmax(self.score(states).squeeze(-1), mask)  # (B, T)
        return self.project((weights[..., None] * states).sum(1)), weights
