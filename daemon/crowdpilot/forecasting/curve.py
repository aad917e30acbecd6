"""From three runs, on a poor, a middling and a good crowd, to rows with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from crowdpilot import sdk
from crowdpilot.forecasting.crowd import Crowd
from crowdpilot.forecasting.duration import Clock
from crowdpilot.forecasting.plan import Plan
from crowdpilot.forecasting.rehearsal import Stage
from crowdpilot.forecasting.result import REACH, Interval, Row, Target
from crowdpilot.forecasting.traits import DRAWS

#: In log-odds, how far full runs stray from their miniatures: on the mock, and on recorded people,
#: whose biases the simulated crowd lacks.
_DOUBT_OF_MOCK, _DOUBT_OF_PEOPLE = 0.12, 0.35


@dataclass(frozen=True)
class Runs:
    """Stages with the same limits. The first of each is before any spending."""

    poor: Sequence[Stage]
    middling: Sequence[Stage]
    good: Sequence[Stage]
    #: How many questions each had.
    questions: int


class Curve:
    """It is read by effort: new cents, or new responses if the campaign is unpaid."""

    def __init__(self, plan: Plan, crowd: Crowd, runs: Runs, rng: np.random.Generator) -> None:
        self._plan, self._crowd, self._runs = plan, crowd, runs
        self._clock = Clock(plan, crowd, rng)
        self._rank, self._noise = rng.normal(size=(2, DRAWS))

    def effort(self, stage: Stage) -> float:
        return stage.cents if self._plan.page_cents else stage.responses

    def effort_for(self, responses: float) -> float:
        stages = self._runs.middling
        efforts = list(map(self.effort, stages))
        return float(np.interp(responses, [each.responses for each in stages], efforts))

    def row(self, effort: float) -> Row:
        plan, middling = self._plan, self._runs.middling
        responses = self._read(middling, "responses", effort)
        cents = round(effort / plan.page_cents) * plan.page_cents if plan.page_cents else None
        return Row(
            cost_cents=None if cents is None else plan.spent_cents + cents,
            responses=plan.bought + round(responses),
            votes_per_item=(len(plan.held.votes) + responses) / plan.questions,
            accuracy=self._accuracy(effort),
            seconds=self._clock.seconds(self._read(middling, "pages", effort)),
        )

    def _read(self, stages: Sequence[Stage], name: str, effort: float) -> float:
        values = [getattr(each, name) for each in stages]
        if name == "right":
            # Before the first answer, there is no share of them that are right.
            values[0] = values[0] if stages[0].answered else values[1]
            values = _rising(values)
        return float(np.interp(effort, list(map(self.effort, stages)), values))

    def _accuracy(self, effort: float) -> Interval:
        runs, answered = self._runs, self._read(self._runs.middling, "answered", effort)
        # Even a flawless run leaves room for half a mistake.
        margin = 0.5 / runs.questions
        poor, middling, good = (
            logit(np.clip(self._read(each, "right", effort), margin, 1 - margin))
            for each in (runs.poor, runs.middling, runs.good)
        )
        # The outer runs also know something of the middle, and have luck of their own.
        middle = middling / 2 + (poor + good) / 4
        reach = np.where(self._rank < 0, middle - poor, good - middle).clip(min=0)
        right = expit(middle + self._rank * reach / REACH)
        # The luck of the simulated questions, over more than one run, and of the real ones.
        chance = 1 / (2 * runs.questions) + 1 / max(self._plan.questions * answered, 1)
        misfit = _DOUBT_OF_MOCK if self._plan.is_simulated else _DOUBT_OF_PEOPLE
        doubt = np.sqrt(chance / (expit(middle) * expit(-middle)) + misfit**2)
        right = expit(logit(right) + self._noise * min(doubt, 1.5))
        return Interval.of(answered * right * (1 - self._crowd.shared_mistakes))


def _rising(values: Sequence[float]) -> list[float]:
    """More votes do no harm, so a dip is the sample's luck, and is levelled."""
    upper, lower = np.maximum.accumulate(values), np.minimum.accumulate(values[::-1])[::-1]
    levelled: list[float] = ((upper + lower) / 2).tolist()
    return levelled


def marked(
    rows: Sequence[Row], row: Row, *, is_budget: bool = False, is_goal: bool = False
) -> list[Row]:
    """With `row` in its place, and without any unmarked row so near that it adds nothing."""
    same = next((each for each in rows if each.spend == row.spend), row)
    row = replace(same, is_budget=is_budget or same.is_budget, is_goal=is_goal or same.is_goal)
    others = [
        each
        for each in rows
        if each is not same
        and (
            each.is_budget
            or each.is_goal
            or each is rows[-1]
            or abs(each.spend - row.spend) > 0.04 * row.spend
        )
    ]
    return sorted([*others, row], key=lambda each: each.spend)


def reach_of(target: float, rows: Sequence[Row], budget: int | None) -> Target:
    spends = [each.spend for each in rows]
    safe, likely, least = (
        _first_reaching(target, spends, np.array(values))
        for values in zip(*(each.accuracy for each in rows), strict=True)
    )
    is_within = likely is not None and (budget is None or likely <= budget)
    best = max((each.accuracy for each in rows), key=lambda it: it.middle)
    return Target(target, likely, least, safe, is_within, best)


def _first_reaching(target: float, spends: Sequence[int], values: sdk.FloatArray) -> int | None:
    if values.max() < target:
        return None
    at = int(np.argmax(values >= target))
    near = slice(max(at - 1, 0), at + 1)
    # More figures than three would only look precise.
    return round(float(f"{np.interp(target, values[near], spends[near]):.3g}"))
