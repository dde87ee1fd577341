"""What every detector offers, and the choice between them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.vision.settings import DETECTRON2, DetectorSettings
from kgvqa.workspace.regions import Extractor, Label, Regions


class Detector(Protocol):
    extractor: Extractor

    def detect(self, photos: Sequence[Image.Image]) -> list[Regions]: ...


@runtime_checkable
class Recogniser(Protocol):
    """A detector that can look for any name in the regions that it has found."""

    def recognise(self, features: NDArray[np.float16], names: Sequence[str]) -> list[Label]: ...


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
