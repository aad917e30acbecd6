"""Three bandits for arms that drift (Celis, Dasgupta and Rajan 2013)."""

import math
from collections.abc import Collection, Mapping
from statistics import fmean

import numpy as np
from pydantic import Field

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.policies.bandit import MEMORY, Bandit, Round, first_tries, only
from crowdpilot_plugins.policies.trials import Arm, scores_by_arm


class EpsilonGreedy(Bandit):
    """Plays the arm whose last few scores are best, and now and then any."""

    epsilon: float = Field(default=0.1, ge=0, le=1)
    window: int = Field(default=3, ge=1, le=MEMORY)

    def chances(self, turn: Round) -> FloatArray:
        if (untried := first_tries(turn)) is not None:
            return untried
        scores = scores_by_arm(turn.trials)
        means = {arm: fmean(scores[arm][-self.window :]) for arm in turn.arms if scores[arm]}
        explored = only(turn, dict.fromkeys(self.worth_exploring(turn, means), 1))
        return (1 - self.epsilon) * only(turn, means) + self.epsilon * explored

    def worth_exploring(self, turn: Round, means: Mapping[Arm, float]) -> Collection[Arm]:
        return turn.arms


class EpsilonSmart(EpsilonGreedy):
    """Explores only the arms that could have drifted to the top since they were last played."""

    epsilon: float = Field(default=0.3, ge=0, le=1)
    #: How far a score may move in one round. It moves as the root of the rounds.
    gamma: float = Field(default=0.04, ge=0)

    def worth_exploring(self, turn: Round, means: Mapping[Arm, float]) -> Collection[Arm]:
        rested = {each.arm: turn.number - each.round for each in turn.trials}
        best = max(means.values())
        return [
            arm for arm, it in means.items() if it + self.gamma * math.sqrt(rested[arm]) >= best
        ]


class Exp3(Bandit):
    """Exponential weights, which start afresh every so many rounds."""

    #: The share of the chance that is spread evenly, and the rate of learning.
    gamma: float = Field(default=0.4, gt=0, le=1)
    restart: int = Field(default=100, ge=1, le=MEMORY)

    def chances(self, turn: Round) -> FloatArray:
        began, count = turn.number - turn.number % self.restart, len(turn.arms)
        gains = dict.fromkeys(turn.arms, 0.0)
        for each in turn.trials:
            if each.round >= began and each.score is not None and each.arm in gains:
                gains[each.arm] += self.gamma * each.score / (each.chance * count)
        weights = np.exp(np.array(list(gains.values())) - max(gains.values()))
        chances: FloatArray = (1 - self.gamma) * weights / weights.sum() + self.gamma / count
        return chances
