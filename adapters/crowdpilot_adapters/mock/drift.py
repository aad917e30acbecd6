"""A crowd that changes: by chance, by the hour, with pay, and down a long page.

It moves two things. Turnout is the chance that a worker who comes will take a posting. Care is the
chance that they try at a question rather than guess.
"""

import math
from random import Random
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from crowdpilot import sdk

_Share = Annotated[float, Field(ge=0, le=1)]
_DAY_SECONDS = 86400


class Drift(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The care and the turnout that are lost at the bottom of their random walks.
    care_wander: _Share = 0
    turnout_wander: _Share = 0
    #: Each walk moves, half the time, by this share of its range, once in this long.
    step: _Share = 0.1
    every: Annotated[sdk.Duration, Field(ge=60)] = 3600
    #: Markets with one crowd seed drift alike unless this differs.
    walk: int = 0
    #: What is lost twelve hours away from the best hour, in UTC.
    care_at_night: _Share = 0
    turnout_at_night: _Share = 0
    best_hour: Annotated[float, Field(ge=0, lt=24)] = 12
    #: The pay for a hundred questions that half the crowd accepts. Without it, pay does nothing.
    going_rate: Annotated[sdk.Money, Field(gt=0)] | None = None
    #: The odds of accepting go as pay to this power.
    elasticity: Annotated[float, Field(ge=0, le=20)] = 2
    #: The care that is lost at pay which nobody accepts.
    care_for_pay: _Share = 0.1
    #: The share of their care that a worker loses with each question of a page.
    tiring: _Share = 0


class Walk:
    """A lazy random walk from 0 to 1, reflected at both."""

    def __init__(self, seed: str, step: float) -> None:
        self._rng, self._step = Random(seed), step
        self._path = [self._rng.random()]

    def after(self, steps: int) -> float:
        while len(self._path) <= steps:
            moved = abs(self._path[-1] + self._step * self._rng.choice((-1, 0, 0, 1)))
            self._path.append(min(moved, 2 - moved))
        return self._path[steps]


class Mood:
    def __init__(self, drift: Drift, seed: int, started_at: float) -> None:
        self._drift, self._started_at = drift, started_at
        self._care = Walk(f"care {seed} {drift.walk}", drift.step)
        self._turnout = Walk(f"turnout {seed} {drift.walk}", drift.step)

    def turnout(self, at: float, cents_per_question: float) -> float:
        drift = self._drift
        level = self._level(at, self._turnout, drift.turnout_wander, drift.turnout_at_night)
        return level * self._acceptance(cents_per_question)

    def care(self, at: float, cents_per_question: float, position: int) -> float:
        drift = self._drift
        level = self._level(at, self._care, drift.care_wander, drift.care_at_night)
        grudge = drift.care_for_pay * (1 - self._acceptance(cents_per_question))
        return level * (1 - grudge) * (1 - drift.tiring) ** position

    def _level(self, at: float, walk: Walk, wander: float, at_night: float) -> float:
        steps = max(int(round(at - self._started_at) // self._drift.every), 0)
        night = math.sin(math.pi * (at / _DAY_SECONDS - self._drift.best_hour / 24)) ** 2
        return (1 - wander * walk.after(steps)) * (1 - at_night * night)

    def _acceptance(self, cents_per_question: float) -> float:
        if self._drift.going_rate is None:
            return 1.0
        odds = math.pow(100 * cents_per_question / self._drift.going_rate, self._drift.elasticity)
        return odds / (1 + odds)
