"""Chen, Lin and Zhou's model of votes, with Beta posteriors kept by matching moments.

A sound worker gives an item its first option at the rate t. A worker of reliability r says what a
sound one would with chance r, so gives the first option with chance t r + (1 - t)(1 - r).
"""

from typing import TypeVar

import numpy as np
from scipy.special import betainc

from crowdpilot.sdk import Evidence, FloatArray
from crowdpilot_plugins.aggregators.voting import cross_checked

Numbers = TypeVar("Numbers", float, FloatArray)

_WORKER_PRIOR = (4.0, 1.0)
NEWCOMER = _WORKER_PRIOR[0] / sum(_WORKER_PRIOR)
#: Gold counts as this many sound votes.
_GOLD_VOTES = 1000.0


def matched(a: Numbers, b: Numbers, weight: Numbers) -> tuple[Numbers, Numbers]:
    """The Beta with the mean and variance of Beta(a, b) × (weight x + (1 - weight)(1 - x))."""
    total = a + b
    # The product is a mixture of Beta(a + 1, b), with this share, and Beta(a, b + 1).
    share = weight * a / (weight * a + (1 - weight) * b)
    mean = (a + share) / (total + 1)
    square = (a + 1) * (a + 2 * share) / ((total + 1) * (total + 2))
    size = (mean - square) / (square - mean * mean)
    return mean * size, (1 - mean) * size


def certainty(a: FloatArray, b: FloatArray) -> FloatArray:
    below = betainc(a, b, 0.5)
    return np.asarray(np.maximum(below, 1 - below))


def optimistic_gain(a: FloatArray, b: FloatArray, reliability: float = 1.0) -> FloatArray:
    weight = np.full(len(a), reliability)
    best = np.maximum(certainty(*matched(a, b, weight)), certainty(*matched(a, b, 1 - weight)))
    return np.maximum(best - certainty(a, b), 0)


def fit_reliability(evidence: Evidence) -> FloatArray:
    """Each worker's mean, then a newcomer's. Every vote in turn updates its item and its worker.

    That judges a vote only by those before it, and an item's first by nothing. So the items are
    then begun afresh, and the votes taken again from last to first.
    """
    unvoted = [(1.0, 1.0)] * len(evidence.questions)
    workers = [_WORKER_PRIOR] * (evidence.worker_count + 1)
    if evidence.gold is not None:
        for row in np.flatnonzero(evidence.gold >= 0).tolist():
            unvoted[row] = (1.0, _GOLD_VOTES) if evidence.gold[row] else (_GOLD_VOTES, 1.0)
    votes = np.column_stack([evidence.rows, evidence.workers, evidence.labels])
    votes = votes[cross_checked(evidence)[evidence.rows]]
    for ordered in votes, votes[::-1]:
        items = unvoted.copy()
        for row, worker, is_second in ordered.tolist():
            (a, b), (c, d) = items[row], workers[worker]
            items[row] = matched(a, b, (d if is_second else c) / (c + d))
            workers[worker] = matched(c, d, (b if is_second else a) / (a + b))
    shapes = np.array(workers)
    return np.asarray(shapes[:, 0] / shapes.sum(axis=1))


def item_posteriors(evidence: Evidence, reliability: FloatArray) -> tuple[FloatArray, FloatArray]:
    """With the workers held fixed, all items can take their n-th vote at once."""
    counts = evidence.response_counts
    own = reliability[np.minimum(evidence.workers, len(reliability) - 1)]
    weights = np.where(evidence.labels == 0, own, 1 - own)[np.argsort(evidence.rows, kind="stable")]
    firsts, a, b = np.cumsum(counts) - counts, np.ones(len(counts)), np.ones(len(counts))
    for turn in range(int(counts.max(initial=0))):
        rows = np.flatnonzero(counts > turn)
        a[rows], b[rows] = matched(a[rows], b[rows], weights[firsts[rows] + turn])
    return a, b
