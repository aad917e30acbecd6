"""The work site's two calls. They serve any process, and never wait for a tick or a refit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import admit, asks, collect, crowd, postings
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.store import bulk, keys, lease, tables
from crowdpilot.store.tables import PostingState, State, bars, pages, questions, responses
from crowdpilot.store.view import THIS_STAGE, Change

#: How many asks a router chooses among.
SHORTLIST = 200

_NEW_TO_WORKER = [
    ~sa.exists().where(
        table.c.stage_id == THIS_STAGE,
        table.c.question == questions.c.number,
        table.c.worker == sa.bindparam("worker"),
    )
    for table in (responses, bars)
]
_BEST = asks.BEST_ASKS.where(*_NEW_TO_WORKER)
_NAMED = asks.ASKS.where(bulk.among(questions.c.key), *_NEW_TO_WORKER)
_HELD_BY_WORKER = postings.HELD_PAGES.where(pages.c.worker == sa.bindparam("worker"))


class WorkSite:
    def __init__(self, engine: Engine, campaign_id: int) -> None:
        self._engine = engine
        self._campaign_id = campaign_id

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        try:
            with self._engine.change(self._campaign_id, visit.arrived_at) as change:
                return _serve(change, self._engine.runtime(change), visit)
        except PluginError as error:
            with self._engine.change(self._campaign_id, visit.arrived_at) as change:
                change.pause(str(error))
                lease.nudge(change, self._engine.wall())
            return sdk.NoPage.PAUSED

    def record(self, submission: sdk.Submission) -> None:
        """Store a finished page durably, however late it is and whatever the campaign's state."""
        with self._engine.change(self._campaign_id, submission.submitted_at) as change:
            runtime = self._engine.runtime(change)
            page = _page_of(
                change, collect.submission_key(runtime, submission.place, submission.worker)
            )
            if page is None:
                raise sdk.InputError("No page was served for this place and worker.")
            collect.record(change, runtime, [replace(submission, posting=page.posting)])
            postings.close_complete(change, [page.posting] if page.posting else [])
            lease.nudge(change, self._engine.wall())


def _page_of(change: Change, key: str) -> tables.Page | None:
    return next(iter(change.rows_among(postings.PAGES_BY_KEY, [key])), None)


def _serve(change: Change, runtime: Runtime, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
    key = collect.submission_key(runtime, visit.place, visit.worker)
    if served := _page_of(change, key):
        return (
            _build(change, runtime, key, served.question_keys)
            if served.slots
            else sdk.NoPage.PLACE_USED
        )
    if asks.standing_objection(change):
        return _closed_door(change)
    offer = _offer_for(change, runtime, visit)
    if offer is None:
        return sdk.NoPage.PLACE_USED

    member = crowd.enrol(change, [visit.worker])[visit.worker]
    if member.excluded is not None:
        return sdk.NoPage.EXCLUDED
    postings.expire(change)
    in_hand = [
        k for page in change.rows(_HELD_BY_WORKER, worker=member.number) for k in page.question_keys
    ]
    allowance = (change.campaign.responses_per_worker or UNLIMITED) - member.seen - len(in_hand)
    if allowance <= 0:
        return sdk.NoPage.LIMIT_REACHED
    room = min(offer.page_size, allowance, admit.room_under_total_cap(change.campaign))
    shortlist = _shortlist(change, visit, member.number, set(in_hand), room) if room else []
    page = _route(
        change, runtime, shortlist, sdk.Visitor(member.number, member.key, member.counted, room)
    )
    if not asks.is_worth_a_page(change, page):
        return sdk.NoPage.NOTHING_LEFT

    posting = None if runtime.lineup.abilities.walk_in else visit.posting
    if posting:
        admit.admit_visitor(change, posting)
    hold = admit.Hold(key, page, 1, posting, member.number, change.now + offer.work_seconds)
    admit.admit_pages(change, [hold], runtime.wording)
    return _build(change, runtime, key, [ask.key for ask in page])


def _closed_door(change: Change) -> sdk.NoPage:
    if change.campaign.state == State.PAUSED:
        return sdk.NoPage.PAUSED
    return sdk.NoPage.NOTHING_LEFT if change.campaign.state == State.RUNNING else sdk.NoPage.ENDED


def _offer_for(change: Change, runtime: Runtime, visit: sdk.Visit) -> sdk.Offer | None:
    """The visit's terms, or None if no money stands behind its place."""
    if runtime.lineup.abilities.walk_in:
        return runtime.lineup.offer
    posting = postings.read(change, [visit.posting or ""]).get(visit.posting or "")
    if posting is None or posting.state == PostingState.CLOSED or posting.taken >= posting.places:
        return None
    return sdk.Offer(**posting.offer)


def _shortlist(
    change: Change, visit: sdk.Visit, worker: int, in_hand: set[str], room: int
) -> list[Any]:
    most, limits = max(SHORTLIST, room), asks.limits_of(change)
    if visit.able_to_answer is None:
        found = change.rows(_BEST, most=most + len(in_hand), worker=worker, **limits)
    else:
        named = [keys.question_key(item, template) for item, template in visit.able_to_answer]
        found = change.rows_among(_NAMED, named, worker=worker, **limits)
        found.sort(key=lambda ask: (-ask.value, ask.number))
    return [ask for ask in found if ask.key not in in_hand][:most]


def _route(
    change: Change, runtime: Runtime, shortlist: Sequence[Any], visitor: sdk.Visitor
) -> list[Any]:
    if not shortlist:
        return []
    with blaming("router"):
        open_asks = asks.for_router(change, runtime, shortlist, visitor.number)
        assignment = runtime.lineup.router.assign(open_asks, [visitor])
        page = asks.chosen(shortlist, assignment.pages.get(visitor.worker, ()))
        if len(page) > visitor.room:
            raise ValueError(
                f"it gave {len(page)} questions to a visitor with room for {visitor.room}"
            )
        crowd.grant(change, runtime, assignment, "router_state")
    return page


def _build(change: Change, runtime: Runtime, key: str, question_keys: list[str]) -> sdk.Page:
    with blaming("question kind"):
        return asks.build_pages(change, runtime, {key: question_keys})[key]
