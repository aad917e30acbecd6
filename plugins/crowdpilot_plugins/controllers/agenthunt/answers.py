"""Putting pooled answers on the file's question, and keeping count of them between refits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import Beliefs, Review, Ruling
from crowdpilot_plugins.controllers.agenthunt.pool import Pool
from crowdpilot_plugins.controllers.selecting import answers_for
from crowdpilot_plugins.routers.memos import as_table

#: Confidences are kept to the digits that are exported, so that a refit rewrites few of them.
_DIGITS = 4


class Totals(NamedTuple):
    """The stage counted in items, where the loop counts questions."""

    items: int
    #: Those with no vote that could still get one.
    waiting: int
    answered: int
    confidence: float

    @property
    def expected_accuracy(self) -> float:
        return min(self.confidence / (self.answered or 1), 1.0)


def report(
    pool: Pool, beliefs: Beliefs, review: Review, stored: Sequence[Any] | None
) -> tuple[Ruling, Totals]:
    """The answers that changed, and the new totals. Each item remembers what it last reported."""
    evidence, is_voted = pool.evidence, pool.evidence.response_counts > 0
    is_answered = is_voted & ~pool.is_gold
    # An answer must be taken back if the requester has discarded its votes.
    rows = np.flatnonzero(~pool.is_gold if review.is_whole else is_answered)
    last = np.array(
        [_reported(item.state) for item in review.read_items(pool.items[rows].tolist())]
    )
    last_labels, last_confidence = last.reshape(-1, 2).T
    labels = np.array([evidence.classes.index(beliefs.answers[row]) for row in rows.tolist()], int)
    labels = np.where(is_answered[rows], labels, -1)
    confidence = beliefs.confidence[rows].round(_DIGITS) * is_answered[rows]

    if review.is_whole or stored is None:
        waiting = int(np.count_nonzero(~is_voted & (pool.item_room > 0)))
        totals = Totals(len(is_voted), waiting, int(is_answered.sum()), float(confidence.sum()))
    else:
        before, fresh = Totals(*stored), int(np.count_nonzero(last_labels < 0))
        gained = float(confidence.sum() - last_confidence.sum())
        waiting = max(before.waiting - fresh, 0)
        totals = Totals(before.items, waiting, before.answered + fresh, before.confidence + gained)

    moved = (labels != last_labels) | (confidence != last_confidence)
    rows, labels, confidence = rows[moved], labels[moved], confidence[moved]
    known = labels >= 0
    answers: dict[int, JsonValue] = dict.fromkeys(evidence.questions[rows].tolist())
    numbers = evidence.questions[rows[known]].tolist()
    columns = pool.items[rows].tolist(), labels.tolist(), confidence.tolist()
    return Ruling(
        answers=answers | answers_for(evidence, rows[known], labels[known]),
        confidences=dict(zip(numbers, confidence[known].tolist(), strict=True)),
        item_states={
            item: {"label": label, "confidence": sure}
            for item, label, sure in zip(*columns, strict=True)
        },
    ), totals


def _reported(state: JsonValue) -> tuple[int, float]:
    table = as_table(state)
    return table.get("label", -1), table.get("confidence", 0.0)
