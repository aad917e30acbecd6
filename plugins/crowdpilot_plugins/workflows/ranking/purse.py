"""What the budget, the cap on responses and the size of the crowd still allow."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from crowdpilot.sdk import Review, Workbench
from crowdpilot_plugins.workflows.ranking.bouts import Bouts

_FEWEST_VOLUNTEERS = 3


@dataclass(frozen=True, slots=True)
class Purse:
    """For the file's question. A page costs the same however few questions it holds."""

    pages: float = math.inf
    responses: float = math.inf
    page_size: int = 1

    @classmethod
    def of(cls, review: Review) -> Self:
        cents, page_cents = review.progress.cents_left, review.price_cents * review.page_size
        pages = cents // round(page_cents) if cents is not None and page_cents else math.inf
        room = review.progress.room
        return cls(pages, math.inf if room is None else room, review.page_size)

    def for_pilot(self, share: float, bouts: Bouts) -> Self:
        """What is left of the part that belongs to this share of the items."""
        if share >= 1:
            return self
        rounds: defaultdict[int, list[int]] = defaultdict(list)
        for bout in bouts:
            rounds[bout.round].append(bout.wanted)
        pages = sum(self.pages_for(len(it)) * max(it) for it in rounds.values())
        responses = sum(map(sum, rounds.values()))
        return replace(
            self,
            pages=max(share * (self.pages + pages) - pages, 0),
            responses=max(share * (self.responses + responses) - responses, 0),
        )

    @property
    def most_responses(self) -> float:
        return min(self.pages * self.page_size, self.responses)

    def pages_for(self, questions: int) -> int:
        return -(-questions // self.page_size)

    def share(self, pages: int, responses: int) -> float:
        """How much of the purse these take. Over 1, it cannot pay for them."""
        needs = (pages, self.pages), (responses, self.responses)
        return max(need / has if has > 0 else math.inf for need, has in needs)


def most_judges(review: Review, most: int) -> int:
    """Volunteers may be few, and a hosted market would wait for ever for one more of them."""
    is_paid = review.progress.cents_left is not None
    return most if is_paid else min(max(len(review.workers), _FEWEST_VOLUNTEERS), most)


def per_item(bench: Workbench, bundle: Mapping[str, float], most: int) -> int:
    """How many bundles of responses, by template, every item can have: from 1 to `most`.

    What is spent or on offer counts too, so the figure holds steady as the work goes on.
    """
    review, taken = bench.review, dict.fromkeys(bundle, 0)
    for task in bench.tasks():
        taken[task.template] = taken.get(task.template, 0) + len(task.votes) + task.pending
    bundles = (Purse.of(review).responses + sum(taken.values())) / sum(bundle.values())
    if (cents := review.progress.cents_left) is not None:
        funds = cents + sum(count * review.prices[name] for name, count in taken.items())
        price = sum(count * review.prices[name] for name, count in bundle.items())
        bundles = min(bundles, funds / price)
    bundles *= review.progress.share_of_items
    return int(min(max(bundles / max(len(bench.items), 1), 1), most))
