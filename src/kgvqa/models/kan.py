"""KAN (Zhang et al. 2020). Without its knowledge stream it is MCAN. docs/models.md lists our choices.

Shapes: B questions, N question words, M regions, F facts, L fact words, T the most fact words of any question,
W the width, O the pooled size, A answers.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kgvqa.errors import InputError
from kgvqa.models.interface import PADDING, Inputs, Model, Outputs, real_words_first
from kgvqa.models.layers import AttentionLayer, AttentionPool
from kgvqa.models.packing import Packed

GATES = ("gate", "scalar-gate")


@dataclass(frozen=True, kw_only=True)
class KanConfig:
    width: int
    heads: int
    layers: int
    feed_forward: int
    pooled: int
    dropout: float
    fusion: str = "gate"  # Or "scalar-gate"; or Table V's "concat", "sum" or "product".

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")


class Stream(nn.Module):
    """A stack of attention layers and its pooling: the CAM if unguided, else an EAM."""

    def __init__(self, config: KanConfig, *, guided: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            AttentionLayer(config.width, config.heads, config.feed_forward, config.dropout, guided=guided)
            for _ in range(config.layers)
        )
        self.pool = AttentionPool(config.width, config.pooled, config.dropout)

    def forward(self, states: Packed, question: Packed | None = None) -> tuple[Packed, Tensor, Tensor]:
        for layer in self.layers:
            states = layer(states, question)
        pooled, attention = self.pool(states)
        return states, pooled, attention


class AdaptiveScoreGate(nn.Module):
    """Eqs. 21-23: the image's share of each pooled component."""

    def __init__(self, config: KanConfig) -> None:
        super().__init__()
        self.image_score, self.knowledge_score = (
            nn.Sequential(
                nn.Linear(config.pooled, config.pooled, bias=False),
                nn.Tanh(),
                nn.Linear(config.pooled, 1 if config.fusion == "scalar-gate" else config.pooled, bias=False),
            )
            for _ in range(2)
        )

    def forward(self, image: Tensor, knowledge: Tensor) -> Tensor:
        return torch.sigmoid(self.image_score(image) - self.knowledge_score(knowledge))


class Kan(Model):
    def __init__(
        self, config: KanConfig, *, word_vectors: Tensor, feature_size: int, answers: int, knowledge: bool
    ) -> None:
        super().__init__(word_vectors, feature_size)
        self.question_lstm = nn.LSTM(self.word_size, config.width, batch_first=True)
        self.question_stream = Stream(config, guided=False)
        self.region_projection = nn.Linear(self.region_size, config.width)
        self.image_stream = Stream(config, guided=True)
        self.norm = nn.LayerNorm(config.pooled)
        self.classifier = nn.Linear(config.pooled, answers)
        self.knowledge, self.fusion = knowledge, config.fusion
        if knowledge:
            self.fact_lstm = nn.LSTM(self.word_size, config.width, batch_first=True)
            self.knowledge_stream = Stream(config, guided=True)
            if config.fusion in GATES:
                self.gate = AdaptiveScoreGate(config)
            elif config.fusion == "concat":
                self.join = nn.Linear(2 * config.pooled, config.pooled)

    def forward(self, inputs: Inputs) -> Outputs:
        words = self.read(self.question_lstm, inputs.question)  # Eqs. 2-4: (B, N, W)
        question, asked, _ = self.question_stream(Packed.of(words, inputs.question != PADDING))

        regions = self.region_vectors(inputs)
        regions = Packed.of(regions.through(self.region_projection), regions.mask)
        _, fused, region_attention = self.image_stream(regions, question)

        fact_attention, share = region_attention.new_zeros(inputs.knowledge.shape[:2]), None
        if self.knowledge:
            facts, fact_mask, fact_of_word = self._encode_facts(inputs.knowledge)
            _, known, word_attention = self.knowledge_stream(Packed.of(facts, fact_mask), question)
            fact_attention = fact_attention.scatter_add(1, fact_of_word, word_attention)
            fused, share = self._fuse(fused, known, fact_mask.any(1, keepdim=True))

        return Outputs(self.classifier(self.norm(asked + fused)), region_attention, fact_attention, share)

    def _fuse(self, image: Tensor, known: Tensor, has_facts: Tensor) -> tuple[Tensor, Tensor | None]:
        """One vector (B, O), and a gate's share for the facts (B,). Without facts it is the image's."""
        if self.fusion in GATES:
            share = self.gate(image, known).masked_fill(~has_facts, 1)
            return share * image + (1 - share) * known, 1 - share.float().mean(1)  # Eqs. 24-25
        if self.fusion == "concat":
            fused = self.join(torch.cat([image, known], 1))
        else:
            fused = image + known if self.fusion == "sum" else image * known
        return torch.where(has_facts, fused, image), None

    def _encode_facts(self, facts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Eqs. 11-13: each fact is read alone, and a question's states are joined without the padding between.

        Returns the states (B, T, W), their mask (B, T), and the fact that each came from (B, T).
        """
        length = facts.shape[2]
        distinct, which = facts.flatten(0, 1).unique(dim=0, return_inverse=True)  # Questions share many facts.
        states = self.read(self.fact_lstm, distinct)
        positions, mask = real_words_first(facts)
        fact_of_word = positions // length
        rows = which.view(facts.shape[:2]).gather(1, fact_of_word) * length + positions % length
        return states.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape), mask, fact_of_word
