"""Sequences laid end to end, so that no layer works on padding.

Shapes: B sequences, T the longest one's length, P the real positions of all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor


@dataclass(frozen=True)
class Packed:
    values: Tensor  # (P, ...)
    stored_mask: Tensor  # (B, T): True at real positions
    rows: Tensor | None  # (P,): where the values lie among the B * T; None if they are all of those
    picks: Tensor | None  # Which sequence each question has, where questions share some.

    @classmethod
    def of(cls, padded: Tensor, mask: Tensor, picks: Tensor | None = None) -> "Packed":
        rows = mask.flatten().nonzero()[:, 0]
        layout = cls(padded, mask, rows if 0 < len(rows) < mask.numel() else None, picks)
        return layout.holding(layout.pack(padded))

    @property
    def mask(self) -> Tensor:
        return self.stored_mask if self.picks is None else self.stored_mask[self.picks]

    def holding(self, values: Tensor) -> "Packed":
        return replace(self, values=values)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self.rows is None else flat.index_select(0, self.rows)

    def pad(self, values: Tensor) -> Tensor:
        if self.rows is not None:
            values = values.new_zeros(self.stored_mask.numel(), *values.shape[1:]).index_copy_(0, self.rows, values)
        padded = values.view(*self.stored_mask.shape, *values.shape[1:])
        return padded if self.picks is None else padded.index_select(0, self.picks)

    def through(self, layer: Callable[[Tensor], Tensor]) -> Tensor:
        """The layer's outputs, padded. A shared sequence goes through it once."""
        return self.pad(layer(self.values))
