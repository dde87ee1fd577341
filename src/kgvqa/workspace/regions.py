"""What is known of one image, and the identity of the extractor that found it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import compress, count, repeat
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # Graph commands use these records, and start without numpy.
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Extractor:
    """All that decides what a detector makes of a photo. Regions of two extractors must never be mixed."""

    kind: str = "owlvit"  # Or "detectron2"; "imported" for features made elsewhere; "labels" for none at all.
    model: str = ""
    weights: str | None = None
    weights_digest: str = ""  # For imported features, the name that the user gave their extractor.
    input_size: int | None = None
    regions: int | None = None
    min_regions: int | None = None
    min_score: float = 0.0  # A region below it keeps its feature, but its label is too unsure to count as an object.
    feature_size: int = 0
    vocabulary: list[str] = field(default_factory=list)

    def region_count(self, scores: Iterable[float]) -> int | None:
        """The fixed number; or with `min_regions`, as many as are sure, within the two bounds."""
        if self.min_regions is None or self.regions is None:
            return self.regions
        return min(max(sum(score >= self.min_score for score in scores), self.min_regions), self.regions)

    def differences(self, other: "Extractor") -> list[str]:
        """What sets the two apart. Where the weights lie does not: they may have moved."""
        if self.kind != other.kind:
            return [f"kind ({other.kind}, not {self.kind})"]
        names = [each.name for each in fields(self) if each.name not in ("model", "weights")]
        return [name.replace("_", " ") for name in names if getattr(self, name) != getattr(other, name)]


class Label(NamedTuple):  # A tuple, since a large split has millions.
    name: str
    score: float = 1.0
    attribute: str | None = None
    region: int | None = None  # Its row among the regions, unless it was given apart from them.


@dataclass(frozen=True)
class Caption:
    text: str
    score: float | None = None
    box: list[float] | None = None  # left, top, right, bottom


@dataclass(frozen=True)
class Regions:
    """The N regions of one image, the surest first. A size or box that is not known is zero."""

    width: int
    height: int
    boxes: "NDArray[np.float32]"  # (N, 4): left, top, right, bottom, in pixels
    labels: list[str]  # N, or none
    scores: "NDArray[np.float32]"  # one a label
    features: "NDArray[np.float16]"  # (N, feature_size)
    attributes: list[str] | None = None  # one a label


def sure_labels(
    names: Sequence[str], scores: "NDArray[np.float32]", attributes: Sequence[str] | None, min_score: float
) -> list[Label]:
    exact = scores.astype(float)
    rows = zip(names, exact.round(4).tolist(), attributes or repeat(None), count(), strict=False)
    sure = compress(rows, (exact >= min_score).tolist())
    return list(map(tuple.__new__, repeat(Label), sure))  # As Label(*row), in C.


class SeenObject(NamedTuple):
    """One label in one image: in how many regions, and the score of the surest."""

    label: str
    regions: int
    score: float


def seen_objects(labels: Iterable[Label]) -> list[SeenObject]:
    """The most frequent first; ties go to the surer, then by name."""
    scores: dict[str, list[float]] = defaultdict(list)
    for name, score, _, _ in labels:
        scores[name].append(score)
    ranked = sorted((-len(found), -max(found), name) for name, found in scores.items())
    return [SeenObject(name, -regions, -score) for regions, score, name in ranked]
