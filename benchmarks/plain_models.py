"""MCAN and BAN at paper size as one would first write them: padded, with stock layers, and one file an image.

Shapes: B questions, N their 14 words, M 100 regions, G glimpses.
"""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm
from torch.utils.data import DataLoader, Dataset

from benchmarks.inputs import FEATURE_SIZE, IMAGES, QUESTIONS, Photos
from benchmarks.measuring import seconds_of
from kgvqa.models.counter import BOXES, Counter

WORDS, WORD_SIZE, ANSWERS, REGIONS, QUESTION_WORDS = 20_000, 300, 3129, 100, 14


class Pool(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Dropout(0.1), nn.Linear(512, 1))
        self.project = nn.Linear(512, 1024)

    def forward(self, states: Tensor, padding: Tensor) -> Tensor:
        weights = self.score(states).masked_fill(padding[..., None], -1e9).softmax(1)
        pooled: Tensor = self.project((weights * states).sum(1))
        return pooled


class Mcan(nn.Module):
    """Its layers are those of the original transformer: an encoder for the words, and a decoder for the regions."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(WORDS, WORD_SIZE), nn.LSTM(WORD_SIZE, 512, batch_first=True)
        self.project = nn.Linear(FEATURE_SIZE, 512)
        self.encoders = nn.ModuleList(nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(6))
        self.decoders = nn.ModuleList(nn.TransformerDecoderLayer(512, 8, batch_first=True) for _ in range(6))
        self.word_pool, self.region_pool = Pool(), Pool()
        self.classify = nn.Sequential(nn.LayerNorm(1024), nn.Linear(1024, ANSWERS))

    def forward(self, question: Tensor, features: Tensor, _boxes: Tensor) -> Tensor:
        no_word, no_region = question == 0, features.abs().sum(-1) == 0
        words, regions = self.lstm(self.embedding(question))[0], self.project(features)
        for layer in self.encoders:
            words = layer(words, src_key_padding_mask=no_word)
        for layer in self.decoders:
            regions = layer(regions, words, tgt_key_padding_mask=no_region, memory_key_padding_mask=no_word)
        logits: Tensor = self.classify(self.word_pool(words, no_word) + self.region_pool(regions, no_region))
        return logits


def _layer(inputs: int, outputs: int, dropout: float = 0.2, *, relu: bool = True) -> nn.Module:
    linear = weight_norm(nn.Linear(inputs, outputs), dim=None)  # type: ignore[arg-type]
    return nn.Sequential(nn.Dropout(dropout), linear, nn.ReLU() if relu else nn.Identity())


class Ban(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.gru = nn.Embedding(WORDS, WORD_SIZE), nn.GRU(WORD_SIZE, 1024, batch_first=True)
        self.regions, self.words = nn.Sequential(_layer(FEATURE_SIZE, 3072), nn.Dropout(0.5)), _layer(1024, 3072)
        self.maps, self.counter = nn.Parameter(torch.randn(8, 3072) / 100), Counter()
        self.glimpses = nn.ModuleList(
            nn.ModuleList(
                [
                    _layer(FEATURE_SIZE, 1024),
                    _layer(1024, 1024),
                    _layer(1024, 1024, relu=False),
                    _layer(BOXES + 1, 1024, 0),
                ]
            )
            for _ in range(8)
        )
        self.classify = nn.Sequential(_layer(1024, 2048, 0), _layer(2048, ANSWERS, 0.5, relu=False))

    def forward(self, question: Tensor, features: Tensor, boxes: Tensor) -> Tensor:
        words, real = self.gru(self.embedding(question))[0], features.abs().sum(-1) > 0
        logits = torch.einsum("gr,bmr,bnr->bgmn", self.maps, self.regions(features), self.words(words))
        logits = logits.masked_fill(~real[:, None, :, None], -torch.inf)
        maps = logits.flatten(2).softmax(2).view_as(logits)
        for number, layers in enumerate(self.glimpses):
            of_regions, of_words, output, of_count = layers.children()
            seen = torch.einsum("bmw,bmn,bnw->bw", of_regions(features), maps[:, number], of_words(words))
            count = self.counter(boxes, logits[:, number, None].amax(-1), real)
            words = words + output(seen)[:, None] + of_count(count)
        answers: Tensor = self.classify(words.sum(1))
        return answers


def write_files(folder: Path, photos: Photos) -> None:
    folder.mkdir()
    for image, regions in enumerate(photos.regions()):
        np.savez(folder / f"{image}.npz", x=regions.features.astype(np.float32), bbox=regions.boxes)


class Questions(Dataset[tuple[Tensor, ...]]):
    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, len(list(folder.iterdir())) * QUESTIONS // IMAGES

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, at: int) -> tuple[Tensor, ...]:
        with np.load(self._folder / f"{at * IMAGES // QUESTIONS}.npz") as stored:
            features, boxes = torch.from_numpy(stored["x"]), torch.from_numpy(stored["bbox"])
        padded = (functional.pad(rows, (0, 0, 0, REGIONS - len(rows))) for rows in (features, boxes))
        question = functional.pad(torch.randint(1, WORDS, (7,)), (0, QUESTION_WORDS - 7))
        return question, *padded, functional.one_hot(torch.randint(ANSWERS, ()), ANSWERS).float()


def seconds_a_question(
    build: Callable[[], nn.Module], is_ban: bool, folder: Path, training: bool, device: str, batches: int
) -> float:
    """After one batch to warm up, with each paper's batch size and optimiser."""
    model, size = build().to(device).train(training), 180 if is_ban else 64
    optimizer = (torch.optim.Adamax if is_ban else torch.optim.Adam)(model.parameters(), 1e-4)
    loader = iter(DataLoader(Questions(folder), size, shuffle=training, num_workers=0 if device == "cpu" else 8))

    @torch.set_grad_enabled(training)
    def run(count: int) -> None:
        for batch in islice(loader, count):
            *inputs, targets = (part.to(device) for part in batch)
            logits = model(*inputs)
            if training:
                functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum").backward()
                if is_ban:
                    nn.utils.clip_grad_norm_(model.parameters(), 0.25)
                optimizer.step()
                optimizer.zero_grad()
            logits.argmax(1).cpu()

    run(1)
    return seconds_of(lambda: run(batches)) / (batches * size)
