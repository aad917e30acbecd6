"""LazySusan (Lin, Mausam and Weld, 2012): ask or submit, by looking ahead over free answers.

The belief is the chinese-restaurant aggregator's. Each further response either joins one of the
question's distinct answers, its tables, or opens a new one, which may turn out to be the truth.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import Field
from scipy.special import poch

from crowdpilot.sdk import Evidence, FloatArray, InputError, IntArray, Review, Setting, Sheet
from crowdpilot_plugins.aggregators.short_text import Restaurant, Tables
from crowdpilot_plugins.controllers.outcome_tree import (
    NO_CHILD,
    Counts,
    OutcomeTree,
    grow,
    in_batches,
)
from crowdpilot_plugins.controllers.worth import WorthController

_AGGREGATOR = "chinese-restaurant"
#: Beyond the likeliest tables, the rest are planned for as one that is never submitted.
_CONTENDERS = 5


@dataclass(frozen=True, kw_only=True)
class Seating:
    """Some questions' tables, likeliest first. Questions are on the last axis."""

    #: By table. Zero where a question has fewer.
    sizes: FloatArray
    #: The chance of each truth and difficulty: by table and difficulty, and for an unseen answer.
    seen: FloatArray
    unseen: FloatArray
    theta: float
    #: By difficulty, the chance that whoever comes next is right.
    accuracy: FloatArray

    def tree(self, rows: IntArray, depth: int, room: IntArray) -> OutcomeTree:
        width = int(np.count_nonzero(self.sizes[:, rows].any(axis=1)))
        levels, children = _futures(width, depth)
        # A table that has yet to open is the truth only if no earlier response was.
        sizes = np.vstack([self.sizes[:width, rows], np.zeros((depth + 1, len(rows)))])
        unseen = np.repeat(self.unseen[None, :, rows], depth + 1, axis=0)
        beliefs = np.concatenate([self.seen[:width, :, rows], unseen])
        submitted = np.ones(len(sizes), bool)
        submitted[[-1, *range(_CONTENDERS, width)]] = False
        joints = [self._joint(added, width, sizes, beliefs) for added in levels]
        chances = [joint.sum(axis=1) for joint in joints]
        return OutcomeTree(
            children=children,
            chances=chances,
            errors=[
                chance - joint[:, submitted].max(axis=1)
                for chance, joint in zip(chances, joints, strict=True)
            ],
            allowed=np.ones((1, len(rows)), bool),
            room=room,
        )

    def _joint(
        self, added: IntArray, width: int, sizes: FloatArray, beliefs: FloatArray
    ) -> FloatArray:
        """By node, truth and question, the chance of that truth and of the added responses."""
        steps, truths = int(added[0].sum()), np.arange(len(sizes))
        right = np.arange(steps + 1)[:, None]
        hits = self.accuracy**right * (1 - self.accuracy) ** (steps - right)
        wrong_before = sizes.sum(axis=0) - sizes
        given_right = np.einsum("rd,tdq->rtq", hits, beliefs)
        given_right /= poch(wrong_before + self.theta, (steps - right)[..., None])
        # What seating so many wrong responses at a table weighs.
        weights = poch(sizes[None], right[..., None])
        weights[1:, width:] = self.theta * poch(1, right[:-1, :, None])
        seated = weights[added, truths]
        joint: FloatArray = given_right[added, truths] * seated.prod(axis=1, keepdims=True) / seated
        joint[:, width:-1] *= added[:, width:-1, None] > 0
        return joint


@lru_cache(maxsize=64)
def _futures(width: int, depth: int) -> tuple[list[IntArray], list[IntArray]]:
    """Responses added to each table, old then new. The last count, for the unseen, stays zero."""

    def choices(added: Counts) -> list[list[int]]:
        first_empty = added.index(0, width)
        return [[at if at <= first_empty else NO_CHILD for at in range(width + depth)]]

    return grow(width + depth + 1, depth, choices)


def seating_of(model: Restaurant, evidence: Evidence) -> Seating:
    parameters, tables = model.parameters, Tables(evidence)
    seen, unseen = tables.posterior(parameters, with_gold=False)
    order = np.lexsort((-seen.sum(axis=1), tables.rows))
    rows = tables.rows[order]
    ranks = np.arange(len(rows)) - (np.cumsum(tables.counts) - tables.counts)[rows]
    places = ranks.clip(max=_CONTENDERS), rows
    sizes = np.zeros((_CONTENDERS + 1, tables.questions))
    chances = np.zeros((*sizes.shape, seen.shape[1]))
    np.add.at(sizes, places, tables.sizes[order])
    np.add.at(chances, places, seen[order])
    return Seating(
        sizes=sizes,
        seen=chances.transpose(0, 2, 1),
        unseen=unseen.T,
        theta=float(parameters["theta"]),
        accuracy=((1 - parameters["difficulties"]) ** parameters["exponents"][:, None]).mean(0),
    )


def next_values(seating: Seating, depth: int, room: IntArray) -> FloatArray:
    widths, values = np.count_nonzero(seating.sizes, axis=0), np.zeros(len(room))
    situations = np.vstack(
        [seating.sizes, seating.seen.sum(axis=1), seating.unseen, room.clip(max=depth)]
    ).T
    for width in np.unique(widths[room > 0]).tolist():
        alike = np.flatnonzero((widths == width) & (room > 0))

        def plan(some: IntArray, alike: IntArray = alike) -> FloatArray:
            return seating.tree(alike[some], depth, room[alike[some]]).break_even()

        values[alike] = in_batches(situations[alike], _futures(width, depth)[0][-1].size, plan)[0]
    return values


class LazySusan(WorthController):
    #: How many responses it looks ahead.
    depth: int = Field(default=3, ge=1, le=6)

    def objection(self, setting: Setting) -> str | None:
        if all(kind.default_aggregator == _AGGREGATOR for kind in setting.kinds.values()):
            return super().objection(setting)
        return "it needs questions of the kind 'text'"

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        # Not a subclass: `commonest` has one, and submits other answers than those planned for.
        if type(sheet.model) is not Restaurant:
            raise InputError(
                f"The controller 'lazysusan' plans with the model of the {_AGGREGATOR!r} "
                f"aggregator, and question {sheet.template!r} has another. Choose that "
                "aggregator in the campaign file, or another controller, such as 'adaptive'."
            )
        room = np.minimum(horizon - sheet.responses, sheet.room)
        return next_values(seating_of(sheet.model, sheet.evidence), self.depth, room)
