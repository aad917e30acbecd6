"""Giving a campaign's open asks to the workers who wait in its pool.

A page is leased as its worker is alerted. If they miss the alert or straggle, its questions come
back and go to the next worker; a late page is kept all the same.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.retainer import RetainerSpec
from crowdpilot.loop import admit, asks, collect, crowd, leasing, postings, urgent
from crowdpilot.loop.pool import seats
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import lease, ledger, tables
from crowdpilot.store.tables import SEAT_IS_LENT, SeatState, pages
from crowdpilot.store.view import THIS_CAMPAIGN, Change

#: A campaign's ordinary work keeps at most this many more workers coming.
MOST_BACKLOG = 10
#: A worker who has missed this many heartbeats is not alerted.
_QUIET_BEATS = 3

_URGENT_FOR_WORKER = urgent.ASKS.where(*asks.NEW_TO_WORKER)
_ANY_URGENT = urgent.ASKS.limit(200)
_ORDINARY = asks.BEST_ASKS.where(tables.questions.c.due_at.is_(None))
_ABANDONED = postings.HELD_PAGES.where(
    sa.exists().where(
        tables.seats.c.page == pages.c.key, tables.seats.c.state == SeatState.LEFT.value
    )
)
LENT = sa.select(tables.seats).where(tables.seats.c.caller_id == THIS_CAMPAIGN, SEAT_IS_LENT)


@dataclass(frozen=True)
class Pair:
    """A campaign and its pool, in one transaction. They are the same if the pool is its own."""

    change: Change
    runtime: Runtime
    pool: Change
    pool_runtime: Runtime

    @property
    def is_shared(self) -> bool:
        return self.pool is not self.change

    def nudge(self) -> None:
        for each in self.change, self.pool:
            lease.nudge(each, self.runtime.engine.wall())


@contextmanager
def paired(change: Change, runtime: Runtime) -> Iterator[Pair]:
    with change.along_with(change.campaign.pool_id or change.campaign.id) as pool:
        yield Pair(change, runtime, pool, runtime.engine.runtime(pool))


def reclaim(pair: Pair) -> list[tables.Seat]:
    """Take back the questions and money of calls that came to nothing. Return the seats left."""
    change, rung = pair.change, len(pair.pool.rings)
    taken = seats.lapse(pair.pool, pair.pool_runtime)
    if pair.is_shared and len(pair.pool.rings) > rung:
        lease.nudge(pair.pool, pair.runtime.engine.wall())
    postings.lapse_pages(change)
    if change.campaign.pending:
        postings.return_questions(change, change.rows(_ABANDONED))
    if pair.is_shared:
        ended = [seat for seat in change.rows(LENT) if seat.state == SeatState.LEFT]
        ledger.release(change, {seat.key: seat.lent_cents for seat in ended})
        pair.pool.update(tables.seats, ({"key": seat.key, "lent_cents": 0} for seat in ended))
    return taken


def dispatch(pair: Pair) -> bool:
    """Return whether anyone was called. Only urgent asks may take the pool below its size."""
    change, taken = pair.change, reclaim(pair)
    if asks.closing_objection(change) or asks.closing_objection(pair.pool):
        return False
    heard_since = change.now - _QUIET_BEATS * seats.terms(pair.pool_runtime).heartbeat
    idle = [seat for seat in taken if seat.state in seats.IDLE and seat.heard_at >= heard_since]
    # Whoever has waited longest is nearest to being paid for nothing.
    idle.sort(key=lambda seat: -seats.IDLE.index(SeatState(seat.state)))
    free = len(idle)
    for seat in list(idle):
        if not (change.stage.has_urgent and urgent.servable(change, _ANY_URGENT)):
            break
        if _call(pair, seat, is_urgent=True):
            idle.remove(seat)
    spare = len(idle) - pair.pool.campaign.pool_size
    for seat in [seat for seat in idle if seat.state == SeatState.WAITING]:
        if spare <= 0 or not backlog(change, pair.runtime, 1):
            break
        if _call(pair, seat, is_urgent=False):
            idle.remove(seat)
            spare -= 1
            change.set_campaign(spurned=0)
        elif seat.posting and not seat.spurned:
            pair.pool.update(tables.seats, [{"key": seat.key, "spurned": True}])
            change.set_campaign(spurned=change.campaign.spurned + 1)
    return len(idle) < free


def backlog(change: Change, runtime: Runtime, most: int = MOST_BACKLOG) -> int:
    """The pages of ordinary work that it could give out now."""
    size, room = runtime.lineup.offer.page_size, admit.room_under_total_cap(change.campaign)
    if asks.standing_objection(change):
        return 0
    best = asks.best(change, _ORDINARY, min(most * size, room))
    if not asks.is_worth_a_page(change, best[:size]):
        return 0
    wanted: int = sum(ask.wanted - ask.counted - ask.pending for ask in best)
    return min(-(-min(wanted, room) // size), most)


def repay(pair: Pair, seat: tables.Seat) -> None:
    """A campaign pays a shared pool what the place cost. The waiting stays the pool's own cost."""
    cents = seat.lent_cents
    ledger.charge(pair.change, [ledger.Entry("pool", seat.key, -cents, cents)])
    ledger.charge(pair.pool, [ledger.Entry("repaid", seat.key, 0, -cents)])
    pair.pool.update(tables.seats, [{"key": seat.key, "lent_cents": 0}])


def _call(pair: Pair, seat: tables.Seat, *, is_urgent: bool) -> bool:
    change, runtime, spec = pair.change, pair.runtime, seats.terms(pair.pool_runtime)
    posting = postings.read(pair.pool, [seat.posting]).get(seat.posting) if seat.posting else None
    offer = sdk.Offer(**posting.offer) if posting else pair.pool_runtime.lineup.offer
    loan = posting.place_cents if posting and pair.is_shared else 0
    member = crowd.enrol(change, [seat.worker])[seat.worker]
    if member.excluded is not None or loan > admit.spendable_cents(change.campaign):
        return False
    page = _page_for(pair, seat, member, offer.page_size, is_urgent=is_urgent)
    if not (page and ledger.reserve(change, {seat.key: loan})):
        return False
    is_ready = seat.state == SeatState.READY
    patience = (
        _patience(change, spec, page) if is_urgent else spec.alert_timeout + offer.work_seconds
    )
    key = collect.submission_key(runtime, seat.place, seat.worker)
    owing = None if pair.is_shared else posting_owing(pair, seat)
    hold = admit.Hold(key, page, 1, owing, member.number, change.now + patience, seat.place)
    admit.admit_pages(change, [hold], runtime.wording)
    call = {
        "caller_id": change.campaign.id,
        "page": key,
        "lent_cents": loan,
        "alerted_at": change.now,
        "for_backlog": not is_urgent,
    }
    if is_ready:
        start_work(pair.pool, pair.pool_runtime, seat, **call)
    else:
        seats.move(pair.pool, seat, SeatState.CALLED, until=change.now + spec.alert_timeout, **call)
    return True


def _patience(change: Change, spec: RetainerSpec, page: Sequence[Any]) -> float:
    """Until a second worker gets the page, who must have time to answer it."""
    usual = spec.alert_timeout + spec.straggler_after * len(page)
    half_left: float = (min(ask.due_at for ask in page) - change.now) / 2
    return min(usual, max(half_left, spec.alert_timeout))


def posting_owing(pair: Pair, seat: tables.Seat) -> str | None:
    """The reward is owed for the page, unless the market can pay only once it has been told."""
    return None if pair.pool_runtime.lineup.abilities.collects_answers else seat.posting


def start_work(pool: Change, runtime: Runtime, seat: tables.Seat, **values: Any) -> None:
    until = pool.now + runtime.lineup.offer.work_seconds
    seats.move(pool, seat, SeatState.WORKING, until=until, waited_until=pool.now, **values)


def _page_for(
    pair: Pair, seat: tables.Seat, member: crowd.Member, page_size: int, *, is_urgent: bool
) -> Sequence[Any]:
    change = pair.change
    held = change.rows(leasing.HELD_BY_WORKER, worker=member.number)
    in_hand = {key for page in held for key in page.question_keys}
    room = max(leasing.room_for(change, member, page_size, len(in_hand)), 0)
    if not is_urgent:
        visit = sdk.Visit(place=seat.place, worker=seat.worker, arrived_at=change.now)
        return leasing.choose(change, pair.runtime, visit, member, room, in_hand)
    # There is no time to hold out for a better worker, so the router has no say.
    found = urgent.servable(change, _URGENT_FOR_WORKER, worker=member.number)
    return [ask for ask in found if ask.key not in in_hand][:room]
