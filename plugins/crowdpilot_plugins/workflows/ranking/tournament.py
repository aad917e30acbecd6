"""Venetis's maximum: groups of items are put to the vote, and each plurality winner goes on.

Venetis, Garcia-Molina, Huang and Polyzotis, "Max algorithms in crowdsourcing environments",
WWW 2012.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Literal

from pydantic import Field

from crowdpilot.sdk import Conclusion, Report, Review, Ruling, Workbench
from crowdpilot_plugins.workflows.ranking.base import (
    Maximum,
    counted,
    ids_of,
    leaders_of,
    listed,
    places_by,
    rows_of,
    too_poor,
)
from crowdpilot_plugins.workflows.ranking.bouts import Bout, Bouts
from crowdpilot_plugins.workflows.ranking.purse import Purse, most_judges
from crowdpilot_plugins.workflows.ranking.schedule import Planner, Step, cost_of, split

_MOST_VOTES = 25
#: A heat that closes with no vote sends all its items on. An item is set aside after this many.
_MOST_VOID_HEATS = 2
_REASON = "the winner of this heat goes on"


def tally(heat: Bout, in_play: Collection[int]) -> Counter[int]:
    return Counter(it for vote in heat.votes for it in heat.named_by(vote) if it in in_play)


def winner(heat: Bout, in_play: Collection[int]) -> int | None:
    """A tie goes to the item that had a vote first, which is as good as drawing lots."""
    return next((item for item, _ in tally(heat, in_play).most_common(1)), None)


class Bracket:
    """Only an item's last heat can put it out, so an edit never undoes a later step."""

    def __init__(self, bouts: Bouts) -> None:
        self.reached = dict.fromkeys(sorted(bouts.in_play), 0)
        self.heats, self.wins, self.votes = Counter[int](), Counter[int](), Counter[int]()
        self.asked = 0
        #: Those ahead in heats that are still open.
        self.ahead: set[int | None] = set()
        voids, is_out = Counter[int](), dict.fromkeys(self.reached, False)
        for heat in bouts:
            self.asked += heat.wanted
            is_over = heat.round < bouts.last_round or heat.task.has(heat.wanted)
            won = winner(heat, bouts.in_play) if is_over else None
            if not is_over:
                self.ahead.add(winner(heat, bouts.in_play))
            for item in bouts.in_play.intersection(heat.items):
                self.reached[item] = heat.round
                self.heats[item] += won is not None
                self.wins[item] += won == item
                self.votes[item] += len(heat.votes)
                voids[item] += heat.task.is_closed and not heat.votes
                is_out[item] = voids[item] >= _MOST_VOID_HEATS if won is None else won != item
        self.alive = [item for item, out in is_out.items() if not out]


class Tournament(Maximum):
    method: Literal["tournament", "bubble"] = "tournament"
    #: Of a group, and for each heat. Whichever is left out is chosen for each step.
    size: int | None = Field(default=None, ge=2, le=12)
    votes: int | None = Field(default=None, ge=1, le=100)
    #: Bounds on that choice.
    largest: int = Field(default=5, ge=2, le=12)
    most_steps: int | None = Field(default=None, ge=1)
    votes_per_item: float = Field(default=10, ge=1)
    #: The assumed chance that a worker prefers the best item to one rival.
    accuracy: float = Field(default=0.8, gt=0.5, le=1)

    def advance(self, bench: Workbench) -> Ruling | None:
        bouts = self.bouts(bench)
        if bouts.keep_asking(_REASON):
            return None
        bracket = Bracket(bouts)
        if len(bracket.alive) < 2:
            return Ruling(closing_note="The tournament is over.")
        purse = Purse.of(bench.review)
        steps = self._plan(bench.review, bracket, bouts)
        pages, responses = cost_of(steps, purse)
        if not bouts.last_round and purse.share(pages, responses) > 1:
            return too_poor(bench.review, pages, responses)
        shuffled = bench.review.rng.permutation(bracket.alive).tolist()
        if self.method == "bubble":
            shuffled.sort(key=bracket.wins.__getitem__, reverse=True)
            sizes = [steps[0].size]
        else:
            sizes = split(len(shuffled), steps[0].size)
            if sizes[-1] == 1:
                # The bye goes to one who has not had one.
                shuffled.remove(bye := max(shuffled, key=bracket.wins.__getitem__))
                shuffled.append(bye)
        groups = [shuffled[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
        bouts.start_round([it for it in groups if len(it) > 1], steps[0].votes, _REASON)
        return None

    def _plan(self, review: Review, bracket: Bracket, bouts: Bouts) -> list[Step]:
        """Made anew at each step, from what is really left."""
        purse = Purse.of(review).for_pilot(review.progress.share_of_items, bouts)
        everyone, entrants = len(bracket.reached), len(bracket.alive)
        allowed = max(self.votes_per_item * everyone - bracket.asked, 1)
        planner = Planner(
            self.accuracy,
            sizes=range(self.size or 2, (self.size or self.largest) + 1),
            votes=range(self.votes or 1, (self.votes or most_judges(review, _MOST_VOTES)) + 1),
            purse=replace(purse, responses=min(purse.responses, allowed)),
        )
        most_steps = max((self.most_steps or math.inf) - bouts.last_round, 1)
        if self.method == "bubble":
            return planner.bubble(entrants, everyone, most_steps)
        return planner.tournament(entrants, most_steps)

    def _places(self, bracket: Bracket) -> dict[int, int]:
        """Of the items that have been voted on. In a bubble, coming late is no merit."""
        alive = set(bracket.alive)
        merit = bracket.wins if self.method == "bubble" else bracket.reached
        is_alone = len(bracket.reached) == 1
        return places_by(
            {
                item: (True, bracket.wins[item], item in bracket.ahead)
                if item in alive
                else (False, merit[item])
                for item in bracket.reached
                if bracket.votes[item] or is_alone
            }
        )

    def conclude(self, bench: Workbench) -> Report:
        bracket = Bracket(self.bouts(bench))
        places = self._places(bracket)
        rows = rows_of(bench, "place", places, {"heats": bracket.heats, "wins": bracket.wins})
        if not places:
            headline = "There are no votes yet."
        elif len(bracket.alive) == 1 and bracket.alive[0] in places:
            headline = f"{rows[0]['item']} won, out of {counted(len(bracket.reached), 'item')}."
        else:
            headline = f"No winner yet. In the lead: {listed(leaders_of(bench, places))}."
        answers = {it: Conclusion(place, None, bracket.votes[it]) for it, place in places.items()}
        return Report(answers=answers, headline=headline, tables={"standings": rows})

    def narrate(self, bench: Workbench, item: int) -> Sequence[str]:
        bouts, story = self.bouts(bench), []
        heats = [it for it in bouts if item in it.items]
        ids = ids_of(bench, {each for it in heats for each in it.items})
        for heat in heats:
            votes, won = tally(heat, bouts.in_play), winner(heat, bouts.in_play)
            if heat.round == bouts.last_round and not heat.task.has(heat.wanted):
                outcome = "The heat is undecided."
            elif won is None:
                outcome = "The heat was void."
            elif won == item:
                outcome = "It won."
            else:
                outcome = f"{ids[won]} won, with {votes[won]}."
            rivals = listed([ids[it] for it in heat.items if it != item])
            story.append(
                f"Step {heat.round}: against {rivals}, it had {votes[item]} of "
                f"{counted(len(heat.votes), 'vote')}. {outcome}"
            )
        if item in (places := self._places(Bracket(bouts))):
            story.append(f"Its place is {places[item]:,} of {len(bouts.in_play):,}.")
        return story
