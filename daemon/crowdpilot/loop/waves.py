"""Asking the policy how much to buy, and the market what that costs."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import admit, crowd, fair_pay
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import tables
from crowdpilot.store.view import THIS_CAMPAIGN, Change

BUDGET_SPENT = "The budget cannot pay for another page."
CAP_REACHED = "The cap on responses is reached."

_HISTORY = sa.select(tables.postings).where(
    tables.postings.c.campaign_id == THIS_CAMPAIGN,
    tables.postings.c.closed_at > sa.bindparam("since"),
)


def plan_wave(
    change: Change,
    runtime: Runtime,
    able: Sequence[Outlet],
    in_flight: int,
    group: PayGroup | None = None,
    traffic: sdk.Traffic | None = None,
) -> sdk.Plan | None:
    """None if no market can take places just now."""

    def read_history(since: float) -> list[sdk.PostingRecord]:
        return [
            sdk.PostingRecord(
                sdk.Offer(**row.offer), row.places, row.filled, row.opened_at, row.closed_at
            )
            for row in change.rows(_HISTORY, since=since)
        ]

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
        offers=offers,
        lift=lambda offer: fair_pay.lifted(change.stage, runtime.lineup, group, offer),
        quote=lambda offer: quote(runtime, offer, 1),
        questions=change.stage.questions_in_play,
        in_flight=in_flight,
        read_history=read_history,
        traffic=traffic,
        state=change.stage.policy_state,
        now=change.now,
        rng=runtime.rng("policy", change.stage.responses, in_flight),
    )
    with blaming("market policy"):
        plan = runtime.lineup.policy.plan(outlook)
        _check(plan.offer, offers)
        crowd.grant(change, runtime, plan, "policy_state")
    return plan


def _check(offer: sdk.Offer, usual: Mapping[str, sdk.Offer]) -> None:
    if offer.market not in usual:
        raise ValueError(f"market {offer.market!r} is not among those on offer")
    is_whole = isinstance(offer.reward_cents, int) and offer.reward_cents >= 0
    if not (is_whole and 1 <= offer.page_size <= usual[offer.market].page_size):
        raise ValueError("an offer needs whole cents, and a page no longer than the campaign's")


def quote(runtime: Runtime, offer: sdk.Offer, places: int) -> int:
    with blaming("market adapter"):
        return runtime.lineup.outlets[offer.market].adapter.quote_place(offer, places)
