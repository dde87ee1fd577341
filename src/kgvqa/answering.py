"""One question about one photo, answered with its evidence."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from kgvqa.errors import InputError
from kgvqa.graph import Fact, GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import note
from kgvqa.retrieval.paper import Retrieved, retrieve
from kgvqa.text import image_key, words
from kgvqa.train.examples import Example
from kgvqa.train.loop import infer
from kgvqa.train.runs import Run, require_same_extractor
from kgvqa.workspace import Workspace
from kgvqa.workspace.regions import Regions, seen_objects
from kgvqa.workspace.split import Question

if TYPE_CHECKING:
    from kgvqa.vision.owlvit import Detector

ALTERNATIVES = 4


@dataclass(frozen=True)
class Alternative:
    answer: str
    confidence: float


@dataclass(frozen=True)
class DetectedObject:
    label: str
    score: float
    box: list[float]  # left, top, right, bottom, in pixels
    attention: float


@dataclass(frozen=True, slots=True)
class Evidence(Fact):
    effect: float  # How far the answer's confidence falls without this fact; below 0 if it speaks against it.
    attention: float  # Its share in the pooling, where each word has already drawn on the other facts.


@dataclass(frozen=True)
class Answer:
    """Confidence, attention and the knowledge share run from 0 to 1. The facts that mattered most come first."""

    answer: str
    confidence: float
    alternatives: list[Alternative]
    objects: list[DetectedObject]
    explicit: list[str]
    implicit: list[str]
    facts: list[Evidence]
    knowledge_share: float


class Answerer:
    """It keeps the models loaded, and asks the graph afresh for each question."""

    def __init__(
        self, workspace: Workspace, address: GraphAddress, run: str, hardware: Hardware, detector: str | None = None
    ) -> None:
        """`detector` says where the run's detector is now, if it has moved."""
        self._workspace, self._address, self._hardware = workspace, address, hardware
        # A fact's effect is a small difference of two confidences, which bf16 would round away.
        self._exact = replace(hardware, dtype=torch.float32)
        self._run = Run.load(workspace, run, hardware)
        self._detector_model = detector or self._run.extractor.model

    @cached_property
    def _detector(self) -> "Detector":
        from kgvqa.vision.owlvit import Detector  # A collection's image needs no transformers.
        from kgvqa.vision.settings import DetectorSettings

        settings = replace(DetectorSettings.of(self._run.extractor), model=self._detector_model)
        detector = Detector(settings, self._workspace.cache, self._hardware)
        require_same_extractor(self._run.extractor, detector.extractor, "this photo")
        return detector

    def _regions(self, photo: str | Path) -> Regions:
        from kgvqa.vision.photos import read_photo

        if Path(photo).exists():
            pixels = read_photo(Path(photo))
            return self._detector.detect([pixels])[0]
        name, colon, image = str(photo).partition(":")
        if not colon:
            raise InputError(f"The photo {photo} does not exist. Give a file, or COLLECTION:IMAGE.")
        collection = self._workspace.collection(name)
        require_same_extractor(self._run.extractor, collection.extractor, f"collection {name!r}")
        return collection.regions(image_key(image))

    def _retrieve(self, question: str, regions: Regions) -> Retrieved:
        run = self._run
        if run.settings.knowledge == "none":
            return Retrieved([], [], [], [])
        objects = seen_objects(regions.labels, regions.scores.tolist(), run.extractor.min_score)
        with self._address.open() as graph:
            return retrieve(graph, [(question, objects)], run.settings.retrieval)[0]

    def ask(self, photo: str | Path, question: str) -> Answer:
        """`photo` is a file, or `COLLECTION:IMAGE`."""
        run = self._run
        if not words(question):
            raise InputError("The question has no words. Put it in quotes after the photo.")
        if len(words(question)) > run.settings.recipe.question_words:
            note(f"The model reads only the first {run.settings.recipe.question_words} words of a question.")
        regions = self._regions(photo)
        found = self._retrieve(question, regions)
        if unknown := run.vocabulary.unknown([question, *(fact.text for fact in found.facts)]):
            note(f"The model does not know these words of the question or the facts: {', '.join(unknown)}.")
        example = Example(Question("", "", question, []), lambda: regions.features, found.facts)
        (outputs,) = infer(run.model, run.batcher, [example], self._exact)
        confidence = outputs.logits[0].sigmoid().tolist()
        ranked = outputs.logits[0].argsort(descending=True, stable=True)[: 1 + ALTERNATIVES].tolist()
        best, *others = (Alternative(run.vocabulary.answers[at], round(confidence[at], 4)) for at in ranked)
        effects = [confidence[ranked[0]] - without for without in self._without_each_fact(example, ranked[0])]
        attention = outputs.fact_attention[0].tolist()
        facts = [
            Evidence(**asdict(fact), effect=round(effects[at], 4), attention=round(attention[at], 4))
            for at, fact in enumerate(found.facts)
        ]
        return Answer(
            answer=best.answer,
            confidence=best.confidence,
            alternatives=others,
            objects=_objects(regions, outputs.region_attention[0].tolist(), run.extractor.min_score),
            explicit=found.explicit,
            implicit=found.implicit,
            facts=sorted(facts, key=lambda fact: -fact.effect),
            knowledge_share=round(outputs.knowledge_share.item(), 4),
        )

    def _without_each_fact(self, example: Example, answer: int) -> list[float]:
        run = self._run
        reduced = [replace(example, facts=[f for f in example.facts if f != left_out]) for left_out in example.facts]
        return [
            confidence
            for outputs in infer(run.model, run.batcher, reduced, self._exact)
            for confidence in outputs.logits[:, answer].sigmoid().tolist()
        ]


def _objects(regions: Regions, attention: list[float], min_score: float) -> list[DetectedObject]:
    boxes = [[round(edge, 1) for edge in box] for box in regions.boxes.tolist()]
    return [
        DetectedObject(regions.labels[at], round(score, 4), boxes[at], round(attention[at], 4))
        for at, score in enumerate(regions.scores.tolist())
        if score >= min_score
    ]
