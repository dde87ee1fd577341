"""The detector's settings, apart from the detector so that reading them needs no torch."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from kgvqa.vision.vocabulary import read_vocabulary

if TYPE_CHECKING:
    from kgvqa.workspace.regions import Extractor


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    model: str = "google/owlvit-base-patch32"
    input_size: int = 576  # The model's own is 768, at twice the cost: see docs/results.md.
    regions: int = 36
    min_score: float = 0.1
    vocabulary: list[str] = field(default_factory=read_vocabulary)

    @classmethod
    def of(cls, extractor: "Extractor") -> "DetectorSettings":
        return cls(**{setting.name: getattr(extractor, setting.name) for setting in fields(cls)})
