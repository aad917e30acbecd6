"""Supplying a hosted market: places are opened, and pages are built when workers come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from crowdpilot import sdk
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, asks, postings
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.waves import BUDGET_SPENT, CAP_REACHED, plan_wave, quote
from crowdpilot.store import bulk, keys, tables
from crowdpilot.store.view import Change


def open_places(change: Change, runtime: Runtime) -> str | None:
    """The pay group with the best ask goes first, as the budget may not reach them all."""
    lineup, room = runtime.lineup, admit.room_under_total_cap(change.campaign)
    usual, wanted = admit.fitted_offer(lineup.offer, change.campaign), []
    for group in lineup.pay_groups.values():
        most = min(group.offer(usual).page_size, room)
        best = asks.best(change, asks.BEST_ASKS, most, lineup.only(group))
        if asks.is_worth_a_page(change, best):
            wanted.append((best[0].value, group))
        # Pages that are out may bring follow-up asks, for which the places would be needed again.
        # But idle places would draw workers and money away from another group.
        elif not change.campaign.pending or lineup.only(group):
            postings.withdraw_group(change, group.name)
    if not wanted:
        return change.stage.closing_note if room else CAP_REACHED
    if lineup.abilities.walk_in or (lineup.adapter.door and not change.campaign.site_address):
        return None
    wanted.sort(key=lambda it: -it[0])
    stops = [_supply(change, runtime, group, group.offer(usual).page_size) for _, group in wanted]
    return BUDGET_SPENT if all(stops) else None


def _supply(change: Change, runtime: Runtime, group: PayGroup, page_size: int) -> str | None:
    room = admit.room_under_total_cap(change.campaign)
    open_postings = postings.open_for(change, group.name)
    vacant = _vacant_places(change, runtime, open_postings)
    plan = plan_wave(change, runtime, vacant * page_size + change.campaign.pending)
    if plan.responses <= 0:
        return None
    most = min(plan.responses + vacant * page_size, room)
    demand = sum(
        ask.wanted - ask.counted - ask.pending
        for ask in asks.best(change, asks.BEST_ASKS, most, runtime.lineup.only(group))
    )
    offer = group.offer(plan.offer)
    size = offer.page_size
    places = min(-(-plan.responses // size), -(-min(demand, room) // size) - vacant)
    if places <= 0:
        return None
    cents = quote(runtime, offer, min(places, runtime.lineup.abilities.max_places))
    places = min(places, admit.affordable_places(admit.spendable_cents(change.campaign), cents))
    if places:
        _add_places(change, runtime, group, offer, places, open_postings)
    elif not vacant:
        postings.withdraw_group(change, group.name)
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


def _add_places(
    change: Change,
    runtime: Runtime,
    group: PayGroup,
    offer: sdk.Offer,
    places: int,
    open_postings: Sequence[tables.Posting],
) -> None:
    abilities = runtime.lineup.abilities
    cents = quote(runtime, offer, min(places, abilities.max_places))
    for posting in open_postings if abilities.extends else ():
        total = posting.places + places
        if (
            posting.offer == asdict(offer)
            and total <= abilities.max_places
            and posting.place_cents == quote(runtime, offer, total) == cents
        ):
            extend = sdk.Extend(keys.random_key(runtime.uuid), posting.key, total)
            admit.admit_extension(change, posting, extend)
            return
    sizes = map(len, bulk.batches(range(places), abilities.max_places))
    prompt = runtime.lineup.template(group.name).kind.prompt if group.name else ""
    admit.admit_postings(
        change,
        [
            (sdk.Post(keys.random_key(runtime.uuid), offer, size, prompt=prompt), cents)
            for size in sizes
        ],
        group.name,
    )
