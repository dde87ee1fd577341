"""A detector's settings, apart from the detectors so that reading them needs no torch."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from kgvqa.errors import InputError

if TYPE_CHECKING:
    from kgvqa.workspace.regions import Extractor

DEFAULT_DETECTOR = "google/owlvit-base-patch32"
DEFAULT_VLM = DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
DETECTRON2 = "detectron2:"


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    """What is None takes the detector's own default."""

    model: str = DEFAULT_DETECTOR
    weights: str | None = None
    input_size: int | None = None
    regions: int | None = None
    min_regions: int | None = None
    min_score: float | None = None
    vocabulary: list[str] | None = None

    def __post_init__(self) -> None:
        if self.weights and not self.model.startswith(DETECTRON2):
            raise InputError(f"--weights goes with --detector {DETECTRON2}CONFIG.")

    @classmethod
    def of(cls, extractor: "Extractor") -> "DetectorSettings":
        """The defaults, for a collection that no detector of ours has made."""
        if extractor.kind not in ("owlvit", "detectron2"):
            return cls()
        return cls(**{setting.name: getattr(extractor, setting.name) for setting in fields(cls)})
