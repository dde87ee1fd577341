"""Pretrained vectors for a vocabulary's words, from a hub model or a GloVe file."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from kgvqa.errors import InputError
from kgvqa.files import open_text
from kgvqa.progress import note, progress

WORDS_A_BATCH = 512
SPREAD = 0.4  # About that of GloVe's components, for which the papers' learning rates were chosen.


def word_vectors(words: Sequence[str], origin: str) -> Tensor:
    """One row a word. `origin` is a GloVe file, or else names a model."""
    path = Path(origin)
    if path.is_file():
        return _from_glove(words, path)
    if path.suffix in (".txt", ".gz", ".vec"):
        raise InputError(f"The word vectors {path} do not exist.")
    return _from_model(words, origin)


def _from_model(words: Sequence[str], name: str) -> Tensor:
    from transformers import AutoModel

    from kgvqa.hub import load_pretrained

    model, tokenizer = load_pretrained(AutoModel, name)
    batches = []
    with progress("Embedding words", len(words), "words") as bar:
        for start in range(0, len(words), WORDS_A_BATCH):
            batch = list(words[start : start + WORDS_A_BATCH])
            tokens = tokenizer(batch, padding=True, truncation=True, max_length=16, return_tensors="pt")
            mask = tokens["attention_mask"][..., None]
            batches.append((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))
            bar.update(len(batch))
    vectors = torch.cat(batches)
    vectors -= vectors.mean(0)  # A model's vectors all lean one way, which says nothing about any one word.
    return vectors * (SPREAD / vectors.std())


def _from_glove(words: Sequence[str], path: Path) -> Tensor:
    """A word that the file lacks starts at zero."""
    wanted, size = set(words), 0
    found: dict[str, list[float]] = {}
    with open_text(path) as lines, progress("Reading word vectors", None, "words") as bar:
        for number, line in enumerate(lines, 1):
            bar.update()
            word, _, rest = line.rstrip().partition(" ")
            if not word or (number == 1 and word.isdecimal() and rest.isdecimal()):  # word2vec's header
                continue
            size = size or len(rest.split())
            if word in wanted and word not in found:
                values = rest.split()
                if len(values) > size:  # glove.840B has entries with spaces, such as "at name@domain.com".
                    continue
                try:
                    found[word] = [float(values[index]) for index in range(size)]
                except (ValueError, IndexError) as error:
                    raise InputError(f"{path}, line {number}: expected a word and {size} numbers.") from error
    if not found or not size:
        raise InputError(f"{path} has a vector for none of the words. Give a GloVe text file: a word, then numbers.")
    note(f"{path.name} has vectors for {len(found):,} of {len(wanted):,} words.")
    return torch.tensor([found.get(word, [0.0] * size) for word in words])
