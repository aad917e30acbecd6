"""MACE (Hovy et al. 2013): a worker either knows the answer, or guesses by a habit of their own.

A vote raises only its own label, by 1 + knowing / (guessing × habit). So the model is a weighted
vote in which a worker's favourite guess counts for least.
"""

import numpy as np
from pydantic import Field
from scipy.special import digamma

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    VotingModel,
    cross_checked,
    softmax,
    weighted_votes,
    with_gold,
)


class Mace(VotingAggregator):
    """MACE (Hovy et al. 2013), by variational Bayes from one even start."""

    #: A worker starts as if they had known this many answers, and guessed as many.
    smoothing: float = Field(default=0.5, gt=0)
    #: A worker's habit starts with this many imagined guesses of each label.
    habit_smoothing: float = Field(default=10, gt=0)
    iterations: int = Field(default=50, ge=1)
    #: Stop once the chance that a response was known moves by less than this on average.
    tolerance: float = Field(default=1e-4, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        used, pair_of = np.unique(evidence.workers * classes + evidence.labels, return_inverse=True)
        owners, cells = used // classes, evidence.rows * classes + evidence.labels
        checked = cross_checked(evidence)[evidence.rows]
        given = np.bincount(pair_of, checked, len(used)).astype(np.float64)
        responses = np.bincount(owners, given, size).astype(np.float64)
        known = given / 2
        for _ in range(self.iterations):
            guessed = np.bincount(owners, given - known, size).astype(np.float64)
            odds = self.log_odds(responses - guessed, guessed, classes)[owners]
            odds -= digamma(given - known + self.habit_smoothing)
            weights = np.logaddexp(0, odds)
            beliefs = with_gold(softmax(weighted_votes(evidence, weights[pair_of])), evidence)
            right = np.bincount(pair_of, beliefs.take(cells) * checked, len(used)).astype(float)
            # A right response may still have been a lucky guess.
            before, known = known, right * np.exp(odds - weights)
            if np.abs(known - before).sum() <= self.tolerance * given.sum():
                break
        knew = np.bincount(owners, known, size)
        knowing = (knew + self.smoothing) / (responses + 2 * self.smoothing)
        return {
            "accuracy": knowing + (1 - knowing) / max(classes, 1),
            "knowing": knowing,
            "knew": knew,
            "guessed": responses - knew,
            "used": used,
            "guesses": given - known,
            "classes": np.array(classes),
        }

    def log_odds(self, knew: FloatArray, guessed: FloatArray, classes: int) -> FloatArray:
        """Of knowing against guessing some label, short of that label's own count."""
        odds = digamma(knew + self.smoothing) - digamma(guessed + self.smoothing)
        return np.asarray(odds + digamma(guessed + classes * self.habit_smoothing))

    def model(self, parameters: Parameters) -> Model:
        return MaceModel(self, parameters)


class MaceModel(VotingModel):
    def __init__(self, options: Mace, parameters: Parameters) -> None:
        super().__init__(options, parameters)
        self._smoothing, self._classes = options.habit_smoothing, int(parameters["classes"])
        self._odds = options.log_odds(parameters["knew"], parameters["guessed"], self._classes)

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        workers = self.rows_of(evidence.workers)
        guesses = self._guesses(workers * self._classes + evidence.labels)
        return weighted_votes(evidence, np.logaddexp(0, self._odds[workers] - digamma(guesses)))

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = len(self.accuracy) - 1 if worker is None else self.rows_of(np.array(worker))
        guesses = self._guesses(row * self._classes + np.arange(self._classes))
        knowing = float(self.parameters["knowing"][row])
        habit = guesses / guesses.sum()
        return np.asarray(knowing * np.eye(self._classes) + (1 - knowing) * habit)

    def _guesses(self, codes: IntArray) -> FloatArray:
        """The smoothed count of each code (worker × classes + label)."""
        at = np.searchsorted(self.parameters["used"], codes)
        found = np.append(self.parameters["used"], -1)[at] == codes
        return np.asarray(np.append(self.parameters["guesses"], 0)[at] * found + self._smoothing)
