"""IEThresh (Donmez, Carbonell and Schneider, 2009): work for those who may be among the best.

A worker's reward is 1 for agreeing with the majority. The upper end of a confidence interval
on their mean reward is high if they are good or little known, so one rule explores and exploits.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, JsonValue
from scipy.special import stdtrit

from crowdpilot.sdk import FloatArray, IntArray, OpenAsks, Review, Sheet, Visitor
from crowdpilot_plugins.routers.marks import Marks
from crowdpilot_plugins.routers.matching import Findings, MatchingRouter, Notes, on_trial
from crowdpilot_plugins.routers.memos import Packed


class Bounds(Findings):
    """`merit` is the upper bound."""

    rewards_seen: Packed


def upper_bounds(sums: FloatArray, counts: IntArray, confidence: float) -> FloatArray:
    """For histories of zeros and ones, to each of which one more of each is added."""
    size = counts + 2
    mean = (sums + 1) / size
    standard_error = np.sqrt(mean * (1 - mean) / (size - 1))
    bounds: FloatArray = mean + stdtrit(size - 1, (1 + confidence) / 2) * standard_error
    return bounds


class IeThresh(MatchingRouter[Bounds]):
    #: Work goes to those whose bound is at least this share of the best.
    epsilon: float = Field(default=0.9, ge=0, le=1)
    confidence: float = Field(default=0.95, gt=0, lt=1)
    #: Until a worker has this many rewards, they get questions that others have answered.
    trial: int = Field(default=20, ge=1, le=1000)

    def recall(self, stored: JsonValue) -> Bounds | None:
        return Bounds.recall(stored)

    def survey(self, review: Review, sheets: Sequence[Sheet]) -> Bounds:
        sums, counts = Marks.by_majority(sheets).totals(len(review.workers))
        return Bounds(
            merit=upper_bounds(sums, counts, self.confidence).clip(max=100),
            rewards_seen=np.minimum(counts, self.trial).astype(np.float64),
        )

    def widen(self, visitor: Visitor, found: Bounds, notes: Notes) -> Sequence[int]:
        return notes.started if self._is_on_trial(visitor, found) else ()

    def rank(self, asks: OpenAsks, visitor: Visitor, found: Bounds, notes: Notes) -> IntArray:
        if found.merit[found.row_of(visitor)] < self.epsilon * self._best_bound(found):
            return np.empty(0, np.int64)
        rows = np.arange(len(asks.questions))
        return on_trial(rows, asks, visitor) if self._is_on_trial(visitor, found) else rows

    def _best_bound(self, found: Bounds) -> float:
        # An open crowd always has a stranger, whose bound of nearly 7 would shut everyone out.
        return min(float(found.merit.max(where=found.rewards_seen >= self.trial, initial=0)), 1)

    def _is_on_trial(self, visitor: Visitor, found: Bounds) -> bool:
        return bool(found.rewards_seen[found.row_of(visitor)] < self.trial)
