import numpy as np
from pydantic import Field

from crowdpilot.sdk import Evidence, FloatArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import (
    CoinModel,
    VotingAggregator,
    cross_checked,
    crowd_accuracy,
    softmax,
    vote_weight,
    weighted_votes,
    with_gold,
)

#: The first guess at the crowd's accuracy counts for this many well-known workers.
_GUESS_WEIGHT = 2


class WeightedVote(VotingAggregator):
    """Snow et al. (2008), with each worker's accuracy learned by EM."""

    #: A worker starts as if they had given this many responses at the crowd's accuracy.
    smoothing: float = Field(default=10, gt=0)
    iterations: int = Field(default=50, ge=1)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        first_guess = crowd_accuracy(evidence)
        accuracy: FloatArray = np.full(size, first_guess)
        # `last` is not used: a warm start keeps whatever error the first few votes led to.
        checked = cross_checked(evidence)
        counts = np.bincount(evidence.workers, checked[evidence.rows], size)
        trust = 1 / (counts + self.smoothing)
        for _ in range(self.iterations):
            weights = vote_weight(accuracy, classes)[evidence.workers]
            beliefs = with_gold(softmax(weighted_votes(evidence, weights)), evidence)
            right = beliefs[evidence.rows, evidence.labels] * checked[evidence.rows]
            before = accuracy
            credit = np.bincount(evidence.workers, right, size).astype(np.float64)
            # A mean over workers, not responses, so that a few busy spammers do not set it.
            crowd = (credit @ trust + _GUESS_WEIGHT * first_guess) / (
                counts @ trust + _GUESS_WEIGHT
            )
            accuracy = (credit + self.smoothing * crowd) * trust
            # With few votes, two busy guessers can make a good worker look like a liar.
            accuracy = np.maximum(accuracy, 1 / max(classes, 2))
            if np.abs(accuracy - before).max() < 1e-3:
                break
        return {"accuracy": accuracy, "classes": np.array(classes)}

    def model(self, parameters: Parameters) -> Model:
        return CoinModel(self, parameters)
