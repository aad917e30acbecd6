"""Bringing the first stage in line with the items file."""

from collections.abc import Collection
from typing import Any

from crowdpilot import sdk
from crowdpilot.campaign.draft import Draft
from crowdpilot.loop.roster import Roster
from crowdpilot.store.view import Change


def sync(change: Change, draft: Draft, shown_before: Collection[str]) -> list[str]:
    """Return what changed. An item that workers have seen must stay as they saw it."""
    roster, path = Roster(change), draft.lineup.spec.items
    for key, row in roster.stored.items():
        if row.position is None and draft.items.get(key, row.cells) != row.cells:
            raise sdk.InputError(
                f"{path}: the id {key!r} belongs to an item that was added by a call. "
                "Give this row another."
            )
    for key, row in roster.seen.items():
        if key in draft.items:
            _refuse_reworded_item(draft, row, draft.items[key], shown_before)
        elif row.position is not None and not row.removed:
            raise sdk.InputError(
                f"{path}: item {key!r} is gone, but workers have seen it. Put its row back."
            )
    counts = roster.sync(draft.lineup, draft.items)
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
                "since workers saw it. Restore it, and add the new text as a new row. Without "
                "an 'id' "
                "column, items go by their order, so add rows only at the end."
            )
