"""One question about one photo, answered with its evidence."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from kgvqa.errors import InputError
from kgvqa.graph import Fact, GraphAddress
from kgvqa.hardware import Hardware
from kgvqa.progress import note
from kgvqa.text import image_key, words
from kgvqa.train.examples import Example, require_usable_regions
from kgvqa.train.inference import infer
from kgvqa.train.knowledge import Knowledge, from_captions, look_up, reads_captions
from kgvqa.train.runs import Run
from kgvqa.vision.detector import Detector, load_detector
from kgvqa.vision.photos import read_photo
from kgvqa.vision.settings import DEFAULT_CAPTIONER, DetectorSettings
from kgvqa.workspace import Workspace
from kgvqa.workspace.regions import Caption, sure_labels
from kgvqa.workspace.split import Question

if TYPE_CHECKING:
    from kgvqa.vision.captioner import Captioner

ALTERNATIVES = 4


@dataclass(frozen=True)
class Alternative:
    answer: str
    confidence: float


@dataclass(frozen=True)
class DetectedObject:
    label: str
    score: float
    box: list[float] | None  # left, top, right, bottom, in pixels
    attention: float | None


@dataclass(frozen=True, slots=True)
class FactEvidence(Fact):
    effect: float  # How far the answer's confidence falls without it; below 0 if it speaks against the answer.
    attention: float  # Its share in the pooling, where each word has already drawn on the others.


@dataclass(frozen=True, kw_only=True)
class CaptionEvidence(Caption):
    effect: float
    attention: float


@dataclass(frozen=True)
class Answer:
    """Confidence, attention and the knowledge share run from 0 to 1. The evidence that mattered most comes first."""

    answer: str
    confidence: float
    alternatives: list[Alternative]
    objects: list[DetectedObject]
    explicit: list[str]
    implicit: list[str]
    facts: list[FactEvidence]
    captions: list[CaptionEvidence]
    knowledge_share: float | None


class Answerer:
    """It keeps the models loaded, and asks the graph afresh for each question."""

    def __init__(
        self,
        workspace: Workspace,
        address: GraphAddress,
        run: str,
        hardware: Hardware,
        captioner: str = DEFAULT_CAPTIONER,
        **detector: Any,
    ) -> None:
        """`detector` holds fields of DetectorSettings, for where the run's own have moved or it has none."""
        self._workspace, self._address, self._hardware = workspace, address, hardware
        # An effect is a small difference of two confidences, which bf16 would round away.
        self._exact = replace(hardware, dtype=torch.float32)
        self._run = Run.load(workspace, run, hardware)
        self._captioner_name, self._detector_settings = captioner, detector

    @cached_property
    def _detector(self) -> Detector:
        if self._run.extractor.kind == "imported":
            raise InputError(
                "This run was trained on features made elsewhere, which kgvqa cannot make for a new photo. "
                "Ingest the photo's features, and ask about COLLECTION:IMAGE."
            )
        settings = replace(DetectorSettings.of(self._run.extractor), **self._detector_settings)
        detector = load_detector(settings, self._workspace.cache, self._hardware)
        require_usable_regions(self._run.extractor, detector.extractor, "this photo")
        return detector

    @cached_property
    def _captioner(self) -> "Captioner":
        from kgvqa.vision.captioner import Captioner  # Most runs do without, and so without transformers.

        return Captioner(self._captioner_name, self._hardware)

    def _new_photo(self, path: Path, question: Question) -> tuple[Example, Knowledge]:
        photo, settings = read_photo(path), self._run.settings
        (regions,) = self._detector.detect([photo])
        labels = sure_labels(regions.labels, regions.scores.tolist(), None, self._detector.extractor.min_score)
        if reads_captions(settings):  # A new photo has none in the graph.
            knowledge = from_captions(self._captioner.describe(photo, regions.boxes))
        else:
            (knowledge,) = look_up(self._address, settings, "", [(question.text, "")], {"": labels})
        return Example(question, labels, lambda: (regions.features, regions.boxes), knowledge.sentences), knowledge

    def _known_image(self, photo: str, question: Question) -> tuple[Example, Knowledge]:
        name, colon, given = photo.partition(":")
        if not colon:
            raise InputError(f"The photo {photo} does not exist. Give a file, or COLLECTION:IMAGE.")
        collection, image = self._workspace.collection(name), image_key(given)
        require_usable_regions(self._run.extractor, collection.extractor, f"collection {name!r}")
        collection.require(image, features=bool(self._run.extractor.feature_size))
        labels = collection.labels(image)
        (knowledge,) = look_up(self._address, self._run.settings, name, [(question.text, image)], {image: labels})
        return Example(question, labels, partial(collection.features_and_boxes, image), knowledge.sentences), knowledge

    def ask(self, photo: str | Path, question: str) -> Answer:
        """`photo` is a file, or `COLLECTION:IMAGE`."""
        run, asked = self._run, Question("", "", question, [])
        if not words(question):
            raise InputError("The question has no words. Put it in quotes after the photo.")
        if len(words(question)) > run.settings.recipe.question_words:
            note(f"The model reads only the first {run.settings.recipe.question_words} words of a question.")
        is_file = Path(photo).exists()
        example, knowledge = self._new_photo(Path(photo), asked) if is_file else self._known_image(str(photo), asked)
        if unknown := run.vocabulary.unknown([question, *knowledge.sentences]):
            note(f"The model does not know these words of the question or its evidence: {', '.join(unknown)}.")

        (outputs,) = infer(run.model, run.batcher, [example], self._exact)
        confidence = outputs.logits[0].sigmoid().tolist()
        ranked = outputs.logits[0].argsort(descending=True, stable=True)[: 1 + ALTERNATIVES].tolist()
        best, *others = (Alternative(run.vocabulary.answers[at], round(confidence[at], 4)) for at in ranked)
        attention = outputs.knowledge_attention[0].tolist()
        weighed = [
            {"effect": round(confidence[ranked[0]] - without, 4), "attention": round(attention[at], 4)}
            for at, without in enumerate(self._without_each_sentence(example, ranked[0]))
        ]
        found = knowledge.retrieved
        facts = [FactEvidence(**asdict(fact), **weighed[at]) for at, fact in enumerate(found.facts if found else [])]
        captions = [CaptionEvidence(**asdict(each), **weighed[at]) for at, each in enumerate(knowledge.captions or [])]
        return Answer(
            answer=best.answer,
            confidence=best.confidence,
            alternatives=others,
            objects=self._objects(example, outputs.region_attention[0].tolist()),
            explicit=found.explicit if found else [],
            implicit=found.implicit if found else [],
            facts=sorted(facts, key=lambda fact: -fact.effect),
            captions=sorted(captions, key=lambda caption: -caption.effect),
            knowledge_share=None if outputs.knowledge_share is None else round(outputs.knowledge_share.item(), 4),
        )

    def _without_each_sentence(self, example: Example, answer: int) -> list[float]:
        told = example.knowledge
        reduced = [replace(example, knowledge=told[:at] + told[at + 1 :]) for at in range(len(told))]
        return [
            confidence
            for outputs in infer(self._run.model, self._run.batcher, reduced, self._exact)
            for confidence in outputs.logits[:, answer].sigmoid().tolist()
        ]

    def _objects(self, example: Example, attention: list[float]) -> list[DetectedObject]:
        boxed = any(label.region is not None for label in example.labels)
        boxes = example.features_and_boxes()[1].astype(float).round(1).tolist() if boxed else []
        objects = []
        for position, label in enumerate(example.labels):
            slot = label.region if self._run.extractor.feature_size else position
            seen = round(attention[slot], 4) if slot is not None and slot < len(attention) else None
            objects.append(
                DetectedObject(label.name, label.score, None if label.region is None else boxes[label.region], seen)
            )
        return objects
