"""From splits in the workspace to a finished run."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from kgvqa.errors import InputError
from kgvqa.files import read_json, remove_folder, write_json
from kgvqa.graph import GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import note
from kgvqa.retrieval.settings import BUILT_IN
from kgvqa.train import attention
from kgvqa.train.evaluation import Evaluation, evaluate, prepare_split
from kgvqa.train.examples import Example, hold_out, require_usable_regions, subset
from kgvqa.train.knowledge import informed
from kgvqa.train.loop import Epoch, best_epoch
from kgvqa.train.retrievers import Retriever
from kgvqa.train.runs import RETRIEVER, SCRATCH, Run
from kgvqa.train.scoring import require_answers
from kgvqa.train.settings import RunSettings
from kgvqa.workspace import READER
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Split, require_unseen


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
    workspace = address.workspace
    if name in (*BUILT_IN, READER):
        raise InputError(f"{name!r} names something built in. Give the run another name.")
    job = _Job(address, workspace.unfinished_run_folder(name), settings, hardware, overwrite, only_with_photos)
    team = hardware.team
    with team.holding(workspace.writing("run", name)):
        if name in workspace.run_names() and not overwrite:
            raise InputError(f"Run {name!r} exists. Use another name, or add --overwrite.")
        examples = [example for split_name in settings.train for example in job.prepare(split_name)[1]]
        validation = job.prepare(val)[0] if val else None
        if validation and without_val:
            scored = {question.identity for question in validation.questions}
            everything, examples = examples, [each for each in examples if each.question.identity not in scored]
            note(f"Leaving out {len(everything) - len(examples):,} questions that {val} has too.")
            if not examples:
                raise InputError(f"Every training question is in {val} too. Train on another split.")
        trained_on = {example.question.identity for example in examples}
        trained_on |= job.retriever.run.trained_on() if job.retriever.run else set()
        if validation:
            require_unseen(validation, trained_on)

        fitted, held_out = hold_out(examples, settings.recipe.held_out)
        fitted = subset(fitted, settings.recipe.fraction, settings.seed)
        fit = job.fit_reasoner if settings.model == "reasoner" else job.fit_attention
        run, history, data_digest = fit(examples, fitted, held_out)
        team.lead(lambda: run.save(trained_on))
        report = TrainingReport(
            run=name,
            trained_on=len(fitted),
            held_out=len(held_out),
            answers=len(run.vocabulary.answers),
            best_epoch=best_epoch(history).epoch,
            history=history,
            val=evaluate(run, validation, address, hardware) if validation else None,
            data_digest=data_digest,
        )
        team.lead(lambda: _finish(run.folder, workspace.run_folder(name), report))
        return report


@dataclass
class _Job:
    address: GraphAddress
    folder: Path
    settings: RunSettings
    hardware: Hardware
    overwrite: bool
    only_with_photos: bool

    def __post_init__(self) -> None:
        workspace = self.address.workspace
        self.extractor = workspace.collection(workspace.split(self.settings.train[0]).collection).extractor
        self.retriever = Retriever(self.address, self.settings.retrieval, self.hardware)
        if self.retriever.run:
            require_usable_regions(self.retriever.run.extractor, self.extractor, self.settings.train[0])

    def prepare(self, name: str) -> tuple[Split, list[Example]]:
        split = self.address.workspace.split(name)
        require_answers(split)
        return prepare_split(self.address, split, self.settings, self.extractor, only_with_photos=self.only_with_photos)

    def fit_reasoner(
        self, examples: list[Example], fitted: list[Example], held_out: list[Example]
    ) -> tuple[Run, list[Epoch], str]:
        from kgvqa.train.reasoner.training import ReasonerTraining

        used = fitted + held_out
        training = ReasonerTraining(self.folder, self.settings, self.extractor, used, self.address, self.hardware)
        digest = _digest(examples, self.extractor)
        self._begin(digest, training.near.digest)
        whole = self.settings.recipe.fraction == 1 and not self.settings.shuffle_photos
        return training.run, training.fit(held_out), self._comparable(examples, digest, whole and training.near.digest)

    def fit_attention(
        self, examples: list[Example], fitted: list[Example], held_out: list[Example]
    ) -> tuple[Run, list[Epoch], str]:
        digest = _digest(examples, self.extractor)
        examples = self._informed(examples, digest)
        told = _hashed("\n".join(example.knowledge) for example in examples)
        if not self.retriever.run:  # Cross-fitting has begun the attempt already.
            self._begin(digest, told)
        fitted, held_out = (_on_photos_of(part, examples) for part in (fitted, held_out))
        run = attention.untrained_run(
            self.folder, self.settings, self.extractor, fitted, held_out, self.address.workspace.cache
        )
        history = attention.fit(run, fitted, held_out, self.hardware)
        shuffled = self.settings.knowledge == "shuffled" or self.settings.shuffle_photos
        return run, history, self._comparable(examples, digest, not shuffled and told)

    def _informed(self, examples: list[Example], digest: str) -> list[Example]:
        retriever, splits = self.retriever, ", ".join(self.settings.train)
        if not retriever.run:
            return informed(examples, self.settings, retriever.shared, splits)
        from kgvqa.retrieval.semantic import facts_around
        from kgvqa.train.reasoner.training import cross_fitted

        near = facts_around(self.address, [each.asked for each in examples], retriever.run.settings.retrieval)
        self._begin(digest, near.digest, retriever.run.settings, retriever.run.digest)
        # A copy, so that this run outlives changes to that one.
        copy = partial(shutil.copytree, retriever.run.folder, self.folder / RETRIEVER, dirs_exist_ok=True)
        self.hardware.team.lead(copy)
        found = cross_fitted(retriever, examples, self.address, self.hardware, self.folder / SCRATCH)
        return informed(examples, self.settings, lambda _: found, splits)

    def _comparable(self, examples: Sequence[Example], digest: str, knowledge: object) -> str:
        """The same however a seed has shuffled the photos."""
        if self.settings.shuffle_photos:
            return _hashed([repr(self.extractor), *(repr(example.question) for example in examples)])
        return _hashed([digest, repr(knowledge)])

    def _begin(self, *data: object) -> None:
        self.hardware.team.lead(lambda: self._keep_or_clear(_hashed(map(repr, data))))

    def _keep_or_clear(self, data_digest: str) -> None:
        """Keep an interrupted attempt only if going on from it gives what a fresh start would."""
        folder, path = self.folder, self.folder / SCRATCH / "attempt.json"
        fingerprint = {"settings": json.dumps(asdict(self.settings)), "questions, detector or knowledge": data_digest}
        earlier = read_json(path) if path.exists() else {}
        changed = [what for what in fingerprint if earlier.get(what) != fingerprint[what]]
        if changed and folder.exists():
            if earlier and not self.overwrite and any(folder.rglob("checkpoint.safetensors")):
                raise InputError(
                    f"An unfinished run {folder.name!r} has other {changed[0]}. Repeat its command to resume it, "
                    "or add --overwrite to start again."
                )
            remove_folder(folder)
        write_json(path, fingerprint)


def _hashed(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode() + b"\0")
    return digest.hexdigest()[:16]


def _digest(examples: Sequence[Example], extractor: Extractor) -> str:
    def described(example: Example) -> str:
        question = example.question
        return "\n".join(
            [question.image, question.text, *question.answers, str(question.supporting), example.scene.digest]
        )

    return _hashed([repr(extractor), _hashed(map(described, examples))])


def _on_photos_of(part: Sequence[Example], examples: Sequence[Example]) -> list[Example]:
    images = {example.question.image for example in part}
    return [example for example in examples if example.question.image in images]


def _finish(unfinished: Path, folder: Path, report: TrainingReport) -> None:
    write_json(unfinished / "report.json", asdict(report))
    folder.parent.mkdir(exist_ok=True)
    if folder.exists():
        remove_folder(folder)
    unfinished.rename(folder)
    (folder / "checkpoint.safetensors").unlink()
    shutil.rmtree(folder / SCRATCH)
