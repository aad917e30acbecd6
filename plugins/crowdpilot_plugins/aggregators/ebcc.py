"""Enhanced Bayesian classifier combination (Li, Rubinstein and Cohn 2019), by mean field.

Each class has hidden subtypes, and a worker has a row of confusion for each, so that workers can
err together. Three rules keep it small:

- With more than ten classes, a question teaches only about those it was voted into (or its gold).
- The paper's prior would there expect workers to be nearly always wrong, so it is given the
  crowd's accuracy instead.
- Subtypes are cut until questions × classes × subtypes is at most ten million, or one is left.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from pydantic import Field
from scipy.special import digamma

from crowdpilot.sdk import Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.voting import (
    VotingAggregator,
    VotingModel,
    coin_confusion,
    cross_checked,
    crowd_accuracy,
    incidence,
    softmax,
    vote_weight,
)

FEW_CLASSES = 10
_MOST_BELIEFS = 10_000_000
#: A question starts in the subtypes within about 0.15 of its vote share.
_SPLIT_SHARPNESS = 20
#: Reported skills and matrices start with this many responses at the crowd's accuracy.
_REPORT_SMOOTHING = 10


class Shortlist:
    """The truths worth weighing for each question, and the matrix cells that they touch.

    A candidate is a question and a truth. A cell is a truth, a worker and a label, and a line is
    the cells of one truth and worker. Only the cells that occur exist, so memory follows the
    responses. Questions with nothing to check a vote against are left out.
    """

    def __init__(self, evidence: Evidence) -> None:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        possible = (evidence.vote_counts > 0) | (classes <= FEW_CLASSES)
        if evidence.gold is not None:
            known = evidence.gold >= 0
            possible[known] = evidence.gold[known, None] == np.arange(classes)
        possible &= cross_checked(evidence)[:, None]
        self.rows, self.truths = np.nonzero(possible)
        self._starts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        self._lengths = np.diff(self._starts, append=len(self.rows))
        self.question_count = len(self._starts)

        every = np.arange(len(evidence.rows))
        links = incidence(evidence.rows, every, (len(possible), len(every)))[self.rows].tocoo()
        pairs = evidence.workers * classes + evidence.labels
        codes = self.truths[links.row] * (size * classes) + pairs[links.col]
        self.cells, cell_of = np.unique(codes, return_inverse=True)
        self.votes = incidence(
            links.row.astype(np.int64), cell_of, (len(self.rows), len(self.cells))
        )
        self.cell_truths, self.cell_workers, self.cell_labels = np.unravel_index(
            self.cells, (classes, size, classes)
        )
        lines, self.line_of = np.unique(self.cells // classes, return_inverse=True)
        self.lines = incidence(
            self.line_of, np.arange(len(self.cells)), (len(lines), len(self.cells))
        )
        self.by_truth = incidence(self.truths, np.arange(len(self.rows)), (classes, len(self.rows)))

    def normalised(self, scores: FloatArray) -> FloatArray:
        """The softmax of each question's scores, which have a row for each candidate."""
        width = int(np.prod(scores.shape[1:]))
        starts, lengths, flat = self._starts * width, self._lengths * width, scores.ravel()
        flat = np.exp(flat - np.repeat(np.maximum.reduceat(flat, starts), lengths))
        flat /= np.repeat(np.add.reduceat(flat, starts), lengths)
        return np.asarray(flat).reshape(scores.shape)


class CellModel(VotingModel):
    """A model that stores `counts`, with a row for each of a shortlist's `cells`."""

    def __init__(self, options: VotingAggregator, parameters: Parameters) -> None:
        super().__init__(options, parameters)
        self.classes = len(parameters["prior"])

    def log_prior(self, classes: int) -> FloatArray:
        return np.log(self.parameters["prior"])

    def counts_by_truth(self, pairs: IntArray) -> Iterator[tuple[FloatArray, FloatArray]]:
        """For each truth, the counts of these pairs (worker × classes + label) and of their lines.

        One truth at a time, since pairs × classes may not fit in memory.
        """
        size = len(self.accuracy)
        for truth in range(self.classes):
            cells = truth * size * self.classes + pairs
            yield (
                _look_up(self.parameters["cells"], self.parameters["counts"], cells),
                _look_up(*self._lines, cells // self.classes),
            )

    def counts_of(self, row: int) -> FloatArray:
        """One worker's counts by truth and label."""
        codes = np.arange(self.classes)
        cells = (codes[:, None] * len(self.accuracy) + row) * self.classes + codes
        return _look_up(self.parameters["cells"], self.parameters["counts"], cells)

    @cached_property
    def _lines(self) -> tuple[IntArray, FloatArray]:
        lines, starts = np.unique(self.parameters["cells"] // self.classes, return_index=True)
        return lines, np.add.reduceat(self.parameters["counts"], starts)


def _look_up(codes: IntArray, counts: FloatArray, wanted: IntArray) -> FloatArray:
    values = np.zeros(wanted.shape + counts.shape[1:])
    if len(codes):
        at = np.minimum(np.searchsorted(codes, wanted), len(codes) - 1)
        found = codes[at] == wanted
        values[found] = counts[at[found]]
    return values


class Ebcc(VotingAggregator):
    """EBCC (Li, Rubinstein and Cohn 2019). With one subtype it is the independent model, IBCC."""

    subtypes: int = Field(default=10, ge=1)
    #: Each subtype starts with this many imagined questions (a_pi). Below 1, few are used.
    concentration: float = Field(default=0.1, gt=0)
    #: Each row of confusion starts with this many right responses (a_v), up to ten classes...
    prior_right: float = Field(default=4, gt=0)
    #: ...and this many of each wrong one (b_v).
    prior_wrong: float = Field(default=1, gt=0)
    iterations: int = Field(default=200, ge=1)
    #: Stop once beliefs move by less than this on average.
    tolerance: float = Field(default=1e-4, ge=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        classes, size = len(evidence.classes), evidence.worker_count + 1
        shortlist, crowd = Shortlist(evidence), crowd_accuracy(evidence)
        right = self.prior_right
        if classes > FEW_CLASSES:
            right = self.prior_wrong * float(np.exp(vote_weight(np.array(crowd), classes)))
        is_right = shortlist.cell_truths == shortlist.cell_labels
        cell_prior = np.where(is_right, right, self.prior_wrong)[:, None]
        line_prior = right + (classes - 1) * self.prior_wrong
        beliefs = self.first_beliefs(evidence, shortlist)
        # As in the paper, the classes' prior is the first beliefs' tally.
        class_prior = (shortlist.by_truth @ beliefs).sum(axis=1) + 1
        for _ in range(self.iterations):
            counts, sizes = shortlist.votes.T @ beliefs, shortlist.by_truth @ beliefs
            log_shares = digamma(class_prior + sizes.sum(axis=1))
            log_mix = digamma(sizes + self.concentration)
            log_mix -= digamma((sizes + self.concentration).sum(axis=1, keepdims=True))
            log_cells = digamma(counts + cell_prior)
            log_cells -= digamma(shortlist.lines @ counts + line_prior)[shortlist.line_of]
            scores = shortlist.votes @ log_cells
            scores += (log_shares[:, None] + log_mix)[shortlist.truths]
            before, beliefs = beliefs, shortlist.normalised(scores)
            if np.abs(beliefs - before).sum() <= self.tolerance * shortlist.question_count:
                break
        given = counts.sum(axis=1)
        credit = np.bincount(shortlist.cell_workers, given * is_right, size)
        responses = np.bincount(shortlist.cell_workers, given, size)
        return {
            "accuracy": (credit + _REPORT_SMOOTHING * crowd) / (responses + _REPORT_SMOOTHING),
            "prior": softmax(log_shares[None])[0],
            "log_mix": log_mix,
            "cells": shortlist.cells,
            "counts": counts,
            "right": np.array(right),
        }

    def first_beliefs(self, evidence: Evidence, shortlist: Shortlist) -> FloatArray:
        """Vote shares by candidate (row), split among subtypes from contested to unanimous.

        The paper splits at random, which would let the order of the rows change the answers.
        """
        room = _MOST_BELIEFS // max(evidence.vote_counts.size, 1)
        centres = np.linspace(0, 1, max(min(self.subtypes, room), 1))
        votes = evidence.vote_counts[shortlist.rows, shortlist.truths] + 1e-9
        shares = shortlist.normalised(np.log(votes))[:, None]
        return shares * softmax(-((shares - centres) ** 2) * _SPLIT_SHARPNESS)

    def model(self, parameters: Parameters) -> Model:
        return EbccModel(self, parameters)


class EbccModel(CellModel):
    _options: Ebcc

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        codes = self.rows_of(evidence.workers) * self.classes + evidence.labels
        pairs, pair_of = np.unique(codes, return_inverse=True)
        votes = incidence(evidence.rows, pair_of, (len(evidence.questions), len(pairs)))
        right, wrong = float(self.parameters["right"]), self._options.prior_wrong
        labels, scores = pairs % self.classes, np.empty((len(evidence.questions), self.classes))
        for truth, (counts, totals) in enumerate(self.counts_by_truth(pairs)):
            log_cells = digamma(counts + np.where(labels == truth, right, wrong)[:, None])
            log_cells -= digamma(totals + right + (self.classes - 1) * wrong)
            joint = votes @ log_cells + self.parameters["log_mix"][truth]
            scores[:, truth] = np.logaddexp.reduce(joint, axis=1)
        return scores

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = len(self.accuracy) - 1 if worker is None else int(self.rows_of(np.array(worker)))
        counts = _REPORT_SMOOTHING * coin_confusion(float(self.accuracy[row]), self.classes)
        counts += self.counts_of(row).sum(axis=2)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))
