"""VQA-CoIn's choice and clean-up of an image's captions."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from kgvqa.text import words
from kgvqa.workspace.regions import Caption

DUPLICATE_SIMILARITY = 0.8
MAX_CAPTIONS = 10
MAX_WORDS = 40

# Determiners, prepositions, and forms of "be" and "have". The paper's examples keep "and".
_FUNCTION_WORDS = """
a an the this that these those some any each every another either neither both all
about above across after against along among around at atop before behind below beneath beside between beyond
by down during for from in inside into near of off on onto out outside over past through to toward towards under
underneath up upon with within without
am is are was were be been being has have had having
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def clean_captions(ranked: Iterable[Caption]) -> list[tuple[Caption, str]]:
    """The captions that the model reads, each with the words of it that it reads."""
    distinct: list[tuple[Caption, list[str]]] = []
    for caption in ranked:
        if len(distinct) == MAX_CAPTIONS:
            break
        its_words = words(caption.text)
        # By words: by letters, "man wearing shorts" would repeat "man wearing shoes", and the paper keeps both.
        if all(SequenceMatcher(None, its_words, kept).ratio() < DUPLICATE_SIMILARITY for _, kept in distinct):
            distinct.append((caption, its_words))
    cleaned, room = [], MAX_WORDS
    for caption, its_words in distinct:
        if content := [word for word in its_words if word not in FUNCTION_WORDS][:room]:
            cleaned.append((caption, " ".join(content)))
            room -= len(content)
    return cleaned
