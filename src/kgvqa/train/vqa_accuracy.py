"""The accuracy of the VQA challenge's evaluation script, as revised in March 2021. Its quirks are kept."""

import re
from collections.abc import Sequence
from functools import lru_cache

from kgvqa.text import ARTICLES

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_DIGIT_COMMA_DIGIT = re.compile(r"[0-9],[0-9]")
_PERIOD = re.compile(r"\.(?![0-9])")
_MOST_PERIODS = 32  # The script passes a flag of this value where the count belongs.
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_NUMBERS = {"none": "0"} | {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}

# A contraction that lacks one apostrophe gets it back. By ending, these are the ones that the script knows.
_CONTRACTED = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "n't've": "could had might should would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "": "ma'am o'clock 'ow's'at 'twas y'all",
}
_CONTRACTIONS = {
    whole[:at] + whole[at + 1 :]: whole
    for ending, stems in _CONTRACTED.items()
    for whole in (stem + ending for stem in stems.split())
    for at, character in enumerate(whole)
    if character == "'"
} | {"somebody'd": "somebodyd"}  # The script has this one backwards.


@lru_cache(maxsize=1 << 18)
def normalise_answer(answer: str) -> str:
    answer = _trimmed(answer)
    in_a_number = _DIGIT_COMMA_DIGIT.search(answer)
    replacements = {
        ord(mark): "" if in_a_number or f"{mark} " in answer or f" {mark}" in answer else " " for mark in _PUNCTUATION
    }
    words = _PERIOD.sub("", answer.translate(replacements), count=_MOST_PERIODS).lower().split()
    return " ".join(_CONTRACTIONS.get(word) or _NUMBERS.get(word, word) for word in words if word not in ARTICLES)


@lru_cache(maxsize=1 << 18)
def _trimmed(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache
def agreement(matches: int, annotators: int) -> float:
    """The mean, over leaving out each annotator, of min(1, matches among the others / 3)."""
    return (matches * min(3, matches - 1) + (annotators - matches) * min(3, matches)) / (3 * annotators)


def vqa_accuracy(prediction: str, references: Sequence[str]) -> float:
    """From 0 to 1. Where all annotators agree, the script compares without normalising."""
    prepare = _trimmed if len(set(map(_trimmed, references))) == 1 else normalise_answer
    return agreement(list(map(prepare, references)).count(prepare(prediction)), len(references))
