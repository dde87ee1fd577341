"""Retrievers tried on a split."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from kgvqa.graph import GraphAddress
from kgvqa.graph.neighbourhood import Neighbourhood
from kgvqa.retrieval.linking import Asked, label_names
from kgvqa.retrieval.quality import Judge, Outcome, Quality, label_coverage, summarise
from kgvqa.train.examples import examples_of, with_photos
from kgvqa.train.retrievers import Retriever
from kgvqa.train.scoring import require_answers
from kgvqa.workspace.regions import Extractor
from kgvqa.workspace.split import Split, require_unseen

TIMED_ALONE = 5


@dataclass(frozen=True)
class Latency:
    """Milliseconds a question."""

    in_bulk: float  # With whatever was not yet embedded.
    alone: float  # The median, with the graph opened for each.


@dataclass(frozen=True)
class RetrievalReport(Quality):
    retriever: str
    split: str
    latency: Latency


def report_retrieval(
    address: GraphAddress, split: Split, retrievers: Sequence[Retriever], *, only_with_photos: bool = False
) -> list[tuple[RetrievalReport, list[Outcome]]]:
    """All are scored on the same questions."""
    require_answers(split)
    collection = address.workspace.collection(split.collection)
    split = with_photos(split, collection, Extractor(kind="labels"), drop_others=only_with_photos)
    for run in (retriever.run for retriever in retrievers if retriever.run):
        require_unseen(split, run.trained_on())
        split = with_photos(split, collection, run.extractor, drop_others=only_with_photos)
    asked = [example.asked for example in examples_of(split, collection, address)]
    with address.open() as graph:
        graph.require_facts()
        near = graph.around({name for each in asked for name in each.mentions.names})
    judge = Judge(near)
    labels = [[seen.label for seen in scene.objects] for scene in {each.scene for each in asked}]
    reports = []
    for retriever in retrievers:
        started = time.perf_counter()
        found = retriever(asked)
        in_bulk = (time.perf_counter() - started) / len(asked)
        alone = median(_seconds(retriever, each) for each in asked[:TIMED_ALONE])
        outcomes = [
            judge.outcome(*each, retriever.followed) for each in zip(split.questions, asked, found, strict=True)
        ]
        quality = summarise(outcomes, label_coverage(labels, _linked(near, labels, retriever.followed)))
        latency = Latency(round(1000 * in_bulk, 2), round(1000 * alone, 2))
        report = RetrievalReport(
            **vars(quality), retriever=retriever.settings.retriever, split=split.name, latency=latency
        )
        reports.append((report, outcomes))
    return reports


def _seconds(retriever: Retriever, asked: Asked) -> float:
    started = time.perf_counter()
    retriever([asked])
    return time.perf_counter() - started


def _linked(near: Neighbourhood, labels: list[list[str]], relations: list[str] | None) -> set[str]:
    """The labels that name a concept with a fact under one of the relations."""
    followed = near.under(relations)
    distinct = {label for its in labels for label in its}
    return {label for label in distinct if any(followed[near.about(name)].any() for name in label_names(label))}
