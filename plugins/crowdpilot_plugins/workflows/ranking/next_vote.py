"""Guo's maximum: score the items by the pair votes so far, and spend the next on the leaders.

Guo, Parameswaran and Garcia-Molina, "So who won? Dynamic max discovery with the crowd",
SIGMOD 2012.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np
from pydantic import Field

from crowdpilot.sdk import Conclusion, FloatArray, IntArray, Report, Ruling, Workbench
from crowdpilot_plugins.workflows.ranking import pairings, scores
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
from crowdpilot_plugins.workflows.ranking.bouts import Bouts
from crowdpilot_plugins.workflows.ranking.purse import Purse, most_judges

#: However few the items, no pair gets more votes than this.
_MOST_JUDGES = 25
#: Scores that agree to this many digits are a tie.
_DIGITS = 9
_REASON = "either could be the best"


class NextVote(Maximum):
    score: Literal["pagerank", "halving", "net-wins", "exact"] = "halving"
    rule: Literal["greedy", "round-robin", "paired", "max"] = "greedy"
    votes_per_item: float = Field(default=10, ge=1)
    #: The share of the votes that goes to random pairs, and the rounds that share the rest.
    opening: float = Field(default=0.5, gt=0, le=1)
    rounds: int = Field(default=5, ge=1, le=1000)
    #: For the exact score: the assumed chance that a vote is right.
    accuracy: float = Field(default=0.8, gt=0.5, lt=1)

    def advance(self, bench: Workbench) -> Ruling | None:
        bouts = self.bouts(bench)
        if bouts.keep_asking(_REASON):
            return None
        if len(bench.items) < 2:
            return Ruling(closing_note="There is nothing to compare.")
        purse, asked = Purse.of(bench.review), sum(it.wanted for it in bouts)
        left = int(min(self.votes_per_item * len(bench.items) - asked, purse.most_responses))
        fewest = len(bench.items) - 1
        if not asked and left < fewest:
            return too_poor(bench.review, purse.pages_for(fewest), fewest)
        own = purse.for_pilot(bench.review.progress.share_of_items, bouts)
        left = int(min(left, own.most_responses))
        newcomers = sorted(bouts.in_play.difference(*(it.items for it in bouts)))
        standing = self._scores(bouts)
        if newcomers:
            # The leader joins them, which links their votes to the earlier ones.
            items = bench.review.rng.permutation(newcomers + list(standing)[:1]).tolist()
            pairs = pairings.in_rings(len(items))
            votes = max(self.opening * left, len(items) - 1)
        elif left > 0 and len(standing) > 1:
            items = list(standing)
            pairs = pairings.RULES[self.rule](_positive(list(standing.values())))
            votes = (1 - self.opening) * (asked + left) / self.rounds or left
        else:
            return Ruling(closing_note=_closing_note(purse))
        whole_pages = purse.pages_for(math.ceil(votes)) * purse.page_size
        votes = min(whole_pages, max(left, len(newcomers)))
        _start_round(bench, bouts, ((items[one], items[other]) for one, other in pairs), votes)
        return Ruling(closing_note="No pair is left to vote on.")

    def scored(self, votes: IntArray, count: int) -> FloatArray:
        if self.score == "exact":
            return scores.exact(votes, count, self.accuracy)
        if self.score == "halving":
            return scores.halving(votes, count)
        return (scores.pagerank if self.score == "pagerank" else scores.net_wins)(votes, count)

    def _scores(self, bouts: Bouts) -> dict[int, float]:
        """Of the items that have had a vote, from the highest down."""
        if not (results := _results(bouts)):
            return {}
        items, votes = np.unique(np.array(results).T, return_inverse=True)
        found = self.scored(votes.reshape(2, -1), len(items))
        rounded = (float(f"{it:.{_DIGITS}g}") for it in found)
        return dict(sorted(zip(items.tolist(), rounded, strict=True), key=lambda it: -it[1]))

    def conclude(self, bench: Workbench) -> Report:
        bouts = self.bouts(bench)
        results, standing = _results(bouts), self._scores(bouts)
        wins, losses = (Counter(it[side] for it in results) for side in (0, 1))
        places = _places(bench, standing)
        rows = rows_of(
            bench,
            "place",
            places,
            {"score": defaultdict(float, standing), "wins": wins, "losses": losses},
        )
        leaders = leaders_of(bench, places)
        headline = (
            f"{listed(leaders)} {'leads' if len(leaders) == 1 else 'lead'} "
            f"{counted(len(bench.items), 'item')}, after {counted(len(results), 'vote')}."
            if leaders
            else "There are no votes yet."
        )
        answers = {it: Conclusion(at, None, wins[it] + losses[it]) for it, at in places.items()}
        return Report(answers=answers, headline=headline, tables={"standings": rows})

    def narrate(self, bench: Workbench, item: int) -> Sequence[str]:
        bouts, story = self.bouts(bench), []
        rounds: defaultdict[int, list[tuple[bool, int]]] = defaultdict(list)
        for bout in bouts:
            for vote in bout.votes if item in bout.items else ():
                rival = bout.items[bout.items[0] == item]
                rounds[bout.round].append((bout.named_by(vote) == [item], rival))
        ids = ids_of(bench, {rival for results in rounds.values() for _, rival in results})
        for number, results in rounds.items():
            clauses = []
            for verb, outcome in ("beat", True), ("lost to", False):
                times = Counter(ids[rival] for won, rival in results if won == outcome)
                names = [name if n == 1 else f"{name} ({n} times)" for name, n in times.items()]
                clauses += [f"{verb} {listed(names)}"] if names else []
            story.append(f"Round {number}: it {'; it '.join(clauses)}.")
        if item in (places := _places(bench, self._scores(bouts))):
            story.append(
                f"By the {self.score} score, its place is {places[item]:,} of {len(bench.items):,}."
            )
        return story


def _start_round(
    bench: Workbench, bouts: Bouts, pairs: Iterator[pairings.Pair], votes: int
) -> None:
    """Each pair gets one of the votes, unless the pairs run out. Nobody judges one twice."""
    judges: defaultdict[frozenset[int], list[str]] = defaultdict(list)
    for bout in bouts:
        judges[frozenset(bout.items)] += (it.worker for it in bout.task.votes)
    most = most_judges(bench.review, _MOST_JUDGES)
    if groups := list(islice((it for it in pairs if len(judges[frozenset(it)]) < most), votes)):
        barred = [judges[frozenset(it)] for it in groups]
        each = min(votes // len(groups), most - max(map(len, barred)))
        bouts.start_round(groups, each, _REASON, barred)


def _results(bouts: Bouts) -> list[tuple[int, int]]:
    """The winner and the loser of each vote."""
    return [
        (won, bout.items[bout.items[0] == won])
        for bout in bouts
        if bouts.in_play.issuperset(bout.items)
        for vote in bout.votes
        for won in bout.named_by(vote)
    ]


def _positive(falling: Sequence[float]) -> Sequence[float]:
    """Net wins may be negative, and a product of two of those would mislead."""
    return falling if falling[-1] > 0 else [it + 1 - falling[-1] for it in falling]


def _places(bench: Workbench, standing: dict[int, float]) -> dict[int, int]:
    return places_by(standing) if len(bench.items) > 1 else dict.fromkeys(bench.items, 1)


def _closing_note(purse: Purse) -> str:
    if purse.most_responses < 1:
        return "The limits allow no more votes."
    return "The votes are all cast. Raise 'votes_per_item' under [controller] for more."
