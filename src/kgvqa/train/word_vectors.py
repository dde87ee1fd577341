"""Pretrained word vectors, from a hub model or a GloVe file."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from kgvqa.caching import Cache
from kgvqa.embeddings import encode, load_encoder
from kgvqa.errors import InputError
from kgvqa.files import open_lines
from kgvqa.progress import note, progress

SPREAD = 0.4  # About that of GloVe's components, for which the papers' learning rates were chosen.


def word_vectors(needed: set[str], origin: str, cache: Path, common: int = 0) -> tuple[list[str], Tensor]:
    """Words and their vectors: the `needed` ones, and the first `common` that `origin` knows.

    `origin` is a GloVe file, or else names a model. The common words let a run read later questions and facts.
    """
    path = Path(origin)
    if path.is_file():
        return _from_glove(needed, path, common)
    if path.suffix in (".txt", ".gz", ".vec"):
        raise InputError(f"The word vectors {path} do not exist.")
    return _from_model(needed, origin, cache, common)


def _is_plain(word: str) -> bool:
    return word.isascii() and word.isalnum() and word == word.lower()


def _plain_words(name: str) -> bytes:
    ids = load_encoder(name)[1].get_vocab()
    return json.dumps(list(filter(_is_plain, sorted(ids, key=ids.get)))).encode()


def _from_model(needed: set[str], name: str, cache: Path, common: int) -> tuple[list[str], Tensor]:
    known = json.loads(Cache(cache, "words", name).fill(["all"], lambda _: [_plain_words(name)])["all"])
    words = sorted(needed.union(known[:common]))

    def embed(batch: list[str]) -> Iterator[bytes]:
        return map(bytes, encode(name, batch).numpy())

    stored = Cache(cache, "word-vectors", name).fill(words, embed, "Embedding words")
    vectors = torch.from_numpy(np.stack([np.frombuffer(stored[word], np.float32) for word in words]))
    vectors -= vectors.mean(0)  # A model's vectors all lean one way, which says nothing about any one word.
    return words, vectors * (SPREAD / vectors.std())


def _from_glove(needed: set[str], path: Path, common: int) -> tuple[list[str], Tensor]:
    """A needed word that the file lacks starts at zero."""
    size = 0
    found: dict[str, Tensor] = {}
    with open_lines(path) as lines, progress("Reading word vectors", None, "words") as bar:
        for number, line in enumerate(lines, 1):
            bar.update()
            word, _, rest = line.rstrip().partition(" ")
            if not word or (number == 1 and word.isdecimal() and rest.isdecimal()):  # word2vec's header
                continue
            size = size or len(rest.split())
            if word not in found and (word in needed or (len(found) < common and _is_plain(word))):
                values = rest.split()
                if len(values) > size:  # glove.840B has entries with spaces, such as "at name@domain.com".
                    continue
                try:
                    found[word] = torch.tensor([float(values[index]) for index in range(size)])
                except (ValueError, IndexError) as error:
                    raise InputError(f"{path}, line {number}: expected a word and {size} numbers.") from error
    if not size or needed.isdisjoint(found):
        raise InputError(f"{path} has a vector for none of the words. Give a GloVe text file: a word, then numbers.")
    note(f"{path.name} has vectors for {len(needed & found.keys()):,} of the {len(needed):,} words in training.")
    words, absent = sorted(needed.union(found)), torch.zeros(size)
    return words, torch.stack([found.get(word, absent) for word in words])
