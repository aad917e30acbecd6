"""What can be told from how often each worker gives each label, before any model."""

import numpy as np

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.aggregators.votes import Votes

_STRETCH, _BIAS_WEIGHT = 1.4, 40


class Tastes:
    def __init__(self, votes: Votes) -> None:
        self._votes, self._uses = votes, np.zeros(len(votes.codes))
        # A question counts once, however many votes it drew.
        for block in votes.blocks:
            self._uses += block.count_by_column(1 / np.maximum(block.response_counts, 1))
        totals = votes.sum_by_worker(self._uses)[votes.workers]
        expected_others = totals * (1 - self._shares(np.ones(votes.worker_rows))[votes.labels])
        #: The most that each worker can know, if they favour one label more than the crowd does.
        self.variety = np.ones(votes.worker_rows)
        np.minimum.at(
            self.variety, votes.workers, (totals - self._uses + 5) / (expected_others + 5)
        )
        #: A worker in a rut has little say in what the classes are.
        self.say = np.minimum(2 * self.variety, 1)

    def class_shares(self, ability: FloatArray) -> FloatArray:
        """From the shares of all votes and those of the able.

        Noise draws votes toward even shares, so a clear imbalance is truly greater. A slight one
        in few questions is more likely the voters' bias.
        """
        logs = np.log(self._shares(self.say) + self._shares(self.say * np.sqrt(ability)))
        imbalance, by_bias = logs.var(), _BIAS_WEIGHT * len(logs) / (self._uses.sum() + 1)
        shares: FloatArray = np.exp(logs * _STRETCH * imbalance / (imbalance + by_bias))
        return shares / float(shares.sum())

    def _shares(self, weights: FloatArray) -> FloatArray:
        votes = self._votes
        counts = np.bincount(votes.labels, self._uses * weights[votes.workers], votes.classes) + 2
        return counts.astype(np.float64) / float(counts.sum())
