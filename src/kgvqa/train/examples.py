"""Questions joined with their photos, and the ways to divide them by photo."""

import hashlib
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from kgvqa.errors import InputError
from kgvqa.graph import GraphAddress
from kgvqa.progress import note
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.scenes import Scene, scenes
from kgvqa.workspace.collection import Collection
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Question, Split


@dataclass(frozen=True)
class Example:
    question: Question
    scene: Scene
    knowledge: list[str] = field(default_factory=list)  # The sentences that KAN or CoIn reads.

    @cached_property
    def asked(self) -> Asked:
        return Asked(self.question.text, self.scene)


def require_usable_regions(needed: Extractor, found: Extractor, whose: str) -> None:
    """A run on labels takes any detector's; a run on features, only the same extractor's."""
    if needed.feature_size and (differences := needed.differences(found)):
        advice = f"--extractor {needed.model}" if needed.kind == "imported" else needed.model
        raise InputError(
            f"The regions of {whose} come from an extractor with another {' and '.join(differences)} than the "
            f"training photos'. Ingest them with the same settings ({advice}), or train on these regions."
        )


def with_photos(split: Split, collection: Collection, needed: Extractor, *, drop_others: bool) -> Split:
    collection.require_finished()
    require_usable_regions(needed, collection.extractor, f"collection {collection.name!r}")
    return keep_with_photos(split, partial(collection.has, features=bool(needed.feature_size)), drop_others=drop_others)


def keep_with_photos(split: Split, has: Callable[[str], bool], *, drop_others: bool) -> Split:
    """Dropping questions changes the denominator, so it happens only on request."""
    missing = [question.image for question in split.questions if not has(question.image)]
    if missing and (not drop_others or len(missing) == len(split.questions)):
        raise InputError(
            f"{len(missing):,} of the {len(split.questions):,} questions of {split.name} are on images that "
            f"collection {split.collection!r} lacks, such as {missing[0]!r}. Ingest those photos, "
            "or leave their questions out with --only-with-photos."
        )
    if missing:
        note(f"Leaving out {len(missing):,} questions of {split.name} that have no photo.")
    return replace(split, questions=[question for question in split.questions if has(question.image)])


def examples_of(
    split: Split, collection: Collection, captions_from: GraphAddress | None, shuffled_by: int | None = None
) -> list[Example]:
    """With a seed in `shuffled_by`, each question gets another's photo, and so its objects and their facts."""
    images = [question.image for question in split.questions]
    if shuffled_by is not None:
        images = [images[other] for other in on_other_photos(split.questions, shuffled_by)]
    found = scenes(collection, images, captions_from)
    return [Example(question, found[image]) for question, image in zip(split.questions, images, strict=True)]


def on_other_photos(questions: Sequence[Question], seed: int) -> list[int]:
    """For each question, the position of one on another photo, drawn at random."""
    positions = {question.image: position for position, question in enumerate(questions)}
    images = sorted(positions)
    random.Random(seed).shuffle(images)
    following = dict(zip(images, images[1:] + images[:1], strict=True))
    return [positions[following[question.image]] for question in questions]


def _photos(examples: Sequence[Example]) -> list[str]:
    """In an order that is the same for every seed and model, so that runs can be compared on a part of them."""
    return sorted({each.question.image for each in examples}, key=lambda key: hashlib.sha256(key.encode()).digest())


def hold_out(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    images = _photos(examples)
    held = set(images[: int(share * len(images))])
    return (
        [each for each in examples if each.question.image not in held],
        [each for each in examples if each.question.image in held],
    )


def photo_folds(examples: Sequence[Example], count: int) -> list[list[int]]:
    """The examples' positions, in folds that share no photo."""
    fold_of = {image: place % count for place, image in enumerate(_photos(examples))}
    if len(fold_of) < count:
        raise InputError(f"The reasoner needs training questions on at least {count} photos. Add more questions.")
    return [[at for at, each in enumerate(examples) if fold_of[each.question.image] == fold] for fold in range(count)]


def subset(examples: list[Example], fraction: float, seed: int) -> list[Example]:
    """By photo. For one seed, a smaller fraction lies within a larger."""
    images = sorted({example.question.image for example in examples})
    random.Random(seed).shuffle(images)
    kept = set(images[: math.ceil(fraction * len(images))])
    return [example for example in examples if example.question.image in kept]
