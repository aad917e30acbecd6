"""A seat's life: taking it, moving on, running out of time, and being paid for the wait.

Every `pool` here is a transaction that holds the pool's lock.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, cast

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.outlets import cents_for
from crowdpilot.campaign.retainer import RetainerSpec
from crowdpilot.loop import admit
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk, ledger, tables
from crowdpilot.store.tables import SEAT_IS_TAKEN, SEAT_IS_UNPAID, SeatState, seats, submissions
from crowdpilot.store.view import THIS_CAMPAIGN, Change, View


class Ending(StrEnum):
    DONE = "done"
    RELEASED = "released"
    STOPPED = "stopped waiting"
    MISSED = "missed the alert"
    VANISHED = "vanished"
    OVERDUE = "overdue"


#: A worker is taken to have gone after this many missed heartbeats.
SILENT_BEATS = 6
IDLE = (SeatState.WAITING, SeatState.SUMMONED, SeatState.READY)

ALL = sa.select(seats).where(seats.c.campaign_id == THIS_CAMPAIGN)
TAKEN = ALL.where(SEAT_IS_TAKEN).order_by(seats.c.joined_at, seats.c.key)
UNPAID = ALL.where(SEAT_IS_UNPAID)
IS_HANDED_IN = sa.exists().where(
    submissions.c.key == seats.c.key, submissions.c.posting.is_not(None)
)
_BY_KEY = sa.select(seats).where(bulk.among(seats.c.key))
_TO_PAY = UNPAID.add_columns(IS_HANDED_IN.label("is_handed_in")).where(
    seats.c.state == SeatState.LEFT.value
)


def terms(runtime: Runtime) -> RetainerSpec:
    return cast(RetainerSpec, runtime.lineup.spec.retainer)


def read(view: View, seat_keys: Sequence[str]) -> dict[str, tables.Seat]:
    return {row.key: row for row in view.rows_among(_BY_KEY, seat_keys)}


def shift_cents(lineup: Lineup) -> int:
    """The most that one worker's waiting can cost."""
    wage = cents_for(lineup.wage_cents, lineup.spec.retainer.shift if lineup.spec.retainer else 0)
    with blaming("market adapter"):
        return lineup.adapter.quote_bonus(wage) if wage else 0


def take(pool: Change, runtime: Runtime, key: str, visit: sdk.Visit) -> bool:
    """Reserve a whole shift's wage first. Return False if the budget cannot."""
    held = shift_cents(runtime.lineup)
    if held > admit.spendable_cents(pool.campaign) or not ledger.reserve(pool, {key: held}):
        return False
    row = {
        "key": key,
        "worker": visit.worker,
        "place": visit.place,
        "posting": visit.posting,
        "joined_at": pool.now,
        "heard_at": pool.now,
        "until": pool.now + terms(runtime).shift,
        "wage_cents": runtime.lineup.wage_cents,
        "shift_seconds": terms(runtime).shift,
        "held_cents": held,
    }
    pool.insert(seats, [row])
    # A posting that brings workers is doing its job, whether or not there is work for them.
    notes = pool.campaign.pool_notes or {}
    pool.set_campaign(
        last_counted_at=pool.now, pool_notes=notes | {"joined": notes.get("joined", 0) + 1}
    )
    return True


def move(pool: Change, seat: tables.Seat, state: SeatState, **values: Any) -> None:
    pool.update(seats, [{"key": seat.key, "state": state.value, **values}])
    pool.rings[seat.key] = state.value


def leave(
    pool: Change, seat: tables.Seat, ending: Ending, waited_until: float | None = None
) -> None:
    waited_until = seat.waited_until or waited_until or pool.now
    move(pool, seat, SeatState.LEFT, ending=ending.value, waited_until=waited_until)


def lapse(pool: Change, runtime: Runtime) -> list[tables.Seat]:
    """End the seats whose time is up, and return the others."""
    silence, remaining = SILENT_BEATS * terms(runtime).heartbeat, []
    for seat in _forgive_outage(pool, runtime, pool.rows(TAKEN)):
        if seat.state == SeatState.WAITING and seat.heard_at + silence < min(pool.now, seat.until):
            leave(pool, seat, Ending.VANISHED, seat.heard_at)
        elif pool.now < seat.until:
            remaining.append(seat)
        elif seat.state in (SeatState.SUMMONED, SeatState.CALLED):
            leave(pool, seat, Ending.MISSED, seat.alerted_at)
        else:
            leave(
                pool,
                seat,
                Ending.OVERDUE if seat.state == SeatState.WORKING else Ending.RELEASED,
                seat.until,
            )
    return remaining


def is_untended(pool: Change, runtime: Runtime) -> bool:
    return _is_long_ago(pool, runtime, (pool.campaign.pool_notes or {}).get("at", 0))


def _is_long_ago(pool: Change, runtime: Runtime, moment: float) -> bool:
    return pool.now - moment >= terms(runtime).heartbeat * SILENT_BEATS / 2


def _forgive_outage(pool: Change, runtime: Runtime, taken: list[Any]) -> list[tables.Seat]:
    """If nobody at all has been heard or looked at for a while, the silence was ours."""
    last_heard = max((seat.heard_at for seat in taken), default=pool.now)
    if not (is_untended(pool, runtime) and _is_long_ago(pool, runtime, last_heard)):
        return taken
    since = last_heard - SILENT_BEATS * terms(runtime).heartbeat
    alive = (seat for seat in taken if seat.heard_at >= since)
    pool.update(seats, ({"key": seat.key, "heard_at": pool.now} for seat in alive))
    return pool.rows(TAKEN)


def pay_waiting(pool: Change, runtime: Runtime) -> None:
    """Move what each ended seat holds to its payment, and free the rest."""
    lineup = runtime.lineup
    for seat in pool.rows(_TO_PAY):
        # Such a market takes a bonus only for a place that was handed in to it.
        is_payable = seat.is_handed_in or not lineup.abilities.collects_answers
        if not is_payable and pool.now < seat.joined_at + place_seconds(runtime):
            continue
        ledger.release(pool, {seat.key: seat.held_cents})
        pool.update(seats, [{"key": seat.key, "held_cents": 0}])
        if is_payable and (cents := earned_cents(seat)):
            key = runtime.payment_key(seat.place, seat.worker, "waiting")
            with blaming("market adapter"):
                cost = lineup.adapter.quote_bonus(cents)
            admit.admit_payment(pool, sdk.Pay(key, seat.worker, seat.place, cents, "Waiting"), cost)


def waited_seconds(seat: tables.Seat) -> float:
    return max((seat.waited_until or seat.heard_at) - seat.joined_at, 0)


def earned_cents(seat: tables.Seat) -> int:
    return cents_for(seat.wage_cents, min(waited_seconds(seat), seat.shift_seconds))


def place_seconds(runtime: Runtime) -> float:
    """How long the market must allow for a place."""
    spec = terms(runtime)
    return spec.shift + 2 * spec.alert_timeout + spec.ready_for + runtime.lineup.offer.work_seconds
