"""Open-vocabulary detection with OWL-ViT.

Shapes: B photos, P patches (each proposes one box), V names, D the feature size, E the text embedding size.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from transformers import AutoModelForZeroShotObjectDetection
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from kgvqa.batching import in_batches
from kgvqa.caching import Cache
from kgvqa.errors import InputError
from kgvqa.hardware import Hardware
from kgvqa.hub import load_pretrained
from kgvqa.text import plain_name
from kgvqa.vision.settings import DEFAULT_DETECTOR, DetectorSettings
from kgvqa.vision.vocabulary import read_vocabulary
from kgvqa.workspace.regions import Extractor, Label, Regions

INPUT_SIZE = 576  # The model's own is 768, at twice the cost: see docs/speed.md.
REGIONS = 36
MIN_SCORE = 0.1
PROMPT = "a photo of a {}"
MAX_OVERLAP = 0.6  # Two boxes whose intersection over union is greater are one region.
OWN_NAME_SHARE = 0.3  # Of the region's best usual score. At 0.7, most specific names were missed.
NAMES_A_BATCH = 256


class OwlVitDetector:
    """Unlike the stock pipeline, it encodes the vocabulary once and not for each photo."""

    def __init__(self, settings: DetectorSettings, cache: Path, hardware: Hardware) -> None:
        self._cache = cache
        self._device, self._dtype = hardware.device, hardware.dtype
        self._model, self._tokenizer = load_pretrained(AutoModelForZeroShotObjectDetection, settings.model)
        if self._model.config.model_type != "owlvit":
            raise InputError(f"{settings.model} is no OWL-ViT model. Try {DEFAULT_DETECTOR}.")
        vision = self._model.config.vision_config
        input_size = settings.input_size or INPUT_SIZE
        if input_size % vision.patch_size:
            raise InputError(f"--input-size must be a multiple of {vision.patch_size} for {settings.model}.")
        # Any fine-tuning changes this layer, and hashing all the weights would slow every start.
        head = self._model.class_head.dense0.weight.numpy().tobytes()
        self._size, self._most_regions = (input_size, input_size), settings.regions or REGIONS
        folder = Path(settings.model)
        self.extractor = Extractor(
            model=str(folder.resolve()) if folder.is_dir() else settings.model,
            input_size=input_size,
            regions=self._most_regions,
            min_regions=settings.min_regions,
            min_score=MIN_SCORE if settings.min_score is None else settings.min_score,
            vocabulary=list(dict.fromkeys(settings.vocabulary or read_vocabulary())),
            weights_digest=hashlib.sha256(head).hexdigest()[:16],
            feature_size=vision.hidden_size,
        )
        # The heads stay in fp32: they cost little, and bf16 would tie scores and shift boxes.
        self._model.to(self._device)
        self._model.owlvit.vision_model.to(self._dtype)
        self._model.layer_norm.to(self._dtype)

    @cached_property
    def _name_embeddings(self) -> Tensor:  # (V, E)
        return self._embeddings(self.extractor.vocabulary)

    def _embeddings(self, names: Sequence[str]) -> Tensor:
        prompts = [PROMPT.format(plain_name(name)) for name in names]
        known = Cache(self._cache, "names", self.extractor.weights_digest).fill(prompts, self._embed, "Learning names")
        vectors = np.stack([np.frombuffer(known[prompt], np.float32) for prompt in prompts])
        return torch.from_numpy(vectors).to(self._device)

    @torch.inference_mode()
    def recognise(self, features: NDArray[np.float16], names: Sequence[str]) -> list[Label]:
        """Names need not beat the vocabulary's: an espresso cup is rightly called a cup too."""
        regions = torch.from_numpy(features.astype(np.float32)).to(self._device)[None]
        usual, own = (
            self._model.class_predictor(regions, embeddings[None])[0][0].sigmoid().cpu()
            for embeddings in (self._name_embeddings, self._embeddings(names))
        )
        sure = own >= (OWN_NAME_SHARE * usual.amax(1, keepdim=True)).clamp(min=self.extractor.min_score)
        found = sorted((-float(own[region, at]), region, names[at]) for region, at in sure.nonzero().tolist())
        best: dict[tuple[int, str], Label] = {}  # One cup is not both an espresso cup and a paper cup.
        for score, region, name in found:
            best.setdefault((region, name.rpartition(" ")[2]), Label(name, round(-score, 4), None, region))
        return list(best.values())

    def _embed(self, prompts: list[str]) -> Iterator[bytes]:
        clip = self._model.owlvit
        for batch in in_batches(prompts, NAMES_A_BATCH):
            tokens = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(self._device)
            yield from map(bytes, clip.text_projection(clip.text_model(**tokens).pooler_output).cpu().numpy())

    def _pixels(self, photos: Sequence[Image.Image]) -> Tensor:
        resized = np.stack([np.asarray(photo.resize(self._size, Image.Resampling.BICUBIC)) for photo in photos])
        pixels = torch.from_numpy(resized).to(self._device) / 255
        pixels = (pixels - pixels.new_tensor(OPENAI_CLIP_MEAN)) / pixels.new_tensor(OPENAI_CLIP_STD)
        return pixels.permute(0, 3, 1, 2).to(self._dtype)

    @torch.inference_mode()
    def detect(self, photos: Sequence[Image.Image]) -> list[Regions]:
        grid = self._model.image_embedder(self._pixels(photos), interpolate_pos_encoding=True)[0].float()
        features = grid.flatten(1, 2)  # (B, P, D)
        logits = self._model.class_predictor(features, self._name_embeddings[None])[0]  # (B, P, V)
        best_logits, best_names = logits.max(-1)
        centres, sides = self._model.box_predictor(features, grid, interpolate_pos_encoding=True).chunk(2, -1)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1).cpu().numpy()
        scores, names = best_logits.sigmoid().cpu().numpy(), best_names.cpu().numpy()
        half_features = features.half().cpu().numpy()
        found = []
        for index, photo in enumerate(photos):
            kept = distinct_boxes(boxes[index], scores[index], self._most_regions)
            kept = kept[: self.extractor.region_count(scores[index, kept].tolist())]
            found.append(
                Regions(
                    *photo.size,
                    boxes=boxes[index, kept] * np.array(photo.size * 2, np.float32),
                    labels=[self.extractor.vocabulary[name] for name in names[index, kept]],
                    scores=scores[index, kept],
                    features=half_features[index, kept],
                )
            )
        return found


def distinct_boxes(boxes: NDArray[np.float32], scores: NDArray[np.float32], limit: int) -> list[int]:
    """Greedy non-maximum suppression, whatever the labels: one thing gets one region."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    waiting = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    while len(waiting) and len(kept) < limit:
        best, waiting = waiting[0], waiting[1:]
        kept.append(int(best))
        sides = np.minimum(boxes[best, 2:], boxes[waiting, 2:]) - np.maximum(boxes[best, :2], boxes[waiting, :2])
        shared = sides.clip(0).prod(1)
        waiting = waiting[shared <= MAX_OVERLAP * (areas[best] + areas[waiting] - shared)]
    return kept
