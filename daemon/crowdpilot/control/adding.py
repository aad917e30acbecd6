"""Adding items to a stored campaign by a call, with no file."""

import json
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign import vetting
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.media import FILE_COLUMN
from crowdpilot.control import steering
from crowdpilot.loop import additions, gold, roster, shares
from crowdpilot.loop.runtime import Engine
from crowdpilot.sdk.formats import json_cells
from crowdpilot.sdk.recordings import MAX_KEY_CHARACTERS
from crowdpilot.store import bulk, keys, lease
from crowdpilot.store.tables import State, items
from crowdpilot.store.view import THIS_STAGE, Change

#: Bounds the transaction, which visitors wait for.
MOST_ADDED = 10_000

_STORED = sa.select(items.c.key, items.c.cells, items.c.removed).where(
    items.c.stage_id == THIS_STAGE, bulk.among(items.c.key)
)


def add_items(engine: Engine, campaign_id: int, rows: Sequence[Mapping[str, object]]) -> list[str]:
    """Return each row's id. Repeating a call adds nothing, and a bad row refuses them all."""
    lineup, given = read_rows(engine, campaign_id, rows)
    with steering.steer(engine, campaign_id) as change:
        if store(change, lineup, dict(given)):
            wake(engine, change)
    return [key for key, _ in given]


def read_rows(
    engine: Engine, campaign_id: int, rows: Sequence[Mapping[str, object]]
) -> tuple[Lineup, list[tuple[str, sdk.Cells]]]:
    if len(rows) > MOST_ADDED:
        raise sdk.InputError(f"Add at most {MOST_ADDED:,} items at a time.")
    with engine.view(campaign_id) as view:
        lineup = engine.runtime(view).lineup.chain[0]
    if lineup.spec.is_shared_pool:
        raise sdk.InputError(f"{lineup.spec.name!r} is a pool. Name a campaign that shares it.")
    given = [_read_row(lineup, row, number) for number, row in enumerate(rows, 1)]
    new = dict(given)
    for key, cells in given:
        if new[key] != cells:
            raise sdk.InputError(f"Two different items have the id {key!r}. Give each its own.")
    vetting.check_items(lineup, new, "The new items")
    return lineup, given


def store(change: Change, lineup: Lineup, new: dict[str, sdk.Cells]) -> bool:
    """Return whether any was not there yet."""
    steering.refuse_if_cancelled(change)
    change.move_to(0)
    for key, cells, removed in change.rows_among(_STORED, list(new)):
        if new.pop(key) != cells or removed:
            raise sdk.InputError(f"The id {key!r} belongs to another item. Choose a new one.")
    if new:
        stored: list[dict[str, object]] = [{"key": k, "cells": v} for k, v in new.items()]
        additions.add_items(change, stored, lineup.file_templates)
        roster.close_blank_questions(change, lineup, new)
        if gold.sync(change, lineup, new):
            change.set_campaign(edits=change.campaign.edits + 1)
        shares.come_round_again(change)
    return bool(new)


def wake(engine: Engine, change: Change) -> None:
    # A campaign that is fed as it goes finishes whenever it catches up.
    if change.campaign.state == State.DONE:
        steering.note_edit(change)
        shares.go_back(change)
        steering.go_on(engine, change)
    elif change.campaign.busy:
        lease.nudge(change, engine.wall())


def _read_row(lineup: Lineup, row: Mapping[str, object], number: int) -> tuple[str, sdk.Cells]:
    try:
        cells = json_cells(json.dumps(dict(row)))
    except (ValueError, TypeError, RecursionError) as error:
        raise sdk.InputError(f"Item {number} cannot be read: {error}.") from None
    for column in lineup.columns:
        if column not in cells:
            raise sdk.InputError(f"Item {number} has no {column!r}. Add it.")
    if lineup.spec.items and lineup.spec.items.is_dir() and not sdk.is_url(cells[FILE_COLUMN]):
        # As the folder's listing will have it, or the next load would add it again.
        name = PurePosixPath(cells[FILE_COLUMN].strip().replace("\\", "/")).as_posix()
        return name, {FILE_COLUMN: name}
    key = cells["id"].strip() if "id" in cells else keys.content_key(cells)
    if not 0 < len(key) <= MAX_KEY_CHARACTERS:
        raise sdk.InputError(f"Item {number} needs an id of 1 to {MAX_KEY_CHARACTERS} characters.")
    return key, cells
