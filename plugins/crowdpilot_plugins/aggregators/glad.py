"""GLAD (Whitehill et al. 2009): each worker's ability against each question's ease.

A worker of ability A is right on a question of ease B with odds exp(A × B) to K - 1. That is the
paper's sigmoid for two classes, and keeps A = 0 a guesser for K of them. Ease is summed out on a
grid, not fitted: a few votes cannot pin it down, and a question then needs no stored parameter.
How common each ease is, is learned: where questions are alike, the paper's wide prior would give
the best workers too much weight.
"""

import numpy as np
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from crowdpilot.sdk import Evidence, FloatArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    VotingModel,
    coin_confusion,
    incidence,
    weighted_votes,
)

# The paper's priors: ability and log ease are both N(1, 1).
_USUAL_ABILITY = 1.0
_DEVIATIONS = np.linspace(-2.25, 2.25, 7)
EASES = np.exp(1 + _DEVIATIONS)
_LOG_USUAL_SHARES = log_softmax(-(_DEVIATIONS**2) / 2)
#: Imagined questions of each ease, so that a few real ones do not overturn the paper's prior.
IMAGINED_QUESTIONS = 50 * np.exp(_LOG_USUAL_SHARES)


class Glad(VotingAggregator):
    """GLAD (Whitehill et al. 2009), with the likeliest abilities found by L-BFGS."""

    iterations: int = Field(default=100, ge=1)
    #: Stop once the log posterior gains less than this share of itself.
    tolerance: float = Field(default=1e-6, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        posterior, classes = Posterior(evidence), len(evidence.classes)
        responses = np.bincount(evidence.workers, minlength=evidence.worker_count + 1)
        start = np.append(np.full(len(responses), _USUAL_ABILITY), _LOG_USUAL_SHARES)
        # Curvature grows with the data behind a parameter. Evening it out saves most of the steps.
        questions = IMAGINED_QUESTIONS + np.exp(_LOG_USUAL_SHARES) * len(evidence.questions) / 4
        scale = np.sqrt(np.append(1 + responses, questions))

        def loss(scaled: FloatArray) -> tuple[float, FloatArray]:
            value, gradient = posterior.at(scaled / scale)
            return -value, -gradient / scale

        found = minimize(
            loss,
            start * scale,
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": self.iterations, "ftol": self.tolerance},
        )
        ability, log_shares = _split(found.x / scale)
        # Ease and ability trade off, so the prior's ability says little about this crowd.
        ability[-1] = np.median(ability)
        accuracy = _chances_right(ability, classes) @ np.exp(log_shares)
        return {
            "ability": ability,
            "log_shares": log_shares,
            "accuracy": accuracy,
            "classes": np.array(classes),
        }

    def model(self, parameters: Parameters) -> Model:
        return GladModel(self, parameters)


class Posterior:
    """The log posterior of the abilities and the eases' shares, with truth and ease summed out.

    The classes that nobody chose for a question all score alike, so they are one candidate.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._classes = classes = len(evidence.classes)
        count, size = len(evidence.questions), evidence.worker_count + 1
        chosen = evidence.vote_counts > 0
        possible = np.ones_like(chosen)
        if evidence.gold is not None:
            possible = (evidence.gold[:, None] < 0) | (evidence.gold[:, None] == np.arange(classes))
        unchosen = (possible & ~chosen).sum(axis=1)
        kept = np.flatnonzero(np.column_stack([possible & chosen, unchosen > 0]))
        self._rows, labels = np.divmod(kept, classes + 1)
        self._log_sizes = np.log(np.where(labels == classes, unchosen[self._rows], 1))
        self._starts = np.flatnonzero(np.diff(self._rows, prepend=-1))
        backs = possible[evidence.rows, evidence.labels]
        backed = np.searchsorted(kept, (evidence.rows * (classes + 1) + evidence.labels)[backs])
        self._backers = incidence(backed, evidence.workers[backs], (len(kept), size))
        self._voters = incidence(evidence.rows, evidence.workers, (count, size))
        self._candidates = incidence(self._rows, np.arange(len(kept)), (count, len(kept)))

    def at(self, point: FloatArray) -> tuple[float, FloatArray]:
        """Its value, up to a constant, and its gradient."""
        ability, log_shares = _split(point)
        by_ease = log_shares - self._voters @ _log_normalisers(ability, self._classes)
        joint = np.outer(self._backers @ ability, EASES)
        joint += by_ease[self._rows] + self._log_sizes[:, None]
        top = np.maximum.reduceat(joint.ravel(), self._starts * len(EASES))
        joint -= top[self._rows, None]
        np.exp(joint, out=joint)
        eases = self._candidates @ joint
        totals = np.einsum("qe->q", eases)
        earned = self._backers.T @ (joint @ EASES / totals[self._rows])
        eases /= totals[:, None]
        met = self._voters.T @ eases
        expected = (met * _chances_right(ability, self._classes)) @ EASES
        surplus = ability - _USUAL_ABILITY
        value = top.sum() + np.log(totals).sum() - surplus @ surplus / 2
        value += IMAGINED_QUESTIONS @ log_shares
        tally = np.einsum("qe->e", eases) + IMAGINED_QUESTIONS
        gradient = np.append(earned - expected - surplus, tally - tally.sum() * np.exp(log_shares))
        return float(value), gradient


class GladModel(VotingModel):
    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        count, classes = len(evidence.questions), len(evidence.classes)
        present, voter = np.unique(self.rows_of(evidence.workers), return_inverse=True)
        ability = self.parameters["ability"][present]
        voters = incidence(evidence.rows, voter, (count, len(present)))
        by_ease = self.parameters["log_shares"] - voters @ _log_normalisers(ability, classes)
        support = weighted_votes(evidence, ability[voter])
        # With many classes most have no support, and one sum serves them all.
        scores = np.repeat(np.logaddexp.reduce(by_ease, axis=1)[:, None], classes, axis=1)
        rows, labels = np.nonzero(support)
        joint = by_ease[rows] + np.outer(support[rows, labels], EASES)
        scores[rows, labels] = np.logaddexp.reduce(joint, axis=1)
        return scores

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = -1 if worker is None else self.rows_of(np.array(worker))
        return coin_confusion(float(self.accuracy[row]), int(self.parameters["classes"]))


def _split(point: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The abilities, and then the log share of each ease."""
    return point[: -len(EASES)], log_softmax(point[-len(EASES) :])


def _chances_right(ability: FloatArray, classes: int) -> FloatArray:
    return np.asarray(expit(np.outer(ability, EASES) - np.log(max(classes - 1, 1))))


def _log_normalisers(ability: FloatArray, classes: int) -> FloatArray:
    return np.asarray(np.logaddexp(np.outer(ability, EASES), np.log(max(classes - 1, 1))))
