"""The admit step of the tick: turn open asks into places on the market, a wave at a time."""

from collections.abc import Sequence

from crowdpilot.campaign.outlets import Outlet
from crowdpilot.loop import admit, asks, fair_pay, postings, urgent
from crowdpilot.loop.hosted import open_places
from crowdpilot.loop.pool import tending
from crowdpilot.loop.posted import post_pages
from crowdpilot.loop.turn import Turn
from crowdpilot.loop.waves import plan_wave


def tidy(turn: Turn) -> None:
    """What must happen even when every other plugin is broken."""
    with turn.change() as change:
        admit.admit_debts(change)
        postings.expire(change)
        if change.campaign.pool_id:
            tending.tidy(change, turn.runtime)
        elif asks.standing_objection(change):
            postings.withdraw_all(change)
        urgent.close_finished(change)
        if change.campaign.goes_back and turn.runtime.lineup.abilities.walk_in:
            # A late page is kept all the same, so nobody need wait for an abandoned one.
            postings.return_questions(change, change.rows(postings.HELD_PAGES))


def supply(turn: Turn, able: Sequence[Outlet]) -> str | None:
    """Open places if there is work for them. Return why no more can be bought, if none can."""
    runtime = turn.runtime
    with turn.change() as change:
        fair_pay.keep_up(change, runtime)
        if change.campaign.pool_id:
            return tending.supply(change, runtime, able)
        if objection := asks.standing_objection(change):
            return objection
        if not any(it.abilities.hosted for it in runtime.lineup.outlets.values()):
            plan = plan_wave(change, runtime, able, change.campaign.pending)
            return post_pages(change, runtime, plan) if plan else None
        return open_places(change, runtime, able)
