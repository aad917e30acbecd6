"""The fenced lease that picks one runner for a campaign.

Taking the lease raises the fence, and a runner checks the fence in each transaction. So a
runner that froze and woke again can write nothing, and taking a lease early is always safe.
"""

import os
import socket

import psutil
import sqlalchemy as sa

from crowdpilot.store import bell
from crowdpilot.store.database import Database
from crowdpilot.store.tables import Campaign, campaigns
from crowdpilot.store.view import Change, View

LEASE_SECONDS = 120.0
_OVERDUE_SECONDS = 15


class LeaseLostError(Exception):
    """Another runner has taken the campaign over."""


def take(change: Change, wall: float, turn: int | None = None) -> int | None:
    """Return the new fence, or None if the lease is held or the fence has moved past `turn`."""
    campaign = change.campaign
    if turn not in (None, campaign.fence) or _is_held(
        campaign.lease_owner, campaign.lease_until, wall
    ):
        return None
    change.set_campaign(
        fence=campaign.fence + 1,
        lease_owner=f"{socket.gethostname()}:{os.getpid()}",
        lease_until=wall + LEASE_SECONDS,
        # If this runner dies, the campaign is still due. A nudge meanwhile moves this.
        due_at=0.0,
    )
    return change.campaign.fence


def keep(change: Change, fence: int, wall: float) -> None:
    if change.campaign.fence != fence:
        raise LeaseLostError
    if change.campaign.lease_until < wall + LEASE_SECONDS * 0.9:
        change.set_campaign(lease_until=wall + LEASE_SECONDS)


def give_up(change: Change, due_at: float | None, *, busy: bool) -> None:
    if change.campaign.due_at:
        due_at, busy = change.campaign.due_at, True
    change.set_campaign(lease_owner=None, lease_until=0.0, due_at=due_at, busy=busy)


def nudge(change: Change, wall: float) -> None:
    """Make the campaign due by that time, even if a tick is under way."""
    change.set_campaign(due_at=min(wall, change.campaign.due_at or wall), busy=True)
    if is_in_a_hurry(change):
        change.rings[bell.DUE] = ""


def is_in_a_hurry(view: View) -> bool:
    return view.campaign.pool_id is not None or view.stage.has_urgent


def is_overdue(campaign: Campaign, wall: float) -> bool:
    """It has long been due, and no runner is at work on it."""
    is_late = campaign.due_at is not None and campaign.due_at < wall - _OVERDUE_SECONDS
    return is_late and not _is_held(campaign.lease_owner, campaign.lease_until, wall)


def due(database: Database, wall: float, only: str | None = None) -> list[tuple[str, int]]:
    """The UUID and fence of each campaign that is due and has no live runner."""
    query = sa.select(
        campaigns.c.uuid, campaigns.c.fence, campaigns.c.lease_owner, campaigns.c.lease_until
    ).where(campaigns.c.due_at <= wall)
    with database.read() as connection:
        rows = connection.execute(query.where(campaigns.c.uuid == only) if only else query).all()
    return [(uuid, fence) for uuid, fence, owner, until in rows if not _is_held(owner, until, wall)]


def _is_held(owner: str | None, until: float, wall: float) -> bool:
    if owner is None or until <= wall:
        return False
    # After a kill, the same command should resume at once.
    host, _, pid = owner.rpartition(":")
    try:
        return host != socket.gethostname() or psutil.Process(int(pid)).status() != "zombie"
    except psutil.NoSuchProcess:
        return False
