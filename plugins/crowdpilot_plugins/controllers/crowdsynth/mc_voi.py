"""MC-VOI (Kamar, Hacker and Horvitz, 2012): the value of a vote, from sampled paths of votes.

Each path runs to the horizon, and the truth at its end scores stopping at every point on the way.
So a vote that changes nothing by itself is credited with what later votes make of it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.controllers.vote_grid import VoteGrid
from crowdpilot_plugins.controllers.worth import PRICES, break_even_price

#: Given each path's further yeses, and how many further votes all have had: each path's chance.
Forecast: TypeAlias = Callable[[IntArray, int], FloatArray]

#: A distant horizon is rounded down to one of these, so that more questions share a plan.
_DEPTHS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 14, 20, 30, 50])


def planning_depth(votes_left: IntArray) -> IntArray:
    return _DEPTHS[np.searchsorted(_DEPTHS, np.maximum(votes_left, 0), side="right") - 1]


def sample_grid(next_is_yes: Forecast, truth_is_yes: Forecast, depth: int, paths: int) -> VoteGrid:
    """The tree of the paths, in which those with the same counts share a node."""
    yeses, turns = np.zeros(paths, np.int64), np.zeros((depth + 1, depth + 1))
    for votes, draws in enumerate(_draws(depth, paths)):
        says_yes, yes = draws < next_is_yes(yeses, votes), np.arange(votes + 1)
        turns[yes, votes - yes] = _mean_by_node(yeses, says_yes.astype(np.float64), votes)
        yeses = yeses + says_yes

    # The chance of the truth stands in for a draw of it: the same mean, with less noise.
    truth, yes = np.zeros_like(turns), np.arange(depth + 1)
    truth[yes, depth - yes] = _mean_by_node(yeses, truth_is_yes(yeses, depth), depth)
    for votes in reversed(range(depth)):
        yes = np.arange(votes + 1)
        no = votes - yes
        turn = turns[yes, no]
        truth[yes, no] = turn * truth[yes + 1, no] + (1 - turn) * truth[yes, no + 1]
    return VoteGrid(truth, turns)


def first_vote_value(grid: VoteGrid) -> float:
    """The highest price at which the value of information is still above zero."""
    return float(break_even_price(grid.solve(PRICES).advantage[:, 0, 0]))


def _mean_by_node(yeses: IntArray, values: FloatArray, votes: int) -> FloatArray:
    counts = np.bincount(yeses, minlength=votes + 1)
    return np.bincount(yeses, values, votes + 1) / np.maximum(counts, 1)


@lru_cache(maxsize=16)
def _draws(depth: int, paths: int) -> FloatArray:
    """The same for every plan, so that a review repeated in any process rules alike.

    Each vote's draws are spread evenly over (0, 1), which lowers the noise.
    """
    even = np.tile((np.arange(paths) + 0.5) / paths, (depth, 1))
    return np.random.default_rng(0).permuted(even, axis=1)
