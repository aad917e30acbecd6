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
        checked = evidence.select(cross_checked(evidence))
        counts = np.bincount(checked.workers, minlength=size).astype(np.float64)
        for _ in range(self.iterations):
            weights = vote_weight(accuracy, classes)[checked.workers]
            beliefs = with_gold(softmax(weighted_votes(checked, weights)), checked)
            right = np.bincount(checked.workers, beliefs[checked.rows, checked.labels], size)
            before, accuracy = (
                accuracy,
                self._accuracy(right.astype(np.float64), counts, evidence, first_guess),
            )
            if np.abs(accuracy - before).max() < 1e-3:
                break
        return {"accuracy": accuracy, "classes": np.array(classes)}

    def model(self, parameters: Parameters) -> Model:
        return CoinModel(self, parameters)

    def _accuracy(
        self, right: FloatArray, counts: FloatArray, evidence: Evidence, first_guess: float
    ) -> FloatArray:
        return smoothed_accuracy(right, counts, evidence, self.smoothing, first_guess)


def smoothed_accuracy(
    right: FloatArray,
    counts: FloatArray,
    evidence: Evidence,
    smoothing: float,
    first_guess: float = 0.75,
) -> FloatArray:
    """Each worker's, drawn toward the crowd's. Both arrays end with a newcomer's zero."""
    if evidence.track_record is not None:
        earlier = np.vstack([evidence.track_record, [0, 0]])
        right, counts = right + earlier[:, 0], counts + earlier.sum(axis=1)
    trust = 1 / (counts + smoothing)
    # A mean over workers, not responses, so that a few busy spammers do not set it.
    crowd = (right @ trust + _GUESS_WEIGHT * first_guess) / (counts @ trust + _GUESS_WEIGHT)
    # With few votes, two busy guessers can make a good worker look like a liar.
    accuracy: FloatArray = np.maximum(
        (right + smoothing * crowd) * trust, 1 / max(len(evidence.classes), 2)
    )
    return accuracy
