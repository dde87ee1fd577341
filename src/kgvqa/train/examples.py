"""Questions joined with their regions and their knowledge."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.progress import note
from kgvqa.train.knowledge import look_up, reads_captions
from kgvqa.train.settings import RunSettings
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Extractor, Label
from kgvqa.workspace.split import Question, Split


@dataclass(frozen=True)
class Example:
    question: Question
    labels: list[Label]
    # Read when needed: a split's features may not fit in memory.
    features_and_boxes: Callable[[], tuple[NDArray[np.float16], NDArray[np.float32]]]
    knowledge: list[str]


def require_usable_regions(needed: Extractor, found: Extractor, whose: str) -> None:
    """A run on labels takes any detector's; a run on features, only the same extractor's."""
    if needed.feature_size and (differences := needed.differences(found)):
        advice = f"--extractor {needed.model}" if needed.kind == "imported" else needed.model
        raise InputError(
            f"The regions of {whose} come from an extractor with another {' and '.join(differences)} than the "
            f"training photos'. Ingest them with the same settings ({advice}), or train on these regions."
        )


def with_photos(split: Split, collection: Collection, needed: Extractor, *, drop_others: bool) -> Split:
    """Dropping questions changes the denominator, so it happens only on request."""
    require_usable_regions(needed, collection.extractor, f"collection {collection.name!r}")
    has = partial(collection.has, features=bool(needed.feature_size))
    missing = [question.image for question in split.questions if not has(question.image)]
    if missing and (not drop_others or len(missing) == len(split.questions)):
        raise InputError(
            f"{len(missing):,} of the {len(split.questions):,} questions of {split.name} are on images that "
            f"collection {collection.name!r} lacks, such as {missing[0]!r}. Ingest those photos, "
            "or leave their questions out with --only-with-photos."
        )
    if missing:
        note(f"Leaving out {len(missing):,} questions of {split.name} that have no photo.")
    return replace(split, questions=[question for question in split.questions if has(question.image)])


def gather_examples(
    split: Split, collection: Collection, address: GraphAddress, settings: RunSettings
) -> list[Example]:
    """Shuffled photos bring their own objects, and so their facts; shuffled knowledge moves the facts alone."""
    questions = split.questions
    images = [question.image for question in questions]
    if settings.shuffle_photos:
        images = [images[other] for other in _on_other_photos(questions, settings.seed)]
    labels = {image: collection.labels(image) for image in set(images)}
    asked = [(question.text, image) for question, image in zip(questions, images, strict=True)]
    told = [each.sentences for each in look_up(address, settings, collection.name, asked, labels)]
    if reads_captions(settings) and not any(told):
        raise InputError(
            f"The graph has no caption for any image of {split.name}. Run `kgvqa ingest captions`, "
            "`kgvqa ingest images --captions` or `kgvqa sync`, or use --knowledge none."
        )
    if settings.knowledge != "none" and not any(told):
        step = "ingest conceptnet" if any(labels.values()) else f"ingest labels {collection.name} FILE"
        raise InputError(
            f"Nothing is known about any object in {split.name}. Run `kgvqa {step}`, or use --knowledge none."
        )
    if reads_captions(settings) and (bare := sum(not sentences for sentences in told)):
        note(f"{bare:,} of the {len(told):,} questions of {split.name} are on images without a caption.")
    if settings.knowledge == "shuffled":
        told = [told[other] for other in _on_other_photos(questions, settings.seed)]
    return [
        Example(question, labels[image], partial(collection.features_and_boxes, image), sentences)
        for question, image, sentences in zip(questions, images, told, strict=True)
    ]


def _on_other_photos(questions: Sequence[Question], seed: int) -> list[int]:
    """For each question, the position of one on another photo, drawn at random."""
    positions = {question.image: position for position, question in enumerate(questions)}
    images = sorted(positions)
    random.Random(seed).shuffle(images)
    following = dict(zip(images, images[1:] + images[:1], strict=True))
    return [positions[following[question.image]] for question in questions]
