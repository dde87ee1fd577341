"""Scores for a split's answers, and results files in the EvalAI format."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from kgvqa.errors import InputError
from kgvqa.files import read_json, write_json
from kgvqa.text import identifier
from kgvqa.train.vqa_accuracy import vqa_accuracy
from kgvqa.workspace.split import Question, Split


@dataclass(frozen=True)
class Score:
    """Percentages."""

    accuracy: float
    metric: str
    questions: int
    by_question_type: dict[str, float]
    by_answer_type: dict[str, float]
    per_question: dict[str, float]


def percent(shares: Iterable[float]) -> float:
    return round(100 * fmean(shares), 2)


def require_answers(split: Split) -> None:
    if not all(question.answers for question in split.questions):
        raise InputError(
            f"Split {split.name!r} has no answers. Ingest it with its annotations, or use `kgvqa predict` on it."
        )


def accuracies(questions: Sequence[Question], answers: Sequence[str]) -> list[float]:
    return [vqa_accuracy(answer, question.answers) for question, answer in zip(questions, answers, strict=True)]


def score(split: Split, answers: Sequence[str]) -> Score:
    require_answers(split)
    questions = split.questions
    shares = accuracies(questions, answers)

    def by(kinds: Iterable[str | None]) -> dict[str, float]:
        groups = defaultdict(list)
        for kind, share in zip(kinds, shares, strict=True):
            if kind:
                groups[kind].append(share)
        return {kind: percent(groups[kind]) for kind in sorted(groups)}

    return Score(
        accuracy=percent(shares),
        metric=split.metric,
        questions=len(questions),
        by_question_type=by(question.question_type for question in questions),
        by_answer_type=by(question.answer_type for question in questions),
        per_question={question.id: percent([share]) for question, share in zip(questions, shares, strict=True)},
    )


def write_results(path: Path, split: Split, answers: Sequence[str]) -> None:
    def as_given(id_: str) -> int | str:
        return int(id_) if id_.isdecimal() and str(int(id_)) == id_ else id_

    pairs = zip(split.questions, answers, strict=True)
    write_json(path, [{"question_id": as_given(question.id), "answer": answer} for question, answer in pairs])


def read_results(path: Path, split: Split) -> list[str]:
    """The answers in the split's order. As in the official script, the ids must be exactly the split's."""
    records = read_json(path)
    answers: dict[str, str] = {}
    for position, record in enumerate(records if isinstance(records, list) else [None], 1):
        fields = record if isinstance(record, dict) else {}
        id_ = identifier(fields.get("question_id"))
        if id_ is None or type(fields.get("answer")) not in (str, int):
            raise InputError(f'{path}, record {position}: expected a list of {{"question_id": 1, "answer": "yes"}}.')
        if id_ in answers:
            raise InputError(f"{path} answers question {id_} twice. Keep one answer.")
        answers[id_] = str(fields["answer"])
    ids = {question.id for question in split.questions}
    if ids != answers.keys():
        raise InputError(
            f"{path} must answer exactly the questions of {split.name}: {len(ids - answers.keys()):,} are "
            f"missing and {len(answers.keys() - ids):,} are not in it, such as {min(ids ^ answers.keys())}."
        )
    return [answers[question.id] for question in split.questions]
