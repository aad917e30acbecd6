"""Bounded epsilon-first (Tran-Thanh, Stein, Rogers and Jennings, 2012).

A share of the budget tries everyone alike. The rest is a bounded knapsack, filled greedily:
workers are hired in order of quality per cost, each up to their cap.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, JsonValue

from crowdpilot.sdk import FloatArray, IntArray, OpenAsks, Review, Setting, Sheet, Visitor
from crowdpilot_plugins.routers.marks import Marks
from crowdpilot_plugins.routers.matching import Findings, MatchingRouter, Notes, on_trial

#: Places that are open but not yet taken are missing from what is left. This share stands in.
_LEAST_SHARE_LEFT = 0.05


class Hiring(Findings):
    """`merit` is quality per cost."""

    explore_until: float
    #: The responses that exploring gives each worker.
    even_share: float
    #: The row of the last worker hired. None if the budget outlasts everyone's cap.
    last_hired: int | None


def hire(quality: FloatArray, costs: FloatArray, caps: IntArray, budget: float) -> IntArray:
    """How many tasks each worker gets."""
    tasks = np.zeros(len(quality), np.int64)
    for worker in np.argsort(-quality / costs, kind="stable").tolist():
        tasks[worker] = min(caps[worker], budget // costs[worker])
        budget -= tasks[worker] * costs[worker]
    return tasks


class EpsilonFirst(MatchingRouter[Hiring]):
    #: The share of the budget that explores.
    epsilon: float = Field(default=0.15, gt=0, le=1)
    #: The most responses to expect of a worker, and exceptions by worker id.
    cap: int = Field(default=200, ge=1)
    caps: Mapping[str, Annotated[int, Field(ge=0)]] = {}
    #: By worker id, what a response costs you, where the usual one costs 1. It changes no pay.
    costs: Mapping[str, Annotated[float, Field(ge=0.01, le=100)]] = {}

    def objection(self, setting: Setting) -> str | None:
        unlimited = "it divides up a budget, so it needs `budget` or `responses` under [limits]"
        return super().objection(setting) or (None if setting.limited else unlimited)

    def recall(self, stored: JsonValue) -> Hiring | None:
        return Hiring.recall(stored)

    def survey(self, review: Review, sheets: Sequence[Sheet]) -> Hiring:
        workers, progress = review.workers, review.progress
        done = np.zeros(len(workers), np.int64)
        for sheet in sheets:
            done += np.bincount(sheet.evidence.workers, minlength=len(workers))
        caps = np.array([self.caps.get(each, self.cap) for each in workers], np.int64)
        costs = np.array([*(self.costs.get(each, 1.0) for each in workers), 1.0])
        quality = Marks.by_model(sheets).means(len(workers))

        # The limits can be lifted while it runs. Then every worker's cap is the budget.
        spare = np.maximum(caps - done, 0)
        left = int(spare.sum()) if progress.responses_left is None else progress.responses_left
        budget = progress.responses + progress.pending + left
        left_to_hire = max(left, _LEAST_SHARE_LEFT * budget)
        # Someone who has only looked in may never work, so no part of the budget waits for them.
        tasks = hire(quality[:-1], costs[:-1], spare * (done > 0), left_to_hire)
        merit, hired = quality / costs, np.flatnonzero(tasks)
        is_spent = len(hired) > 0 and bool((tasks < spare)[done > 0].any())
        return Hiring(
            merit=merit,
            explore_until=self.epsilon * budget,
            even_share=self.epsilon * budget / (int(np.count_nonzero(done)) or 1),
            last_hired=int(hired[merit[hired].argmin()]) if is_spent else None,
        )

    def widen(self, visitor: Visitor, found: Hiring, notes: Notes) -> Sequence[int]:
        return notes.started if notes.responses < found.explore_until else ()

    def rank(self, asks: OpenAsks, visitor: Visitor, found: Hiring, notes: Notes) -> IntArray:
        rows = np.arange(len(asks.questions))
        if notes.responses < found.explore_until:
            rows, is_wanted = on_trial(rows, asks, visitor), visitor.responses < found.even_share
        else:
            least = 0 if found.last_hired is None else found.merit[found.last_hired]
            is_wanted = found.merit[found.row_of(visitor)] >= least
        spare = max(self.caps.get(visitor.worker, self.cap) - visitor.responses, 0)
        return rows[: spare if is_wanted else 0]
