"""What a model is told beside the photo and the question. Training and `ask` both come here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from kgvqa.graph import GraphAddress
from kgvqa.retrieval.captions import clean_captions
from kgvqa.retrieval.paper import Retrieved, retrieve
from kgvqa.text import plain_name
from kgvqa.train.settings import RunSettings
from kgvqa.workspace.regions import Caption, Label, seen_objects


@dataclass(frozen=True)
class Knowledge:
    sentences: list[str] = field(default_factory=list)
    retrieved: Retrieved | None = None  # Its facts, one a sentence.
    captions: list[Caption] | None = None  # One a sentence.


def reads_captions(settings: RunSettings) -> bool:
    return settings.model == "coin" and settings.knowledge in ("graph", "shuffled")


def from_captions(ranked: Sequence[Caption]) -> Knowledge:
    cleaned = clean_captions(ranked)
    return Knowledge([sentence for _, sentence in cleaned], captions=[caption for caption, _ in cleaned])


def look_up(
    address: GraphAddress,
    settings: RunSettings,
    collection: str,
    asked: Sequence[tuple[str, str]],
    labels: dict[str, list[Label]],
) -> list[Knowledge]:
    """For each question and its image, whose `labels` are given by image."""
    if settings.knowledge == "none":
        return [Knowledge()] * len(asked)
    if settings.knowledge == "labels":
        described = {image: Knowledge(list(dict.fromkeys(map(_described, its)))) for image, its in labels.items()}
        return [described[image] for _, image in asked]
    with address.open() as graph:
        if reads_captions(settings):
            captions = graph.captions(collection, labels)
            cleaned = cache(lambda image: from_captions(captions.get(image, [])))
            return [cleaned(image) for _, image in asked]
        objects = {image: seen_objects(its) for image, its in labels.items()}
        found = retrieve(graph, [(question, objects[image]) for question, image in asked], settings.retrieval)
    return [Knowledge([fact.text for fact in each.facts], each) for each in found]


def _described(label: Label) -> str:
    return f"{plain_name(label.attribute)} {plain_name(label.name)}" if label.attribute else plain_name(label.name)
