"""The ballot POMDP of Dai, Mausam and Weld (2010), solved exactly by backward induction.

A question has a hidden truth and a hidden difficulty d, and a vote is right with probability
(1 + (1 - d)^g) / 2. Workers are taken to be alike, so the belief depends only on the two vote
counts. With more than two options, the ballot is the leader against the runner-up.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from pydantic import Field

from crowdpilot.sdk import FloatArray, IntArray, Review, Ruling, Sheet
from crowdpilot_plugins.controllers.worth import PRICES, WorthController, break_even_price

DIFFICULTIES = np.linspace(0, 1, 11)
_ERRORS = np.geomspace(1 / 8, 8, 25)


@dataclass(frozen=True)
class Solution:
    """Indexed by price, votes for one side and votes for the other; in wrong answers."""

    loss: FloatArray
    #: How much less is lost by asking again than by submitting now.
    advantage: FloatArray


def _joint(error: float, first: IntArray, second: IntArray) -> FloatArray:
    """The chance that the first side is true and one given sequence has these counts."""
    right = (1 + (1 - DIFFICULTIES) ** error) / 2
    chances: FloatArray = (right ** first[..., None] * (1 - right) ** second[..., None]).mean(-1)
    return chances / 2


def solve(error: float, horizon: int, prices: FloatArray) -> Solution:
    counts = np.arange(horizon + 1)
    joint = _joint(error, counts[:, None], counts[None, :])
    chance = joint + joint.T
    stop_loss = np.minimum(joint, joint.T) / chance
    loss = np.repeat(stop_loss[None], len(prices), axis=0)
    advantage = np.zeros_like(loss)
    for votes in reversed(range(horizon)):
        yes = np.arange(votes + 1)
        no = votes - yes
        next_is_yes = chance[yes + 1, no] / chance[yes, no]
        ahead = next_is_yes * loss[:, yes + 1, no] + (1 - next_is_yes) * loss[:, yes, no + 1]
        advantage[:, yes, no] = stop_loss[yes, no] - prices[:, None] - ahead
        loss[:, yes, no] -= np.maximum(advantage[:, yes, no], 0)
    return Solution(loss, advantage)


def fit_error(first: IntArray, second: IntArray) -> float:
    """The likeliest g for these ballots, leaning to 1 while they are few."""
    pairs, repeats = np.unique(np.stack([first, second]).clip(max=500), axis=1, return_counts=True)
    scores = [
        repeats @ np.log(_joint(error, *pairs) + _joint(error, *pairs[::-1]) + 1e-300)
        - 2 * np.log(error) ** 2
        for error in _ERRORS
    ]
    return float(_ERRORS[np.argmax(scores)])


@lru_cache(maxsize=64)
def _value_table(error: float, horizon: int) -> FloatArray:
    return break_even_price(solve(error, horizon, PRICES).advantage)


def _ballot(sheet: Sheet) -> tuple[IntArray, IntArray]:
    counts = np.sort(np.pad(sheet.evidence.vote_counts, [(0, 0), (2, 0)]), axis=1)
    return counts[:, -1], counts[:, -2]


class BallotPomdp(WorthController):
    #: The crowd's g, where lower is better. By default it is fitted to the votes.
    error: float | None = Field(default=None, gt=0)

    def decide(self, review: Review) -> Ruling:
        errors = dict(review.state) if isinstance(review.state, dict) else {}
        if review.is_whole:
            errors = {sheet.template: fit_error(*_ballot(sheet)) for sheet in review.sheets}
        return replace(super().decide(replace(review, state=errors)), state=errors)

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        fitted = review.state.get(sheet.template) if isinstance(review.state, dict) else None
        table = _value_table(self.error or (fitted if isinstance(fitted, float) else 1.0), horizon)
        leader, runner_up = _ballot(sheet)
        values: FloatArray = table[leader.clip(max=horizon), runner_up.clip(max=horizon)]
        return values
