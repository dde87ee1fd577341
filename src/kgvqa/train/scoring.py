"""Scores for a split's answers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from kgvqa.errors import InputError
from kgvqa.train.metrics import METRICS
from kgvqa.workspace.split import Question, Split

TOP = 3


@dataclass(frozen=True)
class Prediction:
    ranked: list[str]  # The best first; none if only a choice was made.
    choice: str | None = None


@dataclass(frozen=True)
class Score:
    """Percentages. One is None where the split or the predictions have nothing for it."""

    accuracy: float | None
    metric: str
    questions: int
    top_3: float | None
    multiple_choice: float | None
    by_question_type: dict[str, float]
    by_answer_type: dict[str, float]
    per_question: dict[str, float]


def percent(shares: Iterable[float]) -> float:
    return round(100 * fmean(shares), 2)


def accuracy(questions: Sequence[Question], answers: Sequence[str]) -> float:
    """Each question by its own metric, since training may mix splits."""
    pairs = zip(questions, answers, strict=True)
    return percent(METRICS[question.metric](answer, question.answers) for question, answer in pairs)


def require_answers(split: Split) -> None:
    if not all(question.answers for question in split.questions):
        raise InputError(
            f"Split {split.name!r} has no answers. Ingest it with its annotations, or use `kgvqa predict` on it."
        )


def score(split: Split, predictions: Sequence[Prediction]) -> Score:
    require_answers(split)
    metric = METRICS[split.metric]
    pairs = list(zip(split.questions, predictions, strict=True))
    direct = [(question, given.ranked) for question, given in pairs if given.ranked and not question.difficult]
    earned = [(question, metric(ranked[0], question.answers)) for question, ranked in direct]
    chosen = [
        _chose_right(each, given.choice) for each, given in pairs if each.correct_choice is not None and given.choice
    ]

    def by(kind: str) -> dict[str, float]:
        groups = defaultdict(list)
        for question, share in earned:
            groups[getattr(question, kind)].append(share)
        return {name: percent(groups[name]) for name in sorted(filter(None, groups))}

    top = None
    if split.metric == "match" and any(len(ranked) > 1 for _, ranked in direct):
        top = percent(max(metric(each, question.answers) for each in ranked[:TOP]) for question, ranked in direct)
    return Score(
        accuracy=percent(share for _, share in earned) if earned else None,
        metric=split.metric,
        questions=len(earned or chosen),
        top_3=top,
        multiple_choice=percent(chosen) if chosen else None,
        by_question_type=by("question_type"),
        by_answer_type=by("answer_type"),
        per_question={question.id: percent([share]) for question, share in earned},
    )


def _chose_right(question: Question, choice: str) -> bool:
    choices = question.choices or []
    if choice not in choices:
        raise InputError(f"{choice!r} is not among the choices of question {question.id}.")
    return question.correct_choice is not None and choices[question.correct_choice] == choice
