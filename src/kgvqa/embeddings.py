"""Sentence embeddings. One depends on nothing but model and text, so the cache follows every edit to the graph."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from kgvqa.batching import in_batches
from kgvqa.caching import Cache

TEXTS_A_BATCH = 256
MAX_TOKENS = 64
TEXTS_AT_HAND = 200_000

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


class _AtHand:
    """The latest vectors, in memory. The next question on a photo needs tens of thousands of them again."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._vectors: Vectors = np.empty(0, np.float32)
        self._lock = Lock()

    def take(self, texts: Sequence[str], fetch: Callable[[Sequence[str]], Vectors]) -> Vectors:
        with self._lock:
            if len(self._rows) + len(texts) > TEXTS_AT_HAND:
                self._rows = {}
            if missing := list(set(texts).difference(self._rows)):
                new, first = fetch(missing), len(self._rows)
                if not first:
                    self._vectors = np.empty((TEXTS_AT_HAND, new.shape[1]), np.float32)
                self._vectors[first : first + len(missing)] = new
                self._rows.update(zip(missing, range(first, first + len(missing)), strict=True))
            return self._vectors.take(np.fromiter(map(self._rows.get, texts), np.int64), axis=0)


@lru_cache(maxsize=4)
def _at_hand(cache_file: Path) -> _AtHand:
    return _AtHand()


class Embedder:
    """Unit vectors, rounded to half precision whether they are new or cached, so that both give one result."""

    def __init__(self, name: str, cache_folder: Path) -> None:
        self._name, self._cache = name, Cache(cache_folder, "embeddings", name)

    def __call__(self, texts: Sequence[str]) -> Vectors:
        if 0 < len(texts) <= TEXTS_AT_HAND // 2:
            return _at_hand(self._cache.path).take(texts, self._stored)
        return self._stored(texts)

    def _stored(self, texts: Sequence[str]) -> Vectors:
        known = self._cache.fill(texts or [""], self._embed, "Embedding")
        stored = np.frombuffer(b"".join(known[text] for text in texts), np.float16)
        return stored.reshape(-1, len(next(iter(known.values()))) // 2).astype(np.float32)

    def _embed(self, texts: list[str]) -> Iterator[bytes]:
        return map(bytes, torch.nn.functional.normalize(encode(self._name, texts)).half().numpy())
