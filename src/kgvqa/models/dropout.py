"""Dropout for a CPU, where drawing a number for every element takes a quarter of a training step."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """It draws one long row of noise, and gives each row of the input a window on it, one step further along.

    Within any row and any column the draws are still independent, and the mask takes no memory.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu and input.numel()):
            return super().forward(input)
        width = input.shape[-1]
        noise = (torch.rand(input.numel() // width + width - 1) >= self.p) / (1 - self.p)
        strides = [input.shape[axis + 1 : -1].numel() for axis in range(input.dim() - 1)]
        mask = noise.to(input.dtype).as_strided(input.shape, (*strides, 1))
        return input.mul_(mask) if self.inplace else input * mask
