"""How the reader weighs a vision-language model's own answer against those that facts propose.

As in the reasoner, an answer's odds are its plain odds times (1 + the sum of its facts' support).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Balance:
    """From scripts/fit_reader.py."""

    trust: float = 0.4  # In the model's log-probability.
    floor: float = -4.0  # A name that the model has never heard of is unlikely to it, but not impossible.
    sharpness: float = 1.3  # Of a fact's log-odds,
    offset: float = 3.5  # which this then raises.
    other: float = -1.0  # That no candidate is right.


BALANCE = Balance()


@dataclass(frozen=True)
class Candidate:
    answer: str
    log_probability: float  # By the model, from the photo and the question.
    support: list[float] = field(default_factory=list)  # The log-odds of each fact that proposes it.


def shares(candidate: Candidate, balance: Balance = BALANCE) -> list[float]:
    """Each fact's part of the candidate's odds."""
    support = _support(candidate, balance)
    return [each / (1 + sum(support)) for each in support]


def confidences(candidates: Sequence[Candidate], balance: Balance = BALANCE) -> list[float]:
    odds = [
        (math.exp(balance.trust * each.log_probability) + math.exp(balance.floor)) * (1 + sum(_support(each, balance)))
        for each in candidates
    ]
    return [each / (sum(odds) + math.exp(balance.other)) for each in odds]


def _support(candidate: Candidate, balance: Balance) -> list[float]:
    return [math.exp(balance.sharpness * log_odds + balance.offset) for log_odds in candidate.support]
