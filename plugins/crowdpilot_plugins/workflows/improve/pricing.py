"""Turning a limit into a price: the one at which the items' plans, all told, spend what is left."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.workflows.improve.planner import BALLOTS, REVISIONS, Planner, Problem
from crowdpilot_plugins.workflows.improve.positions import Positions

#: In shares of an ideal text's worth. A revision and a ballot must gain this much, however much
#: is left to spend.
LEAST_GAIN = 0.002
#: Costs are tried on a ladder from there up to where nothing is worth buying.
_RUNG, _TOP_RUNG = 1.02, 350


def costs_within(
    problem: Problem,
    at: Positions,
    prices: FloatArray,
    left: float,
    least: FloatArray,
    guess: FloatArray,
) -> FloatArray:
    """What to charge in utility for a revision and a ballot, whose `prices` come out of `left`."""
    margins = problem.lattice.margins(at.pairs)

    def costs_at(rung: int) -> FloatArray:
        both = LEAST_GAIN * _RUNG**rung if rung else 0
        return np.asarray(np.maximum(least, both * prices / prices.sum()))

    @cache
    def spend(costs: tuple[float, float]) -> float:
        outlooks = Planner(problem, *costs).choose(margins, at.rooms, at.rounds_left).outlooks
        return float(outlooks[:, [REVISIONS, BALLOTS]].sum(0) @ prices)

    def spend_at(rung: int) -> float:
        return spend(tuple(costs_at(rung)))

    start = round(math.log(guess.sum() / LEAST_GAIN, _RUNG))
    rung = lowest_rung(lambda it: spend_at(it) <= left, start)
    # Items that stand alike all stop at one price. Then it is better to serve some than none.
    return costs_at(rung - 1 if rung and spend_at(rung) < left / 2 else rung)


def lowest_rung(fits: Callable[[int], bool], start: int) -> int:
    """Strides widen from `start`, since the answer seldom moves far and each trial is dear."""
    low, high, stride = -1, _TOP_RUNG, 2
    rung = min(max(start, 0), _TOP_RUNG - 1)
    while high - low > 1:
        if fits(rung):
            high, rung = rung, rung - stride
        else:
            low, rung = rung, rung + stride
        stride *= 3
        if not low < rung < high:
            rung = 0 if low < 0 else (low + high) // 2
    return high
