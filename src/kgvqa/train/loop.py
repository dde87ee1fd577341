"""The one training loop, for any network and loss, in one process or several."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from kgvqa.batching import ahead
from kgvqa.errors import InputError
from kgvqa.files import replacing
from kgvqa.hardware import Hardware
from kgvqa.progress import note, progress
from kgvqa.train.settings import Recipe
from kgvqa.train.stepping import Loaded, Objective, Stepper
from kgvqa.train.tensor_files import read_tensors, write_tensors

WARM_UP_SHARE = 0.05
BRIEF_SECONDS = 60


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    learning_rate: float
    held_out_accuracy: float | None
    seconds: float


def learning_rate(recipe: Recipe, step: int, steps_an_epoch: int) -> float:
    epoch = step // steps_an_epoch + 1
    warm = recipe.learning_rate * min(epoch / 4, 1)  # Both papers rise over four epochs, and hold until the tenth.
    if recipe.schedule == "kan":
        return warm * 0.2 ** max(0, (epoch - 9) // 2)
    if recipe.schedule == "coin":
        return warm * 0.25 ** ((epoch >= 11) + (epoch >= 13) + max(0, epoch - 14))
    done = (step + 0.5) / (recipe.epochs * steps_an_epoch)
    return recipe.learning_rate * min(done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)


def _optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer == "adamax":
        return torch.optim.Adamax(model.parameters(), weight_decay=recipe.weight_decay)
    return torch.optim.AdamW(
        model.parameters(), betas=(0.9, 0.98), eps=1e-9, weight_decay=recipe.weight_decay, fused=True
    )


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """Of equals the latest, and so the last where nothing was held out."""
    return max(history, key=lambda epoch: (epoch.held_out_accuracy or 0, epoch.epoch))


class Trainer:
    """It saves after each epoch, and seeds each epoch afresh, so a resumed run ends with the same weights."""

    def __init__(
        self,
        objective: Objective,
        recipe: Recipe,
        hardware: Hardware,
        seed: int,
        folder: Path,
        *,
        brief: bool = False,
    ) -> None:
        """A `brief` job is silent, and saves only once a minute."""
        self._model = objective.model.to(hardware.device)
        self._stepper = Stepper(objective, recipe, hardware)
        self._recipe, self._hardware, self._seed, self._brief = recipe, hardware, seed, brief
        self._checkpoint, self._log = folder / "checkpoint.safetensors", folder / "metrics.jsonl"
        self._optimizer = _optimizer(self._model, recipe)
        self._history: list[Epoch] = []
        self._best_weights: dict[str, Tensor] = {}  # Kept only if an earlier epoch could be the best.

    def fit(self, examples: Sequence[Any], held_out_accuracy: Callable[[], float] | None = None) -> list[Epoch]:
        """Leaves the model with the weights of its best epoch."""
        if self._hardware.team.lead(self._checkpoint.exists):
            self._restore()
            note(f"Resuming after epoch {len(self._history)}.")
        saved = time.monotonic()
        for number in range(len(self._history) + 1, self._recipe.epochs + 1):
            started = time.monotonic()
            loss = self._train_epoch(number, examples)
            accuracy = held_out_accuracy() if held_out_accuracy else None
            rate = self._optimizer.param_groups[0]["lr"]
            epoch = Epoch(number, round(loss, 4), rate, accuracy, round(time.monotonic() - started, 1))
            self._history.append(epoch)
            if held_out_accuracy and best_epoch(self._history) is epoch:
                self._best_weights = {name: value.cpu().clone() for name, value in self._model.state_dict().items()}
            due = not self._brief or number == self._recipe.epochs or time.monotonic() - saved > BRIEF_SECONDS
            if due and self._hardware.team.leads:
                self._save()
                saved = time.monotonic()
            held = "" if accuracy is None else f", held-out accuracy {accuracy:.2f}"
            if not self._brief:
                note(f"Epoch {number}/{self._recipe.epochs}: loss {loss:.3f}{held}, {epoch.seconds:.0f} s")
        if self._best_weights:
            self._model.load_state_dict(self._best_weights)
        return self._history

    def step(self, loaded: Loaded, rate: float) -> Tensor:
        """One update. Returns this process's part of the batch's summed loss."""
        self._model.train()
        loss = self._stepper.backward(loaded)
        if self._recipe.max_gradient_norm:
            nn.utils.clip_grad_norm_(self._model.parameters(), self._recipe.max_gradient_norm)
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss

    def load(self, batches: Iterable[list[Any]]) -> Iterator[Loaded]:
        return ahead(map(self._stepper.load, batches))

    def _train_epoch(self, number: int, examples: Sequence[Any]) -> float:
        torch.manual_seed(self._seed * 10_007 + number)
        order = torch.randperm(len(examples)).split(self._recipe.batch_size)
        total = torch.zeros((), device=self._hardware.device)
        with progress(f"Epoch {number}", len(examples), "questions") as bar:
            batches = self.load([examples[index] for index in indices.tolist()] for indices in order)
            for step, loaded in enumerate(batches, (number - 1) * len(order)):
                total += self.step(loaded, learning_rate(self._recipe, step, len(order)))
                bar.update(loaded.size)
        loss = self._stepper.total(total.item()) / len(examples)
        if not math.isfinite(loss):
            raise InputError(f"Training diverged in epoch {number}. Try a lower --learning-rate.")
        return loss

    def _save(self) -> None:
        groups = {"model": self._model.state_dict(), "best": self._best_weights}
        groups |= {str(index): state for index, state in self._optimizer.state_dict()["state"].items()}
        tensors = {f"{group}/{name}": value for group in groups for name, value in groups[group].items()}
        history = [asdict(epoch) for epoch in self._history]
        with replacing(self._log) as scratch:
            scratch.write_text("".join(json.dumps(epoch) + "\n" for epoch in history))
        write_tensors(self._checkpoint, tensors, {"history": json.dumps(history)})

    def _restore(self) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        stored, metadata = read_tensors(self._checkpoint)
        self._history = [Epoch(**epoch) for epoch in json.loads(metadata["history"])]
        for key, value in stored.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        self._model.load_state_dict(groups.pop("model"))
        self._best_weights = groups.pop("best", {})
        state = {int(index): tensors for index, tensors in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
