"""The user's own facts that state the very thing that a question asks.

Among ConceptNet's thousands of loose associations such a fact would drown, and its answer may be a name that means
nothing to any model. But the user wrote it for such photos, so the reader and the reasoner both take its word.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kgvqa.embeddings import Embedder
from kgvqa.graph.neighbourhood import Neighbourhood
from kgvqa.graph.relations import template
from kgvqa.retrieval.linking import Asked, content_lemmas, content_words
from kgvqa.text import ARTICLES, match_form, words

LEAST_ODDS = 1.0
MOST_ODDS = 20.0
SYNONYM = 0.5  # The cosine from which one word explains another.

# Logistic weights for `fit_cues`, from scripts/fit_stated.py.
WEIGHTS = {
    "constant": -14.99,
    "likeness of the wording": 16.35,
    "likeness of the whole fact": 2.89,
    "closest word": 6.77,
    "shares a word": -0.5,
    "no word fits": 2.25,
    "unexplained words": -2.53,
    "likeness of the answer": 6.84,
    "asks for the right kind": -0.06,
    "asks for another kind": -4.48,
    "other preposition": -4.83,
}

_YES_OR_NO = frozenset(
    {"is", "are", "was", "were", "do", "does", "did", "can", "could", "will", "would", "should", "has", "have"}
)
_ASKING = frozenset({"what", "which", "who", "whom", "whose", "where", "when", "why", "how"})
_NEGATIONS = frozenset({"not", "no", "never", "cannot", "cant", "doesnt", "dont", "didnt", "isnt", "arent", "wasnt"})
_PREPOSITIONS = frozenset({"by", "of", "in", "at", "on", "from", "for", "with", "to", "after", "near"})
_KINDS = {
    "who": {"by", "to", "after"},
    "whose": {"by", "to"},
    "where": {"in", "at", "on", "from", "near", "to"},
    "when": {"in", "on", "at"},
}
_SAME_KIND = {
    "who": re.compile(r"\b(what|which) (company|firm|brand|manufacturer|shop|store|person|team)\b(?! is\b)"),
    "where": re.compile(r"\b(in )?(what|which) (country|city|place|room)\b"),
    "when": re.compile(r"\b(in )?(what|which) (year|month|date|day)\b"),
}
_ANY_OBJECT = frozenset({"animal", "vehicle", "device", "product", "machine", "tool", "pet"})


@dataclass(frozen=True)
class Statement:
    fact: int  # Its number in the neighbourhood.
    forward: bool  # Whether the answer is its tail.
    odds: float


def statements(near: Neighbourhood, embed: Embedder, asked: Asked, without: Collection[int] = ()) -> list[Statement]:
    """Facts that say the same of one concept share their odds, by weight."""
    rivals: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
    for fact, start, forward in _on_the_subject(near, asked):
        if fact not in without:
            rivals[start, near.relation_types[near.relations[fact]], forward].append(fact)
    found = []
    for (start, relation, forward), facts in rivals.items():
        answers = {fact: near.triple(fact)[2 if forward else 0] for fact in facts}
        offered = [fact for fact in facts if answers[fact] in asked.mentions.question]  # Alice or Bob?
        facts = offered or facts
        answer = answers[facts[0]]
        if _has_that_role(asked.question, start, relation, forward=forward):
            cues = fit_cues(embed, asked.question, start, relation, answer, forward=forward)
            shared = [lemma in content_lemmas(asked.question) for lemma in content_lemmas(start)]
            if not any(shared[-1:]) and (any(shared) or dict(zip(WEIGHTS, cues, strict=True))["unexplained words"]):
                continue  # It does not name the concept, and it asks about something else.
            if (odds := min(math.exp(np.dot(cues, list(WEIGHTS.values()))), MOST_ODDS)) >= LEAST_ODDS:
                weights = near.weights[facts]
                found += [
                    Statement(fact, forward, odds * share)
                    for fact, share in zip(facts, (weights / weights.sum()).tolist(), strict=True)
                ]
    return found


def _on_the_subject(near: Neighbourhood, asked: Asked) -> Iterator[tuple[int, str, bool]]:
    """Own facts on a concept that the question names, or on one in the photo if it names no other."""
    if not near.own.any() or _is_yes_or_no(asked.question):
        return
    mentioned, tokens, lemmas = asked.mentions, words(asked.question), set(content_lemmas(asked.question))
    # An `egyptian cat` is a cat, but a `hot dog` is no dog: only the question can tell.
    named = [label for label in mentioned.labels if lemmas.intersection(content_lemmas(label)[-1:])]
    for start in dict.fromkeys((named or mentioned.labels) + mentioned.question):
        facts = near.about(start)
        for fact in facts[near.own[facts] & (near.weights[facts] > 0)].tolist():
            head, _, tail = near.triple(fact)
            answer = tail if head == start else head
            wording = _wording(near.relation_types[near.relations[fact]])
            given_away = "or" not in tokens and lemmas.issuperset(content_lemmas(answer) or [answer])
            if head != tail and not given_away and _NEGATIONS.isdisjoint(wording) == _NEGATIONS.isdisjoint(tokens):
                yield fact, start, head == start


def _is_yes_or_no(question: str) -> bool:
    tokens = words(question)
    opens_so = any(_YES_OR_NO.intersection(words(clause)[:1]) for clause in re.split(r"[,.:;]", question))
    return opens_so and _ASKING.isdisjoint(tokens) and "or" not in tokens


def _wording(relation: str) -> list[str]:
    return words(template(relation).format("", ""))


def _has_that_role(question: str, start: str, relation: str, *, forward: bool) -> bool:
    """`What is made by Acme?` and `Who makes the cup?` put the concept after the relation, so they ask for a head."""
    tokens = [match_form(word) for word in words(question) if word not in (*ARTICLES, "this", "that")]
    last = match_form(" ".join(_wording(relation)[-1:]))
    follows = any(before == last and word in content_lemmas(start) for before, word in pairwise(tokens))
    return not (follows and last in _PREPOSITIONS - {"of"}) if forward else follows


def fit_cues(embed: Embedder, question: str, start: str, relation: str, answer: str, *, forward: bool) -> list[float]:
    """How well the relation is what the question asks of the concept, in the order of WEIGHTS."""
    for asking_word, phrase in _SAME_KIND.items():
        question = phrase.sub(asking_word, question.lower())
    subject, wording, tokens = set(content_lemmas(start)), _wording(relation), words(question)
    rest = [word for word in content_words(question) if match_form(word) not in subject and word not in _ANY_OBJECT]
    verbs = content_words(" ".join(wording)) or wording
    impersonal = " ".join("it" if match_form(word) in subject else word for word in tokens if word not in ARTICLES)
    gapped, whole = (template(relation).format(*("it", end)[:: 1 if forward else -1]) for end in ("what", answer))
    asking, gap, fact, end, *vectors = embed([impersonal, gapped, whole, answer, *map(match_form, verbs + rest)])
    closest = [max(float(word @ verb) for verb in vectors[: len(verbs)]) for word in vectors[len(verbs) :]]
    explained = [
        max(nearness, float(word @ end)) for nearness, word in zip(closest, vectors[len(verbs) :], strict=True)
    ]
    shared = set(map(match_form, verbs)).intersection(map(match_form, tokens))
    preposition = wording[-1] if wording[-1] in _PREPOSITIONS else None
    kind = next((word for word in tokens if word in _KINDS), None)
    right_kind = bool(kind and (preposition in _KINDS[kind] if forward else kind == "who"))
    after_the_verb = {word for before, word in pairwise(tokens) if match_form(before) in shared}
    return [
        1,
        asking @ gap,
        asking @ fact,
        max(closest, default=SYNONYM),
        bool(shared),
        max(closest, default=SYNONYM) < SYNONYM,
        sum(nearness < SYNONYM for nearness in explained),
        asking @ end,
        right_kind,
        bool(kind and not right_kind) or (not kind and preposition in ("by", "in", "at", "from")),
        bool(preposition and after_the_verb & _PREPOSITIONS - {preposition}),
    ]
