"""Which pretrained models look at a new photo. Reading this needs no torch."""

from dataclasses import dataclass

from kgvqa.vision.settings import DEFAULT_CAPTIONER, DEFAULT_VLM


@dataclass(frozen=True, kw_only=True)
class AskSettings:
    vlm: str = DEFAULT_VLM  # The reader's.
    captioner: str = DEFAULT_CAPTIONER  # It describes a new photo for CoIn.
    detector: str | None = None  # Where a run's detector is now, if it has moved; where there are no features, any.
    weights: str | None = None  # Likewise, a detectron2 model's.
