"""The admit step of the tick: turn open asks into places on the market, a wave at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import admit, asks, crowd, postings, probes
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.loop.turn import Turn
from crowdpilot.store import bulk, keys, ledger, tables
from crowdpilot.store.tables import PostingState, bars, questions, responses, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change

BUDGET_SPENT = "The budget cannot pay for another page."
CAP_REACHED = "The cap on responses is reached."

# One posting at a time per question: across two, a market cannot stop a worker from repeating.
_UNPOSTED_ASKS = asks.BEST_ASKS.where(questions.c.pending == 0)
_HISTORY = sa.select(tables.postings).where(
    tables.postings.c.campaign_id == THIS_CAMPAIGN,
    tables.postings.c.closed_at > sa.bindparam("since"),
)
_BARRED = [
    sa.select(table.c.question, workers.c.key)
    .join(workers, (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == table.c.worker))
    .where(table.c.stage_id == THIS_STAGE, bulk.among(table.c.question))
    for table in (responses, bars)
]


def tidy(turn: Turn) -> None:
    """What must happen even when every other plugin is broken."""
    with turn.change() as change:
        admit.admit_debts(change)
        postings.expire(change)
        if asks.standing_objection(change):
            postings.withdraw_all(change)


def supply(turn: Turn) -> str | None:
    """Open places if there is work for them. Return why no more can be bought, if none can."""
    runtime = turn.runtime
    with turn.change() as change:
        if objection := asks.standing_objection(change):
            return objection
        if runtime.lineup.abilities.hosted:
            return _supply_hosted(change, runtime)
        return _supply_posted(change, runtime)


def _plan(change: Change, runtime: Runtime, in_flight: int) -> sdk.Plan:
    def read_history(since: float) -> list[sdk.PostingRecord]:
        return [
            sdk.PostingRecord(
                sdk.Offer(**row.offer), row.places, row.filled, row.opened_at, row.closed_at
            )
            for row in change.rows(_HISTORY, since=since)
        ]

    offer = admit.fitted_offer(runtime.lineup.offer, change.campaign)
    outlook = sdk.Outlook(
        offer=offer,
        questions=change.stage.questions_in_play,
        in_flight=in_flight,
        read_history=read_history,
        state=change.stage.policy_state,
        now=change.now,
        rng=runtime.rng("policy", change.stage.responses, in_flight),
    )
    with blaming("market policy"):
        plan = runtime.lineup.policy.plan(outlook)
        reward = plan.offer.reward_cents
        if not (
            isinstance(reward, int) and reward >= 0 and 1 <= plan.offer.page_size <= offer.page_size
        ):
            raise ValueError("an offer needs whole cents, and a page no longer than the campaign's")
        crowd.grant(change, runtime, plan, "policy_state")
    return plan


def _quote(runtime: Runtime, offer: sdk.Offer, places: int) -> int:
    with blaming("market adapter"):
        return runtime.lineup.adapter.quote_place(offer, places)


def _supply_posted(change: Change, runtime: Runtime) -> str | None:
    plan = _plan(change, runtime, change.campaign.pending)
    if plan.responses <= 0:
        return None
    offer, room = plan.offer, admit.room_under_total_cap(change.campaign)
    most = max(plan.responses, offer.page_size)
    best = change.rows(_UNPOSTED_ASKS, most=most, **asks.limits_of(change))
    if not best:
        return change.stage.closing_note
    if not room:
        return CAP_REACHED
    if not admit.affordable_places(ledger.free_cents(change.campaign), _quote(runtime, offer, 1)):
        return BUDGET_SPENT
    with blaming("router"):
        ordering = runtime.lineup.router.order(asks.for_router(change, runtime, best))
        ordered = asks.chosen(best, ordering.questions)
        crowd.grant(change, runtime, ordering, "router_state")

    holds, costs, wanted = [], [], plan.responses
    free_cents = ledger.free_cents(change.campaign)
    for page, places in _pack(change, ordered, min(offer.page_size, room)):
        page = page[:room]
        if wanted <= 0 or not page:
            break
        places = min(places, room // len(page), runtime.lineup.abilities.max_places)
        while places and places > admit.affordable_places(
            free_cents, _quote(runtime, offer, places)
        ):
            places -= 1
        if places:
            cents = _quote(runtime, offer, places)
            key = keys.random_key(runtime.uuid)
            holds.append(admit.Hold(key, sorted(page, key=lambda ask: ask.number), places, key))
            costs.append(cents)
            free_cents -= places * cents
            room -= places * len(page)
            wanted -= places * len(page)
    if not holds:
        return change.stage.closing_note
    mixed = probes.mix_for_anyone(change, runtime, [list(hold.asks) for hold in holds])
    barred = _barred_workers(change, holds)
    holds = [replace(hold, asks=page) for hold, page in zip(holds, mixed, strict=True)]
    _post(change, runtime, offer, holds, costs, barred)
    return None


def _pack(change: Change, ordered: Sequence[Any], page_size: int) -> list[tuple[list[Any], int]]:
    """Fill pages in order with questions that want the same number of places.

    A page costs the same however empty it is, so leftovers wait while other work is out.
    """
    cap = change.campaign.responses_per_item or UNLIMITED

    def places_for(ask: Any) -> int:
        return int(min(ask.wanted, cap) - ask.counted)

    filling: defaultdict[tuple[int, int], list[Any]] = defaultdict(list)
    full = []
    for ask in ordered:
        # Each page that found no taker halves the next, which bars fewer workers.
        shape = max(page_size >> ask.misses, 1), places_for(ask)
        filling[shape].append(ask)
        if len(filling[shape]) == shape[0]:
            full.append(filling.pop(shape))
    pages = [page for page in full if asks.is_worth_a_page(change, page)]
    if not pages and not change.campaign.pending:
        leftovers: defaultdict[int, list[Any]] = defaultdict(list)
        for (size, _), rest in filling.items():
            leftovers[size] += rest
        mixed = (page for size, rest in leftovers.items() for page in bulk.batches(rest, size))
        pages = [page for page in mixed if asks.is_worth_a_page(change, page)]
    return [(page, min(map(places_for, page))) for page in pages]


def _barred_workers(change: Change, holds: Sequence[admit.Hold]) -> defaultdict[int, list[str]]:
    barred: defaultdict[int, list[str]] = defaultdict(list)
    numbers = [ask.number for hold in holds for ask in hold.asks]
    for query in _BARRED:
        for number, worker in change.rows_among(query, numbers):
            barred[number].append(worker)
    return barred


def _post(
    change: Change,
    runtime: Runtime,
    offer: sdk.Offer,
    holds: Sequence[admit.Hold],
    costs: Sequence[int],
    barred: defaultdict[int, list[str]],
) -> None:
    with blaming("question kind"):
        pages = asks.build_pages(
            change, runtime, {h.key: [ask.key for ask in h.asks] for h in holds}
        )
    posts = []
    for hold, cents in zip(holds, costs, strict=True):
        kept_off = sorted({worker for ask in hold.asks for worker in barred[ask.number]})
        posts.append(
            (sdk.Post(hold.key, offer, hold.slots, pages[hold.key], tuple(kept_off)), cents)
        )
    admit.admit_postings(change, posts)
    admit.admit_pages(change, holds, runtime.wording)


def _supply_hosted(change: Change, runtime: Runtime) -> str | None:
    campaign = change.campaign
    page_size = admit.fitted_offer(runtime.lineup.offer, campaign).page_size
    room = admit.room_under_total_cap(campaign)
    best = change.rows(asks.BEST_ASKS, most=min(page_size, room), **asks.limits_of(change))
    if not asks.is_worth_a_page(change, best):
        # Pages that are out may bring follow-up asks, for which the places would be needed again.
        if not campaign.pending:
            postings.withdraw_all(change)
        return change.stage.closing_note if room else CAP_REACHED
    is_site_down = runtime.lineup.adapter.door and not campaign.site_address
    if runtime.lineup.abilities.walk_in or is_site_down:
        return None

    open_postings = [each for each in change.rows(postings.LIVE) if each.state == PostingState.OPEN]
    vacant = _vacant_places(change, runtime, open_postings)
    plan = _plan(change, runtime, vacant * page_size + campaign.pending)
    if plan.responses <= 0:
        return None
    most = min(plan.responses + vacant * page_size, room)
    demand = sum(
        ask.wanted - ask.counted - ask.pending
        for ask in change.rows(asks.BEST_ASKS, most=most, **asks.limits_of(change))
    )
    size = plan.offer.page_size
    places = min(-(-plan.responses // size), -(-min(demand, room) // size) - vacant)
    if places <= 0:
        return None
    cents = _quote(runtime, plan.offer, min(places, runtime.lineup.abilities.max_places))
    places = min(places, admit.affordable_places(ledger.free_cents(change.campaign), cents))
    if places:
        _open_places(change, runtime, plan.offer, places, open_postings)
    elif not vacant:
        postings.withdraw_all(change)
        return BUDGET_SPENT
    return None


def _vacant_places(
    change: Change, runtime: Runtime, open_postings: Sequence[tables.Posting]
) -> int:
    if not runtime.lineup.abilities.collects_answers:
        return sum(max(each.places - each.taken, 0) for each in open_postings)
    # Such a market gives an abandoned place to the next worker.
    held = Counter(page.posting for page in change.rows(postings.HELD_PAGES))
    return sum(max(each.places - each.filled - held[each.key], 0) for each in open_postings)


def _open_places(
    change: Change,
    runtime: Runtime,
    offer: sdk.Offer,
    places: int,
    open_postings: Sequence[tables.Posting],
) -> None:
    abilities = runtime.lineup.abilities
    cents = _quote(runtime, offer, min(places, abilities.max_places))
    for posting in open_postings if abilities.extends else ():
        total = posting.places + places
        if (
            posting.offer == asdict(offer)
            and total <= abilities.max_places
            and posting.place_cents == _quote(runtime, offer, total) == cents
        ):
            extend = sdk.Extend(keys.random_key(runtime.uuid), posting.key, total)
            admit.admit_extension(change, posting, extend)
            return
    sizes = map(len, bulk.batches(range(places), abilities.max_places))
    admit.admit_postings(
        change, [(sdk.Post(keys.random_key(runtime.uuid), offer, size), cents) for size in sizes]
    )
