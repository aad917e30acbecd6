"""Guo's scores for which item is the best. The higher, the likelier.

Items are numbered from 0 to `count`. `votes` has a row of winners and a row of losers.
"""

import math

import numpy as np
from scipy.special import softmax

from crowdpilot.sdk import BoolArray, FloatArray, IntArray

#: The exact score takes time and memory that double with each item.
MOST_EXACT = 12
_DAMPING = 0.85
_PAGERANK_STEPS = 100


def net_wins(votes: IntArray, count: int) -> FloatArray:
    wins, losses = (np.bincount(row, minlength=count) for row in votes)
    return (wins - losses).astype(float)


def pagerank(votes: IntArray, count: int) -> FloatArray:
    """Each item passes its weight to those that beat it, or keeps it if none did."""
    winners, losers = votes
    losses, weight = np.bincount(losers, minlength=count), np.full(count, 1 / count)
    for _ in range(_PAGERANK_STEPS):
        passed = np.bincount(winners, weight[losers] / losses[losers], count)
        weight = (1 - _DAMPING) / count + _DAMPING * (passed + weight * (losses == 0))
    return weight


def halving(votes: IntArray, count: int) -> FloatArray:
    """Drop the worse half by net wins among those left, until the rest cannot be told apart.

    A score is one more than the number of items below it.
    """
    scores, is_left = np.ones(count), np.ones(count, bool)
    while True:
        # The last and wider count breaks ties.
        worth = (net_wins(_among(votes, is_left), count) * (count + 1) + scores)[is_left]
        rising = np.sort(worth)
        scores[is_left] = count - len(worth) + 1 + np.searchsorted(rising, worth)
        if rising[0] == rising[-1]:
            return scores
        is_left[is_left] = (worth >= rising[len(worth) // 2]) & (worth > rising[0])


def exact(votes: IntArray, count: int, accuracy: float) -> FloatArray:
    """The chance that each is first, over all orderings.

    Of many items, only the leaders by halving get one, from the votes between them. The others
    follow in halving's order, with scores next to nothing.
    """
    if count <= MOST_EXACT:
        return _chances(votes, count, accuracy)
    scores = halving(votes, count)
    leads = np.isin(np.arange(count), np.argsort(-scores, kind="stable")[:MOST_EXACT])
    chances = _chances((np.cumsum(leads) - 1)[_among(votes, leads)], MOST_EXACT, accuracy)
    scores *= max(chances.min(), 1e-100) / count
    scores[leads] = np.maximum(chances, 1e-100)
    return scores


def _chances(votes: IntArray, count: int, accuracy: float) -> FloatArray:
    """The weight of a set's orderings is a sum over which member is first, so sets build up."""
    evidence = np.zeros((count, count))
    np.add.at(evidence, (votes[0], votes[1]), math.log(accuracy / (1 - accuracy)))
    bits = 1 << np.arange(count)
    members = (np.arange(1 << count)[:, None] & bits) > 0
    agreeing, sizes, weight = members @ evidence.T, members.sum(1), np.zeros(1 << count)
    for size in range(1, count + 1):
        sets = np.flatnonzero(sizes == size)
        by_first = np.where(members[sets], weight[sets[:, None] ^ bits] + agreeing[sets], -np.inf)
        weight[sets] = np.logaddexp.reduce(by_first, axis=1)
    return np.asarray(softmax(by_first[0]))


def _among(votes: IntArray, is_in: BoolArray) -> IntArray:
    return votes[:, is_in[votes].all(0)]
