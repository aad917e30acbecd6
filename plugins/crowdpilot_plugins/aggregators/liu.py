"""Liu, Peng and Ihler (2012), "Variational inference for crowdsourcing".

Each worker has one accuracy with a Beta prior. The paper has two classes; with more, a wrong
response is any of the others alike.
"""

import numpy as np
from pydantic import Field
from scipy.special import digamma, expit, logit, roots_jacobi

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.messages import MessageModel, stored_messages
from crowdpilot_plugins.aggregators.one_kind import sums
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    cross_checked,
    incidence,
    softmax,
    vote_weight,
    weighted_votes,
    with_gold,
)

#: Gauss quadrature on n nodes is exact for polynomials of degree 2n - 1.
_NODES = 16
_EXACT_DEGREE = 2 * _NODES - 1
#: The share of an old message that is kept, so that loops do not oscillate.
_DAMPING = 0.3


class BetaAggregator(VotingAggregator):
    #: The prior on accuracy is Beta(prior_right, prior_wrong).
    prior_right: float = Field(default=2, ge=0.1, le=500)
    prior_wrong: float = Field(default=1, ge=0.1, le=500)
    iterations: int = Field(default=50, ge=1)
    #: Stop once no vote's weight moves by more than this.
    tolerance: float = Field(default=1e-3, ge=0)

    def model(self, parameters: Parameters) -> Model:
        return MessageModel(self, parameters)

    def _mean_accuracy(self, right: FloatArray, counts: FloatArray) -> FloatArray:
        return (self.prior_right + right) / (self.prior_right + self.prior_wrong + counts)


class MeanField(BetaAggregator):
    """One-accuracy EM in which a vote weighs the expected log odds of its worker being right."""

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        checked = cross_checked(evidence)[evidence.rows]
        counts, right = sums(evidence.workers, checked, size), np.zeros(size)
        weights = self._weights(right, right, classes)
        for _ in range(self.iterations if checked.any() else 0):
            scores = weighted_votes(evidence, weights[evidence.workers])
            beliefs = with_gold(softmax(scores), evidence)
            right = sums(evidence.workers, beliefs[evidence.rows, evidence.labels] * checked, size)
            before, weights = weights, self._weights(right, counts - right, classes)
            if np.abs(weights - before).max() <= self.tolerance:
                break
        accuracy = self._mean_accuracy(right, counts)
        return {"accuracy": accuracy, "classes": np.array(classes), "weights": weights}

    def _weights(self, right: FloatArray, wrong: FloatArray, classes: int) -> FloatArray:
        log_odds = digamma(self.prior_right + right) - digamma(self.prior_wrong + wrong)
        return np.asarray(log_odds + np.log(max(classes - 1, 1)))


class BeliefPropagation(BetaAggregator):
    """Sum-product messages, with each worker's accuracy integrated out.

    A message is the worker's mean accuracy given their other questions. The integrand is a
    polynomial of the worker's degree, so quadrature gives what the paper's symmetric polynomials
    do, in linear time. A busier worker's posterior is narrow, and is taken to be a Beta.
    """

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        workers, checked = evidence.workers, cross_checked(evidence)[evidence.rows]
        counts = sums(workers, checked, size)
        is_busy = counts > _EXACT_DEGREE
        few, many = checked & ~is_busy[workers], checked & is_busy[workers]
        accuracy = self._mean_accuracy(np.zeros(size), np.zeros(size))
        messages = vote_weight(accuracy, classes)[workers]
        for _ in range(self.iterations if checked.any() else 0):
            right = _support(evidence, messages)
            exact, exact_without = self._integrate(workers[few], right[few], size)
            near, near_without = self._approximate(workers[many], right[many], accuracy)
            accuracy = np.where(is_busy, near, exact)
            without = accuracy[workers]
            without[few], without[many] = exact_without, near_without
            step = vote_weight(without, classes) - messages
            messages += (1 - _DAMPING) * step
            if np.abs(step).max() <= self.tolerance:
                break
        return {
            "accuracy": accuracy,
            "classes": np.array(classes),
            "weights": vote_weight(accuracy, classes),
            **stored_messages(evidence, messages),
        }

    def _integrate(
        self, workers: IntArray, right: FloatArray, size: int
    ) -> tuple[FloatArray, FloatArray]:
        """Mean accuracies by worker, and by response with that response left out."""
        roots, masses = roots_jacobi(_NODES, self.prior_wrong - 1, self.prior_right - 1)
        nodes = (roots + 1) / 2
        factors = np.outer(right, 2 * nodes - 1) + (1 - nodes)
        owners = incidence(workers, np.arange(len(workers)), (size, len(workers)))
        posterior = softmax(np.log(masses) + owners @ np.log(factors))
        without = posterior[workers] / factors
        return posterior @ nodes, without @ nodes / np.einsum("rn->r", without)

    def _approximate(
        self, workers: IntArray, right: FloatArray, accuracy: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """As `_integrate`, by one step from `accuracy` toward its expected count of right votes."""
        agreeing = right * accuracy[workers]
        credit = agreeing / (agreeing + (1 - right) * (1 - accuracy[workers]))
        totals = sums(workers, credit, len(accuracy))
        counts = sums(workers, np.ones(len(workers)), len(accuracy))
        without = self._mean_accuracy(totals[workers] - credit, counts[workers] - 1)
        return self._mean_accuracy(totals, counts), without


def _support(evidence: Evidence, messages: FloatArray) -> FloatArray:
    """How far the other responses bear each one out: from 0 to 1, and a half if they are silent."""
    beliefs = with_gold(softmax(weighted_votes(evidence, messages)), evidence)
    others = logit(beliefs[evidence.rows, evidence.labels]) - messages
    return np.asarray(expit(others + np.log(max(len(evidence.classes) - 1, 1))))
