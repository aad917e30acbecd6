"""Bringing a stage's items and questions in line with a list of rows."""

from collections.abc import Mapping

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.loop import additions, gold
from crowdpilot.loop.board import REMOVED_ITEMS
from crowdpilot.store import bulk, keys
from crowdpilot.store.tables import Closure, items, pages, questions, submissions
from crowdpilot.store.view import THIS_STAGE, Change

#: A question that some worker has answered, or may be answering now, or that the requester has.
IN_USE = (questions.c.stage_id == THIS_STAGE) & (
    (questions.c.counted + questions.c.pending > 0)
    | (questions.c.gold_edit > 0) & questions.c.gold.is_not(None)
)

_STORED = sa.select(*items.c["key", "number", "position", "removed", "cells"]).where(
    items.c.stage_id == THIS_STAGE, items.c.parent.is_(None)
)
_ITEMS_IN_USE = sa.select(questions.c.item).where(IN_USE).distinct()
_OWN_QUESTIONS = sa.select(questions.c.item, questions.c.template).where(
    questions.c.stage_id == THIS_STAGE, questions.c.label == ""
)
#: A lapsed page can still be handed in.
_PAGES_OUT = sa.select(pages.c.question_keys).where(
    pages.c.stage_id == THIS_STAGE,
    pages.c.worker.is_not(None),
    ~sa.exists().where(submissions.c.key == pages.c.key, submissions.c.answered),
)
_ITEMS_OF = sa.select(questions.c.item).where(
    questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key)
)


class Roster:
    def __init__(self, change: Change) -> None:
        self._change = change
        #: Rows of `item` by key, child items left out.
        self.stored = {row.key: row for row in change.rows(_STORED)}
        in_hand = {key for page in change.execute(_PAGES_OUT).scalars() for key in page}
        in_use = {
            row.item for row in change.rows(_ITEMS_IN_USE) + change.rows_among(_ITEMS_OF, in_hand)
        }
        #: Those that workers have seen.
        self.seen = {key: row for key, row in self.stored.items() if row.number in in_use}

    def sync(self, lineup: Lineup, rows: Mapping[str, sdk.Cells]) -> dict[str, int]:
        """Return how many items were changed in each way."""
        change, stored = self._change, self.stored
        added: list[dict[str, object]] = []
        rewritten: list[dict[str, object]] = []
        edited = 0
        for position, (key, cells) in enumerate(rows.items()):
            if (row := stored.get(key)) is None:
                added.append({"key": key, "position": position, "cells": cells})
            elif (row.cells, row.position, row.removed) != (cells, position, False):
                edited += row.cells != cells or row.removed
                rewritten.append(
                    {"number": row.number, "position": position, "cells": cells, "removed": False}
                )
        # What was added by a call has never been in the list.
        by_call = {key: row.cells for key, row in stored.items() if row.position is None}
        kept = {key: row.number for key, row in stored.items() if key in rows or key in by_call}
        gone = [row for key, row in stored.items() if key not in kept and not row.removed]
        change.update(items, rewritten)
        change.update(items, ({"number": row.number, "removed": True} for row in gone))
        if stored:
            change.set_stage(removed_items=len(stored) - len(kept))
            _sync_questions(change, lineup, kept)
        additions.add_items(change, added, lineup.file_templates)
        regilded = 0
        for each in (rows, by_call):
            close_blank_questions(change, lineup, each)
            regilded += gold.sync(change, lineup, each)
        return {
            "added": len(added),
            "edited": edited,
            "removed": len(gone),
            "with new gold": regilded,
        }


def _sync_questions(change: Change, lineup: Lineup, kept: dict[str, int]) -> None:
    """Ask new templates of the old items, and close or reopen the questions of removed ones."""
    existing = set(map(tuple, change.rows(_OWN_QUESTIONS)))
    missing = [
        (sdk.NewQuestion(number, name, ""), key)
        for key, number in kept.items()
        for name in lineup.file_templates
        if (number, name) not in existing
    ]
    additions.add_questions(change, missing)
    is_removed = questions.c.item.in_(REMOVED_ITEMS) | questions.c.template.not_in(
        list(lineup.templates)
    )
    update = questions.update().where(questions.c.stage_id == THIS_STAGE)
    change.execute(update.where(is_removed).values(closed=Closure.REMOVED.value))
    change.execute(
        update.where(
            ~is_removed, questions.c.closed.in_([Closure.REMOVED.value, Closure.BLANK.value])
        ).values(closed=None)
    )


def close_blank_questions(change: Change, lineup: Lineup, rows: Mapping[str, sdk.Cells]) -> None:
    """Nobody is paid to look at nothing. Such an item keeps its row, with no answer."""
    blank = (
        keys.question_key(key, name)
        for name, kind in lineup.kinds.items()
        for key, cells in (rows.items() if kind.columns else ())
        if not any(cells.get(column, "").strip() for column in kind.columns)
    )
    close = questions.update().where(
        questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key)
    )
    for batch in bulk.batches(blank):
        change.execute(close.values(closed=Closure.BLANK.value), among=batch)
