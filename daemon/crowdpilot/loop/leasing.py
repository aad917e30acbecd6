"""Building a visitor's page on a hosted market, and holding its questions for them."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, asks, crowd, entry, hosted, postings, probes
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.store import bulk, keys, tables
from crowdpilot.store.tables import PostingState, State, pages, questions
from crowdpilot.store.view import Change, View

_BEST = asks.BEST_ASKS.where(*asks.NEW_TO_WORKER)
_NAMED = asks.ASKS.where(bulk.among(questions.c.key), *asks.NEW_TO_WORKER)
_NUMBERED = asks.ASKS.where(bulk.among(questions.c.number), *asks.NEW_TO_WORKER)
_HELD_ON_POSTING = postings.HELD_PAGES.where(pages.c.posting == sa.bindparam("posting")).order_by(
    pages.c.served_at.desc()
)
HELD_BY_WORKER = postings.HELD_PAGES.where(pages.c.worker == sa.bindparam("worker"))


def closed_door(view: View) -> sdk.NoPage | None:
    """Why nobody gets a new page now, if nobody does."""
    if view.campaign.state == State.RUNNING:
        return None
    return sdk.NoPage.PAUSED if view.campaign.state == State.PAUSED else sdk.NoPage.ENDED


def objection_to(
    view: View, runtime: Runtime, member: crowd.Member, in_hand: int = 0
) -> sdk.NoPage | None:
    if member.excluded is not None or entry.is_uninvited(runtime, member.key):
        return sdk.NoPage.EXCLUDED
    return None if _allowance(view, member) > in_hand else sdk.NoPage.LIMIT_REACHED


def room_for(view: View, member: crowd.Member, page_size: int, in_hand: int = 0) -> int:
    allowance = _allowance(view, member) - in_hand
    return min(page_size, allowance, admit.room_under_total_cap(view.campaign))


def place_behind(
    change: Change, abilities: sdk.Abilities, key: str | None
) -> tables.Posting | None:
    """The posting, if reserved money stands behind one more of its pages."""
    for posting in postings.read(change, [key] if key else []).values():
        if posting.state != PostingState.CLOSED and hosted.vacancies(posting, abilities, 0):
            return posting
    return None


def lease(
    change: Change,
    runtime: Runtime,
    visit: sdk.Visit,
    key: str,
    member: crowd.Member,
    in_hand: set[str],
) -> list[str] | sdk.NoPage:
    if asks.standing_objection(change):
        return closed_door(change) or sdk.NoPage.NOTHING_LEFT
    outlet = runtime.lineup.outlet_of(member.key)
    abilities = outlet.abilities
    posting = place_behind(change, abilities, visit.posting)
    if not (abilities.walk_in or posting):
        return sdk.NoPage.PLACE_USED
    if objection := objection_to(change, runtime, member, len(in_hand)):
        return objection
    if posting and abilities.counts_places:
        # The market has let this worker in, so whoever came first has given the place up.
        held = change.rows(_HELD_ON_POSTING, posting=posting.key)
        postings.return_questions(change, held[posting.places - posting.filled - 1 :])

    group = _pay_group(change, runtime, posting, member, in_hand)
    if group is None:
        return sdk.NoPage.NOTHING_LEFT
    offer = sdk.Offer(**posting.offer) if posting else group.offer(outlet.offer)
    room = room_for(change, member, offer.page_size, len(in_hand))
    if abilities.walk_in:
        room = hosted.unpromised(change, runtime, group, room)
    usual = admit.fitted_offer(group.offer(outlet.offer), change.campaign)
    share = min(offer.page_size / usual.page_size, 1)
    page = choose(change, runtime, visit, member, room, in_hand, runtime.lineup.only(group), share)
    if not page:
        return sdk.NoPage.NOTHING_LEFT
    if posting and not abilities.counts_places:
        admit.admit_visitor(change, posting.key)
    expires_at, posting_key = change.now + offer.work_seconds, posting.key if posting else None
    hold = admit.Hold(key, page, 1, posting_key, member.number, expires_at, visit.place)
    admit.admit_pages(change, [hold], runtime.wording)
    return [ask.key for ask in page]


def choose(
    change: Change,
    runtime: Runtime,
    visit: sdk.Visit,
    member: crowd.Member,
    room: int,
    in_hand: set[str],
    templates: Sequence[str] | None = None,
    share: float = 1,
) -> list[Any]:
    """The router's choice of asks with gold mixed in, or none if they are not worth a page."""
    visitor = sdk.Visitor(member.number, member.key, member.counted, member.skill, room)
    page = _route(change, runtime, visit, visitor, in_hand, templates) if room > 0 else []
    is_paid_anyway = runtime.lineup.outlet_of(member.key).abilities.pays_arrivals
    if not (page if is_paid_anyway else asks.is_worth_a_page(change, page, share)):
        return []
    if visit.able_to_answer is not None:
        return page
    return probes.mix_for_worker(change, runtime, page, member.number, member.seen, in_hand)


def _allowance(view: View, member: crowd.Member) -> int:
    return (view.campaign.responses_per_worker or UNLIMITED) - member.seen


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
