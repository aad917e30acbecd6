"""The work site's calls for a pool: joining it, heartbeats, answering an alert, and handing in."""

import secrets
from collections.abc import Mapping, Sequence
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
            runtime = self._engine.runtime(pool)
            members = crowd.enrol(pool, [each.worker for each in visits])
            placed = [_placed(pool, runtime, each) for each in visits]
            stored = _current(pool, runtime, [key for key, _ in placed])
            refusals, is_anyone_free = _attend(pool, runtime, placed, stored, members, leaving)
            wanting = list(pool.execute(_WITH_WORK).scalars()) if is_anyone_free else []
        for campaign_id in wanting:
            self._dispatch(campaign_id, pool.now)
        if pool.rings or is_anyone_free:
            with self._engine.view(self._pool_id) as view:
                stored = seats.read(view, [key for key, _ in placed])
        return [
            Attendance(refusals.get(key) or stored[key], members[visit.worker], runtime)
            for key, visit in placed
        ]

    def _dispatch(self, campaign_id: int, now: float) -> None:
        # The tick will meet the same failure, and pause the campaign for it.
        with (
            suppress(PluginError),
            self._engine.change(campaign_id, now) as change,
            dispatch.paired(change, self._engine.runtime(change)) as pair,
        ):
            if dispatch.dispatch(pair):
                pair.nudge()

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


def _placed(pool: Change, runtime: Runtime, visit: sdk.Visit) -> tuple[str, sdk.Visit]:
    """With its seat's key. A volunteer's second tab finds the seat of their first."""
    if visit.place is None:
        own = pool.rows(_OF_WORKER, worker=visit.worker)
        visit = replace(visit, place=own[0].place if own else secrets.token_hex(8))
    return collect.submission_key(runtime, visit.place or "", visit.worker), visit


def _current(pool: Change, runtime: Runtime, seat_keys: list[str]) -> dict[str, tables.Seat]:
    """A heartbeat looks at the other seats only if the tick is behind with them."""
    stored = seats.read(pool, seat_keys)
    has_lapsed = any(it.until <= pool.now and it.state != SeatState.LEFT for it in stored.values())
    if has_lapsed or seats.is_untended(pool, runtime):
        seats.lapse(pool, runtime)
        return seats.read(pool, seat_keys)
    return stored


def _attend(
    pool: Change,
    runtime: Runtime,
    placed: Sequence[tuple[str, sdk.Visit]],
    stored: Mapping[str, tables.Seat],
    members: Mapping[str, crowd.Member],
    leaving: bool,
) -> tuple[dict[str, sdk.NoPage], bool]:
    """Return why some got no seat, and whether anyone has become free for work."""
    refusals, is_anyone_free, has_left = dict[str, sdk.NoPage](), False, False
    for key, visit in dict(placed).items():
        if (seat := stored.get(key)) is None:
            if refusal := _join(pool, runtime, key, visit, members[visit.worker]):
                refusals[key] = refusal
            is_anyone_free |= refusal is None
        elif leaving and told(seat.state):
            seats.leave(pool, seat, seats.Ending.STOPPED)
            has_left = True
        elif visit.answers_alert and seat.state == SeatState.CALLED:
            dispatch.start_work(pool, runtime, seat)
        elif visit.answers_alert and seat.state == SeatState.SUMMONED:
            seats.move(pool, seat, SeatState.READY, until=pool.now + seats.terms(runtime).ready_for)
            is_anyone_free = True
    heard = (key for key, seat in stored.items() if seat.state != SeatState.LEFT)
    pool.update(tables.seats, ({"key": key, "heard_at": pool.now} for key in heard))
    if has_left or (is_anyone_free and not runtime.lineup.abilities.walk_in):
        lease.nudge(pool, runtime.engine.wall())
    return refusals, is_anyone_free


def _join(
    pool: Change, runtime: Runtime, key: str, visit: sdk.Visit, member: crowd.Member
) -> sdk.NoPage | None:
    abilities = runtime.lineup.abilities
    if tending.objection(pool):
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
    return None


def _end_turn(pair: dispatch.Pair, seat: tables.Seat, submission: sdk.Submission) -> None:
    if pair.is_shared and seat.ending != seats.Ending.DONE:
        posting = dispatch.posting_owing(pair, seat)
        heard = replace(submission, answers=None, remarks={}, posting=posting)
        (page,) = pair.change.rows_among(postings.PAGES_BY_KEY, [seat.page])
        collect.record(pair.pool, pair.pool_runtime, [heard], elsewhere=len(page.question_keys))
        postings.close_complete(pair.pool, [seat.posting] if seat.posting else [])
        dispatch.repay(pair, seat)
    seats.leave(pair.pool, seat, seats.Ending.DONE)
    pair.nudge()
