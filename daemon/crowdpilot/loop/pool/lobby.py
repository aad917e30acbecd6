"""The work site's calls for a pool: joining it, heartbeats, answering an alert, and handing in."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import admit, asks, collect, crowd, leasing, postings
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.pool import dispatch, seats, tending
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.loop.site import take_in
from crowdpilot.store import lease, tables
from crowdpilot.store.tables import SeatState, campaigns, stages
from crowdpilot.store.view import THIS_CAMPAIGN, Change

_TOLD = {
    SeatState.WAITING: sdk.NoPage.WAITING,
    SeatState.SUMMONED: sdk.NoPage.ALERTED,
    SeatState.CALLED: sdk.NoPage.ALERTED,
    SeatState.READY: sdk.NoPage.READY,
}
_OF_WORKER = seats.TAKEN.where(tables.seats.c.worker == sa.bindparam("worker"))
_WITH_WORK = (
    sa.select(campaigns.c.id)
    .join(stages, stages.c.campaign_id == campaigns.c.id)
    .where(campaigns.c.pool_id == THIS_CAMPAIGN, stages.c.has_urgent | (campaigns.c.backlog > 0))
    .order_by(stages.c.has_urgent.desc(), campaigns.c.last_counted_at)
)


def told(state: str) -> sdk.NoPage | None:
    """What a seat's state means to a worker who is waiting. None if the wait is over."""
    return _TOLD.get(SeatState(state))


@dataclass(frozen=True)
class Attendance:
    """A worker's seat, or why they have none."""

    seat: tables.Seat | sdk.NoPage
    member: crowd.Member
    runtime: Runtime


class Lobby:
    def __init__(self, engine: Engine, pool_id: int) -> None:
        self._engine = engine
        self._pool_id = pool_id

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        return self.next_pages([visit])[0]

    def next_pages(self, visits: Sequence[sdk.Visit]) -> list[sdk.Page | sdk.NoPage]:
        return [self.page_of(each.seat) for each in self.attend(visits)]

    def attend(self, visits: Sequence[sdk.Visit], *, leaving: bool = False) -> list[Attendance]:
        with self._engine.change(self._pool_id, visits[-1].arrived_at) as pool:
            members = crowd.enrol(pool, [each.worker for each in visits])
            runtime = self._engine.runtime(pool)
            found = _attend(pool, runtime, visits, members, leaving=leaving)
            wanting = list(pool.execute(_WITH_WORK).scalars()) if pool.rings else []
        for campaign_id in wanting:
            # The tick will meet the same failure, and pause the campaign for it.
            with (
                suppress(PluginError),
                self._engine.change(campaign_id, pool.now) as change,
                dispatch.paired(change, self._engine.runtime(change)) as pair,
            ):
                dispatch.dispatch(pair)
        with self._engine.view(self._pool_id) as view:
            stored = seats.read(view, [it for it in found if not isinstance(it, sdk.NoPage)])
        return [
            Attendance(
                it if isinstance(it, sdk.NoPage) else stored[it], members[visit.worker], runtime
            )
            for visit, it in zip(visits, found, strict=True)
        ]

    def page_of(self, seat: tables.Seat | sdk.NoPage) -> sdk.Page | sdk.NoPage:
        if isinstance(seat, sdk.NoPage):
            return seat
        if seat.state != SeatState.WORKING or not (seat.caller_id and seat.page):
            return told(seat.state) or sdk.NoPage.RELEASED
        with self._engine.view(seat.caller_id) as view, blaming("question kind"):
            (page,) = view.rows_among(postings.PAGES_BY_KEY, [seat.page])
            keys_by_page, turns = {page.key: page.question_keys}, {page.key: seat.worker}
            return asks.build_pages(view, self._engine.runtime(view), keys_by_page, turns)[page.key]

    def record(self, submission: sdk.Submission) -> None:
        """Store a finished page with the campaign that it is for, however late it is."""
        with self._engine.view(self._pool_id) as view:
            key = collect.submission_key(
                self._engine.runtime(view), submission.place, submission.worker
            )
            seat = seats.read(view, [key]).get(key)
        if not (seat and seat.caller_id and seat.waited_until):
            raise sdk.InputError("No page was served for this place and worker.")
        timed = replace(submission, seconds=submission.submitted_at - seat.waited_until)
        with self._engine.change(seat.caller_id, submission.submitted_at) as change:
            runtime = self._engine.runtime(change)
            take_in(change, runtime, [timed])
            with dispatch.paired(change, runtime) as pair:
                _end_turn(pair, seats.read(pair.pool, [key])[key], timed)


def _attend(
    pool: Change,
    runtime: Runtime,
    visits: Sequence[sdk.Visit],
    members: dict[str, crowd.Member],
    *,
    leaving: bool,
) -> list[str | sdk.NoPage]:
    """Each visit's seat, by its key."""
    taken, found = {seat.key: seat for seat in seats.lapse(pool, runtime)}, list[str | sdk.NoPage]()
    for visit in visits:
        if visit.place is None:
            own = pool.rows(_OF_WORKER, worker=visit.worker)
            visit = replace(visit, place=own[0].place if own else secrets.token_hex(8))
        key = collect.submission_key(runtime, visit.place or "", visit.worker)
        if leaving and key in taken and taken[key].state != SeatState.WORKING:
            seats.leave(pool, taken[key], seats.RELEASED)
        elif visit.answers_alert and key in taken:
            _answer_alert(pool, runtime, taken[key])
        is_known = key in taken or seats.read(pool, [key])
        found.append(key if is_known else _join(pool, runtime, key, visit, members[visit.worker]))
    pool.update(tables.seats, ({"key": key, "heard_at": pool.now} for key in taken.keys() & found))
    if pool.rings:
        lease.nudge(pool, runtime.engine.wall())
    return found


def _join(
    pool: Change, runtime: Runtime, key: str, visit: sdk.Visit, member: crowd.Member
) -> str | sdk.NoPage:
    abilities = runtime.lineup.abilities
    if tending.objection(pool, runtime):
        return leasing.closed_door(pool) or sdk.NoPage.NOTHING_LEFT
    posting = leasing.place_behind(pool, abilities, visit.posting)
    if not (abilities.walk_in or posting):
        return sdk.NoPage.PLACE_USED
    if objection := leasing.objection_to(pool, runtime, member):
        return objection
    if not seats.take(pool, runtime, key, visit):
        return sdk.NoPage.NOTHING_LEFT
    if posting and not abilities.counts_places:
        admit.admit_visitor(pool, posting.key)
    return key


def _answer_alert(pool: Change, runtime: Runtime, seat: tables.Seat) -> None:
    if seat.state == SeatState.CALLED:
        dispatch.start_work(pool, runtime, seat)
    elif seat.state == SeatState.SUMMONED:
        seats.move(pool, seat, SeatState.READY, until=pool.now + seats.terms(runtime).ready_for)


def _end_turn(pair: dispatch.Pair, seat: tables.Seat, submission: sdk.Submission) -> None:
    if pair.is_shared and seat.ending != seats.DONE:
        # The pool owes the reward now, even if the worker never tells the market.
        heard = replace(submission, answers=None, remarks={}, posting=seat.posting)
        (page,) = pair.change.rows_among(postings.PAGES_BY_KEY, [seat.page])
        collect.record(pair.pool, pair.pool_runtime, [heard], elsewhere=len(page.question_keys))
        postings.close_complete(pair.pool, [seat.posting] if seat.posting else [])
        dispatch.repay(pair, seat)
    seats.leave(pair.pool, seat, seats.DONE)
    pair.nudge()
