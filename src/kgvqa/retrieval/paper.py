"""KAN's retrieval: the objects that the question mentions, then the most frequent, and their heaviest facts."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from kgvqa.batching import many_objects
from kgvqa.graph import Fact, Graph
from kgvqa.retrieval.settings import RetrievalSettings, Retrieved
from kgvqa.text import aliases, singulars, words
from kgvqa.workspace.regions import SeenObject

Linked = dict[str, tuple[str, dict[int, Fact]]]


@many_objects()
def retrieve(
    graph: Graph, asked: Sequence[tuple[str, Sequence[SeenObject]]], settings: RetrievalSettings
) -> list[Retrieved]:
    """For each question and its image's objects. The statements do not grow in number with the questions."""
    photos = {id(objects): _Labels([seen.label for seen in objects]) for objects in _distinct(asked)}
    linked = _link(graph, set().union(*(photo.labels for photo in photos.values())), settings)
    if not linked:
        graph.require_facts()
    return [_choose(question, photos[id(objects)], linked, settings) for question, objects in asked]


def _distinct(asked: Sequence[tuple[str, Sequence[SeenObject]]]) -> Iterable[Sequence[SeenObject]]:
    return {id(objects): objects for _, objects in asked}.values()


def _link(graph: Graph, labels: Iterable[str], settings: RetrievalSettings) -> Linked:
    """For each label that has facts, its concept and the heaviest of them, by their numbers."""
    concepts = graph.link(labels)
    near = graph.around(concepts.values(), settings.followed)
    linked = {}
    for label, concept in concepts.items():
        facts = near.about(concept)
        if settings.direction != "both" and len(facts):
            facts = facts[(near.heads if settings.direction == "out" else near.tails)[facts] == near.ids[concept]]
        if len(facts):
            best = facts[: settings.facts_per_object].tolist()
            linked[label] = concept, dict(zip(best, near.facts(best), strict=True))
    return linked


def _choose(question: str, photo: "_Labels", linked: Linked, settings: RetrievalSettings) -> Retrieved:
    mentioned = photo.mentioned_in(question)
    explicit: list[str] = []
    implicit: list[str] = []
    without_facts: list[str] = []
    facts: dict[int, Fact] = {}
    for label in chain(mentioned, (label for label in photo.labels if label not in mentioned)):
        if label not in linked:
            without_facts.append(label)
            continue
        concept, its_facts = linked[label]
        if concept not in explicit and concept not in implicit:
            (explicit if label in mentioned else implicit).append(concept)
            facts |= its_facts
            if len(explicit) + len(implicit) == settings.objects:
                break
    return Retrieved(explicit, implicit, list(facts.values()), without_facts)


def mentioned_labels(question: str, labels: Sequence[str]) -> list[str]:
    return _Labels(labels).mentioned_in(question)


class _Labels:
    """One photo's, ready for all its questions."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        # Of two labels for one phrase the later stays, so literal names come last, and frequent labels after rare.
        forms = [(label, _label_forms(label)) for label in reversed(labels)]
        self._phrases = {form: label for kind in (1, 0) for label, its in forms for form in its[kind]}
        self._lengths: dict[str, set[int]] = {}  # Of the phrases of several words, by their first.
        for first, *others in (phrase.split() for phrase in self._phrases if " " in phrase):
            self._lengths.setdefault(first, {1}).add(1 + len(others))

    def mentioned_in(self, question: str) -> list[str]:
        """In the question's order. The longest phrase wins its words: "hot dogs" mentions no dog, if it can help it."""
        tokens, matches = words(question), []
        for start, token in enumerate(tokens):
            for length in self._lengths.get(token, (1,)):
                for form in _phrase_forms(token if length == 1 else " ".join(tokens[start : start + length])):
                    if form in self._phrases and start + length <= len(tokens):
                        matches.append((-length, start, self._phrases[form]))
                        break
        taken: set[int] = set()
        found = {}
        for shortness, start, label in sorted(matches):
            if taken.isdisjoint(span := range(start, start - shortness)):
                found[start] = label
                taken.update(span)
        return list(dict.fromkeys(found[start] for start in sorted(found)))


@lru_cache(maxsize=1 << 16)
def _label_forms(label: str) -> tuple[list[str], list[str]]:
    literal = [" ".join(words(alias)) for alias in aliases(label)]
    return literal, [form for phrase in literal for form in singulars(phrase)]


@lru_cache(maxsize=1 << 18)
def _phrase_forms(phrase: str) -> list[str]:
    return [phrase, *singulars(phrase)]
