"""Marcus's hybrid sort: order by mean rating, then have workers reorder small windows.

Marcus, Wu, Karger, Madden and Miller, "Human-powered sorts and joins", VLDB 2011.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Literal, Self, cast

import numpy as np
from pydantic import Field, JsonValue, model_validator

from crowdpilot.sdk import Conclusion, Report, Ruling, Setting, Table, Task, Workbench
from crowdpilot_plugins.questions.rating import Rating
from crowdpilot_plugins.workflows.ranking import strengths, windows
from crowdpilot_plugins.workflows.ranking.base import Ranking, counted, ids_of, listed, rows_of
from crowdpilot_plugins.workflows.ranking.bouts import Bout, Bouts
from crowdpilot_plugins.workflows.ranking.purse import per_item
from crowdpilot_plugins.workflows.wording import Wording

WINDOW = "window"
#: When money is short, this many responses to windows are set aside for each rating.
_WINDOWS_PER_RATING = 0.5
#: It stops after this many passes in which every worker kept the order as it was.
_QUIET_PASSES = 2
_REASON = "the ratings leave these in doubt"


@dataclass(frozen=True)
class Standing:
    #: From the highest down, and the strength of each.
    order: list[int]
    strengths: strengths.Strengths


class HybridSort(Ranking):
    spans_items = True
    answers_in_kind = False
    needs = Rating, 'kind = "rating"'

    ratings: int = Field(default=5, ge=1, le=100)
    size: int = Field(default=5, ge=2, le=12)
    choose: Literal["sliding", "overlap", "random"] = "sliding"
    #: How far the borders between sliding windows move in each pass. By default, half a window.
    stride: int | None = Field(default=None, ge=1)
    passes: int = Field(default=10, ge=0, le=1000)
    #: For each window.
    votes: int = Field(default=2, ge=1, le=100)
    merge: Literal["strengths", "in-place"] = "strengths"
    window: Wording = Wording()

    @model_validator(mode="after")
    def _windows_move(self) -> Self:
        if self.stride and self.stride % self.size == 0:
            raise ValueError("windows would never move; 'stride' must not be a multiple of 'size'")
        return self

    def objection(self, setting: Setting) -> str | None:
        if not all(it.show for it in setting.kinds.values()):
            return super().objection(setting) or "windows need a column to show, so add to 'show'"
        return super().objection(setting)

    def templates(self, given: Mapping[str, Table]) -> Mapping[str, Table]:
        (question,) = given.values()
        table = {
            "kind": "order",
            "prompt": f"Put these in order, with the one you would rate highest first. "
            f"{question['prompt']}",
            "compare": question["show"],
            "media": question.get("media", {}),
        }
        return {WINDOW: self.window.over(table)}

    def advance(self, bench: Workbench) -> Ruling | None:
        bouts = _bouts(bench)
        # Items come in cohorts: a pilot, the rest, those added later. Each is listed by its
        # highest item number and its first pass, and gets its ratings and passes in turn.
        cohorts = cast(list[list[int]], bench.review.state or [])
        newcomers = [it for it in bench.items if not cohorts or it > cohorts[-1][0]]
        is_rating = self._rate(bench, newcomers)
        if bouts.keep_asking(_REASON) or is_rating:
            return None
        upcoming = bouts.last_round + 1
        if len(bench.items) < 2:
            return Ruling(closing_note="There is nothing to compare.")
        if newcomers:
            cohorts = [*cohorts, [newcomers[-1], upcoming]]
        if upcoming >= cohorts[-1][1] + _QUIET_PASSES and _is_quiet(bouts):
            return Ruling(closing_note="Workers agree with the order.")
        done = (newest for newest, first in cohorts if upcoming >= first + self.passes)
        chosen = self._next_windows(bench, bouts, last_done=max(done, default=-1))
        bouts.start_round(chosen, self.votes, _REASON)
        note = "The passes are done. Raise 'passes' under [controller] to refine the order."
        return Ruling(state=cast(JsonValue, cohorts), closing_note=note)

    def _rate(self, bench: Workbench, items: Sequence[int]) -> bool:
        """Whether any ratings are still to come."""
        if not items:
            return False
        bundle = {bench.question: 1, WINDOW: _WINDOWS_PER_RATING if self.passes else 0}
        wanted = per_item(bench, bundle, self.ratings)
        waits = [
            bench.ask(own, wanted, "ratings give the first order", value=1 if own.votes else 2)
            for own in map(bench.task, items)
        ]
        return any(waits)

    def _next_windows(self, bench: Workbench, bouts: Bouts, last_done: int) -> list[list[int]]:
        """Each has an item numbered above `last_done`."""
        if bench.items[-1] <= last_done:
            return []
        standing = self._standing(bench, bouts)
        order, fit = standing.order, standing.strengths
        if self.choose == "overlap":
            asked = {frozenset(it.items) for it in bouts}
            chosen = windows.by_overlap(
                fit.mean,
                np.sqrt(fit.variance),
                self.size,
                lambda window: frozenset(order[at] for at in window) in asked,
            )
        elif self.choose == "random":
            chosen = windows.at_random(len(order), self.size, bench.review.rng)
        else:
            shift = bouts.last_round * (self.stride or self.size // 2)
            chosen = windows.sliding(len(order), self.size, shift)
        groups = ([order[at] for at in window] for window in chosen)
        return [group for group in groups if max(group) > last_done]

    def _standing(self, bench: Workbench, bouts: Bouts) -> Standing:
        row = {item: at for at, item in enumerate(bench.items)}
        rated = [(row[it], point) for it in bench.items for point in _points(bench, bench.task(it))]
        rows, points = np.array(rated, np.int64).reshape(-1, 2).T
        fit = strengths.from_ratings(rows, points.astype(float), len(row))
        if self.merge == "strengths":
            worker = {name: at for at, name in enumerate(bench.review.workers)}
            said = [
                (higher, lower, worker[vote.worker])
                for bout in bouts
                for vote in bout.votes
                for higher, lower in combinations(
                    (row[it] for it in bout.named_by(vote) if it in row), 2
                )
            ]
            columns = np.array(said, np.int64).reshape(-1, 3).T
            fit = strengths.with_orders(fit, columns[:2], columns[2])
        order = [bench.items[at] for at in np.argsort(-fit.mean, kind="stable")]
        if self.merge == "in-place":
            order = windows.reorder(order, (_agreed(it) for it in bouts if it.votes))
        at = [row[item] for item in order]
        return Standing(order, strengths.Strengths(fit.mean[at], fit.variance[at]))

    def _ranks(self, bench: Workbench, bouts: Bouts) -> dict[int, int]:
        """Of the items that anyone has judged."""
        judged = {item for bout in bouts if bout.votes for item in bout.items}
        judged.update(it for it in bench.items if _points(bench, bench.task(it)))
        order = (it for it in self._standing(bench, bouts).order if it in judged)
        return {item: rank for rank, item in enumerate(order, 1)}

    def conclude(self, bench: Workbench) -> Report:
        bouts = _bouts(bench)
        ranks, orders, passes = self._ranks(bench, bouts), Counter[int](), 0
        for bout in bouts:
            orders.update(dict.fromkeys(bout.items, len(bout.votes)))
            passes = bout.round if bout.votes else passes
        ratings = {item: len(bench.task(item).votes) for item in ranks}
        points = {item: _points(bench, bench.task(item)) for item in ranks}
        means = {item: round(fmean(it), 2) if it else None for item, it in points.items()}
        rows = rows_of(
            bench, "rank", ranks, {"mean_rating": means, "ratings": ratings, "orders": orders}
        )
        headline = (
            f"Sorted {counted(len(rows), 'item')} by their ratings and "
            f"{counted(passes, 'pass', 'passes')} of windows, "
            f"from {rows[0]['item']} down to {rows[-1]['item']}."
            if rows
            else "Nothing is rated yet."
        )
        answers = {it: Conclusion(ranks[it], None, ratings[it] + orders[it]) for it in ranks}
        return Report(answers=answers, headline=headline, tables={"ranking": rows})

    def narrate(self, bench: Workbench, item: int) -> Sequence[str]:
        bouts, own, story = _bouts(bench), bench.task(item), []
        if own.votes:
            story.append(f"Workers rated it {', '.join(str(it.label) for it in own.votes)}.")
        seen_in = [it for it in bouts if item in it.items and it.votes]
        ids = ids_of(bench, {each for it in seen_in for each in it.items})
        for bout in seen_in:
            places = [str(bout.named_by(vote).index(item) + 1) for vote in bout.votes]
            story.append(
                f"Pass {bout.round}: beside {listed([ids[it] for it in bout.items if it != item])}"
                f", workers put it in place {', '.join(places)} of {len(bout.items)}."
            )
        if item in (ranks := self._ranks(bench, bouts)):
            story.append(f"Its rank is {ranks[item]:,} of {len(ranks):,}.")
        return story


def _bouts(bench: Workbench) -> Bouts:
    return Bouts(bench, WINDOW, bench.kind.show)


def _points(bench: Workbench, own: Task) -> list[int]:
    """An item's ratings, as points of the scale from 1. Gold replaces them."""
    labels = [it.label for it in own.votes] if own.gold is None else [own.gold]
    return [bench.kind.classes.index(it) + 1 for it in labels]


def _agreed(bout: Bout) -> list[int]:
    return windows.agreed_order(bout.items, map(bout.named_by, bout.votes))


def _is_quiet(bouts: Bouts) -> bool:
    recent = bouts.since(bouts.last_round - _QUIET_PASSES + 1)
    orders = [(tuple(it.named_by(vote)), it.items) for it in recent for vote in it.votes]
    return bool(orders) and all(said == before for said, before in orders)
