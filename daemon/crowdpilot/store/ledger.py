"""The append-only record of money, and the campaign's totals, which move only with it."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from crowdpilot.store import tables
from crowdpilot.store.tables import campaigns
from crowdpilot.store.view import THIS_CAMPAIGN, Change


class Entry(NamedTuple):
    kind: str
    reference: str
    reserved_cents: int
    spent_cents: int = 0
    fee_cents: int = 0
    worker: str | None = None
    place: str | None = None


_RESERVED = sa.bindparam("more_reserved", type_=sa.BigInteger)
_MOVE = (
    campaigns.update()
    .where(campaigns.c.id == THIS_CAMPAIGN)
    .values(
        reserved_cents=campaigns.c.reserved_cents + _RESERVED,
        spent_cents=campaigns.c.spent_cents + sa.bindparam("more_spent"),
    )
    .returning(campaigns)
)
_MOVE_WITHIN_BUDGET = _MOVE.where(
    campaigns.c.spent_cents + campaigns.c.reserved_cents + _RESERVED <= campaigns.c.budget_cents
)


def free_cents(campaign: tables.Campaign) -> int:
    """What can still be reserved. Negative only if a market charged more than it quoted."""
    return (campaign.budget_cents or 0) - campaign.spent_cents - campaign.reserved_cents


def needs_confirming(campaign: tables.Campaign) -> bool:
    return campaign.live and (campaign.budget_cents or 0) > campaign.confirmed_cents


def reserve(change: Change, cents_by_reference: dict[str, int]) -> bool:
    """Reserve all of it, or none if that would pass the budget."""
    entries = [Entry("reserve", key, cents) for key, cents in cents_by_reference.items()]
    return _append(change, entries, _MOVE_WITHIN_BUDGET)


def release(change: Change, cents_by_reference: dict[str, int]) -> None:
    entries = [Entry("release", key, -cents) for key, cents in cents_by_reference.items()]
    _append(change, entries, _MOVE)


def charge(change: Change, entries: Sequence[Entry]) -> None:
    """Record what the market really took, whatever the budget says."""
    _append(change, entries, _MOVE)
    if entries and (over := -free_cents(change.campaign)) > 0:
        change.pause(
            f"The market charged more than it quoted, and commitments are {over} cents over "
            "the budget. Raise the budget to go on."
        )


def _append(change: Change, entries: Sequence[Entry], move: sa.Executable) -> bool:
    entries = [entry for entry in entries if entry.reserved_cents or entry.spent_cents]
    if not entries:
        return True
    change.flush()
    row = change.execute(
        move,
        more_reserved=sum(entry.reserved_cents for entry in entries),
        more_spent=sum(entry.spent_cents for entry in entries),
    ).one_or_none()
    if row is None:
        return False
    change.adopt(row)
    if change.campaign.reserved_cents < 0:
        raise RuntimeError("the ledger would release more than was reserved")
    change.insert(tables.ledger, ({"at": change.now, **entry._asdict()} for entry in entries))
    return True
