"""TurKit (Little et al. 2010): one worker revises, two vote, and a third breaks a tie."""

import math
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from crowdpilot.sdk import Ruling, Workbench
from crowdpilot_plugins.workflows.improve.history import BALLOT, IMPROVE, NEW, OLD, History, Round
from crowdpilot_plugins.workflows.improve.purse import Purse, allowances_of, purses_of
from crowdpilot_plugins.workflows.improve.workflow import (
    Assessment,
    Improvement,
    ask_for_ballots,
    ask_for_drafts,
    ask_for_revision,
    read_histories,
)

_MOST_VOTES = 3
_ROUNDS_WITHOUT_LIMITS = 5
#: The last ballots go out on part-filled pages, which cost as much as full ones.
_SPARE_PAGES = 12


def votes_needed(contest: Round) -> int:
    return _MOST_VOTES if contest.tally(2) == (1, 1) else 2


def leader(history: History) -> int:
    """A revision must beat the old text, not tie with it."""
    old, new = history.contest.tally(_MOST_VOTES) if history.contest else (0, 0)
    return NEW if new > old else OLD


def _votes_to_come(history: History) -> int:
    """At worst, leaving out those on offer."""
    contest = history.contest
    if contest is None or contest.ballot.has(votes_needed(contest)):
        return 0
    return max(_MOST_VOTES - len(contest.ballot.votes) - contest.ballot.pending, 0)


def _is_voting(history: History) -> bool:
    contest = history.contest
    return contest is not None and not contest.ballot.has(votes_needed(contest))


class TurKit(Improvement):
    spans_items: ClassVar[bool] = True

    #: By default, as many as the limits allow.
    rounds: int | None = Field(default=None, ge=1)

    def advance(self, bench: Workbench) -> Ruling:
        drafts, purses = ask_for_drafts(bench), allowances_of(bench)
        last = self._last_round(purses)
        histories = read_histories(bench)
        for history in histories:
            if history.contest and _is_voting(history):
                votes = votes_needed(history.contest)
                reason = "the first two votes differ" if votes > 2 else "a revision needs two votes"
                ask_for_ballots(bench, history, history.contest, votes, reason)
        unfinished = [it for it in histories if it.next_number <= last and not it.dead_end]
        starting = {it.item: it for it in unfinished if not _is_voting(it)}
        for purse in purses:
            purse.left -= drafts * purse.prices[bench.question]
            purse.left -= sum(map(_votes_to_come, histories)) * purse.prices[BALLOT]
            paid_for = self._paid_for(bench, purse, unfinished)
            starting = {item: it for item, it in starting.items() if item in paid_for}
        for history in starting.values():
            ask_for_revision(bench, history, leader(history), f"round {history.next_number} is due")
        if unfinished:
            return Ruling(
                closing_note="The limits leave too little for another round and its votes."
            )
        return Ruling(closing_note="Every text has had its rounds.")

    def assess(self, bench: Workbench, histories: Sequence[History]) -> list[Assessment]:
        last = self._last_round(purses_of(bench.review))
        return [
            Assessment(leader(it), "" if it.next_number <= last else "That was the last round.")
            for it in histories
        ]

    def _last_round(self, purses: Sequence[Purse]) -> float:
        return self.rounds or (math.inf if purses else _ROUNDS_WITHOUT_LIMITS)

    def _paid_for(self, bench: Workbench, purse: Purse, unfinished: Sequence[History]) -> set[int]:
        """The items whose next round the purse covers, once those behind them have caught up."""
        judging = _MOST_VOTES * purse.prices[BALLOT]
        whole, left, paid_for = purse.prices[IMPROVE] + judging, purse.left, set()
        if purse.is_money:
            left -= self._spare_cents(bench, len(unfinished))
        # A hosted market may already hold the money for a revision that is asked for.
        begun = sorted(
            (it for it in unfinished if it.awaited and it.awaited.asked),
            key=lambda it: (not it.is_being_revised, it.next_number),
        )
        unposted = 0
        for history in begun:
            is_posted = history.is_being_revised
            if is_posted or left >= judging:
                paid_for.add(history.item)
                left, unposted = left - judging, unposted + (not is_posted)
        left -= unposted * purse.prices[IMPROVE]
        undrafted = sum(not bench.task(it).has(1) for it in bench.items)
        behind, level = undrafted, 1
        left -= undrafted * whole
        queue = sorted((it.next_number + (it.item in paid_for), it.item) for it in unfinished)
        for number, item in queue:
            left -= whole * (behind * (number - level) + 1)
            if left < 0:
                break
            paid_for.add(item)
            behind, level = behind + 1, number
        return paid_for

    def _spare_cents(self, bench: Workbench, items: int) -> float:
        unfilled = (bench.review.page_sizes[BALLOT] - 1) * bench.review.prices[BALLOT]
        return min(_SPARE_PAGES, _MOST_VOTES * items) * unfilled
