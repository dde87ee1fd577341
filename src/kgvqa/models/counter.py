"""The counting module of Zhang, Hare and Prügel-Bennett (2018): attention over boxes in, a soft count out.

Shapes: B images, G glimpses, M regions, K the boxes that are counted.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

BOXES = 10
SEGMENTS = 16


class Monotone(nn.Module):
    """A learned, piecewise linear, rising function with f(0) = 0 and f(1) = 1. It starts as the identity."""

    def __init__(self) -> None:
        super().__init__()
        self.rises = nn.Parameter(torch.ones(SEGMENTS))

    def forward(self, x: Tensor) -> Tensor:
        rises = self.rises.abs() / self.rises.abs().sum()
        position = x.clamp(0, 1) * SEGMENTS
        segment = position.detach().long().clamp(max=SEGMENTS - 1)
        at = segment.flatten()  # index_select has a quick and repeatable backward pass, unlike indexing.
        end, rise = (values.index_select(0, at).view_as(x) for values in (rises.cumsum(0), rises))
        return end + (position - segment - 1) * rise


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.f = nn.ModuleList(Monotone() for _ in range(8))

    def forward(self, boxes: Tensor, logits: Tensor, mask: Tensor) -> Tensor:
        """From boxes (B, M, 4), their logits (B, G, M) and mask (B, M) to weights on the counts 0..10: (B, G, 11)."""
        count, confidence = self.count(boxes, logits, mask)
        bins = torch.arange(BOXES + 1, device=count.device)
        return (1 - (count.clamp(max=BOXES)[..., None] - bins).abs()).clamp(min=0) * confidence[..., None]

    def count(self, boxes: Tensor, logits: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        f = self.f
        # Empty boxes without attention make up the number, so that an image may have few regions or none.
        logits = functional.pad(logits.float().masked_fill(~mask[:, None], -torch.inf), (0, BOXES), value=-torch.inf)
        boxes = functional.pad(boxes * mask[..., None], (0, 0, 0, BOXES))
        top, chosen = logits.topk(BOXES)  # (B, G, K)
        attention = top.sigmoid()
        distance = 1 - _overlaps(boxes[torch.arange(len(boxes))[:, None, None], chosen])  # (B, G, K, K)
        relevance = attention[..., :, None] * attention[..., None, :]

        edges = f[0](relevance) * f[1](distance)  # None remains between two boxes on one object.
        profile = f[3](relevance) * f[4](distance)
        same_edges = f[2](1 - (profile[..., :, None, :] - profile[..., None, :, :]).abs()).prod(-1)
        same_attention = f[2](1 - (attention[..., :, None] - attention[..., None, :]).abs())
        duplicates = (same_attention * same_edges).sum(-1)  # (B, G, K)

        between = (edges / (duplicates[..., :, None] * duplicates[..., None, :])).sum((-1, -2))
        loops = (f[0](attention**2) / duplicates).sum(-1)
        sureness = (f[5](attention) - 0.5).abs().mean(-1) + (f[6](distance) - 0.5).abs().mean((-1, -2))
        return ((between + loops).clamp(min=0) + 1e-20).sqrt(), f[7](sureness)


def _overlaps(boxes: Tensor) -> Tensor:
    """Intersection over union. A box of unknown extent overlaps itself alone."""
    one, other = boxes[..., :, None, :], boxes[..., None, :, :]
    sides = torch.minimum(one[..., 2:], other[..., 2:]) - torch.maximum(one[..., :2], other[..., :2])
    shared = sides.clamp(min=0).prod(-1)
    areas = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)
    overlaps = shared / (areas[..., :, None] + areas[..., None, :] - shared + 1e-12)
    return torch.maximum(overlaps, torch.eye(BOXES, device=boxes.device))
