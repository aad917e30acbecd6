"""A retainer pool at a glance."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot.store.tables import SEAT_IS_TAKEN, SeatState, campaigns, requests, seats
from crowdpilot.store.view import View

#: The miss rate is over this many of the latest items.
_RECENT = 1000

_POOL = sa.bindparam("pool", type_=sa.Integer)
_OWNER = sa.select(*campaigns.c["name", "state", "pool_size"]).where(campaigns.c.id == _POOL)
_STATES = sa.select(seats.c.state).where(seats.c.campaign_id == _POOL, SEAT_IS_TAKEN)
_MISSED = (
    sa.select(requests.c.missed)
    .where(requests.c.campaign_id == _POOL)
    .order_by(requests.c.at.desc())
    .limit(_RECENT)
)


@dataclass(frozen=True)
class PoolStatus:
    #: Of the campaign that keeps it.
    name: str
    state: str
    #: How many it wants waiting, and how many are waiting or at work.
    size: int
    waiting: int
    working: int
    #: Of the latest urgent items, the share that found nobody waiting.
    miss_rate: float | None


def read_pool(view: View) -> PoolStatus | None:
    if (pool := view.campaign.pool_id) is None:
        return None
    name, state, size = view.execute(_OWNER, pool=pool).one()
    states = Counter(view.execute(_STATES, pool=pool).scalars())
    missed = view.execute(_MISSED, pool=pool).scalars().all()
    working = states[SeatState.CALLED] + states[SeatState.WORKING]
    miss_rate = sum(missed) / len(missed) if missed else None
    return PoolStatus(name, state, size, states.total() - working, working, miss_rate)
