"""KAN's retrieval: the objects that the question mentions, then the most frequent, and their heaviest facts."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from kgvqa.graph import Fact, Graph
from kgvqa.retrieval.settings import RetrievalSettings, Retrieved
from kgvqa.text import aliases, singulars, words
from kgvqa.workspace.regions import SeenObject


def retrieve(
    graph: Graph, asked: Sequence[tuple[str, Sequence[SeenObject]]], settings: RetrievalSettings
) -> list[Retrieved]:
    """For each question and its image's objects. The statements do not grow in number with the questions."""
    linked = _link(graph, {seen.label for _, objects in asked for seen in objects}, settings)
    if not linked:
        graph.require_facts()
    return [_choose(question, [seen.label for seen in objects], linked, settings) for question, objects in asked]


def _link(graph: Graph, labels: Iterable[str], settings: RetrievalSettings) -> dict[str, tuple[str, list[Fact]]]:
    """For each label that has facts, its concept and the heaviest of them."""
    concepts = graph.link(labels)
    near = graph.around(concepts.values(), settings.followed)
    linked = {}
    for label, concept in concepts.items():
        facts = near.about(concept)
        if settings.direction != "both" and len(facts):
            facts = facts[(near.heads if settings.direction == "out" else near.tails)[facts] == near.ids[concept]]
        if len(facts):
            linked[label] = concept, near.facts(facts[: settings.facts_per_object])
    return linked


def _choose(
    question: str, labels: list[str], linked: dict[str, tuple[str, list[Fact]]], settings: RetrievalSettings
) -> Retrieved:
    mentioned = mentioned_labels(question, labels)
    chosen = Retrieved([], [], [], [])
    taken: set[str] = set()
    for label in dict.fromkeys(mentioned + labels):
        if len(taken) == settings.objects:
            break
        if label not in linked:
            chosen.without_facts.append(label)
        elif (concept := linked[label][0]) not in taken:
            taken.add(concept)
            (chosen.explicit if label in mentioned else chosen.implicit).append(concept)
            chosen.facts.extend([fact for fact in linked[label][1] if fact not in chosen.facts])
    return chosen


def mentioned_labels(question: str, labels: Sequence[str]) -> list[str]:
    """In the question's order. The longest phrase wins its words: "hot dogs" mentions no dog, if it can help it."""
    # Of two labels for one phrase the later stays, so literal names come last, and frequent labels after rare.
    phrases = {form: label for label in reversed(labels) for form in _label_forms(label)[1]}
    phrases |= {form: label for label in reversed(labels) for form in _label_forms(label)[0]}
    tokens = words(question)
    free, found = [True] * len(tokens), {}
    for length in sorted({phrase.count(" ") + 1 for phrase in phrases}, reverse=True):
        for start in range(len(tokens) - length + 1):
            if all(free[start : start + length]):
                forms = _phrase_forms(" ".join(tokens[start : start + length]))
                if label := next((phrases[form] for form in forms if form in phrases), None):
                    found[start] = label
                    free[start : start + length] = [False] * length
    return list(dict.fromkeys(found[start] for start in sorted(found)))


@lru_cache(maxsize=1 << 16)
def _label_forms(label: str) -> tuple[list[str], list[str]]:
    literal = [" ".join(words(alias)) for alias in aliases(label)]
    return literal, [form for phrase in literal for form in singulars(phrase)]


@lru_cache(maxsize=1 << 18)
def _phrase_forms(phrase: str) -> list[str]:
    return [phrase, *singulars(phrase)]
