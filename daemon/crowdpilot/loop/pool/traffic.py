"""Measuring a pool's load, for the policy that sizes it."""

import math
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop.pool import seats
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.waves import quote
from crowdpilot.store import tables
from crowdpilot.store.tables import requests
from crowdpilot.store.view import THIS_CAMPAIGN, Change

_SINCE = sa.bindparam("since", type_=sa.Float)
_REQUESTS = sa.select(sa.func.count(), sa.func.count().filter(requests.c.missed)).where(
    requests.c.campaign_id == THIS_CAMPAIGN, requests.c.at > _SINCE
)
_ALERTS = sa.select(sa.func.count()).where(
    tables.seats.c.campaign_id == THIS_CAMPAIGN,
    tables.seats.c.joined_at > _SINCE,
    tables.seats.c.alerted_at > sa.bindparam("alerted_since"),
    ~tables.seats.c.for_backlog,
)


def measure(pool: Change, runtime: Runtime) -> tuple[sdk.Traffic, dict[str, Any]]:
    """Also return the notes to keep, to which the caller adds the places that are `vacant`."""
    spec, now = seats.terms(runtime), pool.now
    notes = pool.campaign.pool_notes or {}
    opened_at, last = notes.get("opened_at", now), notes.get("at", now)
    # By Little's law, the time spent vacant over the number filled is the mean time to fill.
    kept = math.exp(-max(now - last, 0) / spec.window)
    vacant_seconds = notes.get("vacant_seconds", 0) * kept + notes.get("vacant", 0) * max(
        now - last, 0
    )
    filled = notes.get("filled", 0) * kept + notes.get("joined", 0)

    since = now - spec.window
    items, missed = pool.execute(_REQUESTS, since=since).one()
    joined_since = since - spec.shift
    alerts = pool.execute(_ALERTS, since=joined_since, alerted_since=since).scalar_one()
    assumed = spec.items_per_hour * max(opened_at - since, 0) / 3600
    shift_cost = seats.shift_cents(runtime.lineup) + quote(runtime, runtime.lineup.offer, 1)
    traffic = sdk.Traffic(
        items_per_second=(items + assumed) / spec.window,
        workers_per_item=max((alerts + 1) / (max(items - missed, min(items, 1)) + 1), 1),
        # Or a market that has dried up would be given ever more places.
        refill_seconds=min(
            (vacant_seconds + spec.refill_time) / (filled + 1), max(spec.window, spec.refill_time)
        ),
        idle_cents_per_second=shift_cost / spec.shift,
        ready_seconds=spec.ready_for,
    )
    return traffic, {
        "opened_at": opened_at,
        "at": now,
        "vacant_seconds": vacant_seconds,
        "filled": filled,
    }
