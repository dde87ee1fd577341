"""Relation names: how they become relationship types, and how a fact under each is worded."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

from kgvqa.errors import InputError

MAX_RELATION_LENGTH = 100

# ConceptNet's relations. Each template holds the head, then the tail.
TEMPLATES = {
    "Antonym": "{} is the opposite of {}",
    "AtLocation": "you are likely to find {} in {}",
    "CapableOf": "{} can {}",
    "Causes": "{} causes {}",
    "CausesDesire": "{} makes you want to {}",
    "CreatedBy": "{} is created by {}",
    "DefinedAs": "{} is defined as {}",
    "DerivedFrom": "{} is derived from {}",
    "Desires": "{} wants {}",
    "DistinctFrom": "{} is not {}",
    "Entails": "{} entails {}",
    "EtymologicallyDerivedFrom": "the word {} comes from {}",
    "EtymologicallyRelatedTo": "the word {} shares its origin with {}",
    "ExternalURL": "{} is described at {}",
    "FormOf": "{} is a form of the word {}",
    "HasA": "{} has {}",
    "HasContext": "{} is used in the context of {}",
    "HasFirstSubevent": "the first thing you do when you {} is {}",
    "HasLastSubevent": "the last thing you do when you {} is {}",
    "HasPrerequisite": "{} requires {}",
    "HasProperty": "{} is {}",
    "HasSubevent": "something you do when you {} is {}",
    "InstanceOf": "{} is an instance of {}",
    "IsA": "{} is a type of {}",
    "LocatedNear": "{} is usually near {}",
    "MadeOf": "{} is made of {}",
    "MannerOf": "{} is a way to {}",
    "MotivatedByGoal": "you would {} because you want {}",
    "NotCapableOf": "{} cannot {}",
    "NotDesires": "{} does not want {}",
    "NotHasA": "{} does not have {}",
    "NotHasProperty": "{} is not {}",
    "NotIsA": "{} is not a type of {}",
    "NotMadeOf": "{} is not made of {}",
    "NotUsedFor": "{} is not used for {}",
    "ObstructedBy": "{} is prevented by {}",
    "PartOf": "{} is part of {}",
    "ReceivesAction": "{} can be {}",
    "RelatedTo": "{} is related to {}",
    "SimilarTo": "{} is similar to {}",
    "SymbolOf": "{} is a symbol of {}",
    "Synonym": "{} means the same as {}",
    "UsedFor": "{} is used for {}",
    "DbpediaCapital": "the capital of {} is {}",
    "DbpediaField": "{} works in the field of {}",
    "DbpediaGenre": "{} belongs to the genre {}",
    "DbpediaGenus": "{} belongs to the genus {}",
    "DbpediaInfluencedBy": "{} was influenced by {}",
    "DbpediaKnownFor": "{} is known for {}",
    "DbpediaLanguage": "the language of {} is {}",
    "DbpediaLeader": "the leader of {} is {}",
    "DbpediaOccupation": "the occupation of {} is {}",
    "DbpediaProduct": "{} produces {}",
}
# Their tails are activities, properties or ideas.
_ABSTRACT_TAILS = """
CapableOf Causes CausesDesire DefinedAs Desires Entails HasContext HasFirstSubevent HasLastSubevent HasPrerequisite
HasProperty HasSubevent MannerOf MotivatedByGoal NotCapableOf NotDesires NotHasProperty NotUsedFor ReceivesAction
SymbolOf UsedFor
"""
ABSTRACT_TAILS = frozenset(_ABSTRACT_TAILS.split())
# Ladybug keeps node and relationship tables in one namespace, and ignores case.
_RESERVED = frozenset({"concept", "image", "caption", "depicts", "kgvqaformat", "kgvqaload", "kgvqasync"})


def _parts(name: str) -> list[str]:
    plain = unicodedata.normalize("NFC", name).strip().removeprefix("/r/")
    runs = groupby(plain, key=lambda character: unicodedata.category(character)[0] in "LMN")
    return ["".join(run) for is_word, run in runs if is_word]


def relation_key(name: str) -> str:
    """Equal for all spellings of one relation: `is a`, `isa`, `IS_A`, `/r/IsA`."""
    return "".join(_parts(name)).casefold()


def check_relation(name: str) -> None:
    if not 0 < len(relation_key(name)) <= MAX_RELATION_LENGTH:
        raise InputError(f"{name[:40]!r} cannot name a relation. Use 1 to {MAX_RELATION_LENGTH} letters or digits.")


def relation_types(names: Iterable[str], existing: Iterable[str]) -> dict[str, str]:
    """The type for each name: ConceptNet's spelling, else the graph's, else the name in CamelCase."""
    spellings = {relation_key(known): known for known in [*sorted(existing), *TEMPLATES]}
    types = {}
    for name in names:
        check_relation(name)
        key = relation_key(name)
        camel = "".join(part.capitalize() if part.isupper() else part[0].upper() + part[1:] for part in _parts(name))
        types[name] = spellings.setdefault(key, camel + "_" if key in _RESERVED else camel)
    return types


def relation_name(relation_type: str) -> str:
    """The type as users see it, without the mark that keeps `Image_` apart from the `Image` nodes."""
    return relation_type.removesuffix("_")


def template(relation_type: str) -> str:
    if relation_type in TEMPLATES:
        return TEMPLATES[relation_type]
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(_parts(relation_type))).lower()
    if spaced.startswith("webchild "):  # WebChild's relations are comparisons, such as webchild/fast.
        return f"{{}} is more {spaced.removeprefix('webchild ')} than {{}}"
    return f"{{}} {spaced} {{}}"
