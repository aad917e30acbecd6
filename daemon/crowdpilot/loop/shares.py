"""How stages share a campaign: whose turn is still to come, and what is kept for them.

What a stage leaves of its share of the limits goes to the later ones.
"""

import sqlalchemy as sa

from crowdpilot.loop.runtime import Runtime
from crowdpilot.store.tables import stages
from crowdpilot.store.view import THIS_CAMPAIGN, Change

_OTHERS = sa.select(*stages.c["position", "counted", "spent_cents", "pilot_below"]).where(
    stages.c.campaign_id == THIS_CAMPAIGN, stages.c.position != sa.bindparam("own")
)


def close_account(change: Change) -> None:
    """Nothing is out between stages, so what the others have not spent, this one has."""
    others = sum(it.spent_cents for it in change.rows(_OTHERS, own=change.position))
    change.set_stage(spent_cents=change.campaign.spent_cents - others)


def set_aside(change: Change, runtime: Runtime) -> None:
    campaign, weights = change.campaign, [it.share for it in runtime.lineup.stages]
    others = [it for it in change.rows(_OTHERS, own=campaign.stage) if it.position < len(weights)]
    is_pilot = any(it.pilot_below for it in others)
    waiting = [it for it in others if it.position > campaign.stage or is_pilot]
    share = sum(weights[it.position] for it in waiting) / sum(weights)
    spent = sum(it.spent_cents for it in waiting)
    bought = sum(it.counted - campaign.imported * (not it.position) for it in waiting)
    change.set_campaign(
        kept_cents=max(int(share * (campaign.budget_cents or 0)) - spent, 0),
        kept_responses=max(int(share * (campaign.response_cap or 0)) - bought, 0),
    )


def set_pilot(change: Change, runtime: Runtime, below: int | None) -> None:
    """Ask only about the first stage's items that are numbered below this, or about all."""
    share = 1.0
    for _ in runtime.engine.each_stage(change):
        if change.position:
            change.set_stage(pilot_share=share)
        else:
            change.set_stage(pilot_below=below)
            share = below / change.stage.items if below else 1.0
    go_back(change)
    set_aside(change, runtime)


def go_back(change: Change) -> None:
    """Start again from the first stage, before a later one spends what is no longer its own."""
    change.set_campaign(goes_back=change.campaign.stage > 0)


def come_round_again(change: Change) -> None:
    """The stage that `change` is on has news for the later ones, which may have had their turn."""
    if change.position < change.campaign.stage:
        change.set_campaign(needs_another_pass=True)
