"""What an answer earns, from 0 to 1, under each data set's own rule."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import simplemma

from kgvqa.train.vqa_accuracy import ARTICLES, vqa_accuracy

_APOSTROPHES_AND_PERIODS = re.compile(r"['\u2019]|\.(?!\d)")
_WORD = re.compile(r"(?:[^\W_]|\.)+")


@lru_cache(maxsize=1 << 18)
def match_form(answer: str) -> str:
    """Lower-cased, without punctuation and articles, and lemmatised word by word."""
    words = _WORD.findall(_APOSTROPHES_AND_PERIODS.sub("", answer.lower()))
    content = [word for word in words if word not in ARTICLES] or words  # "A" may be the answer itself.
    return " ".join(simplemma.lemmatize(word, lang="en").lower() for word in content) or answer.strip()


def match(prediction: str, references: Sequence[str]) -> float:
    return float(match_form(prediction) in map(match_form, references))


def aokvqa_accuracy(prediction: str, references: Sequence[str]) -> float:
    return min(1.0, list(references).count(prediction) / 3)


METRICS: dict[str, Callable[[str, Sequence[str]], float]] = {
    "vqa": vqa_accuracy,
    "aokvqa": aokvqa_accuracy,
    "match": match,
}
