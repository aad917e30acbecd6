"""The Bayesian weighted average (Li, Rubinstein and Cohn 2019, "Truth Inference at Scale").

For each class, a question's score is the mean of its votes as zeros and ones, weighted by each
worker's precision on that class. The paper stops at scores. To make chances of them, we multiply
by the voters' summed log odds, which gives Bayes' rule when the workers are alike.
"""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import (
    CoinModel,
    VotingAggregator,
    cross_checked,
    crowd_accuracy,
    incidence,
    softmax,
    vote_weight,
    weighted_votes,
    with_gold,
)

#: Keeps precisions finite in a crowd that never disagrees.
_LEAST_ERROR = 1e-3
#: Keeps the scores' order even where the voters seem no better than chance.
_LEAST_VOTE_WEIGHT = 0.05


class Bwa(VotingAggregator):
    """BWA (Li, Rubinstein and Cohn 2019), by EM, each class against the rest."""

    #: A worker starts as if they had given this many responses with the crowd's error (a_v).
    smoothing: float = Field(default=15, gt=0)
    #: The weight of a class's mean score in each question's average (lambda).
    shrinkage: float = Field(default=1, gt=0)
    iterations: int = Field(default=50, ge=1)
    #: Stop once no score moves by more than this.
    tolerance: float = Field(default=1e-3, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        checked = cross_checked(evidence)
        counted = checked[evidence.rows]
        voters = incidence(evidence.rows, evidence.workers, (len(checked), size))
        judged = voters.multiply(checked[:, None]).T.tocsr()
        responses = np.bincount(evidence.workers, counted, size)
        pairs = evidence.workers * classes + evidence.labels
        scores = evidence.vote_counts / np.maximum(evidence.response_counts, 1)[:, None]
        prior_error = self.smoothing * _crowd_error(scores, evidence.response_counts * checked)
        scores = with_gold(scores, evidence)
        for _ in range(self.iterations):
            # (vote - score)² is score² for every class, plus 1 - 2 × score for the chosen one.
            chosen = (1 - 2 * scores[evidence.rows, evidence.labels]) * counted
            errors = judged @ scores**2 + prior_error
            errors += np.bincount(pairs, chosen, size * classes).reshape(size, classes)
            precision = (self.smoothing + responses[:, None]) / errors
            mean = (checked @ scores + 1 / max(classes, 1)) / (checked.sum() + 1)
            before = scores
            scores = self.average(evidence, voters, evidence.workers, precision, mean)
            if np.abs(with_gold(scores, evidence) - before).max(initial=0) <= self.tolerance:
                break

        crowd = crowd_accuracy(evidence)
        scores *= _log_odds(evidence, np.full(len(counted), crowd))
        right = with_gold(softmax(scores), evidence)[evidence.rows, evidence.labels] * counted
        credit = np.bincount(evidence.workers, right, size) + self.smoothing * crowd
        accuracy = credit / (responses + self.smoothing)
        return {
            "precision": precision,
            "mean": mean,
            "accuracy": accuracy,
            "classes": np.array(classes),
        }

    def average(
        self,
        evidence: Evidence,
        voters: csr_array,
        workers: IntArray,
        precision: FloatArray,
        mean: FloatArray,
    ) -> FloatArray:
        """`workers` and the columns of `voters` number the rows of `precision`."""
        scores = weighted_votes(evidence, precision[workers, evidence.labels])
        scores += self.shrinkage * mean
        scores /= voters @ precision + self.shrinkage
        return scores

    def model(self, parameters: Parameters) -> Model:
        return BwaModel(self, parameters)


class BwaModel(CoinModel):
    _options: Bwa

    def scores(self, evidence: Evidence) -> FloatArray:
        workers, stored = self.rows_of(evidence.workers), self.parameters
        voters = incidence(evidence.rows, workers, (len(evidence.questions), len(self.accuracy)))
        return self._options.average(evidence, voters, workers, stored["precision"], stored["mean"])

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        return self.scores(evidence) * _log_odds(evidence, self.skill(evidence.workers))


def _crowd_error(shares: FloatArray, responses: IntArray) -> float:
    """The votes' variance about their shares. That understates error, so the paper scales it."""
    classes = max(shares.shape[1], 2)
    variance = responses @ np.einsum("qk,qk->q", shares, 1 - shares) / max(responses.sum(), 1)
    return max(float(variance), _LEAST_ERROR) / classes * 4 * (1 - 1 / classes)


def _log_odds(evidence: Evidence, accuracy: FloatArray) -> FloatArray:
    """A column of each question's summed vote weights, from each response's accuracy."""
    weights = np.maximum(vote_weight(accuracy, len(evidence.classes)), _LEAST_VOTE_WEIGHT)
    return np.bincount(evidence.rows, weights, len(evidence.questions)).astype(np.float64)[:, None]
