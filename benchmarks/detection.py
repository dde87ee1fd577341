"""Photos a second: kgvqa's detector against transformers' stock fp32 one, with the same model and vocabulary.

python benchmarks/detection.py PHOTOS
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoProcessor, OwlViTForObjectDetection

from kgvqa.batching import in_batches
from kgvqa.hardware import choose_hardware
from kgvqa.ingest.images import PHOTOS_A_BATCH
from kgvqa.vision.owlvit import INPUT_SIZE, PROMPT, OwlVitDetector
from kgvqa.vision.photos import read_photo
from kgvqa.vision.settings import DEFAULT_DETECTOR, DetectorSettings
from kgvqa.vision.vocabulary import read_vocabulary

Detect = Callable[[list[Image.Image]], object]


def stock(names: list[str]) -> Detect:
    """As on the model's card."""
    processor = AutoProcessor.from_pretrained(DEFAULT_DETECTOR)
    model = OwlViTForObjectDetection.from_pretrained(DEFAULT_DETECTOR)

    @torch.inference_mode()
    def detect(photos: list[Image.Image]) -> object:
        prompts = [[PROMPT.format(name) for name in names]] * len(photos)
        outputs = model(**processor(text=prompts, images=photos, return_tensors="pt"))
        sizes = [(photo.height, photo.width) for photo in photos]
        return processor.post_process_grounded_object_detection(outputs, target_sizes=sizes)

    return detect


def photos_a_second(detect: Detect, paths: list[Path]) -> float:
    detect([read_photo(paths[0])])
    started = time.perf_counter()
    for batch in in_batches(paths, PHOTOS_A_BATCH):
        detect([read_photo(path) for path in batch])
    return len(paths) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    paths = sorted(parser.parse_args().photos.glob("*.jpg"))[:24]
    hardware, names = choose_hardware("cpu"), read_vocabulary()
    print(f"kgvqa computes in {hardware.dtype}, on {torch.get_num_threads()} threads.")
    baseline = photos_a_second(stock(names), paths[:4])
    bare = photos_a_second(stock(names[:1]), paths)
    print(f"stock, {len(names):,} names: {baseline:.2f} photos/s\nstock, one name: {bare:.2f} photos/s")
    with tempfile.TemporaryDirectory() as cache:
        detector = partial(OwlVitDetector, cache=Path(cache), hardware=hardware)
        for size in (768, INPUT_SIZE):
            rate = photos_a_second(detector(DetectorSettings(input_size=size)).detect, paths)
            print(f"kgvqa, {size} px: {rate:.2f} photos/s, {rate / baseline:.1f}x stock, {rate / bare:.2f}x one name")


if __name__ == "__main__":
    main()
