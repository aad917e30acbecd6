"""Bringing gold in line with the items' own column of known answers."""

from collections.abc import Mapping

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.loop.board import encode_value
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.store import bulk, keys
from crowdpilot.store.tables import IS_PROBE, fits, items, questions
from crowdpilot.store.view import THIS_STAGE, Change

_STORED = sa.select(*questions.c["key", "number", "gold", "probe", "gold_edit"]).where(
    questions.c.stage_id == THIS_STAGE
)
_NAMED = _STORED.where(bulk.among(questions.c.key))
_FROM_A_COLUMN = (
    _STORED.add_columns(items.c.key.label("item"))
    .join(items, ITS_ITEM)
    .where(IS_PROBE, items.c.parent.is_(None))
)


def sync(change: Change, lineup: Lineup, rows: Mapping[str, sdk.Cells]) -> int:
    """Return how many of these items' questions changed. An answer set by hand stands."""
    wanted: dict[str, str | None] = {
        row.key: None for row in change.rows(_FROM_A_COLUMN) if row.item in rows
    }
    for item, name, answer in lineup.gold_in(rows, "The items"):
        wanted[keys.question_key(item, name)] = encode_value(answer)
    changed = [
        {"number": row.number, "gold": wanted[row.key], "probe": wanted[row.key] is not None}
        for row in change.rows_among(_NAMED, wanted)
        if row.gold != wanted[row.key] and not row.gold_edit
    ]
    if changed:
        note_change(change)
        change.set_stage(has_probes=True)
    count = len(changed)
    change.update(questions, changed)
    return count


def note_change(change: Change) -> None:
    """Have every process read gold again, and the models learn from it."""
    change.set_stage(gold_edits=change.stage.gold_edits + 1)
    change.execute(fits.delete().where(fits.c.stage_id == THIS_STAGE))
