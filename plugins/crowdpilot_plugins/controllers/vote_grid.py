"""Optimal stopping where a question's whole history is two vote counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import FloatArray, IntArray


@dataclass(frozen=True)
class Solution:
    """Indexed by price, yeses and noes; in wrong answers."""

    loss: FloatArray
    #: How much less is lost by asking again than by submitting now.
    advantage: FloatArray


@dataclass(frozen=True)
class VoteGrid:
    """Square arrays, by yeses and noes. Cells past the horizon's diagonal are never reached."""

    truth_is_yes: FloatArray
    next_is_yes: FloatArray

    @property
    def horizon(self) -> int:
        return len(self.truth_is_yes) - 1

    @property
    def stop_loss(self) -> FloatArray:
        return np.minimum(self.truth_is_yes, 1 - self.truth_is_yes)

    def solve(self, prices: FloatArray) -> Solution:
        """Backward induction, from the last vote allowed to the first."""
        stop_loss = self.stop_loss
        loss = np.repeat(stop_loss[None], len(prices), axis=0)
        advantage = np.zeros_like(loss)
        for votes in reversed(range(self.horizon)):
            yes = np.arange(votes + 1)
            no = votes - yes
            chance = self.next_is_yes[yes, no]
            ahead = chance * loss[:, yes + 1, no] + (1 - chance) * loss[:, yes, no + 1]
            advantage[:, yes, no] = gain = stop_loss[yes, no] - prices[:, None] - ahead
            loss[:, yes, no] -= np.maximum(gain, 0)
        return Solution(loss, advantage)

    def look_ahead(self, prices: FloatArray, depth: int) -> Solution:
        """At every cell, the best plan that submits within `depth` more votes."""
        stop_loss, chance = self.stop_loss, self.next_is_yes[:-1, :-1]
        may_ask = np.indices(chance.shape).sum(axis=0) < self.horizon
        loss = np.repeat(stop_loss[None], len(prices), axis=0)
        advantage = np.zeros_like(loss)
        for _ in range(min(depth, self.horizon)):
            ahead = chance * loss[:, 1:, :-1] + (1 - chance) * loss[:, :-1, 1:]
            advantage[:, :-1, :-1] = may_ask * (stop_loss[:-1, :-1] - prices[:, None, None] - ahead)
            loss = stop_loss - np.maximum(advantage, 0)
        return Solution(loss, advantage)


def value_each_once(plan: Callable[..., float], *columns: IntArray) -> FloatArray:
    """`plan` of each row of the columns. Many questions are in the same few states."""
    lows = [int(each.min(initial=0)) for each in columns]
    shifted = [each - low for each, low in zip(columns, lows, strict=True)]
    codes = np.ravel_multi_index(shifted, [int(each.max(initial=0)) + 1 for each in shifted])
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    return np.array([plan(*row) for row in np.stack(columns, axis=1)[firsts].tolist()])[which]
