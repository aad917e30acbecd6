"""Asking the policy how much to buy, and the market what that costs."""

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import admit, crowd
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


def plan_wave(change: Change, runtime: Runtime, in_flight: int) -> sdk.Plan:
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


def quote(runtime: Runtime, offer: sdk.Offer, places: int) -> int:
    with blaming("market adapter"):
        return runtime.lineup.adapter.quote_place(offer, places)
