"""The work site's calls. They serve any process, and never wait for a tick or a refit."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, asks, collect, crowd, entry, postings, probes
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.store import bulk, keys, lease, tables
from crowdpilot.store.tables import (
    PostingState,
    State,
    pages,
    questions,
    submissions,
)
from crowdpilot.store.view import Change, View

#: One tick serves all the submissions of this long, so a busy site is not crowded by ticks.
_GATHER_SECONDS = 0.3

_BEST = asks.BEST_ASKS.where(*asks.NEW_TO_WORKER)
_NAMED = asks.ASKS.where(bulk.among(questions.c.key), *asks.NEW_TO_WORKER)
_NUMBERED = asks.ASKS.where(bulk.among(questions.c.number), *asks.NEW_TO_WORKER)
_PAGE = sa.select(pages).where(pages.c.key == sa.bindparam("page"))
_SUBMITTED = sa.select(submissions.c.key).where(submissions.c.key == sa.bindparam("page"))
_HELD_ON_POSTING = postings.HELD_PAGES.where(pages.c.posting == sa.bindparam("posting")).order_by(
    pages.c.served_at.desc()
)
HELD_BY_WORKER = postings.HELD_PAGES.where(pages.c.worker == sa.bindparam("worker"))


#: A page or the reason for none, and the place.
_Found = tuple[sdk.Page | sdk.NoPage, str]


@dataclass(frozen=True)
class Serving:
    """What a visit came to, with what the site needs to show it."""

    page: sdk.Page | sdk.NoPage
    place: str
    member: crowd.Member
    campaign: tables.Campaign
    #: How many the campaign has.
    questions: int
    runtime: Runtime


class WorkSite:
    def __init__(self, engine: Engine, campaign_id: int) -> None:
        self._engine = engine
        self._campaign_id = campaign_id

    def next_page(self, visit: sdk.Visit) -> sdk.Page | sdk.NoPage:
        return self.serve([visit])[0].page

    def record(self, submission: sdk.Submission) -> None:
        """Store a finished page durably, however late it is and whatever the campaign's state."""
        with self._engine.change(self._campaign_id, submission.submitted_at) as change:
            _record(change, self._engine.runtime(change), [submission])

    def serve(
        self, visits: Sequence[sdk.Visit], finished: Sequence[sdk.Submission] = ()
    ) -> list[Serving]:
        """`record` and `next_page` for everyone who is waiting, in one commit."""
        try:
            return self._serve(visits, finished)
        except PluginError as error:
            return self._serve(visits, finished, failure=str(error))

    def _serve(
        self, visits: Sequence[sdk.Visit], finished: Sequence[sdk.Submission], failure: str = ""
    ) -> list[Serving]:
        with self._engine.change(self._campaign_id, visits[-1].arrived_at) as change:
            runtime = self._engine.runtime(change)
            if finished:
                _record(change, runtime, finished)
            members = crowd.enrol(change, [each.worker for each in visits])
            if failure:
                change.pause(failure)
                lease.nudge(change, self._engine.wall())
                found: list[_Found] = [(sdk.NoPage.PAUSED, "")] * len(visits)
            else:
                found = _pages_for(change, runtime, visits, members)
        return [
            Serving(
                page, place, members[visit.worker], change.campaign, change.stage.questions, runtime
            )
            for visit, (page, place) in zip(visits, found, strict=True)
        ]


def closed_door(view: View) -> sdk.NoPage | None:
    """Why nobody gets a new page now, if nobody does."""
    if view.campaign.state == State.RUNNING:
        return None
    return sdk.NoPage.PAUSED if view.campaign.state == State.PAUSED else sdk.NoPage.ENDED


def _record(change: Change, runtime: Runtime, finished: Sequence[sdk.Submission]) -> None:
    page_keys = [collect.submission_key(runtime, each.place, each.worker) for each in finished]
    served = {page.key: page for page in change.rows_among(postings.PAGES_BY_KEY, page_keys)}
    if not served.keys() >= set(page_keys):
        raise sdk.InputError("No page was served for this place and worker.")
    completed = [
        replace(
            each,
            posting=served[key].posting,
            seconds=each.seconds or each.submitted_at - served[key].served_at,
        )
        for each, key in zip(finished, page_keys, strict=True)
    ]
    collect.record(change, runtime, completed)
    postings.close_complete(change, {each.posting for each in completed if each.posting})
    lease.nudge(change, runtime.engine.wall() + _GATHER_SECONDS)


def _pages_for(
    change: Change, runtime: Runtime, visits: Sequence[sdk.Visit], members: dict[str, crowd.Member]
) -> list[_Found]:
    postings.lapse_pages(change)
    turns = [_turn_of(change, runtime, each, members[each.worker]) for each in visits]
    with blaming("question kind"):
        built = asks.build_pages(
            change,
            runtime,
            {key: it for _, key, it in turns if not isinstance(it, sdk.NoPage)},
            {key: visit.worker for visit, (_, key, _) in zip(visits, turns, strict=True)},
        )
    return [(it if isinstance(it, sdk.NoPage) else built[key], place) for place, key, it in turns]


def _turn_of(
    change: Change, runtime: Runtime, visit: sdk.Visit, member: crowd.Member
) -> tuple[str, str, list[str] | sdk.NoPage]:
    """The visit's place, its page's key, and the keys of the questions on it."""
    in_hand = change.rows(HELD_BY_WORKER, worker=member.number)
    # Reloading, or opening another tab, must not lease ever more pages.
    place = visit.place or (in_hand[0].place if in_hand else secrets.token_hex(8))
    key = collect.submission_key(runtime, place, visit.worker)
    served = change.execute(_PAGE, page=key).first() if visit.place or in_hand else None
    if served is None:
        held = {question for page in in_hand for question in page.question_keys}
        return place, key, _lease(change, runtime, replace(visit, place=place), key, member, held)
    is_used = served.stage_id != change.stage.id or (
        not served.slots and change.rows(_SUBMITTED, page=key)
    )
    return place, key, sdk.NoPage.PLACE_USED if is_used else served.question_keys


def _lease(
    change: Change,
    runtime: Runtime,
    visit: sdk.Visit,
    key: str,
    member: crowd.Member,
    in_hand: set[str],
) -> list[str] | sdk.NoPage:
    if asks.standing_objection(change):
        return closed_door(change) or sdk.NoPage.NOTHING_LEFT
    abilities = runtime.lineup.abilities
    posting = postings.read(change, [visit.posting]).get(visit.posting) if visit.posting else None
    if not (abilities.walk_in or (posting and _has_a_place(posting, abilities))):
        return sdk.NoPage.PLACE_USED
    if member.excluded is not None or entry.is_uninvited(runtime, member.key):
        return sdk.NoPage.EXCLUDED
    allowance = (change.campaign.responses_per_worker or UNLIMITED) - member.seen - len(in_hand)
    if allowance <= 0:
        return sdk.NoPage.LIMIT_REACHED
    if posting and abilities.collects_answers:
        # The market has let this worker in, so whoever came first has given the place up.
        held = change.rows(_HELD_ON_POSTING, posting=posting.key)
        postings.return_questions(change, held[posting.places - posting.filled - 1 :])

    group = _pay_group(change, runtime, posting, member, in_hand)
    if group is None:
        return sdk.NoPage.NOTHING_LEFT
    offer = sdk.Offer(**posting.offer) if posting else group.offer(runtime.lineup.offer)
    templates = runtime.lineup.only(group)
    room = min(offer.page_size, allowance, admit.room_under_total_cap(change.campaign))
    visitor = sdk.Visitor(member.number, member.key, member.counted, member.skill, room)
    page = _route(change, runtime, visit, visitor, in_hand, templates) if room else []
    if not asks.is_worth_a_page(change, page):
        return sdk.NoPage.NOTHING_LEFT
    if visit.able_to_answer is None:
        page = probes.mix_for_worker(change, runtime, page, member.number, member.seen, in_hand)
    if posting and not abilities.collects_answers:
        admit.admit_visitor(change, posting.key)
    expires_at, posting_key = change.now + offer.work_seconds, posting.key if posting else None
    hold = admit.Hold(key, page, 1, posting_key, member.number, expires_at, visit.place)
    admit.admit_pages(change, [hold], runtime.wording)
    return [ask.key for ask in page]


def _pay_group(
    change: Change,
    runtime: Runtime,
    posting: tables.Posting | None,
    member: crowd.Member,
    in_hand: set[str],
) -> PayGroup | None:
    """The one that the place was opened for, or else that of the best ask for this worker."""
    groups = runtime.lineup.pay_groups
    if posting:
        return groups.get(posting.pay_group)
    if len(groups) == 1:
        return next(iter(groups.values()))
    best = asks.best(change, _BEST, 1 + len(in_hand), worker=member.number)
    free = (runtime.lineup.pay_group(it.template) for it in best if it.key not in in_hand)
    return next(free, None)


def _has_a_place(posting: tables.Posting, abilities: sdk.Abilities) -> bool:
    """Whether reserved money stands behind one more page."""
    used = posting.filled if abilities.collects_answers else posting.taken
    return posting.state != PostingState.CLOSED and used < posting.places


def _shortlist(
    change: Change,
    router: sdk.Router,
    visit: sdk.Visit,
    visitor: sdk.Visitor,
    in_hand: set[str],
    templates: Sequence[str] | None,
) -> Sequence[Any]:
    most = max(router.shortlist, router.shortlist_pages * visitor.room)
    given = {"worker": visitor.number, **asks.limits_of(change)}
    nominees = router.nominate(visitor, change.stage.router_notes, change.stage.router_state)
    numbers = set(map(int, () if nominees is None else nominees))

    def free(found: Sequence[Any]) -> list[Any]:
        return [
            ask
            for ask in found
            if ask.key not in in_hand and (templates is None or ask.template in templates)
        ]

    if visit.able_to_answer is None:
        found = free(change.rows_among(_NUMBERED, numbers, **given)) or free(
            asks.best(change, _BEST, most + len(in_hand), templates, worker=visitor.number)
        )
    else:
        named = [keys.question_key(item, template) for item, template in visit.able_to_answer]
        found = free(change.rows_among(_NAMED, named, **given))
        found = [ask for ask in found if ask.number in numbers] or found
    return sorted(found, key=lambda ask: (-ask.value, ask.number))[:most]


def _route(
    change: Change,
    runtime: Runtime,
    visit: sdk.Visit,
    visitor: sdk.Visitor,
    in_hand: set[str],
    templates: Sequence[str] | None,
) -> list[Any]:
    with blaming("router"):
        router = runtime.lineup.router
        shortlist = _shortlist(change, router, visit, visitor, in_hand, templates)
        if not shortlist:
            return []
        assignment = router.assign(
            asks.for_router(change, runtime, shortlist, visitor.number), [visitor]
        )
        page = asks.chosen(shortlist, assignment.pages.get(visitor.worker, ()))
        if len(page) > visitor.room:
            raise ValueError(
                f"it gave {len(page)} questions to a visitor with room for {visitor.room}"
            )
        crowd.grant(change, runtime, assignment, "router_state")
    return page
