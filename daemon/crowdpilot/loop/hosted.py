"""Supplying a hosted market: places are opened, and pages are built when workers come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, asks, fair_pay, history, postings
from crowdpilot.loop.posted import post_pages
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.waves import BUDGET_SPENT, CAP_REACHED, plan_wave, quote
from crowdpilot.store import bulk, tables
from crowdpilot.store.view import Change


def open_places(change: Change, runtime: Runtime, able: Sequence[Outlet]) -> str | None:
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
            _withdraw_idle(change, runtime, group)
    if not wanted:
        return change.stage.closing_note if room else CAP_REACHED
    wanted.sort(key=lambda it: -it[0])
    stops = [_supply(change, runtime, able, group) for _, group in wanted]
    has_volunteers = any(it.abilities.walk_in for it in lineup.outlets.values())
    return None if has_volunteers or None in stops else stops[0]


def _hosted_postings(change: Change, runtime: Runtime, group: PayGroup) -> list[tables.Posting]:
    outlets, found = runtime.lineup.outlets, postings.open_for(change, group.name)
    return [each for each in found if outlets[each.offer["market"]].abilities.hosted]


def _withdraw_idle(change: Change, runtime: Runtime, group: PayGroup) -> None:
    postings.withdraw(change, _hosted_postings(change, runtime, group))


def _supply(
    change: Change, runtime: Runtime, able: Sequence[Outlet], group: PayGroup
) -> str | None:
    room, lineup = admit.room_under_total_cap(change.campaign), runtime.lineup
    open_postings = _hosted_postings(change, runtime, group)
    names = {it.name for it in able}
    within_reach = [each for each in open_postings if each.offer["market"] in names]
    vacant = _vacant_responses(change, runtime, within_reach)
    plan = plan_wave(change, runtime, able, vacant + change.campaign.pending, group)
    if plan is None or plan.responses <= 0:
        return None
    if not lineup.outlets[plan.offer.market].abilities.hosted:
        spare = unpromised(change, runtime, group, plan.responses)
        return post_pages(change, runtime, replace(plan, responses=spare), group)
    demand = _demand(change, runtime, group, min(plan.responses + vacant, room))
    offer = fair_pay.lifted(change.stage, lineup, group, plan.offer)
    places = -(-min(plan.responses, min(demand, room) - vacant) // offer.page_size)
    if places <= 0:
        return None
    with history.recording(change, runtime, plan, group):
        opened = add_places(change, runtime, offer, places, open_postings, group.name)
    if opened or vacant:
        return None
    _withdraw_idle(change, runtime, group)
    return BUDGET_SPENT


def unpromised(change: Change, runtime: Runtime, group: PayGroup, most: int) -> int:
    """How many of `most` responses can go elsewhere, and leave work for those paid just to come."""
    outlets = runtime.lineup.outlets
    if not any(it.abilities.pays_arrivals for it in outlets.values()):
        return most
    found = postings.open_for(change, group.name)
    paid = [each for each in found if outlets[each.offer["market"]].abilities.pays_arrivals]
    if not (promised := _vacant_responses(change, runtime, paid)):
        return most
    demand = min(
        _demand(change, runtime, group, promised + most),
        admit.room_under_total_cap(change.campaign),
    )
    return min(max(demand - promised, 0), most)


def _demand(change: Change, runtime: Runtime, group: PayGroup, most_asks: int) -> int:
    best = asks.best(change, asks.BEST_ASKS, most_asks, runtime.lineup.only(group))
    return sum(ask.wanted - ask.counted - ask.pending for ask in best)


def _vacant_responses(
    change: Change, runtime: Runtime, open_postings: Sequence[tables.Posting]
) -> int:
    outlets, total = runtime.lineup.outlets, 0
    recycles = any(it.abilities.counts_places for it in outlets.values())
    held = Counter(page.posting for page in (change.rows(postings.HELD_PAGES) if recycles else ()))
    for each in open_postings:
        abilities = outlets[each.offer["market"]].abilities
        total += vacancies(each, abilities, held[each.key]) * each.offer["page_size"]
    return total


def vacancies(posting: tables.Posting, abilities: sdk.Abilities, at_work: int) -> int:
    used = posting.filled + at_work if abilities.counts_places else posting.taken
    return max(posting.places - used, 0)


def add_places(
    change: Change,
    runtime: Runtime,
    offer: sdk.Offer,
    wanted: int,
    open_postings: Sequence[tables.Posting],
    pay_group: str = "",
) -> int:
    """Open as many of them as the budget allows, and return how many that is."""
    abilities = runtime.lineup.outlets[offer.market].abilities
    cents = quote(runtime, offer, min(wanted, abilities.max_places))
    places = min(wanted, admit.affordable_places(admit.spendable_cents(change.campaign), cents))
    if not places:
        return 0
    cents = quote(runtime, offer, min(places, abilities.max_places))
    for posting in open_postings if abilities.extends else ():
        total = posting.places + places
        if (
            # An estimate that has moved is no reason for a new posting.
            replace(sdk.Offer(**posting.offer), expected_seconds=offer.expected_seconds) == offer
            and total <= abilities.max_places
            and posting.place_cents == quote(runtime, offer, total) == cents
        ):
            extend = sdk.Extend(runtime.posting_key(offer), posting.key, total)
            admit.admit_extension(change, posting, extend)
            return places
    sizes = map(len, bulk.batches(range(places), abilities.max_places))
    prompt = runtime.lineup.template(pay_group).kind.prompt if pay_group else ""
    posts = [sdk.Post(runtime.posting_key(offer), offer, size, prompt=prompt) for size in sizes]
    admit.admit_postings(change, [(post, cents) for post in posts], pay_group)
    return places
