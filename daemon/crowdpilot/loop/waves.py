"""Asking the policy how much to buy, and the market what that costs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, asks, crowd, fair_pay, history, postings
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store.tables import questions
from crowdpilot.store.view import Change

BUDGET_SPENT = "The budget cannot pay for another page."
CAP_REACHED = "The cap on responses is reached."

# One posting at a time per question: across two, a market cannot stop a worker from repeating.
UNPOSTED_ASKS = asks.BEST_ASKS.where(questions.c.pending == 0)
_UNMISSED_ASKS = UNPOSTED_ASKS.where(postings.NOT_MISSED)


def plan_wave(
    change: Change,
    runtime: Runtime,
    able: Sequence[Outlet],
    in_flight: int,
    group: PayGroup | None = None,
    traffic: sdk.Traffic | None = None,
) -> sdk.Plan | None:
    """None if no market can take places just now."""
    campaign = change.campaign
    offers = {
        it.name: admit.fitted_offer(it.offer, campaign)
        for it in able
        if it.name not in campaign.exhausted and (campaign.site_address or not it.adapter.door)
        if traffic or not it.abilities.walk_in
    }
    if not offers:
        return None
    outlook = sdk.Outlook(
        offers=_of_use(change, runtime, offers, group),
        lift=lambda offer: fair_pay.lifted(change.stage, runtime.lineup, group, offer),
        quote=lambda offer: quote(runtime, offer, 1),
        questions=change.stage.questions_in_play,
        in_flight=in_flight - _stranded(change, runtime, offers),
        read_history=lambda most: history.read_latest(change, group, most),
        cents_left=admit.spendable_cents(campaign) if runtime.lineup.is_paid else None,
        responses_left=campaign.response_cap and admit.room_under_total_cap(campaign),
        deadline=campaign.deadline,
        traffic=traffic,
        state=change.stage.policy_state,
        now=change.now,
        rng=runtime.rng("policy", change.stage.responses, in_flight, change.stage.batches),
    )
    with blaming("market policy"):
        plan = runtime.lineup.policy.plan(outlook)
        _check(plan, offers)
        if plan.advice != change.stage.policy_advice:
            change.set_stage(policy_advice=str(plan.advice))
        crowd.grant(change, runtime, plan, "policy_state")
    return plan


def unmissed_asks(
    change: Change, market: str, most: int, templates: Sequence[str] | None
) -> list[Any]:
    """The best that can be posted, but for those that this market has found no taker for."""
    bit = postings.market_bit(change.campaign, market)
    return asks.best(change, _UNMISSED_ASKS, most, templates, bit=bit)


def _of_use(
    change: Change, runtime: Runtime, offers: dict[str, sdk.Offer], group: PayGroup | None
) -> dict[str, sdk.Offer]:
    """A posted market with nothing left to try gives way to the others."""
    if len(offers) == 1:
        return offers
    outlets, templates = runtime.lineup.outlets, runtime.lineup.only(group) if group else None
    return {
        name: offer
        for name, offer in offers.items()
        if outlets[name].abilities.hosted or unmissed_asks(change, name, 1, templates)
    } or offers


def _stranded(change: Change, runtime: Runtime, offers: Mapping[str, sdk.Offer]) -> int:
    """Responses awaited from markets that are out of action, which must not hold up the rest."""
    paying = {name for name, it in runtime.lineup.outlets.items() if not it.abilities.walk_in}
    if not (down := paying - offers.keys()):
        return 0
    theirs = {it.key for it in change.rows(postings.LIVE) if it.offer["market"] in down}
    held = change.rows(postings.HELD_PAGES)
    return sum(it.slots * len(it.question_keys) for it in held if it.posting in theirs)


def _check(plan: sdk.Plan, usual: Mapping[str, sdk.Offer]) -> None:
    offer = plan.offer
    # A note that is not JSON must fail here, where its policy is blamed.
    json.dumps(plan.note, allow_nan=False)
    if plan.patience_seconds is not None and not plan.patience_seconds > 0:
        raise ValueError("patience_seconds must be above zero")
    if offer.market not in usual:
        raise ValueError(f"market {offer.market!r} is not among those on offer")
    is_whole = isinstance(offer.reward_cents, int) and offer.reward_cents >= 0
    if not (is_whole and 1 <= offer.page_size <= usual[offer.market].page_size):
        raise ValueError("an offer needs whole cents, and a page no longer than the campaign's")


def quote(runtime: Runtime, offer: sdk.Offer, places: int) -> int:
    with blaming("market adapter"):
        return runtime.lineup.outlets[offer.market].adapter.quote_place(offer, places)
