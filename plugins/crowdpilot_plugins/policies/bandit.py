"""What the learning policies share: the arms, the score, patience and the time of day.

They keep no state. Each plan is worked out afresh from the latest batches.
"""

import math
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import product, takewhile
from statistics import fmean, median
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from crowdpilot.sdk import Batch, Duration, FloatArray, Offer, Outlook, Plan, Table
from crowdpilot_plugins.policies.hours import better_time
from crowdpilot_plugins.policies.trials import (
    DAY_SECONDS,
    Arm,
    Trial,
    Weights,
    as_trials,
    note_of,
    part_of_day,
)
from crowdpilot_plugins.policies.waves import Waves

#: How many batches are read for a plan, which bounds its cost.
MEMORY = 200
#: Patience is so many usual delays, but at least this long. The second is for the first batches.
_DELAYS, _LEAST_PATIENCE_SECONDS, _FIRST_PATIENCE_SECONDS = 4, 900, 3600
_PARTS_TO_WAIT_FOR = 4
_LATEST_SCORES = 5


@dataclass(frozen=True)
class Round:
    """One choice."""

    arms: Sequence[Arm]
    #: The trials in this part of the day, oldest first, and those at any hour.
    trials: Sequence[Trial]
    all_trials: Sequence[Trial]
    now: float
    rng: np.random.Generator

    @property
    def number(self) -> int:
        return self.trials[-1].round + 1 if self.trials else 0


class Bandit(Waves):
    learns = True

    #: The multiples of each market's pay for a question, and the lengths of page, to choose among.
    pay: list[Annotated[float, Field(ge=0.1, le=10)]] = Field([1.0], min_length=1, max_length=8)
    page_sizes: list[Annotated[int, Field(ge=1)]] = Field([], max_length=8)
    weights: Weights = Weights()
    #: The parts of the day to tell apart, and the longest to hold work for a better one.
    day_parts: Annotated[int, Field(ge=1, le=24)] | None = None
    wait: Duration | None = None
    #: How long a batch's places stay on offer. By default a few times the usual delay.
    patience: Duration | None = None

    @model_validator(mode="after")
    def _has_hours_to_wait_for(self) -> Self:
        if self.wait and self.parts == 1:
            raise ValueError("'wait' needs hours to choose among; raise 'day_parts' or remove it")
        return self

    @property
    def parts(self) -> int:
        return self.day_parts or (_PARTS_TO_WAIT_FOR if self.wait else 1)

    @abstractmethod
    def chances(self, turn: Round) -> FloatArray:
        """How likely each arm is to be played."""

    def plan(self, outlook: Outlook) -> Plan:
        wave = super().plan(outlook)
        if wave.responses <= 0:
            return wave
        offers = self._offers(outlook)
        trials = as_trials(outlook.read_history(MEMORY), self.weights)
        if self.wait and (start := better_time(outlook, trials, self.parts, self.wait)):
            advice = f"Holding work until {_clock(start)} UTC, when the crowd has done better."
            return Plan(offer=next(iter(offers.values())), responses=0, advice=advice)
        part = part_of_day(outlook.now, self.parts)
        alike = [it for it in trials if part_of_day(it.batch.opened_at, self.parts) == part]
        turn = Round(list(offers), alike, trials, outlook.now, outlook.rng)
        chances = self.chances(turn)
        at = int(outlook.rng.choice(len(chances), p=chances))
        return Plan(
            offer=offers[turn.arms[at]],
            responses=wave.responses,
            note=note_of(turn.arms[at], turn.number, float(chances[at])),
            patience_seconds=self._patience(trials, len(offers)),
        )

    def _offers(self, outlook: Outlook) -> dict[Arm, Offer]:
        """The arms that differ once the floor is applied, and that the budget can still pay for."""
        distinct: dict[Offer, tuple[Arm, Offer]] = {}
        for market, usual in outlook.offers.items():
            sizes = self.page_sizes or [usual.page_size]
            for pay, size in product(self.pay, (min(it, usual.page_size) for it in sizes)):
                cents = math.ceil(round(usual.reward_cents * pay * size / usual.page_size, 6))
                offer = replace(usual, reward_cents=cents, page_size=size)
                distinct.setdefault(outlook.lift(offer), (Arm(market, pay, size), offer))
        left = math.inf if outlook.cents_left is None else outlook.cents_left
        affordable = [it for lifted, it in distinct.items() if outlook.quote(lifted) <= left]
        return dict(affordable or distinct.values())

    def _patience(self, trials: Sequence[Trial], arms: int) -> float:
        done = [each.batch for each in trials if each.score is not None]
        delays = [each.delay_seconds for each in done if each.filled]
        usual = _DELAYS * median(delays) if delays else _FIRST_PATIENCE_SECONDS
        # If no arm finds takers, the crowd is just slow. In the end a posting gets its lifetime.
        in_vain = len(list(takewhile(lambda each: not each.filled, reversed(done))))
        patience = self.patience or max(usual, _LEAST_PATIENCE_SECONDS)
        return math.ldexp(patience, max(in_vain - arms + 1, 0))

    def report(self, batches: Sequence[Batch]) -> list[Table]:
        cells = defaultdict[tuple[int, Arm], list[Trial]](list)
        for each in as_trials(batches, self.weights):
            cells[part_of_day(each.batch.opened_at, self.parts), each.arm].append(each)
        return [
            {"from_utc": _clock(part * DAY_SECONDS / self.parts), **arm._asdict(), **_summary(own)}
            for (part, arm), own in sorted(cells.items())
        ]


def only(turn: Round, values: Mapping[Arm, float]) -> FloatArray:
    """All the chance to the arms with the highest value."""
    ranked = np.array([values.get(arm, -math.inf) for arm in turn.arms])
    best: FloatArray = (ranked == ranked.max()).astype(np.float64)
    return best / float(best.sum())


def first_tries(turn: Round) -> FloatArray | None:
    """The least tried arms, until each has been tried and one has a score."""
    tries = Counter(each.arm for each in turn.trials)
    has_scores = any(it.score is not None and it.arm in turn.arms for it in turn.trials)
    if has_scores and all(tries[arm] for arm in turn.arms):
        return None
    return only(turn, {arm: -tries[arm] for arm in turn.arms})


def _clock(at: float) -> str:
    return f"{datetime.fromtimestamp(round(at), UTC):%H:%M}"


def _summary(trials: Sequence[Trial]) -> Table:
    batches = [each.batch for each in trials]
    scores = [each.score for each in trials if each.score is not None]
    responses, filled = sum(it.responses for it in batches), sum(it.filled for it in batches)
    checked = sum(it.checked for it in batches)
    correct = sum((it.accuracy or 0) * it.checked for it in batches)

    def ratio(total: float, count: float, digits: int) -> float | None:
        return round(total / count, digits) if count else None

    return {
        "batches": len(batches),
        "responses": responses,
        "accuracy": ratio(min(max(correct, 0), checked), checked, 3),
        "checked": round(checked),
        "cents_per_response": ratio(sum(it.cost_cents for it in batches), responses, 2),
        "delay_minutes": ratio(sum(it.waited_seconds for it in batches) / 60, filled, 1),
        "score": round(fmean(scores), 3) if scores else None,
        "latest_score": round(fmean(scores[-_LATEST_SCORES:]), 3) if scores else None,
    }
