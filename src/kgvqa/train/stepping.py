"""A batch's gradient: in pieces, which the processes of a team share out through DDP."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from kgvqa.hardware import Hardware
from kgvqa.team import Team
from kgvqa.train.settings import Recipe


class Objective(nn.Module):
    """`load` prepares some examples, in a thread and without chance. `loss` takes that, and gives their mean."""

    def __init__(
        self, model: nn.Module, loss: Callable[[Any], Tensor], load: Callable[[list[Any]], Any] = list
    ) -> None:
        super().__init__()
        self.model, self.loss, self.load = model, loss, load

    def forward(self, loaded: Any) -> Tensor:
        return self.loss(loaded)


@dataclass(frozen=True)
class Loaded:
    size: int  # Of the whole batch.
    mine: dict[int, tuple[int, Any]]  # By the piece's number: its size, and its examples as loaded.


class Stepper:
    def __init__(self, objective: Objective, recipe: Recipe, hardware: Hardware) -> None:
        on_cpu = hardware.device.type == "cpu"
        # Where a CPU does not divide a batch, each process takes all of it, and so draws the dropout of one alone.
        self._objective, self._team = objective, Team() if on_cpu and not recipe.piece_size else hardware.team
        most = (on_cpu and recipe.piece_size) or recipe.batch_size
        self._pieces = self._team.size * math.ceil(recipe.batch_size / most / self._team.size)
        self._parallel = DistributedDataParallel(objective) if hardware.team.size > 1 else None

    def load(self, batch: list[Any]) -> Loaded:
        size, pieces = len(batch), self._pieces
        mine = {at: batch[size * at // pieces : size * (at + 1) // pieces] for at in self._team.share(range(pieces))}
        # Each process must take part, so an empty piece borrows an example, which counts for nothing.
        loaded = {at: (len(its), self._objective.load(its or batch[:1])) for at, its in mine.items()}
        return Loaded(size, loaded)

    def total(self, part: float) -> float:
        """Of the losses that `backward` has given each process."""
        return sum(self._team.map(lambda _: [part], range(self._team.size)))

    def backward(self, loaded: Loaded) -> Tensor:
        """Each piece has its own seed for dropout, so it does not matter which process computes it."""
        seed = int(torch.randint(2**31, ())) if self._pieces > 1 else None
        losses = []
        for number, (size, piece) in loaded.mine.items():
            if seed is not None:
                torch.manual_seed(seed + number)
            with self._parallel.no_sync() if self._parallel and number < max(loaded.mine) else nullcontext():
                loss = (self._parallel or self._objective)(piece)
                (loss * (size / loaded.size * self._team.size)).backward()  # DDP divides by the team's size.
            losses.append(loss.detach() * size)
        if seed is not None:
            torch.default_generator.manual_seed(seed + self._pieces)
        return torch.stack(losses).sum()
