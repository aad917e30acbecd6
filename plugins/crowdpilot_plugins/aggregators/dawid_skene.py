"""Dawid and Skene (1979), smoothed toward each worker's single accuracy.

Only the columns of a confusion matrix that its worker has used are stored, so memory follows
the responses, not workers × classes².
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.votes import Votes
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    VotingModel,
    cross_checked,
    vote_weight,
    weighted_votes,
)
from crowdpilot_plugins.aggregators.weighted_vote import smoothed_accuracy

_TINY = 1e-300


class DawidSkene(VotingAggregator):
    #: Each row of a worker's matrix starts with this many imagined responses. Zero is the paper.
    smoothing: float = Field(default=10, ge=0)
    iterations: int = Field(default=50, ge=1)
    #: Stop once workers' expected right responses move by less than this share of all.
    tolerance: float = Field(default=1e-3, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        votes = Votes(evidence.select(cross_checked(evidence)), evidence.worker_count)
        beliefs: Iterable[FloatArray] = (
            block.shares(np.ones(len(votes.codes))) for block in votes.blocks
        )
        right, own_label = np.zeros(len(votes.codes)), (votes.labels, np.arange(len(votes.codes)))
        for _ in range(self.iterations):
            counts, shares = _count(votes, beliefs)
            before, right = right, counts[own_label]
            totals = np.array([votes.sum_by_worker(row) for row in counts]).reshape(
                -1, votes.worker_rows
            )
            shares += self.smoothing + _TINY
            parameters: dict[str, NDArray[Any]] = {
                "accuracy": smoothed_accuracy(
                    votes.sum_by_worker(right), totals.sum(axis=0), evidence, self.smoothing or 1
                ),
                "used": votes.codes,
                "counts": counts,
                "totals": totals,
                "prior": shares / shares.sum(),
            }
            if np.abs(right - before).sum() <= self.tolerance * votes.size:
                break
            beliefs = ConfusionModel(self, parameters).beliefs(votes)
        return parameters

    def model(self, parameters: Parameters) -> Model:
        return ConfusionModel(self, parameters)


def _count(votes: Votes, beliefs: Iterable[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """Expected responses by true class and column, and expected questions by class."""
    counts, shares = np.zeros((votes.classes, len(votes.codes))), np.zeros(votes.classes)
    for block, each in zip(votes.blocks, beliefs, strict=True):
        for row, of_class in zip(counts[1:], each[1:], strict=True):
            row += block.count_by_column(of_class)
        shares += each.sum(axis=1)
    # What is left over is the first class's, which halves the work when there are two.
    counts[:1] = np.maximum(votes.uses - counts.sum(axis=0), 0)
    return counts, shares


class ConfusionModel(VotingModel):
    def __init__(self, options: DawidSkene, parameters: Parameters) -> None:
        super().__init__(options, parameters)
        self._smoothing = options.smoothing
        self._classes = len(parameters["prior"])

    def log_prior(self, classes: int) -> FloatArray:
        return np.log(self.parameters["prior"]) if classes == self._classes else np.zeros(classes)

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        if len(evidence.classes) != self._classes:
            weights = vote_weight(self.skill(evidence.workers), len(evidence.classes))
            return weighted_votes(evidence, weights)
        scores = self._relative_scores(Votes(evidence, len(self.accuracy) - 1))
        return np.concatenate([np.empty((self._classes, 0)), *scores], axis=1).T

    def beliefs(self, votes: Votes) -> Iterator[FloatArray]:
        prior = self.log_prior(self._classes)[:, None]
        for block, scores in zip(votes.blocks, self._relative_scores(votes), strict=True):
            scores += prior
            yield block.beliefs(scores[None])[0]

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = len(self.accuracy) - 1 if worker is None else self.rows_of(np.array(worker))
        return np.exp(self._log_columns(row * self._classes + np.arange(self._classes)))

    def _relative_scores(self, votes: Votes) -> Iterator[FloatArray]:
        """Log likelihoods as (class, question), less the first class's."""
        columns = self._log_columns(votes.codes)
        columns[1:] -= columns[:1]
        for block in votes.blocks:
            scores = np.zeros((self._classes, block.shape[0]))
            scores[1:] = block.sum_by_question(columns[1:])
            yield scores

    def _log_columns(self, codes: IntArray) -> FloatArray:
        """For each truth, and each code (worker × classes + label), the log chance of the label."""
        workers, labels = np.divmod(codes, max(self._classes, 1))
        accuracy, stored = self.accuracy[workers], self.parameters["used"]
        at = np.searchsorted(stored, codes)
        found = np.append(stored, -1)[at] == codes
        at, wrong = at[found], (1 - accuracy) / max(self._classes - 1, 1)
        # A class at a time, as with many of them one more array like this is too much.
        columns = np.empty((self._classes, len(codes)))
        for truth, row in enumerate(columns):
            counts = self._smoothing * np.where(labels == truth, accuracy, wrong) + _TINY
            counts[found] += self.parameters["counts"][truth, at]
            totals = self.parameters["totals"][truth] + self._smoothing + self._classes * _TINY
            row[:] = np.log(counts) - np.log(totals)[workers]
        return columns
