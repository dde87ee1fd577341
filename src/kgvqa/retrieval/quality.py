"""How good a retriever's facts are. docs/retrieval.md defines each figure."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from kgvqa.graph.neighbourhood import Neighbourhood
from kgvqa.graph.relations import relation_key
from kgvqa.retrieval.linking import Asked
from kgvqa.retrieval.settings import Retrieved
from kgvqa.text import match_form, words
from kgvqa.workspace.split import Question

DEPTHS = (1, 5, 10)
DEPTH = DEPTHS[-1]
COMMON_OPENINGS = 8

Triple = tuple[str, str, str]


@dataclass(frozen=True)
class Outcome:
    question: Question
    retrieved: Retrieved
    answer_rank: int | None  # Of the first fact that gives an answer, from 1.
    fact_rank: int | None  # Of the first supporting fact.
    answer_in_pool: bool
    fact_in_pool: bool
    answered_from: str | None  # What the linked end of that first fact is: "explicit", "implicit" or "phrase".

    @property
    def is_miss(self) -> bool:
        return not (self.fact_rank if self.question.supporting else self.answer_rank)


@dataclass(frozen=True)
class Recall:
    """At depth 10. Percentages, as all here are."""

    questions: int
    answer_recall: float
    fact_recall: float | None


@dataclass(frozen=True)
class RelationUse:
    retrieved: float  # Its share of all retrieved facts.
    answers: int  # The questions whose first answering fact has it.
    supporting: int  # The questions whose supporting fact has it,
    fact_recall: float | None  # and how many of those were found.


@dataclass(frozen=True)
class LabelCoverage:
    distinct: int
    linked: int
    occurrences_linked: float | None
    unlinked: dict[str, int]  # By the number of images, the most frequent first.


@dataclass(frozen=True)
class Quality:
    questions: int
    answer_recall: dict[str, float]
    fact_recall: dict[str, float] | None  # None if the split has no supporting facts.
    answer_mrr: float
    fact_mrr: float | None
    answer_ceiling: float
    fact_ceiling: float | None
    without_facts: int  # Questions that got none.
    labels: LabelCoverage
    answered_from: dict[str, int]
    by_objects: dict[str, Recall]
    by_question_type: dict[str, Recall]
    by_relation: dict[str, RelationUse]


def _percent(values: Iterable[float]) -> float:
    return round(100 * fmean(values), 2)


class Judge:
    """`near` holds the facts around all that the questions and their photos mention."""

    def __init__(self, near: Neighbourhood) -> None:
        self._near = near
        self._spellings = defaultdict(list)
        for concept in near.concepts:
            self._spellings[match_form(concept)].append(concept)

    def outcome(
        self, question: Question, asked: Asked, retrieved: Retrieved, relations: Sequence[str] | None
    ) -> Outcome:
        """`relations` are those that the retriever follows."""
        answers, linked = set(map(match_form, question.answers)), set(asked.mentions.names)
        supporting = {(head, relation_key(relation), tail) for head, relation, tail in question.supporting or []}

        def linked_end(triple: Triple) -> str | None:
            """The other end, if the fact gives an answer. Two spellings of the answer do not vouch for each other."""
            head, _, tail = triple
            for start, end in ((head, tail), (tail, head)):
                if start in linked and match_form(end) in answers and match_form(start) != match_form(end):
                    return start
            return None

        def supports(triple: Triple) -> bool:
            return (triple[0], relation_key(triple[1]), triple[2]) in supporting

        triples = [fact.triple for fact in retrieved.facts[:DEPTH]]
        starts = {*retrieved.explicit, *retrieved.implicit, *retrieved.phrases}
        spellings = [concept for answer in answers for concept in self._spellings.get(answer, [])]
        start = next(filter(None, map(linked_end, triples)), None)
        kind = "explicit" if start in retrieved.explicit else "implicit" if start in retrieved.implicit else "phrase"
        return Outcome(
            question,
            retrieved,
            answer_rank=next((rank for rank, triple in enumerate(triples, 1) if linked_end(triple)), None),
            fact_rank=next((rank for rank, triple in enumerate(triples, 1) if supports(triple)), None),
            answer_in_pool=any(map(linked_end, self._pooled(spellings, linked, starts, relations))),
            fact_in_pool=any(
                supports(triple)
                for head, _, tail in supporting
                for triple in self._pooled([head], [tail], starts, relations)
            ),
            answered_from=kind if start else None,
        )

    def _pooled(
        self, ends: Iterable[str], other_ends: Iterable[str], starts: set[str], relations: Sequence[str] | None
    ) -> Iterable[Triple]:
        """Those of the retriever's candidates that join the two sets of concepts."""
        near, followed = self._near, relations and set(map(relation_key, relations))
        others = [near.ids[name] for name in other_ends if name in near.ids]
        for end in ends:
            if len(facts := near.about(end)):
                opposite = near.heads[facts] + near.tails[facts] - near.ids[end]
                for head, relation, tail in map(near.triple, facts[np.isin(opposite, others)]):
                    if (head in starts or tail in starts) and (not followed or relation_key(relation) in followed):
                        yield head, relation, tail


def summarise(outcomes: Sequence[Outcome], labels: LabelCoverage) -> Quality:
    has_facts = any(each.question.supporting for each in outcomes)
    answer_ranks, fact_ranks = [each.answer_rank for each in outcomes], [each.fact_rank for each in outcomes]

    def at_depths(ranks: list[int | None]) -> dict[str, float]:
        return {str(depth): _percent(0 < (rank or 0) <= depth for rank in ranks) for depth in DEPTHS}

    def mrr(ranks: list[int | None]) -> float:
        return _percent(1 / rank if rank else 0 for rank in ranks)

    def grouped(names: Iterable[str]) -> dict[str, Recall]:
        groups = defaultdict(list)
        for name, outcome in zip(names, outcomes, strict=True):
            groups[name].append(outcome)
        return {
            name: Recall(
                len(group),
                _percent(bool(each.answer_rank) for each in group),
                _percent(bool(each.fact_rank) for each in group) if has_facts else None,
            )
            for name, group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0]))
        }

    return Quality(
        questions=len(outcomes),
        answer_recall=at_depths(answer_ranks),
        fact_recall=at_depths(fact_ranks) if has_facts else None,
        answer_mrr=mrr(answer_ranks),
        fact_mrr=mrr(fact_ranks) if has_facts else None,
        answer_ceiling=_percent(each.answer_in_pool for each in outcomes),
        fact_ceiling=_percent(each.fact_in_pool for each in outcomes) if has_facts else None,
        without_facts=sum(not each.retrieved.facts for each in outcomes),
        labels=labels,
        answered_from={
            kind: sum(each.answered_from == kind for each in outcomes) for kind in ("explicit", "implicit", "phrase")
        },
        by_objects=grouped("explicit" if each.retrieved.explicit else "implicit only" for each in outcomes),
        by_question_type=grouped(_question_types([each.question for each in outcomes])),
        by_relation=_by_relation(outcomes),
    )


def _question_types(questions: Sequence[Question]) -> list[str]:
    """Where the data set has none, the first word."""
    openings = [" ".join(words(question.text)[:1]) for question in questions]
    common = dict(Counter(openings).most_common(COMMON_OPENINGS))
    return [
        question.question_type or (opening if opening in common else "other")
        for question, opening in zip(questions, openings, strict=True)
    ]


def _by_relation(outcomes: Sequence[Outcome]) -> dict[str, RelationUse]:
    retrieved = Counter(fact.relation for each in outcomes for fact in each.retrieved.facts[:DEPTH])
    answers = Counter(each.retrieved.facts[each.answer_rank - 1].relation for each in outcomes if each.answer_rank)
    spellings = {relation_key(relation): relation for relation in retrieved}
    found: dict[str, list[bool]] = {relation: [] for relation in retrieved}
    for each in outcomes:
        for _, relation, _ in (each.question.supporting or [])[:1]:
            found.setdefault(spellings.setdefault(relation_key(relation), relation), []).append(bool(each.fact_rank))
    return {
        relation: RelationUse(
            _percent([retrieved[relation] / max(retrieved.total(), 1)]),
            answers[relation],
            len(found[relation]),
            _percent(found[relation]) if found[relation] else None,
        )
        for relation in sorted(found, key=lambda name: (-len(found[name]), -retrieved[name], name))
    }


def label_coverage(labels_by_image: Iterable[Iterable[str]], linked: set[str]) -> LabelCoverage:
    images = Counter(label for labels in labels_by_image for label in labels)
    unlinked = {
        label: count
        for label, count in sorted(images.items(), key=lambda item: (-item[1], item[0]))
        if label not in linked
    }
    share = _percent([1 - sum(unlinked.values()) / images.total()]) if images else None
    return LabelCoverage(len(images), len(images) - len(unlinked), share, unlinked)
