"""Bringing a stage's items and questions in line with the items file."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.draft import Draft
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.control import gold
from crowdpilot.control.edits import IN_USE
from crowdpilot.loop import additions
from crowdpilot.loop.board import REMOVED_ITEMS
from crowdpilot.store import bulk, keys
from crowdpilot.store.tables import Closure, items, pages, questions, submissions
from crowdpilot.store.view import THIS_STAGE, Change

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


def sync(change: Change, draft: Draft, shown_before: Collection[str]) -> list[str]:
    """Return what changed. An item that workers have seen must stay as they saw it."""
    stored = {row.key: row for row in change.rows(_STORED)}
    in_hand = {key for page in change.execute(_PAGES_OUT).scalars() for key in page}
    in_use = {
        row.item for row in change.rows(_ITEMS_IN_USE) + change.rows_among(_ITEMS_OF, in_hand)
    }
    added: list[dict[str, object]] = []
    rewritten: list[dict[str, object]] = []
    edited = 0
    for position, (key, cells) in enumerate(draft.items.items()):
        row = stored.get(key)
        if row is None:
            added.append({"key": key, "position": position, "cells": cells})
        elif row.position is None and row.cells != cells:
            raise sdk.InputError(
                f"{draft.lineup.spec.items}: the id {key!r} belongs to an item that was added "
                "by a call. Give this row another."
            )
        elif (row.cells, row.position, row.removed) != (cells, position, False):
            if row.number in in_use:
                _refuse_reworded_item(draft, row, cells, shown_before)
            edited += row.cells != cells or row.removed
            rewritten.append(
                {"number": row.number, "position": position, "cells": cells, "removed": False}
            )
    # What was added by a call has never been in the file.
    kept = {
        key: row.number for key, row in stored.items() if key in draft.items or row.position is None
    }
    gone = [row for key, row in stored.items() if key not in kept and not row.removed]
    for row in gone:
        if row.number in in_use:
            raise sdk.InputError(
                f"{draft.lineup.spec.items}: item {row.key!r} is gone, but workers have seen it. "
                "Put its row back."
            )
    change.update(items, rewritten)
    change.update(items, ({"number": row.number, "removed": True} for row in gone))
    if stored:
        change.set_stage(removed_items=len(stored) - len(kept))
        _sync_questions(change, draft, kept)
    additions.add_items(change, added, draft.lineup.file_templates)
    by_call = {key: row.cells for key, row in stored.items() if row.position is None}
    regilded = 0
    for rows in (draft.items, by_call):
        close_blank_questions(change, draft.lineup, rows)
        regilded += gold.sync(change, draft.lineup, rows)
    counts = {
        "added": len(added),
        "edited": edited,
        "removed": len(gone),
        "with new gold": regilded,
    }
    return [f"items {what}: {count:,}" for what, count in counts.items() if count]


def _refuse_reworded_item(draft: Draft, row: Any, cells: sdk.Cells, shown: Collection[str]) -> None:
    for column in shown:
        # Saving a file on another system changes its line ends, which no worker sees.
        if (
            column in cells
            and cells[column].split() != row.cells.get(column, cells[column]).split()
        ):
            raise sdk.InputError(
                f"{draft.lineup.spec.items}: column {column!r} of item {row.key!r} has changed "
                "since "
                "workers saw it. Restore it, and add the new text as a new row. Without an 'id' "
                "column, items go by their order, so add rows only at the end."
            )


def _sync_questions(change: Change, draft: Draft, kept: dict[str, int]) -> None:
    """Ask new templates of the old items, and close or reopen the questions of removed ones."""
    existing = set(map(tuple, change.rows(_OWN_QUESTIONS)))
    missing = [
        (sdk.NewQuestion(number, name, ""), key)
        for key, number in kept.items()
        for name in draft.lineup.file_templates
        if (number, name) not in existing
    ]
    additions.add_questions(change, missing)
    is_removed = questions.c.item.in_(REMOVED_ITEMS) | questions.c.template.not_in(
        list(draft.lineup.templates)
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
