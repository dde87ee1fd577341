"""Seconds a photo: kgvqa's detector against transformers' stock fp32 one, with the same model and vocabulary."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image
from transformers import AutoProcessor, OwlViTForObjectDetection

from benchmarks.measuring import Row, measured, seconds_of
from benchmarks.models import precisions
from kgvqa.batching import in_batches
from kgvqa.demo import shipped_photo
from kgvqa.hardware import choose_hardware
from kgvqa.ingest.images import PHOTOS_A_BATCH
from kgvqa.vision.owlvit import INPUT_SIZE, PROMPT, OwlVitDetector
from kgvqa.vision.photos import read_photo
from kgvqa.vision.settings import DEFAULT_DETECTOR, DetectorSettings
from kgvqa.vision.vocabulary import read_vocabulary

PHOTOS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"] * 2
STOCK_SIZE = 768


def _seconds_a_photo(detect: Callable[[list[Image.Image]], object], count: int) -> float:
    batches = in_batches(list(map(shipped_photo, PHOTOS[:count])), PHOTOS_A_BATCH)
    return seconds_of(lambda: [detect(list(map(read_photo, batch))) for batch in batches]) / count


def stock(names: int | None, photos: int) -> float:
    """As on the model's card."""
    processor = AutoProcessor.from_pretrained(DEFAULT_DETECTOR)
    model = OwlViTForObjectDetection.from_pretrained(DEFAULT_DETECTOR)
    prompts = [PROMPT.format(name) for name in read_vocabulary()[:names]]

    @torch.inference_mode()
    def detect(photos: list[Image.Image], prompts: list[str] = prompts) -> object:
        outputs = model(**processor(text=[prompts] * len(photos), images=photos, return_tensors="pt"))
        sizes = [(photo.height, photo.width) for photo in photos]
        return processor.post_process_grounded_object_detection(outputs, target_sizes=sizes)

    detect([read_photo(shipped_photo(PHOTOS[0]))], prompts[:1])
    return _seconds_a_photo(detect, photos)


def ours(size: int, precision: str, cache: Path) -> float:
    detector = OwlVitDetector(DetectorSettings(input_size=size), cache, choose_hardware("cpu", precision))
    detector.detect([read_photo(shipped_photo(PHOTOS[0]))])
    return _seconds_a_photo(detector.detect, len(PHOTOS))


def rows() -> Iterator[Row]:
    baselines = {"stock": measured(stock, None, 2), "stock with one name": measured(stock, 1, len(PHOTOS))}
    with TemporaryDirectory() as cache:
        for size, precision in product((STOCK_SIZE, INPUT_SIZE), precisions("cpu")):
            work, cost = f"detecting a photo, {size} px, {precision}", measured(ours, size, precision, Path(cache))
            yield from (Row(work, cost, its, name) for name, its in baselines.items())
