"""What every model takes and gives.

Shapes: B questions on I images, N question words, M regions, D the feature size, F sentences, L their words, A answers.
"""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from kgvqa.models.packing import Packed

PADDING = 0  # The word id that fills a sequence at its end.


@dataclass(frozen=True)
class Inputs:
    question: Tensor  # (B, N) word ids
    regions: Tensor  # (I, M, D) features, or the word ids of labels in their place; a row of zeros is padding
    boxes: Tensor  # (B, M, 4): left, top, right, bottom; zeros where unknown
    knowledge: Tensor  # (B, F, L) word ids: facts, captions, or labels with their attributes
    images: Tensor | None = None  # (B,): each question's row of `regions`; None if each has its own

    def to(self, device: torch.device) -> "Inputs":
        return replace(self, **{name: part.to(device) for name, part in vars(self).items() if part is not None})


@dataclass(frozen=True)
class Outputs:
    logits: Tensor  # (B, A)
    region_attention: Tensor  # (B, M)
    knowledge_attention: Tensor  # (B, F)
    knowledge_share: Tensor | None = None  # (B,), from a gate: 0 if the image alone was used, 1 if the facts alone


class Model(nn.Module):
    """A `feature_size` of 0 means that there are no features, and labels' word vectors serve as regions."""

    classifier: nn.Linear  # The last layer.

    def __init__(self, word_vectors: Tensor, feature_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(word_vectors.clone(), freeze=False, padding_idx=PADDING)
        self.word_size = word_vectors.shape[1]
        self.region_size = feature_size or self.word_size

    def read(self, recurrence: nn.Module, words: Tensor) -> Tensor:
        """A state for each word. Padding comes last, so it cannot reach the states of real words."""
        has_bf16 = words.is_cpu and torch.cpu._is_avx512_bf16_supported()  # Elsewhere the kernel may have none.
        with nullcontext() if has_bf16 else torch.autocast(words.device.type, enabled=False):
            states: Tensor = recurrence(self.embedding(words))[0]
        return states

    def region_vectors(self, inputs: Inputs) -> Packed:
        real = inputs.regions != PADDING
        regions = Packed.of(inputs.regions, real.byte().amax(2).bool(), inputs.images)  # `any` is far slower.
        if inputs.regions.is_floating_point():
            kind = inputs.regions.device.type  # Autocast would convert them again for each layer that reads them.
            dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else self.embedding.weight.dtype
            return regions.holding(regions.values.to(dtype))
        words = regions.pack(real)[..., None]
        return regions.holding((self.embedding(regions.values) * words).sum(1) / words.sum(1).clamp(min=1))


def real_words_first(sentences: Tensor) -> tuple[Tensor, Tensor]:
    """For joining (B, F, L) without the padding between: positions in its flattened rows, and their mask."""
    real = sentences.flatten(1) != PADDING
    positions = real.byte().argsort(dim=1, descending=True, stable=True)[:, : max(int(real.sum(1).max()), 1)]
    return positions, real.gather(1, positions)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Over the last axis. Where all is masked it gives zeros, never NaN."""
    scores = scores.float()
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask
