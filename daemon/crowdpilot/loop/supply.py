"""The admit step of the tick: turn open asks into places on the market, a wave at a time."""

from crowdpilot.loop import admit, asks, postings
from crowdpilot.loop.hosted import open_places
from crowdpilot.loop.posted import post_pages
from crowdpilot.loop.turn import Turn


def tidy(turn: Turn) -> None:
    """What must happen even when every other plugin is broken."""
    with turn.change() as change:
        admit.admit_debts(change)
        postings.expire(change)
        if asks.standing_objection(change):
            postings.withdraw_all(change)
        if change.campaign.goes_back and turn.runtime.lineup.abilities.walk_in:
            # A late page is kept all the same, so nobody need wait for an abandoned one.
            postings.return_questions(change, change.rows(postings.HELD_PAGES))


def supply(turn: Turn) -> str | None:
    """Open places if there is work for them. Return why no more can be bought, if none can."""
    runtime = turn.runtime
    with turn.change() as change:
        if objection := asks.standing_objection(change):
            return objection
        if runtime.lineup.abilities.hosted:
            return open_places(change, runtime)
        return post_pages(change, runtime)
