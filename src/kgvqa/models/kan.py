"""KAN (Zhang et al. 2020). Without its knowledge stream it is MCAN. docs/models.md lists our choices.

Shapes: B questions, N question words, M regions, F facts, L fact words, T the most fact words of any question,
W the width, O the pooled size, A answers.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kgvqa.errors import InputError
from kgvqa.models.interface import PADDING, Inputs, Outputs
from kgvqa.models.layers import AttentionLayer, AttentionPool


@dataclass(frozen=True, kw_only=True)
class KanConfig:
    width: int
    heads: int
    layers: int
    feed_forward: int
    pooled: int
    dropout: float
    scalar_gate: bool = False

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

    def forward(self, states: Tensor, mask: Tensor, *question_and_mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        for layer in self.layers:
            states = layer(states, mask, *question_and_mask)
        pooled, attention = self.pool(states, mask)
        return states, pooled, attention


class AdaptiveScoreGate(nn.Module):
    """Eqs. 21-23: the image's share of each pooled component."""

    def __init__(self, config: KanConfig) -> None:
        super().__init__()
        self.image_score, self.knowledge_score = (
            nn.Sequential(
                nn.Linear(config.pooled, config.pooled, bias=False),
                nn.Tanh(),
                nn.Linear(config.pooled, 1 if config.scalar_gate else config.pooled, bias=False),
            )
            for _ in range(2)
        )

    def forward(self, image: Tensor, knowledge: Tensor) -> Tensor:
        return torch.sigmoid(self.image_score(image) - self.knowledge_score(knowledge))


class Kan(nn.Module):
    def __init__(
        self, config: KanConfig, *, word_vectors: Tensor, feature_size: int, answers: int, knowledge: bool
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(word_vectors.clone(), freeze=False, padding_idx=PADDING)
        self.question_lstm = nn.LSTM(word_vectors.shape[1], config.width, batch_first=True)
        self.question_stream = Stream(config, guided=False)
        self.region_projection = nn.Linear(feature_size, config.width)
        self.image_stream = Stream(config, guided=True)
        self.norm = nn.LayerNorm(config.pooled)
        self.classifier = nn.Linear(config.pooled, answers)
        self.knowledge = knowledge
        if knowledge:
            self.fact_lstm = nn.LSTM(word_vectors.shape[1], config.width, batch_first=True)
            self.knowledge_stream = Stream(config, guided=True)
            self.gate = AdaptiveScoreGate(config)

    def forward(self, inputs: Inputs) -> Outputs:
        # Eqs. 2-4. Padding comes last, so it cannot reach the states of real words.
        question_mask = inputs.question != PADDING
        question = self._read(self.question_lstm, inputs.question)  # (B, N, W)
        question, asked, _ = self.question_stream(question, question_mask)

        regions = self.region_projection(inputs.regions)  # (B, M, W)
        _, fused, region_attention = self.image_stream(regions, inputs.regions.any(-1), question, question_mask)

        fact_attention = region_attention.new_zeros(inputs.facts.shape[:2])
        image_share = fused.new_ones(len(fused), 1)
        if self.knowledge:
            facts, fact_mask, fact_of_word = self._encode_facts(inputs.facts)
            _, known, word_attention = self.knowledge_stream(facts, fact_mask, question, question_mask)
            fact_attention = fact_attention.scatter_add(1, fact_of_word, word_attention)
            image_share = torch.where(fact_mask.any(1, keepdim=True), self.gate(fused, known), image_share)
            fused = image_share * fused + (1 - image_share) * known  # Eqs. 24-25: (B, O)

        logits = self.classifier(self.norm(asked + fused))
        return Outputs(logits, region_attention, fact_attention, 1 - image_share.float().mean(1))

    def _read(self, lstm: nn.LSTM, words: Tensor) -> Tensor:
        with torch.autocast(words.device.type, enabled=False):  # Many processors have no bf16 LSTM.
            states: Tensor = lstm(self.embedding(words))[0]
        return states

    def _encode_facts(self, facts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Eqs. 11-13: each fact is read alone, and a question's states are joined without the padding between.

        Returns the states (B, T, W), their mask (B, T), and the fact that each came from (B, T).
        """
        length = facts.shape[2]
        distinct, which = facts.flatten(0, 1).unique(dim=0, return_inverse=True)  # Questions share many facts.
        states = self._read(self.fact_lstm, distinct)
        real = facts.flatten(1) != PADDING  # (B, F * L)
        longest = max(int(real.sum(1).max()), 1)
        positions = real.byte().argsort(dim=1, descending=True, stable=True)[:, :longest]
        fact_of_word = positions // length
        rows = which.view(facts.shape[:2]).gather(1, fact_of_word) * length + positions % length
        joined = states.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
        return joined, real.gather(1, positions), fact_of_word
