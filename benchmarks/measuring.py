"""Time and peak memory of one piece of work, in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from threading import Event, Thread
from typing import Any

import psutil

SAMPLE_SECONDS = 0.05
HEADER = "| work | baseline | kgvqa takes | the baseline takes | ratio |\n| --- | --- | --- | --- | --- |"


@dataclass
class Cost:
    seconds: float = 0.0
    gigabytes: float = 0.0  # Beside the page cache, and so without memory-mapped files.

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s" if self.seconds < 100 else f"{self.seconds:,.0f} s"


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    baseline: Cost
    against: str

    def __str__(self) -> str:
        costs = (f"{cost}, {cost.gigabytes:.2f} GB" for cost in (self.ours, self.baseline))
        ratio = self.baseline.seconds / self.ours.seconds
        return f"| {' | '.join([self.work, self.against, *costs])} | {ratio:.2f}x |"


@contextmanager
def watching(pid: int) -> Iterator[Cost]:
    """The process with its children."""
    cost, done, process = Cost(), Event(), psutil.Process(pid)

    def watch() -> None:
        while not done.wait(SAMPLE_SECONDS):
            with suppress(psutil.NoSuchProcess):
                held = [each.memory_info() for each in (process, *process.children(recursive=True))]
                cost.gigabytes = max(cost.gigabytes, sum(each.rss - each.shared for each in held) / 1e9)

    started, watcher = time.perf_counter(), Thread(target=watch)
    watcher.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - started
        done.set()
        watcher.join()


def measured(work: Callable[..., float], *arguments: Any) -> Cost:
    """`work` times the part of itself that counts, and returns the seconds."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with watching(pool.submit(os.getpid).result()) as cost:
            seconds = pool.submit(work, *arguments).result()
        return Cost(seconds, cost.gigabytes)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def python(*arguments: object, repeats: int = 1) -> Cost:
    costs = []
    for _ in range(repeats):
        line = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as child, watching(child.pid) as cost:
            if child.wait():
                raise subprocess.CalledProcessError(child.returncode, line)
        costs.append(cost)
    return Cost(median(each.seconds for each in costs), max(each.gigabytes for each in costs))


def kgvqa(workspace: Path, *arguments: object, repeats: int = 1) -> Cost:
    return python("-m", "kgvqa", "--workspace", workspace, *arguments, repeats=repeats)
