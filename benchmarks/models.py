"""Training and evaluating at paper size, with dropout on and loading included. Times are for one question."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import plain_models
from benchmarks.inputs import IMAGES, QUESTIONS, Photos, labels, question_texts, terms
from benchmarks.measuring import Row, measured, seconds_of
from kgvqa.batching import in_batches
from kgvqa.hardware import choose_hardware
from kgvqa.retrieval.scenes import scenes
from kgvqa.text import words
from kgvqa.train import attention, inference
from kgvqa.train.examples import Example
from kgvqa.train.loop import Trainer
from kgvqa.train.presets import PRESETS
from kgvqa.train.runs import Run, build_model
from kgvqa.train.settings import RunSettings
from kgvqa.train.vocabulary import SPECIAL_WORDS, Vocabulary
from kgvqa.workspace import Workspace
from kgvqa.workspace.split import Question

MODELS = {"MCAN": ("kan", "none"), "KAN": ("kan", "graph"), "CoIn": ("coin", "graph")}
SENTENCES = 10


@dataclass(frozen=True)
class Job:
    model: str
    workspace: Path
    collection: str
    device: str = "cpu"
    precision: str = "fp32"

    def run_and_examples(self) -> tuple[Run, list[Example]]:
        """Each question has ten facts or captions of about six words, and the vocabularies are of the real size."""
        collection = Workspace(self.workspace).collection(self.collection)
        found, (kind, knowledge) = scenes(collection, collection.images(), None), MODELS[self.model]
        preset = PRESETS[kind]["paper"]()
        settings = RunSettings(model=kind, config=preset.model, recipe=preset.recipe, knowledge=knowledge, train=[])
        texts, draw = question_texts(len(found) * QUESTIONS // IMAGES), random.Random(0)
        known = sorted(set(words(" ".join(texts + labels()))))
        known += [f"word{number}" for number in range(plain_models.WORDS - len(known))]
        vocabulary = Vocabulary(SPECIAL_WORDS + known, terms()[: plain_models.ANSWERS])
        examples = []
        for at, text in enumerate(texts):
            image = str(at * IMAGES // QUESTIONS)
            told = [f"{label.name} is used for {draw.choice(labels())}" for label in found[image].labels[:SENTENCES]]
            question = Question(str(at), image, text, draw.choices(vocabulary.answers, k=10))
            examples.append(Example(question, found[image], told if knowledge == "graph" else []))
        torch.manual_seed(0)
        vectors = 0.4 * torch.randn(len(vocabulary.words), plain_models.WORD_SIZE)
        model = build_model(settings, collection.extractor, vocabulary, vectors)
        return Run(self.workspace, settings, collection.extractor, vocabulary, {}, model), examples

    def seconds_a_question(self, training: bool, batches: int) -> float:
        (run, examples), hardware = self.run_and_examples(), choose_hardware(self.device, self.precision)
        size = run.settings.recipe.batch_size
        if training:
            # One question an image, since a batch from a real split seldom has an image twice.
            examples = list({example.scene: example for example in examples}.values()) * (batches + 1)
            trainer = Trainer(attention.objective(run, hardware), run.settings.recipe, hardware, 0, run.folder)

            def work(some: list[Example]) -> object:
                return [trainer.step(batch, 1e-4) for batch in trainer.load(in_batches(some, size))][-1].item()
        else:
            work = partial(inference.predict, run.model.to(hardware.device), run.batcher, hardware=hardware)
        work(examples[:size])
        return seconds_of(lambda: work(examples[size : size * (batches + 1)])) / (batches * size)


def precisions(device: str) -> list[str]:
    return ["fp32", "bf16"] if choose_hardware(device).dtype == torch.bfloat16 else ["fp32"]


def rows(device: str = "cpu") -> Iterator[Row]:
    """The baseline pads every image to 100 regions, so it costs the same for both kinds of features."""
    batches = {False: 2, True: 1} if device == "cpu" else {False: 40, True: 20}
    images = 180 if device == "cpu" else 800
    with TemporaryDirectory() as name:
        folder = Path(name)
        Photos(images).store(Workspace(folder), "100")
        Photos(images, adaptive=True).store(Workspace(folder), "10-100")
        plain_models.write_files(folder / "files", Photos(images))
        for training in (True, False):
            for plain, models in ((plain_models.Mcan, ["MCAN", "KAN"]), (plain_models.Ban, ["CoIn"])):
                is_ban = plain is plain_models.Ban
                count = batches[is_ban]
                baseline = measured(
                    plain_models.seconds_a_question, plain, is_ban, folder / "files", training, device, count
                )
                for model, regions, precision in product(models, ["100", "10-100"], precisions(device)):
                    ours = measured(Job(model, folder, regions, device, precision).seconds_a_question, training, count)
                    work = f"{'training' if training else 'evaluating'} {model}, {regions} regions, {precision}"
                    yield Row(work, ours, baseline, f"plain {plain.__name__.upper()}, fp32")
