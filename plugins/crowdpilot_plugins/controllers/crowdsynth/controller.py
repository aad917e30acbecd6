"""CrowdSynth (Kamar, Hacker and Horvitz, 2012): sampled plans, starting from a machine's belief.

The paper learns an answer model and a vote model. Here both are the aggregator's, which also
weighs the machine. With more than two options, the plan is for the leader against the rest.
"""

from functools import lru_cache, partial

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from crowdpilot.sdk import FloatArray, IntArray, Review, Sheet
from crowdpilot_plugins.controllers.crowdsynth import mc_voi
from crowdpilot_plugins.controllers.fitted import Fit, FittedController, fits_of
from crowdpilot_plugins.controllers.next_vote import (
    chances_of,
    confusion_of,
    ease_of,
    lasting_doubt,
    leader_rates,
)
from crowdpilot_plugins.controllers.vote_grid import value_each_once

#: Plans are made at whole steps of log-odds, so that questions and refits share them.
_BELIEF_STEP, _RATE_STEP = 0.4, 0.25
_MIDDLE_STEPS = 2
_SUREST = 8.0


def planned_value(log_odds: float, hit: float, false_alarm: float, depth: int, paths: int) -> float:
    """Of the next vote, if votes back a true answer at the rate `hit` and a false one otherwise."""
    per_yes, per_no = np.log(hit / false_alarm), np.log((1 - hit) / (1 - false_alarm))

    def truth_is_yes(yeses: IntArray, votes: int) -> FloatArray:
        yes = np.arange(votes + 1)
        by_node: FloatArray = expit(log_odds + yes * per_yes + (votes - yes) * per_no)
        return by_node[yeses]

    def next_is_yes(yeses: IntArray, votes: int) -> FloatArray:
        return false_alarm + (hit - false_alarm) * truth_is_yes(yeses, votes)

    return mc_voi.first_vote_value(mc_voi.sample_grid(next_is_yes, truth_is_yes, depth, paths))


@lru_cache(maxsize=100_000)
def _value_at_steps(paths: int, belief: int, middle: int, gap: int, depth: int) -> float:
    rates = expit(_RATE_STEP * (middle + np.array([gap, -gap]) / 2)).tolist()
    return planned_value(_BELIEF_STEP * belief, rates[0], rates[1], depth, paths)


def _in_steps(chances: FloatArray, step: float) -> FloatArray:
    steps: FloatArray = logit(chances.clip(expit(-_SUREST), expit(_SUREST))) / step
    return steps


class CrowdSynth(FittedController):
    #: How many paths of votes each plan samples.
    paths: int = Field(default=2000, ge=10, le=100_000)
    #: The most votes that a path holds. By default, as many as the question may still have.
    depth: int | None = Field(default=None, ge=1, le=50)

    def fit(self, sheet: Sheet, review: Review) -> Fit:
        return {"doubt": lasting_doubt(sheet)}

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        doubt = fits_of(review)[sheet.template]["doubt"]
        chances, confusion = chances_of(sheet, doubt), confusion_of(sheet)
        leader, ease = chances.argmax(axis=1), ease_of(sheet, doubt)
        guessed = (1 - ease) * confusion.mean(axis=0)[leader]
        hits, false_alarms = (
            _in_steps(ease * it[leader] + guessed, _RATE_STEP) for it in leader_rates(confusion)
        )
        # Their gap matters far more than where it lies, so that is rounded more coarsely.
        gap = (hits - false_alarms).round().astype(np.int64)
        middle = (hits + false_alarms) / (2 * _MIDDLE_STEPS)
        # A leader that is under evens is as doubtful as one at evens.
        below, share = np.divmod(_in_steps(chances.max(axis=1).clip(min=0.5), _BELIEF_STEP), 1)
        lower, upper = (
            value_each_once(
                partial(_value_at_steps, self.paths),
                below.astype(np.int64) + step,
                middle.round().astype(np.int64) * _MIDDLE_STEPS,
                gap,
                self._depths(sheet, horizon),
            )
            for step in (0, 1)
        )
        values: FloatArray = lower + share * (upper - lower)
        return values

    def _depths(self, sheet: Sheet, horizon: int) -> IntArray:
        return np.minimum(mc_voi.planning_depth(horizon - sheet.responses), self.depth or horizon)
