"""An answer and its evidence."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from PIL import Image

from kgvqa.graph import Fact
from kgvqa.pages import explanation
from kgvqa.workspace.regions import Caption

ALTERNATIVES = 4
CONSIDERED = 8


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
    attention: float  # Its share: in KAN's pooling, or in the reasoner's or the reader's answer.


@dataclass(frozen=True, kw_only=True)
class CaptionEvidence(Caption):
    effect: float
    attention: float


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Confidence, attention and the knowledge share run from 0 to 1. The evidence that mattered most comes first."""

    question: str
    model: str  # "reader", "reasoner", "kan" or "coin"
    answer: str
    confidence: float
    alternatives: list[Alternative]
    objects: list[DetectedObject]
    explicit: list[str] = field(default_factory=list)
    implicit: list[str] = field(default_factory=list)
    facts: list[FactEvidence] = field(default_factory=list)
    considered: list[Fact] = field(default_factory=list)  # The best of the facts that did not bear on the answer.
    captions: list[CaptionEvidence] = field(default_factory=list)
    knowledge_share: float | None = None  # KAN's gate, or else the facts' share in the answer.
    picture: Callable[[], Image.Image | None] = field(repr=False, compare=False)  # The photo, if it is at hand.

    @property
    def summary(self) -> str:
        """Where the answer came from, in a sentence."""
        if self.captions:
            return "CoIn read these captions."
        if not self.facts:
            return "No fact bore on this answer."
        if self.knowledge_share is None:
            return "KAN read these facts."
        if self.model == "kan":
            return f"KAN's gate gave the facts {self.knowledge_share:.0%}, and the photo the rest."
        return f"Facts hold {self.knowledge_share:.0%} of the answer's odds."

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "picture"}
        return values | {
            name: list(map(asdict, values[name]))
            for name in ("alternatives", "objects", "facts", "considered", "captions")
        }

    def explain(self, path: str | Path) -> None:
        """Draw the evidence into a .png or .html file."""
        explanation.write(self, Path(path))

    def _repr_html_(self) -> str:
        return explanation.card(self)


def ranking(answers: Iterable[str], confidences: Iterable[float]) -> dict[str, Any]:
    """An Answer's first fields, from answers in their order."""
    best, *others = (
        Alternative(answer, round(float(each), 4)) for answer, each in zip(answers, confidences, strict=True)
    )
    return vars(best) | {"alternatives": others[:ALTERNATIVES]}


def evidence(fact: Fact, effect: float, attention: float) -> FactEvidence:
    return FactEvidence(**asdict(fact), effect=round(effect, 4), attention=round(attention, 4))
