"""What every model takes and gives.

Shapes: B questions, N question words, M regions, D the feature size, F facts, L fact words, A answers.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

PADDING = 0  # The word id that fills a sequence at its end.


@dataclass(frozen=True)
class Inputs:
    question: Tensor  # (B, N) word ids
    regions: Tensor  # (B, M, D); a row of zeros is padding
    facts: Tensor  # (B, F, L) word ids

    def to(self, device: torch.device) -> "Inputs":
        return Inputs(self.question.to(device), self.regions.to(device).float(), self.facts.to(device))


@dataclass(frozen=True)
class Outputs:
    logits: Tensor  # (B, A)
    region_attention: Tensor  # (B, M)
    fact_attention: Tensor  # (B, F)
    knowledge_share: Tensor  # (B,): 0 if the image alone was used, 1 if the facts alone
