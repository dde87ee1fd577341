"""What every detector offers, and the choice between them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from PIL import Image

from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.vision.settings import DETECTRON2, DetectorSettings
from kgvqa.workspace.regions import Extractor, Regions


class Detector(Protocol):
    extractor: Extractor

    def detect(self, photos: Sequence[Image.Image]) -> list[Regions]: ...


def load_detector(settings: DetectorSettings, cache: Path, hardware: Hardware) -> Detector:
    if not settings.model.startswith(DETECTRON2):
        from kgvqa.vision.owlvit import OwlVitDetector

        return OwlVitDetector(settings, cache, hardware)
    try:
        from kgvqa.vision.detectron import DetectronDetector
    except ImportError as error:
        raise InputError(
            f"detectron2 cannot be imported ({error}), and its makers publish no wheel. Make an environment with "
            "`micromamba create -n kgvqa -c conda-forge python=3.12 detectron2`, and install kgvqa into that."
        ) from error
    return DetectronDetector(settings, hardware)
