"""Progress, on stderr."""

import sys
from collections.abc import Iterator, Sequence
from typing import NoReturn, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(description: str, total: int | None, unit: str, done: int = 0) -> "tqdm[NoReturn]":
    """A bar that stays hidden for quick work, and writes seldom when stderr is a log."""
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit if unit == "B" else f" {unit}",
        unit_scale=unit == "B",
        delay=1,
        leave=False,
        mininterval=0.2 if sys.stderr.isatty() else 20,
        maxinterval=60,
    )


def tracked(questions: Sequence[Item], description: str) -> Iterator[Item]:
    with progress(description, len(questions), "questions") as bar:
        for question in questions:
            yield question
            bar.update()


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
