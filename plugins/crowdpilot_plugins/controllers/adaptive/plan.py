"""Optimal stopping for one question, at every price at once.

The log-odds of the leading answer take a random step with each vote. Its size depends on who
comes, so the crowd is summed up in a few levels of skill; and it shrinks with each vote, since
a question that has split its voters is likely a hard one.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.controllers.worth import PRICES, break_even_price

_STEP = 0.05
LOG_ODDS = np.arange(0, 8 + _STEP, _STEP)


@dataclass(frozen=True)
class Plan:
    #: By votes so far and log-odds: the value of the next response.
    values: FloatArray
    #: By price as well, what following the plan comes to: further votes, and the chance of error.
    votes: FloatArray
    errors: FloatArray
    #: The same two by price, for a question whose first vote is bought at any price.
    from_blank: FloatArray

    def value_at(self, votes: IntArray, log_odds: FloatArray) -> FloatArray:
        votes, (at, share) = np.minimum(votes, len(self.values) - 1), _place(log_odds)
        below, above = self.values[votes, at], self.values[votes, at + 1]
        values: FloatArray = below + share * (above - below)
        return values

    def totals(self, votes: IntArray, log_odds: FloatArray, blank: int) -> FloatArray:
        """At each price, the further votes and the wrong answers to expect of these questions."""
        votes, (at, share) = np.minimum(votes, len(self.values) - 1), _place(log_odds)
        cells, size = votes * len(LOG_ODDS) + at, self.values.size
        counts = np.bincount(cells, 1 - share, size) + np.bincount(cells + 1, share, size)
        sums = [it.reshape(len(PRICES), -1) @ counts for it in (self.votes, self.errors)]
        totals: FloatArray = np.array(sums) + blank * self.from_blank
        return totals


@lru_cache(maxsize=8)
def plan_for(weights: tuple[float, ...], fatigue: float, horizon: int) -> Plan:
    """By backward induction. `weights` are the log-odds that a first vote adds, equally likely."""
    belief, prices = expit(LOG_ODDS), PRICES[:, None]
    values = np.zeros((horizon + 1, len(belief)))
    votes = np.zeros((len(PRICES), *values.shape))
    errors = votes + (1 - belief)
    for cast in reversed(range(horizon)):
        moves = np.zeros((len(belief), len(belief)))
        for weight in np.array(weights) / (1 + fatigue * cast):
            agrees = belief * expit(weight) + (1 - belief) * expit(-weight)
            for chance, step in (agrees, weight), (1 - agrees, -weight):
                _add_move(moves, np.abs(LOG_ODDS + step), chance / len(weights))
        if_asked = 1 + votes[:, cast + 1] @ moves.T, errors[:, cast + 1] @ moves.T
        advantage = 1 - belief - if_asked[1] - prices * if_asked[0]
        values[cast] = break_even_price(advantage)
        votes[:, cast] = np.where(advantage > 0, if_asked[0], 0)
        errors[:, cast] = np.where(advantage > 0, if_asked[1], 1 - belief)
    return Plan(values, votes, errors, from_blank=np.array(if_asked)[:, :, 0])


def _add_move(moves: FloatArray, log_odds: FloatArray, chance: FloatArray) -> None:
    """Split each landing between two cells, so that the chance of error stays exact."""
    at = _place(log_odds)[0]
    below, above = expit(-LOG_ODDS[at]), expit(-LOG_ODDS[at + 1])
    share = np.clip((below - expit(-log_odds)) / (below - above), 0, 1)
    moves[np.arange(len(at)), at] += chance * (1 - share)
    moves[np.arange(len(at)), at + 1] += chance * share


def _place(log_odds: FloatArray) -> tuple[IntArray, FloatArray]:
    cell, share = np.divmod(np.minimum(log_odds, LOG_ODDS[-1] - 1e-6) / _STEP, 1)
    return cell.astype(np.int64), share
