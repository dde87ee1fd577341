"""The processes that torchrun starts for one command. Each makes the same calls, in the same order."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

from kgvqa.errors import KgvqaError

PATIENCE = timedelta(days=1)  # torchrun ends the others when one dies, so a slow one may be waited for.

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone writes."""
        return not self.rank

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[len(items) * self.rank // self.size : len(items) * (self.rank + 1) // self.size]

    def map(self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
        """Each process works on its share, and gets all the results, in order."""
        mine = self.share(items)
        return [result for part in self._from_each(lambda: work(mine) if mine else []) for result in part]

    def lead(self, action: Callable[[], Result]) -> Result:
        """The leader acts, and the others wait for its result."""
        return self._from_each(action if self.leads else _idle)[0]

    @contextmanager
    def holding(self, lock: AbstractContextManager[None]) -> Iterator[None]:
        with ExitStack() as held:
            self.lead(lambda: held.enter_context(lock))
            yield

    def _from_each(self, action: Callable[[], Result]) -> list[Result]:
        """One process's refusal is raised in all, so that none is left to die of a broken connection."""
        if self.size == 1:
            return [action()]
        outcomes: list[Any] = [None] * self.size
        try:
            outcome: object = action()
        except (KgvqaError, OSError) as error:
            outcome = error
        distributed.all_gather_object(outcomes, outcome)
        if failure := next((each for each in outcomes if isinstance(each, Exception)), None):
            raise failure
        return outcomes


def _idle() -> Any:
    return None


def join_team(device_type: str) -> Team:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Team()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device_type == "cuda" else "gloo", timeout=PATIENCE)
    atexit.register(distributed.destroy_process_group)
    return Team(distributed.get_rank(), distributed.get_world_size())
