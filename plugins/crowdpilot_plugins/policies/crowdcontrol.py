"""CrowdControl's two learners (Rajan, Bhattacharya, Celis, Chander, Dasgupta and Karanam 2013)."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.policies.bandit import Bandit, Round, first_tries, only
from crowdpilot_plugins.policies.trials import DAY_SECONDS, Arm, noise, scores_by_arm

#: Draws from each arm's belief, to tell how often it would win.
_DRAWS = 400
_MOST_TOSSES = 50
#: A score's prior standard deviation, and the correlation of two markets or of opposite hours.
_SPREAD, _ACROSS_MARKETS, _ACROSS_HOURS = 0.15, 0.2, 0.4


class Thompson(Bandit):
    """Plays each arm as often as it is likely to be the best, by a Beta belief about its score.

    A batch counts as successes in proportion to its score. The paper's success, beating earlier
    batches, gets rarer as the policy improves.
    """

    #: The rounds after which a batch counts half.
    half_life: float = Field(default=20, ge=1)
    #: Evidence counts this many times over. A campaign is too short to explore as theory would.
    boldness: float = Field(default=3, gt=0, le=100)

    def chances(self, turn: Round) -> FloatArray:
        if (untried := first_tries(turn)) is not None:
            return untried
        successes, failures = self.beliefs(turn)
        winners = turn.rng.beta(successes, failures, (_DRAWS, len(turn.arms))).argmax(axis=1)
        return np.bincount(winners, minlength=len(turn.arms)) / _DRAWS

    def beliefs(self, turn: Round) -> FloatArray:
        """Each arm's two Beta parameters, as rows."""
        # A batch is many responses, so it is worth as many coin tosses as would vary as little.
        tosses = self.boldness * min(max(0.25 / noise(turn.trials), 1), _MOST_TOSSES)
        beliefs, column = np.ones((2, len(turn.arms))), {arm: n for n, arm in enumerate(turn.arms)}
        for each in turn.trials:
            if each.score is not None and each.arm in column:
                weight = tosses * 0.5 ** ((turn.number - 1 - each.round) / self.half_life)
                beliefs[:, column[each.arm]] += weight * each.score, weight * (1 - each.score)
        return beliefs


class GpUcb(Bandit):
    """Plays the highest upper bound of a Gaussian process, so like arms and hours share trials."""

    #: The rounds over which an arm's score keeps half its correlation with itself.
    half_life: float = Field(default=200, ge=1)
    #: The bound's chance of failing, and the share of its theoretical beta that is used.
    delta: float = Field(default=0.1, gt=0, lt=1)
    exploration: float = Field(default=0.1, ge=0, le=100)

    def chances(self, turn: Round) -> FloatArray:
        if not scores_by_arm(turn.all_trials) and (untried := first_tries(turn)) is not None:
            return untried
        mean, deviation = self.posterior(turn)
        cells, rounds = len(turn.arms) * self.parts, len(turn.all_trials) + 1
        beta = 2 * math.log(cells * rounds**2 * math.pi**2 / (6 * self.delta))
        bounds = mean + math.sqrt(self.exploration * beta) * deviation
        return only(turn, dict(zip(turn.arms, bounds.tolist(), strict=True)))

    def posterior(self, turn: Round) -> tuple[FloatArray, FloatArray]:
        """The mean and standard deviation of each arm's score, now."""
        seen = [(n, it) for n, it in enumerate(turn.all_trials) if it.score is not None]
        scores = np.array([it.score for _, it in seen], np.float64)
        points = [(it.arm, it.batch.opened_at, n) for n, it in seen]
        points += [(arm, turn.now, len(turn.all_trials)) for arm in turn.arms]
        covariance, count, level = self.covariance(points), len(seen), fmean(scores)
        among = covariance[:count, :count] + noise(turn.all_trials) * np.eye(count)
        across = covariance[:count, count:]
        weights = np.linalg.solve(among, across)
        variance = np.diag(covariance)[count:] - (across * weights).sum(axis=0)
        return level + (scores - level) @ weights, np.sqrt(np.maximum(variance, 0))

    def covariance(self, points: Sequence[tuple[Arm, float, int]]) -> FloatArray:
        """Among points of an arm, a time and a round."""

        def gaps(values: ArrayLike) -> FloatArray:
            line = np.asarray(values, np.float64)
            return np.abs(line[:, None] - line)

        arms, times, rounds = zip(*points, strict=True)
        markets, pay, sizes = zip(*arms, strict=True)
        _, market = np.unique(markets, return_inverse=True)
        likeness = np.where(market[:, None] == market, 1, _ACROSS_MARKETS)
        # Doubling the pay or the page leaves a correlation of 0.6.
        likeness *= np.exp(-(np.hypot(gaps(np.log2(pay)), gaps(np.log2(sizes))) ** 2) / 2)
        likeness *= 0.5 ** (gaps(rounds) / self.half_life)
        if self.parts > 1:
            likeness *= _ACROSS_HOURS ** (np.sin(np.pi * gaps(times) / DAY_SECONDS) ** 2)
        return _SPREAD**2 * likeness
