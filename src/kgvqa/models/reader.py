"""How the reader weighs a vision-language model's own answer against those that facts propose.

As in the reasoner, an answer's odds are its plain odds times (1 + the sum of its facts' support).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar


@dataclass(frozen=True, kw_only=True)
class Balance:
    """From scripts/fit_reader.py, but 0.5 sharper: on coco-mini that halved the overruling, at no cost."""

    trust: float = 0.55  # In the model's log-probability.
    floor: float = -4.65  # A name that the model has never heard of is unlikely to it, but not impossible.
    sharpness: float = 1.8  # Of a fact's log-odds,
    offset: float = 2.6  # which this then raises.
    echo: float = -2.05  # For an answer that only repeats the question.
    other: float = -0.4  # That no candidate is right.


BALANCE = Balance()


class Support(Protocol):
    @property
    def log_odds(self) -> float: ...

    @property
    def stated(self) -> float: ...


SupportType = TypeVar("SupportType", bound=Support)


@dataclass(frozen=True)
class Candidate(Generic[SupportType]):
    answer: str
    log_probability: float  # By the model, from the photo and the question.
    support: list[SupportType]  # One for each fact that proposes it.
    echoes: bool = False


def weigh(candidates: Sequence[Candidate[SupportType]], balance: Balance = BALANCE) -> list[list[float]]:
    """Each candidate's probability, in parts: the plain one, then one for each fact."""
    odds = []
    for candidate in candidates:
        plain = math.exp(balance.trust * candidate.log_probability) + math.exp(balance.floor)
        plain *= math.exp(balance.echo * candidate.echoes)
        raised = (math.exp(balance.sharpness * each.log_odds + balance.offset) for each in candidate.support)
        odds.append([plain * factor for factor in (1, *raised)])
    total = sum(map(sum, odds)) + math.exp(balance.other)
    stated = [[0, *(each.stated for each in candidate.support)] for candidate in candidates]
    whole = 1 + sum(map(sum, stated))  # All of the above has odds of 1, beside those of what is stated.
    return [
        [(part / total + extra) / whole for part, extra in zip(*parts, strict=True)]
        for parts in zip(odds, stated, strict=True)
    ]


def confidences(candidates: Sequence[Candidate[SupportType]], balance: Balance = BALANCE) -> list[float]:
    return list(map(sum, weigh(candidates, balance)))
