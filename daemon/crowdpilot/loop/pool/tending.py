"""A pool's part of the tick: keeping it at its size, and winding it down."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.loop import admit, asks, fair_pay, hosted, postings
from crowdpilot.loop.pool import dispatch, seats, traffic
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.waves import BUDGET_SPENT, CAP_REACHED, plan_wave, quote
from crowdpilot.store import lease, tables
from crowdpilot.store.tables import SeatState, campaigns
from crowdpilot.store.view import THIS_CAMPAIGN, Change, View

#: Seats are looked at this often, in heartbeats. That is well within `seats.SILENT_BEATS`.
_TENDING_BEATS = 2

_BACKLOG = sa.select(sa.func.sum(campaigns.c.backlog)).where(campaigns.c.pool_id == THIS_CAMPAIGN)
_IN_PLACES = seats.ALL.with_only_columns(tables.seats.c.posting).where(
    tables.seats.c.joined_at > sa.bindparam("since"), ~seats.IS_HANDED_IN
)
_NEXT_LAPSE = sa.select(sa.func.min(tables.seats.c.until)).where(
    tables.seats.c.campaign_id == sa.bindparam("pool"), tables.SEAT_IS_TAKEN
)
_NEXT_EXPIRY = postings.HELD_PAGES.with_only_columns(sa.func.min(tables.pages.c.expires_at))


def objection(pool: Change) -> str | None:
    """Why nobody should be kept waiting."""
    if not admit.room_under_total_cap(pool.campaign) and not pool.campaign.pending:
        return CAP_REACHED
    return asks.closing_objection(pool)


def tidy(change: Change, runtime: Runtime) -> None:
    """Whatever the campaign's state, seats end and are paid."""
    with dispatch.paired(change, runtime) as pair:
        taken = dispatch.reclaim(pair)
        if asks.closing_objection(change):
            change.set_campaign(backlog=0)
        if pair.is_shared:
            return
    has_no_site = runtime.lineup.adapter.door and not change.campaign.site_address
    if has_no_site or objection(change):
        _disband(change, taken)
        change.set_campaign(pool_size=0, pool_notes=None)
    seats.pay_waiting(change, runtime)


def supply(change: Change, runtime: Runtime, able: Sequence[Outlet]) -> str | None:
    """Return why the campaign can go on no longer, if it cannot."""
    if stop := objection(change):
        return stop
    with dispatch.paired(change, runtime) as pair:
        backlog = 0
        if not runtime.lineup.spec.is_shared_pool:
            if dispatch.dispatch(pair) and pair.is_shared:
                lease.nudge(pair.pool, runtime.engine.wall())
            if change.campaign.spurned < tables.MOST_SPURNED:
                backlog = dispatch.backlog(change, runtime)
        if pair.is_shared:
            lender = pair.pool_runtime
            cost = quote(
                lender,
                fair_pay.lifted(pair.pool.stage, lender.lineup, None, lender.lineup.offer),
                1,
            )
            backlog = min(
                backlog, admit.affordable_places(admit.spendable_cents(change.campaign), cost)
            )
            if backlog != change.campaign.backlog:
                change.set_campaign(backlog=backlog)
                lease.nudge(pair.pool, runtime.engine.wall())
            return BUDGET_SPENT if cost > admit.spendable_cents(change.campaign) else None
    change.set_campaign(backlog=backlog)
    change.flush()
    return _keep_at_size(change, runtime, able)


def has_work_out(view: View) -> bool:
    queries = seats.TAKEN, seats.UNPAID, dispatch.LENT
    return any(view.rows(query.limit(1)) for query in queries)


def next_timer(view: View, runtime: Runtime, now: float) -> float:
    campaign = view.campaign
    # Another campaign's seats are no concern of this one.
    if campaign.pool_id != campaign.id and not campaign.pending:
        return math.inf
    timers = [
        view.execute(_NEXT_LAPSE, pool=campaign.pool_id).scalar(),
        view.execute(_NEXT_EXPIRY).scalar(),
    ]
    if campaign.pool_id == campaign.id and (timers[0] or campaign.pool_size):
        timers.append(now + _TENDING_BEATS * seats.terms(runtime).heartbeat)
    return min(filter(None, timers), default=math.inf)


def _keep_at_size(pool: Change, runtime: Runtime, able: Sequence[Outlet]) -> str | None:
    load, notes = traffic.measure(pool, runtime)
    plan = plan_wave(pool, runtime, able, pool.campaign.pending, traffic=load)
    if plan is None:
        pool.set_campaign(pool_notes=notes)
        return None
    idle = [seat for seat in pool.rows(seats.TAKEN) if seat.state in seats.IDLE]
    wanted = plan.pool + int(pool.execute(_BACKLOG).scalar() or 0)
    _precruit(pool, runtime, idle, plan.ready)
    stop, vacant = None, 0
    if not runtime.lineup.abilities.walk_in:
        if wanted or pool.campaign.pending:
            stop, vacant = _recruit(
                pool, runtime, plan.offer, wanted - _staying(pool, runtime, idle, load)
            )
        else:
            _disband(pool, idle)
    pool.set_campaign(pool_size=plan.pool, pool_notes={**notes, "vacant": vacant})
    return stop if not idle else None


def _staying(pool: Change, runtime: Runtime, idle: Sequence[tables.Seat], load: sdk.Traffic) -> int:
    """A shift that is about to end is replaced beforehand."""
    horizon = pool.now + min(load.refill_seconds, seats.terms(runtime).shift / 4)
    return sum(seat.state == SeatState.WAITING and seat.until > horizon for seat in idle)


def _recruit(
    pool: Change, runtime: Runtime, usual: sdk.Offer, lacking: int
) -> tuple[str | None, int]:
    """Return why nobody more can come, if that is so, and how many places are vacant."""
    lineup, open_postings = runtime.lineup, postings.open_for(pool, "")
    allowed = seats.place_seconds(runtime)
    # A worker who has left keeps their place until they tell the market, or it times them out.
    present = Counter(pool.execute(_IN_PLACES, since=pool.now - allowed).scalars())
    vacant = sum(hosted.vacancies(it, lineup.abilities, present[it.key]) for it in open_postings)
    offer = replace(fair_pay.lifted(pool.stage, lineup, None, usual), work_seconds=allowed)
    wage = seats.shift_cents(lineup)
    free_cents = admit.spendable_cents(pool.campaign) - vacant * wage
    affordable = admit.affordable_places(free_cents, quote(runtime, offer, 1) + wage)
    if (places := min(lacking - vacant, affordable)) > 0:
        vacant += hosted.add_places(pool, runtime, offer, places, open_postings)
    if vacant or affordable or pool.rows(seats.UNPAID.limit(1)):
        return None, vacant
    postings.withdraw_all(pool)
    return BUDGET_SPENT, 0


def _precruit(pool: Change, runtime: Runtime, idle: Sequence[tables.Seat], wanted: int) -> None:
    waiting = [seat for seat in idle if seat.state == SeatState.WAITING]
    until = pool.now + seats.terms(runtime).alert_timeout
    for seat in waiting[: max(wanted - len(idle) + len(waiting), 0)]:
        seats.move(pool, seat, SeatState.SUMMONED, until=until, alerted_at=pool.now)


def _disband(pool: Change, taken: Sequence[tables.Seat]) -> None:
    """Those who have a page may finish it."""
    postings.withdraw_all(pool)
    for seat in taken:
        if seat.state in seats.IDLE:
            seats.leave(pool, seat, seats.Ending.RELEASED)
