"""The concepts that a photo and a question name: where retrieval starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kgvqa.retrieval.captions import FUNCTION_WORDS
from kgvqa.retrieval.scenes import Scene
from kgvqa.text import ARTICLES, aliases, concept_candidates, match_form, singulars, words

LONGEST_PHRASE = 4

# Words that ask, or that point at the photo. ConceptNet has facts on most of them, and none is to the point.
_ASKING_WORDS = """
what which who whom whose where when why how and or but if as so than then not no nor also very too more most
much many such other same only just do does did done doing can could may might must shall should will would
i me my we us our you your he him his she her it its they them their there here one s t someone something somebody
tell name named call called kind kinds type types sort thing things object objects item items
image images picture pictures pictured photo photos photograph show shows shown showing seen see depicted displayed
likely usually typically commonly often normally generally probably
"""
STOP_WORDS = FUNCTION_WORDS | frozenset(_ASKING_WORDS.split())
_PLACE_QUALIFIERS = frozenset({"indoor", "outdoor", "interior", "exterior"})  # As in Places365's `museum/indoor`.


@dataclass(frozen=True)
class Mentions:
    """Names that may be concepts, by what suggests them."""

    labels: list[str]  # In the order of the objects.
    label_parts: list[str]  # `cat`, of `egyptian cat`
    captions: list[str]
    question: list[str]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.labels + self.label_parts + self.captions + self.question))


@dataclass(frozen=True)
class Asked:
    question: str
    scene: Scene

    @cached_property
    def mentions(self) -> Mentions:
        labels = _joined(label_names(seen.label) for seen in self.scene.objects)
        return Mentions(
            labels=labels,
            label_parts=_joined(map(phrases, labels)),
            captions=_joined(phrases(caption.text) for caption in self.scene.captions),
            question=phrases(self.question),
        )


def _joined(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


@lru_cache(maxsize=1 << 16)
def label_names(label: str) -> list[str]:
    """Every name that the whole label may stand for."""
    qualifiers = _PLACE_QUALIFIERS.intersection(aliases(label)[1:])
    return [name for name in concept_candidates(label) if name not in qualifiers]


@lru_cache(maxsize=1 << 16)
def phrases(text: str) -> list[str]:
    """Runs of words that begin and end with a content word: as written, in the singular, and lemmatised."""
    tokens = [word for word in words(text) if word not in ARTICLES]  # ConceptNet's terms have none.
    found = []
    for start in (at for at, word in enumerate(tokens) if word not in STOP_WORDS):
        for end in range(start + 1, min(start + LONGEST_PHRASE, len(tokens)) + 1):
            if tokens[end - 1] not in STOP_WORDS:
                phrase = " ".join(tokens[start:end])
                found += [phrase, *singulars(phrase), match_form(phrase)]
    return [phrase for phrase in dict.fromkeys(found) if phrase not in STOP_WORDS]


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in STOP_WORDS]


@lru_cache(maxsize=1 << 18)
def content_lemmas(text: str) -> list[str]:
    return list(dict.fromkeys(map(match_form, content_words(text))))
