"""VQA-CoIn. Without its caption branch it is BAN with the counter. docs/models.md lists our choices.

Shapes: B questions, N question words, M regions, G glimpses, T caption words, W the width, C the context width.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kgvqa.models.bilinear import BilinearAttention, Glimpse, normed_linear, projection
from kgvqa.models.counter import BOXES, Counter
from kgvqa.models.dropout import Dropout
from kgvqa.models.interface import PADDING, Inputs, Model, Outputs, masked_softmax, real_words_first
from kgvqa.models.packing import Packed


@dataclass(frozen=True, kw_only=True)
class CoinConfig:
    width: int
    context_width: int
    glimpses: int
    dropout: float
    heavy_dropout: float  # In the classifier, and inside the attention maps.


class WordAttention(nn.Module):
    """Eqs. 1-3: the question's states, each scaled by its word's share of the attention."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query, self.value = projection(width, width, dropout), projection(width, width, dropout)
        self.score = normed_linear(width, 1)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        scores = self.score(self.query(states) * self.value(states))  # Both are past a ReLU, so Eq. 2's is idle.
        return states * masked_softmax(scores.squeeze(-1), mask)[..., None]


class Coin(Model):
    def __init__(
        self, config: CoinConfig, *, word_vectors: Tensor, feature_size: int, answers: int, knowledge: bool
    ) -> None:
        super().__init__(word_vectors, feature_size)
        width, context, dropout = config.width, config.context_width, config.dropout
        self.question_gru = nn.GRU(self.word_size, width, batch_first=True)
        self.image_attention = BilinearAttention(
            self.region_size, width, config.glimpses, dropout, config.heavy_dropout
        )
        self.glimpses = nn.ModuleList(Glimpse(self.region_size, width, dropout) for _ in range(config.glimpses))
        self.counter = Counter()
        self.counts = nn.ModuleList(projection(BOXES + 1, width, 0.0) for _ in range(config.glimpses))
        self.knowledge = knowledge
        if knowledge:
            self.context_gru = nn.GRU(self.word_size, context, batch_first=True)
            self.caption_gru = nn.GRU(self.word_size, context, batch_first=True)
            self.word_attention = WordAttention(context, dropout)
            self.caption_attention = BilinearAttention(context, context, 1, dropout, config.heavy_dropout)
            self.caption_glimpse = Glimpse(context, context, dropout)
        joined = width + 2 * context * knowledge
        self.hidden = nn.Sequential(normed_linear(joined, 2 * width), nn.ReLU(), Dropout(config.heavy_dropout))
        self.classifier = normed_linear(2 * width, answers)

    def forward(self, inputs: Inputs) -> Outputs:
        word_mask = inputs.question != PADDING
        looked, region_attention = self._look(inputs, word_mask)
        sequences = [looked]
        caption_attention = region_attention.new_zeros(inputs.knowledge.shape[:2])
        if self.knowledge:
            context = self.word_attention(self.read(self.context_gru, inputs.question), word_mask)  # (B, N, C)
            positions, caption_mask = real_words_first(inputs.knowledge)
            captions = self.read(self.caption_gru, inputs.knowledge.flatten(1).gather(1, positions))  # (B, T, C)
            pair = Packed.of(captions, caption_mask), Packed.of(context, word_mask)
            attention = self.caption_attention(*pair)[0][:, 0]  # (B, T, N)
            told = self.caption_glimpse(*pair, attention) * caption_mask.any(1, keepdim=True)
            sequences += [context + told[:, None], context]
            caption_of_word = positions // inputs.knowledge.shape[2]
            caption_attention = caption_attention.scatter_add(1, caption_of_word, attention.sum(2))
        joined = (torch.cat(sequences, -1) * word_mask[..., None]).sum(1)
        return Outputs(self.classifier(self.hidden(joined)), region_attention, caption_attention)

    def _look(self, inputs: Inputs, word_mask: Tensor) -> tuple[Tensor, Tensor]:
        """The question's states after all glimpses (B, N, W), and the attention that each region had (B, M)."""
        question = Packed.of(self.read(self.question_gru, inputs.question), word_mask)
        regions = self.region_vectors(inputs)
        maps, logits = self.image_attention(regions, question)  # (B, G, M, N), made once
        counts = self.counter(inputs.boxes, logits.max(-1).values, regions.mask)
        for number, (glimpse, count) in enumerate(zip(self.glimpses, self.counts, strict=True)):
            seen = glimpse(regions, question, maps[:, number]) + count(counts[:, number])
            question = question.holding(question.values + question.pack(seen[:, None].expand(-1, maps.shape[3], -1)))
        return question.pad(question.values), maps.sum(3).mean(1)
