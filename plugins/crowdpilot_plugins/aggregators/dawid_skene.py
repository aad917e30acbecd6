"""Dawid and Skene (1979), smoothed toward each worker's single accuracy.

Only the columns of a confusion matrix that its worker has used are stored, so memory follows
the responses, not workers × classes².
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    VotingModel,
    cross_checked,
    incidence,
    softmax,
    with_gold,
)
from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote

_TINY = 1e-300


class DawidSkene(VotingAggregator):
    #: Each row of a worker's matrix starts with this many imagined responses. Zero is the paper.
    smoothing: float = Field(default=10, ge=0)
    iterations: int = Field(default=50, ge=1)
    #: Stop once beliefs move by less than this on average.
    tolerance: float = Field(default=1e-4, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        coin = WeightedVote(correlation=0, doubt=0)
        one_accuracy = coin.fit(evidence, last, rng)
        if self.smoothing:
            beliefs = np.asarray(coin.model(one_accuracy).infer(evidence).probabilities)
        else:
            beliefs = evidence.vote_counts / np.maximum(evidence.response_counts, 1)[:, None]

        used, column_of = np.unique(
            evidence.workers * classes + evidence.labels, return_inverse=True
        )
        votes = incidence(evidence.rows, column_of, (len(evidence.questions), len(used)))
        owners = incidence(used // classes, np.arange(len(used)), (size, len(used)))
        checked = cross_checked(evidence).astype(np.float64)
        parameters: dict[str, NDArray[Any]] = {**one_accuracy, "used": used}
        for _ in range(self.iterations):
            parameters["counts"] = votes.T @ (beliefs * checked[:, None])
            parameters["totals"] = owners @ parameters["counts"]
            shares = checked @ beliefs + self.smoothing + _TINY
            parameters["prior"] = shares / shares.sum()
            model = ConfusionModel(self, parameters)
            scores = model.log_prior(classes) + votes @ model.log_columns(used)
            before, beliefs = beliefs, with_gold(softmax(scores), evidence)
            if np.abs(beliefs - before).sum() <= self.tolerance * checked.sum():
                break
        return parameters

    def model(self, parameters: Parameters) -> Model:
        return ConfusionModel(self, parameters)


class ConfusionModel(VotingModel):
    def __init__(self, options: DawidSkene, parameters: Parameters) -> None:
        super().__init__(options, parameters)
        self._smoothing = options.smoothing
        self._classes = int(parameters["classes"])

    def log_prior(self, classes: int) -> FloatArray:
        return np.log(self.parameters["prior"])

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        codes = self.rows_of(evidence.workers) * self._classes + evidence.labels
        used, column_of = np.unique(codes, return_inverse=True)
        votes = incidence(evidence.rows, column_of, (len(evidence.questions), len(used)))
        return np.asarray(votes @ self.log_columns(used))

    def log_columns(self, codes: IntArray) -> FloatArray:
        """For each code (worker × classes + label), the log chance of that label by truth."""
        workers, labels = np.divmod(codes, self._classes)
        accuracy, stored = self.accuracy[workers, None], self.parameters["used"]
        on_diagonal = labels[:, None] == np.arange(self._classes)
        counts = self._smoothing * np.where(
            on_diagonal, accuracy, (1 - accuracy) / max(self._classes - 1, 1)
        )
        at = np.searchsorted(stored, codes)
        found = np.append(stored, -1)[at] == codes
        counts[found] += self.parameters["counts"][at[found]]
        totals = self.parameters["totals"][workers] + self._smoothing
        columns: FloatArray = np.log(counts + _TINY) - np.log(totals + self._classes * _TINY)
        return columns

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = len(self.accuracy) - 1 if worker is None else self.rows_of(np.array(worker))
        return np.exp(self.log_columns(row * self._classes + np.arange(self._classes))).T
