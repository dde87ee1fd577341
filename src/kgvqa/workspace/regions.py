"""What an extractor finds in one image, and the identity of that extractor."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Extractor:
    """All that decides what a detector makes of a photo. Regions of two extractors must never be mixed."""

    model: str
    weights_digest: str
    input_size: int
    regions: int
    min_score: float  # A region below it keeps its feature, but its label is too unsure to count as an object.
    feature_size: int
    vocabulary: list[str]

    def differences(self, other: "Extractor") -> list[str]:
        """What sets the two apart. The model's name does not: its weights may have moved to another folder."""
        names = [field.name for field in fields(self) if field.name != "model"]
        return [name.replace("_", " ") for name in names if getattr(self, name) != getattr(other, name)]


@dataclass(frozen=True)
class Regions:
    """The N regions of one image, the surest first."""

    width: int
    height: int
    boxes: NDArray[np.float32]  # (N, 4): left, top, right, bottom, in pixels
    labels: list[str]
    scores: NDArray[np.float32]  # (N,)
    features: NDArray[np.float16]  # (N, feature_size)


@dataclass(frozen=True)
class SeenObject:
    """One label in one image: in how many regions, and the score of the surest."""

    label: str
    count: int
    score: float


def seen_objects(labels: Sequence[str], scores: Sequence[float], min_score: float) -> list[SeenObject]:
    """The most frequent first; ties go to the surer, then by name."""
    by_label: dict[str, list[float]] = {}
    for label, score in zip(labels, scores, strict=True):
        if score >= min_score:
            by_label.setdefault(label, []).append(score)
    objects = [SeenObject(label, len(found), round(max(found), 4)) for label, found in by_label.items()]
    return sorted(objects, key=lambda seen: (-seen.count, -seen.score, seen.label))
