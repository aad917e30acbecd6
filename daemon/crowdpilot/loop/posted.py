"""Supplying a posted market: pages are filled now, for workers who are not yet known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, asks, crowd, fair_pay, history, postings, probes
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.loop.waves import BUDGET_SPENT, CAP_REACHED, UNPOSTED_ASKS, quote, unmissed_asks
from crowdpilot.store import bulk
from crowdpilot.store.tables import Closure, bars, responses, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change

_BARRED = [
    sa.select(table.c.question, workers.c.key)
    .join(workers, (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == table.c.worker))
    .where(table.c.stage_id == THIS_STAGE, bulk.among(table.c.question))
    for table in (responses, bars)
]


def post_pages(
    change: Change, runtime: Runtime, plan: sdk.Plan, only: PayGroup | None = None
) -> str | None:
    """Carry out a plan that was made for one pay group, or for all."""
    lineup = runtime.lineup
    # A policy that holds work back must not keep a finished campaign from ending.
    if plan.responses <= 0 and change.campaign.pending:
        return None
    best = _best_asks(change, plan, lineup.only(only) if only else None)
    if not best:
        return change.stage.closing_note
    if not admit.room_under_total_cap(change.campaign):
        return CAP_REACHED
    free_cents = admit.spendable_cents(change.campaign)
    offers = {
        name: fair_pay.lifted(change.stage, lineup, group, plan.offer)
        for name, group in lineup.pay_groups.items()
    }
    affordable = [
        template
        for group in lineup.pay_groups.values()
        if only in (None, group)
        if admit.affordable_places(free_cents, quote(runtime, offers[group.name], 1))
        for template in group.templates
    ]
    if len(affordable) < len(lineup.templates):
        best = _best_asks(change, plan, affordable) if affordable else []
    if not best:
        return BUDGET_SPENT
    if plan.responses <= 0:
        return None
    with blaming("router"):
        ordering = lineup.router.order(asks.for_router(change, runtime, best))
        ordered = asks.chosen(best, ordering.questions)
        crowd.grant(change, runtime, ordering, "router_state")

    by_group: defaultdict[str, list[Any]] = defaultdict(list)
    for ask in ordered:
        by_group[lineup.pay_group(ask.template).name].append(ask)
    wanted, is_idle = plan.responses, not change.campaign.pending
    full = admit.fitted_offer(lineup.offer, change.campaign)
    with history.recording(change, runtime, plan, only):
        for name, own in by_group.items():
            offer, usual = offers[name], lineup.pay_groups[name].offer(full)
            share = min(offer.page_size / usual.page_size, 1)
            if holds := _holds(change, runtime, offer, own, wanted, share, is_idle=is_idle):
                wanted -= sum(hold.slots * len(hold.asks) for hold in holds)
                _post(change, runtime, offer, holds, name)
    return None if wanted < plan.responses else change.stage.closing_note


def _best_asks(change: Change, plan: sdk.Plan, templates: Sequence[str] | None) -> list[Any]:
    most = max(plan.responses, plan.offer.page_size)
    fresh = unmissed_asks(change, plan.offer.market, most, templates)
    return fresh or asks.best(change, UNPOSTED_ASKS, most, templates)


def _holds(
    change: Change,
    runtime: Runtime,
    offer: sdk.Offer,
    ordered: Sequence[Any],
    wanted: int,
    share: float,
    *,
    is_idle: bool,
) -> list[admit.Hold]:
    """Pages for about `wanted` responses, as far as the limits go.

    Each is that `share` of the campaign's page, and must be worth as much of its price.
    """
    holds, room = [], admit.room_under_total_cap(change.campaign)
    free_cents = admit.spendable_cents(change.campaign)
    most_places = runtime.lineup.outlets[offer.market].abilities.max_places
    size = min(offer.page_size, room)
    for page, places in _pack(change, ordered, size, share, is_idle=is_idle):
        page = page[:room]
        if wanted <= 0 or not page:
            break
        places = min(places, room // len(page), most_places)
        while places and places > admit.affordable_places(
            free_cents, quote(runtime, offer, places)
        ):
            places -= 1
        if places:
            key = runtime.posting_key(offer)
            holds.append(admit.Hold(key, sorted(page, key=lambda ask: ask.number), places, key))
            free_cents -= places * quote(runtime, offer, places)
            room -= places * len(page)
            wanted -= places * len(page)
    return holds


def _pack(
    change: Change, ordered: Sequence[Any], page_size: int, share: float, *, is_idle: bool
) -> list[tuple[list[Any], int]]:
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
    pages = [page for page in full if asks.is_worth_a_page(change, page, share)]
    if not pages and is_idle:
        leftovers: defaultdict[int, list[Any]] = defaultdict(list)
        for (size, _), rest in filling.items():
            leftovers[size] += rest
        mixed = (page for size, rest in leftovers.items() for page in bulk.batches(rest, size))
        pages = [page for page in mixed if asks.is_worth_a_page(change, page, share)]
    return [(page, min(map(places_for, page))) for page in pages]


def _barred_workers(change: Change, holds: Sequence[admit.Hold]) -> defaultdict[int, list[str]]:
    barred: defaultdict[int, list[str]] = defaultdict(list)
    numbers = [ask.number for hold in holds for ask in hold.asks]
    for query in _BARRED:
        for number, worker in change.rows_among(query, numbers):
            barred[number].append(worker)
    return barred


def _post(
    change: Change, runtime: Runtime, offer: sdk.Offer, holds: Sequence[admit.Hold], pay_group: str
) -> None:
    outlet, outlet_of = runtime.lineup.outlets[offer.market], runtime.lineup.outlet_of
    mixed = probes.mix_for_anyone(change, runtime, [list(hold.asks) for hold in holds])
    barred = _barred_workers(change, holds)
    turns = {hold.key: sum(ask.counted for ask in hold.asks) for hold in holds}
    holds = [replace(hold, asks=page) for hold, page in zip(holds, mixed, strict=True)]
    keys_by_page = {hold.key: [ask.key for ask in hold.asks] for hold in holds}
    with blaming("question kind"):
        pages = asks.build_pages(change, runtime, keys_by_page, turns)
    with blaming("market adapter"):
        too_long = {key for key, page in pages.items() if not outlet.adapter.fits(page)}
    for key in too_long:
        postings.note_miss(change, keys_by_page[key], Closure.TOO_LONG)
    holds, posts = [hold for hold in holds if hold.key not in too_long], []
    for hold in holds:
        voters = {worker for ask in hold.asks for worker in barred[ask.number]}
        kept_off = sorted(worker for worker in voters if outlet_of(worker) is outlet)
        post = sdk.Post(hold.key, offer, hold.slots, pages[hold.key], tuple(kept_off))
        posts.append((post, quote(runtime, offer, hold.slots)))
    admit.admit_postings(change, posts, pay_group)
    admit.admit_pages(change, holds, runtime.wording)
