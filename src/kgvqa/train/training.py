"""From splits in the workspace to a finished run."""

import hashlib
import json
import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from kgvqa.errors import InputError
from kgvqa.files import read_json, remove_folder, write_json
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import note
from kgvqa.train.evaluation import Evaluation, evaluate_examples
from kgvqa.train.examples import Example, gather_examples, with_photos
from kgvqa.train.loop import Epoch, Trainer, best_epoch
from kgvqa.train.runs import require_unseen
from kgvqa.train.scoring import require_answers
from kgvqa.train.settings import RunSettings
from kgvqa.train.start import untrained_run
from kgvqa.workspace import Workspace
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Split


@dataclass(frozen=True)
class TrainingReport:
    run: str
    trained_on: int
    held_out: int
    answers: int
    best_epoch: int
    history: list[Epoch]
    val: Evaluation | None
    data_digest: str  # Of the extractor, the questions and their knowledge, so that `compare` pools like with like.


def train(
    workspace: Workspace,
    address: GraphAddress,
    name: str,
    settings: RunSettings,
    hardware: Hardware,
    *,
    val: str | None = None,
    without_val: bool = False,
    overwrite: bool = False,
    only_with_photos: bool = False,
) -> TrainingReport:
    """Work goes on in a folder apart, so an earlier run of this name stays whole until the new one is."""
    extractor = workspace.collection(workspace.split(settings.train[0]).collection).extractor

    def prepare(split_name: str) -> tuple[Split, list[Example]]:
        split = workspace.split(split_name)
        require_answers(split)
        collection = workspace.collection(split.collection)
        split = with_photos(split, collection, extractor, drop_others=only_with_photos)
        return split, gather_examples(split, collection, address, settings)

    with workspace.writing("run", name):
        if name in workspace.run_names() and not overwrite:
            raise InputError(f"Run {name!r} exists. Use another name, or add --overwrite.")
        examples = [example for split_name in settings.train for example in prepare(split_name)[1]]
        validation = prepare(val) if val else None
        if validation and without_val:
            scored = {question.identity for question in validation[0].questions}
            everything, examples = examples, [each for each in examples if each.question.identity not in scored]
            note(f"Leaving out {len(everything) - len(examples):,} questions that {val} has too.")
        trained_on = {example.question.identity for example in examples}
        if validation:
            require_unseen(validation[0], trained_on)

        folder = workspace.unfinished_run_folder(name)
        _begin(folder, _fingerprint(settings, extractor, examples), overwrite)
        fitted, held_out = hold_out(examples, settings.recipe.held_out)
        fitted = subset(fitted, settings.recipe.fraction, settings.seed)
        run = untrained_run(folder, settings, extractor, fitted, held_out)
        trainer = Trainer(run.model, run.batcher, settings.recipe, hardware, settings.seed, folder)
        history = trainer.fit(fitted, held_out)
        run.save(trained_on)
        report = TrainingReport(
            run=name,
            trained_on=len(fitted),
            held_out=len(held_out),
            answers=len(run.vocabulary.answers),
            best_epoch=best_epoch(history).epoch,
            history=history,
            val=evaluate_examples(run, *validation, hardware) if validation else None,
            data_digest=_digest(
                extractor, examples, knowledge=settings.knowledge != "shuffled" and not settings.shuffle_photos
            ),
        )
        write_json(folder / "report.json", asdict(report))
        _finish(folder, workspace.run_folder(name))
        return report


def hold_out(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """By photo, and the same for every seed and model, so that runs can be compared on it."""
    images = sorted({each.question.image for each in examples}, key=lambda key: hashlib.sha256(key.encode()).digest())
    held = set(images[: int(share * len(images))])
    return (
        [each for each in examples if each.question.image not in held],
        [each for each in examples if each.question.image in held],
    )


def subset(examples: list[Example], fraction: float, seed: int) -> list[Example]:
    """By photo. For one seed, a smaller fraction lies within a larger."""
    images = sorted({example.question.image for example in examples})
    random.Random(seed).shuffle(images)
    kept = set(images[: math.ceil(fraction * len(images))])
    return [example for example in examples if example.question.image in kept]


def _fingerprint(settings: RunSettings, extractor: Extractor, examples: Sequence[Example]) -> dict[str, str]:
    data = _digest(extractor, examples, knowledge=True)
    return {"settings": json.dumps(asdict(settings)), "questions, detector or knowledge": data}


def _digest(extractor: Extractor, examples: Sequence[Example], *, knowledge: bool) -> str:
    """Without `knowledge`, it is the same however a seed has shuffled that."""
    digest = hashlib.sha256(repr(extractor).encode())
    for example in examples:
        digest.update(repr((example.question, knowledge and (example.knowledge, example.labels))).encode())
    return digest.hexdigest()[:16]


def _begin(folder: Path, fingerprint: dict[str, str], overwrite: bool) -> None:
    """Keep an interrupted attempt only if going on from it gives what a fresh start would."""
    path = folder / "attempt.json"
    earlier = read_json(path) if path.exists() else {}
    changed = [what for what in fingerprint if earlier.get(what) != fingerprint[what]]
    if changed and folder.exists():
        if earlier and not overwrite and (folder / "checkpoint.safetensors").exists():
            raise InputError(
                f"An unfinished run {folder.name!r} has other {changed[0]}. Repeat its command to resume it, "
                "or add --overwrite to start again."
            )
        remove_folder(folder)
    write_json(path, fingerprint)


def _finish(unfinished: Path, folder: Path) -> None:
    folder.parent.mkdir(exist_ok=True)
    if folder.exists():
        remove_folder(folder)
    unfinished.rename(folder)
    for leftover in ("checkpoint.safetensors", "attempt.json"):
        (folder / leftover).unlink()
