"""The words that a model reads and the answers that it can give."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import torch
from torch import Tensor

from kgvqa.errors import InputError
from kgvqa.text import match_form, words
from kgvqa.train.metrics import METRICS
from kgvqa.train.scoring import percent
from kgvqa.train.settings import Recipe
from kgvqa.train.vqa_accuracy import agreement, normalise_answer
from kgvqa.workspace.split import MIN_ANNOTATORS, Question

SPECIAL_WORDS = ["<padding>", "<unknown>"]
UNKNOWN = 1


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    answers: list[str]
    metric: str = "vqa"  # Its normaliser says which answers are one.

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self.words)}

    @cached_property
    def _answer_ids(self) -> dict[str, int]:
        return {_normaliser(self.metric)(answer): id_ for id_, answer in enumerate(self.answers)}

    def encode(self, text: str, limit: int | None = None) -> list[int]:
        return [self._word_ids.get(word, UNKNOWN) for word in words(text)[:limit]]

    def meanings(self, phrases: Sequence[str], word_vectors: Tensor) -> Tensor:
        return torch.stack([word_vectors[self.encode(phrase)].sum(0) for phrase in phrases])

    def unknown(self, texts: Iterable[str]) -> list[str]:
        return sorted({word for text in texts for word in words(text)} - self._word_ids.keys())

    def targets(self, question: Question) -> dict[int, float]:
        credits = _credits(question, self.metric).items()
        return {self._answer_ids[answer]: credit for answer, credit in credits if answer in self._answer_ids}

    def credit(self, question: Question, answer: str) -> float:
        """What any answer earns in training, known or not."""
        return _credits(question, self.metric).get(_normaliser(self.metric)(answer), 0.0)

    def ceiling(self, questions: Sequence[Question]) -> float:
        """The score of always giving the best of these answers."""
        spellings: dict[tuple[str, str], list[str]] = {}
        for metric in {question.metric for question in questions}:
            for answer in self.answers:
                spellings.setdefault((metric, _normaliser(metric)(answer)), []).append(answer)

        def best(question: Question) -> float:
            metric = question.metric
            near = (answer for form in _credits(question, metric) for answer in spellings.get((metric, form), []))
            return max((METRICS[metric](answer, question.answers) for answer in near), default=0)

        return percent([best(question) for question in questions if not question.difficult] or [0])


def answers_for(questions: Sequence[Question], recipe: Recipe) -> tuple[list[str], str]:
    """The answers to learn, and the metric that tells them apart."""
    metric = "match" if all(question.metric == "match" for question in questions) else "vqa"
    return choose_answers(questions, metric, recipe.max_answers, recipe.min_answer_credit), metric


def choose_answers(questions: Sequence[Question], metric: str, most: int, min_credit: float) -> list[str]:
    """Ranked by the credit that always giving them would earn.

    Each is spelled as annotators most often did, since the metric does not always normalise.
    """
    credit = _total_credit(questions, metric)
    ranked = sorted(credit, key=lambda answer: (-credit[answer], answer))[:most]
    spellings: dict[str, str] = {}
    for spelling, _ in Counter(map(str.strip, chain.from_iterable(each.answers for each in questions))).most_common():
        spellings.setdefault(_normaliser(metric)(spelling), spelling)
    answers = [spellings[answer] for answer in ranked if credit[answer] >= min_credit]
    if len(answers) < 2:
        raise InputError("The training questions have fewer than two usable answers. Add more questions.")
    return answers


def _normaliser(metric: str) -> Callable[[str], str]:
    return match_form if metric == "match" else normalise_answer


def _credits(question: Question, metric: str) -> dict[str, float]:
    return _credits_of(tuple(question.answers), metric)


@lru_cache(maxsize=1 << 20)
def _credits_of(answers: tuple[str, ...], metric: str) -> dict[str, float]:
    forms, few = list(map(_normaliser(metric), answers)), len(answers) < MIN_ANNOTATORS
    return {form: 1.0 if few else agreement(forms.count(form), len(forms)) for form in dict.fromkeys(forms) if form}


def _total_credit(questions: Iterable[Question], metric: str) -> dict[str, float]:
    total: dict[str, float] = defaultdict(float)
    for question in questions:
        for answer, credit in _credits(question, metric).items():
            total[answer] += credit
    return {answer: round(credit, 6) for answer, credit in total.items()}


def opening(question: Question) -> str:
    return " ".join(words(question.text)[:2])


def best_answers_by_opening(questions: Sequence[Question], metric: str = "vqa") -> dict[str, str]:
    """The baseline that sees no photo: the best answer for a question's first two words, or under "" for any."""
    groups = defaultdict(list, {"": list(questions)})
    for question in questions:
        groups[opening(question)].append(question)
    credits = {start: _total_credit(group, metric) for start, group in groups.items()}
    return {start: max(sorted(credit), key=credit.__getitem__) for start, credit in credits.items() if credit}
