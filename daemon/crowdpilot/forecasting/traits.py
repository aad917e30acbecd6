"""How well a crowd answers one question, as many equally likely draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr

from crowdpilot.forecasting.result import COVERAGE
from crowdpilot.sdk import FloatArray

DRAWS = 2000
#: The three crowds that are simulated, by their rank among the draws.
POOR, MIDDLING, GOOD = (1 - COVERAGE) / 2, 0.5, (1 + COVERAGE) / 2

_NEAR_RANK = 0.03
_RANKING_VOTES = 3


@dataclass(frozen=True)
class Traits:
    """The terms are the mock market's."""

    skill: FloatArray
    skill_concentration: FloatArray
    difficulty: FloatArray
    spammers: FloatArray
    #: The chance that a guess is right.
    luck: float
    #: How often each option is the right one, in proportion, if that is known.
    shares: tuple[float, ...] = ()

    def vote_accuracy(self, difficulty: FloatArray | None = None) -> FloatArray:
        knowing = (1 - self.spammers) * (
            1 - (self.difficulty if difficulty is None else difficulty)
        )
        return knowing * self.skill + (1 - knowing) * self.luck

    def at_rank(self, rank: float) -> dict[str, Any]:
        """The typical crowd among the draws that are better than this share of the others."""
        order = np.argsort(self._promise(), kind="stable")
        near = order[round((rank - _NEAR_RANK) * DRAWS) : round((rank + _NEAR_RANK) * DRAWS)]
        means = {
            name: float(getattr(self, name)[near].mean())
            for name in ("skill", "difficulty", "spammers")
        }
        weight = float(np.median(self.skill_concentration[near]))
        return {**means, "skill_concentration": weight, "shares": list(self.shares)}

    def _promise(self) -> FloatArray:
        """Roughly the accuracy of a few votes. Only the order that it gives is used."""
        quantiles = np.linspace(0.025, 0.975, 20)[:, None]
        right = self.vote_accuracy(quantiles ** (1 / self.difficulty.clip(min=1e-6) - 1))
        rival = (1 - right) * max(self.luck / (1 - self.luck), 0.3)
        lead = right - rival
        spread = np.sqrt((right + rival - lead**2).clip(min=1e-9) / _RANKING_VOTES)
        promise: FloatArray = ndtr(lead / spread).mean(axis=0)
        return promise


def shifted(share: float | FloatArray, log_factor: float | FloatArray) -> FloatArray:
    """With its odds multiplied, so that a share stays one, and nothing stays nothing."""
    return np.asarray(expit(logit(share) + log_factor), float)
