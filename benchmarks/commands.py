"""Whole commands: how soon the light ones end, and how all grow with their input."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.bench import COLLECTION, TRAIN, VAL, Bench
from benchmarks.inputs import Photos, labels
from benchmarks.measuring import Cost, Row, kgvqa, measured, python
from kgvqa.files import write_json
from kgvqa.workspace import Workspace

REPEATS = 5
QUERY = "MATCH (:Concept {name: 'cup'})-[r]->(t) RETURN type(r), t.name"


def starting_rows(bench: Bench) -> Iterator[Row]:
    baseline = python("-c", "import torch", repeats=REPEATS)
    for line in (["--help"], ["facts", "cup"], ["query", QUERY]):
        yield Row(f"`{line[0]}`", kgvqa(bench.workspace(), *line, repeats=REPEATS), baseline, "`import torch`")


class _Started(BaseException):
    pass


def training_start(workspace: Path, model: str, preset: str, started: float) -> float:
    """Seconds from the start of the process to the first step. It takes two, so that memory reaches its peak."""
    from kgvqa.cli import main
    from kgvqa.train.loop import Trainer

    step, moments = Trainer.step, []

    def counted(*arguments: object) -> object:
        moments.append(time.time())
        if len(moments) > 2:
            raise _Started
        return step(*arguments)  # type: ignore[arg-type]

    Trainer.step = counted  # type: ignore[assignment]
    with suppress(_Started):
        main(["--workspace", str(workspace), "train", model, "--train", TRAIN, "--run", "start", "--preset", preset])
    return moments[0] - started


def _write_side_files(bench: Bench, folder: Path) -> None:
    """A thirtieth of the images as features, since their files are several times the size of the collection's."""
    (folder / "features").mkdir()
    for image, regions in enumerate(Photos(bench.images // 30).regions()):
        np.savez(folder / "features" / f"{image}.npz", x=regions.features.astype(np.float32), bbox=regions.boxes)
    names = np.array(labels())[np.random.default_rng(0).integers(len(labels()), size=(bench.images, 10))].tolist()
    write_json(folder / "labels.json", [{"image": image, "labels": its} for image, its in enumerate(names)])
    results = [
        {"img_name": image, "captions": [f"a {name} here" for name in its[:5]]} for image, its in enumerate(names)
    ]
    write_json(folder / "captions.json", {"results": results})


def costs(bench: Bench) -> Iterator[tuple[str, Cost]]:
    whole, photo = bench.workspace(), f"{COLLECTION}:0"
    with bench.scratch() as folder:
        _write_side_files(bench, folder)
        new, table, results = folder / "new", folder / "facts.tsv", folder / "results.json"
        lines: list[tuple[Path, str, list[object]]] = [
            (new, "ingest conceptnet", [bench.dump()]),
            (new, "export facts", [table]),
            (folder / "other", "ingest facts", [table]),
            (new, "ingest features", ["a", folder / "features"]),
            (new, "ingest labels", ["b", folder / "labels.json"]),
            (new, "ingest captions", ["b", folder / "captions.json"]),
            (new, "ingest questions", [TRAIN, *bench.question_files(TRAIN)]),
            (new, "sync", []),
            (new, "forget collection", ["b"]),
            (new, "forget source", ["conceptnet"]),
            (whole, "info", []),
            (whole, "facts", ["cup"]),
            (whole, "query", [QUERY]),
            (whole, "retrieve", [COLLECTION, 0, "What is the cup for?"]),
            (whole, "report retrieval", [VAL]),
            (whole, "train kan", ["--train", VAL, "--run", "val", "--epochs", 1, "--overwrite"]),
            (whole, "ask", [photo, "What is the cup for?", "--run", "val"]),
            (whole, "predict", ["val", VAL, "-o", results]),
            (whole, "score", [results, VAL]),
        ]
        for workspace, command, arguments in lines:
            yield f"`{command}`", kgvqa(workspace, *command.split(), *arguments)
    for model in ("kan", "coin"):
        shutil.rmtree(Workspace(whole).unfinished_run_folder("start"), ignore_errors=True)
        cost = measured(training_start, whole, model, "paper", time.time())
        yield f"`train {model} --preset paper`, to its first step", cost


def growth_lines(bench: Bench) -> Iterator[str]:
    yield "\n| command | a tenth of the size | the whole | growth in time |\n| --- | --- | --- | --- |"
    tenth = dict(costs(Bench(bench.root, bench.scale / 10)))
    for command, cost in costs(bench):
        cells = (f"{each}, {each.gigabytes:.2f} GB" for each in (tenth[command], cost))
        yield f"| {command} | {' | '.join(cells)} | {cost.seconds / tenth[command].seconds:.1f}x |"
