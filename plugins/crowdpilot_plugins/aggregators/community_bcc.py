"""Community BCC (Venanzi et al. 2014): workers come in a few kinds, with like confusion matrices.

A worker with few responses borrows their community's matrix. Here a worker's rows are Dirichlet
about the community's, which EM can fit, where the paper adds Gaussian noise to scores. With more
than ten classes, a question teaches only about those it was voted into (or its gold).
"""

import numpy as np
from pydantic import Field
from scipy.special import digamma, gammaln

from crowdpilot.sdk import Evidence, FloatArray, Model, Parameters
from crowdpilot_plugins.aggregators.ebcc import CellModel, Shortlist
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    coin_confusion,
    incidence,
    softmax,
    vote_weight,
    weighted_votes,
)
from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote


class CommunityBcc(VotingAggregator):
    """Community BCC (Venanzi et al. 2014), by EM."""

    #: Spare communities grow alike or empty, so this need not be exact.
    communities: int = Field(default=4, ge=1, le=20)
    #: A community's row counts for this many responses per class in each member's own.
    strength: float = Field(default=5, gt=0, le=1e9)
    #: A community's row starts with this many responses per class at its first accuracy.
    smoothing: float = Field(default=2, gt=0)
    iterations: int = Field(default=50, ge=1)
    #: Stop once beliefs move by less than this on average.
    tolerance: float = Field(default=1e-4, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, shortlist = len(evidence.classes), Shortlist(evidence)
        accuracy = WeightedVote(iterations=10).fit(evidence, last, rng)["accuracy"]
        scores = weighted_votes(evidence, vote_weight(accuracy, classes)[evidence.workers])
        beliefs = shortlist.normalised(scores[shortlist.rows, shortlist.truths])
        crowd = Communities(self, shortlist, accuracy, classes)
        for _ in range(self.iterations):
            counts = shortlist.votes.T @ beliefs
            prior = (shortlist.by_truth @ beliefs + 1) / (shortlist.question_count + classes)
            crowd.learn(counts)
            scores = shortlist.votes @ np.log(crowd.chances(counts))
            before = beliefs
            beliefs = shortlist.normalised(scores + np.log(prior)[shortlist.truths])
            if np.abs(beliefs - before).sum() <= self.tolerance * shortlist.question_count:
                break
        return {
            "accuracy": crowd.accuracy(counts),
            "prior": prior,
            "membership": crowd.membership,
            "matrices": crowd.matrices,
            "cells": shortlist.cells,
            "counts": counts,
        }

    def model(self, parameters: Parameters) -> Model:
        return CommunityModel(self, parameters)


class Communities:
    """The `matrices` (truth, label, community) and each worker's `membership` during a fit."""

    def __init__(
        self, options: CommunityBcc, shortlist: Shortlist, accuracy: FloatArray, classes: int
    ) -> None:
        self._shortlist, self._strength = shortlist, options.strength * classes
        self._entries = shortlist.cell_truths * classes + shortlist.cell_labels
        cells = np.arange(len(shortlist.cells))
        self._by_worker = incidence(shortlist.cell_workers, cells, (len(accuracy), len(cells)))
        self._by_entry = incidence(self._entries, cells, (classes**2, len(cells)))
        self._is_seen = np.bincount(shortlist.cell_workers, minlength=len(accuracy)) > 0
        # Starting from levels of accuracy, not at random, keeps the rows' order from mattering.
        ranks = (np.arange(options.communities) + 0.5) / options.communities
        levels = np.quantile(accuracy, ranks)
        self.matrices = np.stack([coin_confusion(level, classes) for level in levels], axis=2)
        self._imagined = options.smoothing * classes * self.matrices
        self.membership = np.full((len(accuracy), len(levels)), 1 / len(levels))

    def learn(self, counts: FloatArray) -> None:
        """One step of EM on the cells' counts, with each worker's own matrix integrated out."""
        members = self.membership[self._is_seen].sum(axis=0) + 1
        rows = self._strength * self.matrices
        lent = self._by_cell(rows)
        own = lent + counts[:, None]
        # Every community's rows have the same total, so the totals' terms cancel.
        fits = self._by_worker @ (gammaln(own) - self._by_cell(gammaln(rows)))
        self.membership = softmax(fits + np.log(members))
        # Minka's fixed point: a busy worker's counts are mostly their own, so they weigh less.
        shared = lent * (digamma(own) - self._by_cell(digamma(rows)))
        pooled = self._by_entry @ (shared * self.membership.take(self._shortlist.cell_workers, 0))
        pooled = pooled.reshape(self.matrices.shape) + self._imagined
        self.matrices = pooled / pooled.sum(axis=1, keepdims=True)

    def chances(self, counts: FloatArray) -> FloatArray:
        """Of each cell, in its worker's own matrix."""
        cells = self._shortlist
        membership = self.membership.take(cells.cell_workers, axis=0)
        lent = self._strength * np.einsum("cm,cm->c", self._by_cell(self.matrices), membership)
        return np.asarray((lent + counts) / (self._strength + cells.lines @ counts)[cells.line_of])

    def accuracy(self, counts: FloatArray) -> FloatArray:
        is_right = self._shortlist.cell_truths == self._shortlist.cell_labels
        usual = self.membership @ np.diagonal(self.matrices).mean(axis=1)
        credit = self._by_worker @ (counts * is_right) + self._strength * usual
        return np.asarray(credit / (self._by_worker @ counts + self._strength))

    def _by_cell(self, matrices: FloatArray) -> FloatArray:
        """Each cell's entry (row) in each community's matrix (column)."""
        return matrices.reshape(-1, matrices.shape[2]).take(self._entries, axis=0)


class CommunityModel(CellModel):
    _options: CommunityBcc

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        codes = self.rows_of(evidence.workers) * self.classes + evidence.labels
        pairs, pair_of = np.unique(codes, return_inverse=True)
        votes = incidence(evidence.rows, pair_of, (len(evidence.questions), len(pairs)))
        workers, labels = np.divmod(pairs, self.classes)
        strength = self._options.strength * self.classes
        weights = strength * self.parameters["membership"][workers]
        scores = np.empty((len(evidence.questions), self.classes))
        for truth, (counts, totals) in enumerate(self.counts_by_truth(pairs)):
            shared = self.parameters["matrices"][truth].take(labels, axis=0)
            lent = np.einsum("pm,pm->p", shared, weights)
            scores[:, truth] = votes @ np.log((lent + counts) / (strength + totals))
        return scores

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = len(self.accuracy) - 1 if worker is None else int(self.rows_of(np.array(worker)))
        shared = self.parameters["matrices"] @ self.parameters["membership"][row]
        counts = self._options.strength * self.classes * shared + self.counts_of(row)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))
