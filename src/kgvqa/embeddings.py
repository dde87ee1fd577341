"""Sentence embeddings. One depends on nothing but model and text, so the cache follows every edit to the graph."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from kgvqa.batching import in_batches
from kgvqa.caching import Cache

TEXTS_A_BATCH = 256
MAX_TOKENS = 64

Vectors = NDArray[np.float32]


@cache
def load_encoder(name: str) -> tuple[Any, Any]:
    from transformers import AutoModel  # Slow to import, and not needed once all is cached.

    from kgvqa.hub import load_pretrained

    return load_pretrained(AutoModel, name)


@torch.no_grad()
def encode(name: str, texts: Sequence[str]) -> torch.Tensor:
    """The mean of the model's states over each text's tokens."""
    model, tokenizer = load_encoder(name)
    ids = tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS)["input_ids"]
    by_length: dict[int, list[int]] = {}  # Batches of one length need no padding.
    for position, tokens in enumerate(ids):
        by_length.setdefault(len(tokens), []).append(position)
    vectors = torch.empty(len(texts), model.config.hidden_size)
    for positions in by_length.values():
        for batch in in_batches(positions, TEXTS_A_BATCH):
            vectors[batch] = model(input_ids=torch.tensor([ids[at] for at in batch])).last_hidden_state.mean(1)
    return vectors


class Embedder:
    """Unit vectors, rounded to half precision whether they are new or cached, so that both give one result."""

    def __init__(self, name: str, cache_folder: Path) -> None:
        self._name, self._cache = name, Cache(cache_folder, "embeddings", name)

    def __call__(self, texts: Sequence[str]) -> Vectors:
        known = self._cache.fill(texts or [""], self._embed, "Embedding")
        stored = np.frombuffer(b"".join(known[text] for text in texts), np.float16)
        return stored.reshape(-1, len(next(iter(known.values()))) // 2).astype(np.float32)

    def _embed(self, texts: list[str]) -> Iterator[bytes]:
        return map(bytes, torch.nn.functional.normalize(encode(self._name, texts)).half().numpy())
