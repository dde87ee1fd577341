"""What an answer earns, from 0 to 1, under each data set's own rule."""

from collections.abc import Callable, Sequence

from kgvqa.text import match_form
from kgvqa.train.vqa_accuracy import vqa_accuracy


def match(prediction: str, references: Sequence[str]) -> float:
    return float(match_form(prediction) in map(match_form, references))


def aokvqa_accuracy(prediction: str, references: Sequence[str]) -> float:
    return min(1.0, list(references).count(prediction) / 3)


METRICS: dict[str, Callable[[str, Sequence[str]], float]] = {
    "vqa": vqa_accuracy,
    "aokvqa": aokvqa_accuracy,
    "match": match,
}
