"""The real loop on a wall clock that jumps from each event to the next."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from crowdpilot import Campaign, Workspace
from crowdpilot.campaign.draft import draft_from
from crowdpilot.loop.tick import tick
from crowdpilot.store.tables import campaigns

_MOST_TICKS_AT_ONE_MOMENT = 200
_NEXT_DUE = (
    sa.select(campaigns.c.id, campaigns.c.due_at)
    .where(campaigns.c.due_at.is_not(None), campaigns.c.lease_until <= sa.bindparam("now"))
    .order_by(campaigns.c.due_at, campaigns.c.fence)
    .limit(1)
)


class World:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.workspace, self.folder = workspace, folder
        self.now = 1_800_000_000.0
        workspace.engine.wall = lambda: self.now
        self.tick: Callable[[int], object] = lambda number: tick(workspace.engine, number)

    def start(self, document: Mapping[str, Any]) -> Campaign:
        draft = draft_from(self.workspace.plugins, document, self.folder, document["name"])
        campaign = self.workspace.load(draft)
        campaign.start()
        return campaign

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> None:
        """Run every tick that falls due in that time, or stop as soon as `until` holds."""
        end, ticks = self.now + seconds, 0
        while not until():
            with self.workspace.engine.database.read() as connection:
                due = connection.execute(_NEXT_DUE, {"now": self.now}).first()
            if due is None or due.due_at > end:
                self.now = max(self.now, end)
                return
            ticks = ticks + 1 if due.due_at <= self.now else 0
            if ticks > _MOST_TICKS_AT_ONE_MOMENT:
                raise RuntimeError("a campaign is always due at once")
            self.now = max(self.now, due.due_at)
            self.tick(due.id)
