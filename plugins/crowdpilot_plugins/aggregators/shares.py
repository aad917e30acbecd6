"""For questions of opinion, where disagreement is the finding and not an error."""

import numpy as np

from crowdpilot.sdk import Beliefs, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import CategoricalAggregator


class Shares(CategoricalAggregator):
    """An option's probability is the chance that one more person would choose it."""

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        others = evidence.response_counts[evidence.rows] - 1
        agreeing = evidence.vote_counts[evidence.rows, evidence.labels] - 1
        size, chance = evidence.worker_count + 1, 1 / max(len(evidence.classes), 1)
        agreed = np.bincount(evidence.workers, agreeing / np.maximum(others, 1), size)
        return {
            "agreement": (agreed + chance) / (np.bincount(evidence.workers, others > 0, size) + 1)
        }

    def model(self, parameters: Parameters) -> Model:
        return SharesModel(parameters["agreement"])


class SharesModel(Model):
    def __init__(self, agreement: FloatArray) -> None:
        self._agreement = agreement

    def infer(self, evidence: Evidence) -> Beliefs:
        # One imagined vote, spread evenly, keeps three of three from reading as everybody.
        votes = evidence.vote_counts + 1 / max(len(evidence.classes), 1)
        return Beliefs.from_probabilities(votes / (evidence.response_counts + 1)[:, None], evidence)

    def skill(self, workers: IntArray) -> FloatArray:
        """How often each agrees with the others, which says nothing of who is right."""
        return self._agreement[np.minimum(workers, len(self._agreement) - 1)]
