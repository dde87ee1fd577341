"""python -m benchmarks FOLDER [PART ...]

It prints Markdown tables. FOLDER keeps the generated inputs, which at full size take 45 GB.
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from benchmarks import asking, commands, detection, graph, models
from benchmarks.bench import Bench
from benchmarks.measuring import HEADER
from kgvqa.hardware import choose_hardware

PARTS: dict[str, Callable[[Bench], Iterable[object]]] = {
    "models": lambda _: models.rows(),
    "reading": graph.reading_rows,
    "embedded": graph.embedded_rows,
    "neo4j": graph.neo4j_rows,
    "detection": lambda _: detection.rows(),
    "asking": asking.rows,
    "starting": commands.starting_rows,
    "growth": commands.growth_lines,
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the real sizes")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"There is no part {min(unknown)!r}.")
    native = "has" if choose_hardware("cpu").dtype == torch.bfloat16 else "has no"
    print(f"torch {torch.__version__} on {torch.get_num_threads()} threads. This processor {native} native bf16.\n")
    print(HEADER)
    for part in options.parts or PARTS:
        for line in PARTS[part](Bench(options.folder.resolve(), options.scale)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
