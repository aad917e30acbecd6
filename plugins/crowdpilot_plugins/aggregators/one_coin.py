"""Dawid and Skene's model with one accuracy for each worker (Zhang et al., 2014)."""

import numpy as np
from pydantic import Field

from crowdpilot.sdk import Evidence, FloatArray
from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote


class OneCoin(WeightedVote):
    """Unlike `weighted-vote`, it shares nothing among workers, and turns a liar's votes around."""

    #: Imagined responses for each worker, seven in ten of them right. Near zero is the paper.
    smoothing: float = Field(default=2, gt=0)

    def _accuracy(
        self, right: FloatArray, counts: FloatArray, evidence: Evidence, first_guess: float
    ) -> FloatArray:
        return np.clip((right + 0.7 * self.smoothing) / (counts + self.smoothing), 1e-9, 1 - 1e-9)
