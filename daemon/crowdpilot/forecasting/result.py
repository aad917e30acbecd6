"""A forecast, as frozen values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

#: The share of outcomes that an interval is meant to hold, and its reach in standard deviations.
COVERAGE = 0.9
REACH = 1.645


class Interval(NamedTuple):
    low: float
    middle: float
    high: float

    @classmethod
    def of(cls, draws: ArrayLike) -> Self:
        tail = (1 - COVERAGE) / 2
        return cls(*np.quantile(np.asarray(draws, float), [tail, 0.5, 1 - tail]).tolist())


@dataclass(frozen=True)
class Row:
    """Where the campaign would stand after one amount of spending."""

    #: With fees, and with what it has spent already. None if it is unpaid.
    cost_cents: int | None
    #: Bought, so without earlier responses.
    responses: int
    #: For each question of an item, earlier responses included.
    votes_per_item: float
    #: The share of all questions that are answered rightly.
    accuracy: Interval
    #: From now.
    seconds: Interval
    #: This is what the file's limit buys, or all of it that would be spent.
    is_budget: bool = False
    #: This is where the controller would stop for the goal's sake.
    is_goal: bool = False

    @property
    def spend(self) -> int:
        """In cents, or in responses if it is unpaid."""
        return self.responses if self.cost_cents is None else self.cost_cents


@dataclass(frozen=True)
class Assumption:
    name: str
    value: Interval
    #: "stated", "default", "campaign file", "pilot" or "allowance".
    source: str
    #: Set if it is about only one of several questions.
    question: str | None = None


@dataclass(frozen=True)
class Target:
    """Spends are in the unit of `Row.spend`. None means that no spend is enough."""

    accuracy: float
    #: For the middle of the accuracy's interval, for its high end, and for its low end.
    spend: int | None
    least_spend: int | None
    safe_spend: int | None
    within_budget: bool
    #: The most that any row offers.
    best: Interval


@dataclass(frozen=True)
class Forecast:
    name: str
    items: int
    #: "cents", or "responses" if the campaign is unpaid.
    unit: str
    #: The most that the limits allow, in that unit.
    budget: int | None
    rows: Sequence[Row]
    target: Target | None
    #: Whether the crowd's accuracy was estimated from responses, and not assumed.
    from_pilot: bool
    assumptions: Sequence[Assumption]
    #: In sentences: what it rests on, what it comes to, and what to beware of.
    basis: str
    findings: Sequence[str]
    warnings: Sequence[str]
