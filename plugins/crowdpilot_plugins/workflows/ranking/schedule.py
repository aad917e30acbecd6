"""Venetis's search for the group size and the votes of each step, within a purse.

The model: a worker prefers the best item to any one rival with a fixed chance, and spreads
mistakes evenly. The best item wins if it has a plurality in each of its heats.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, takewhile

import numpy as np
from scipy.special import factorial

from crowdpilot_plugins.workflows.ranking.purse import Purse

#: More votes for a step must raise the chance of success by this share.
_LEAST_GAIN = 1e-3


@dataclass(frozen=True, slots=True)
class Step:
    size: int
    heats: int
    votes: int = 1
    #: The chance that the best item has come in by this step.
    stake: float = 1.0


@cache
def plurality(accuracy: float, size: int, votes: int) -> float:
    """The chance that the best of a group wins, when ties are broken at random."""
    rivals = size - 1
    right = accuracy / (accuracy + (1 - accuracy) * rivals)
    wrong, terms = (1 - right) / rivals, 1 / factorial(np.arange(votes + 1))
    chance = 0.0
    for won in range(1, votes + 1):
        # The generating function of the votes for those rivals that get fewer.
        fewer = np.ones(1)
        for tied in range(rivals, -1, -1):
            if 0 <= (rest := votes - won * (tied + 1)) < len(fewer):
                ways = math.comb(rivals, tied) * terms[won] ** (tied + 1) * fewer[rest]
                chance += ways / terms[votes] * right**won * wrong ** (votes - won) / (tied + 1)
            fewer = np.convolve(fewer, terms[:won])[: votes + 1]
    return float(chance)


def split(entrants: int, size: int) -> list[int]:
    """Groups of at most `size`, as even as can be. A group of one is a bye."""
    groups = -(-entrants // size)
    small, larger = divmod(entrants, groups)
    return [small + 1] * larger + [small] * (groups - larger)


def cost_of(steps: Sequence[Step], purse: Purse) -> tuple[int, int]:
    """In pages and in responses."""
    pages = sum(purse.pages_for(it.heats) * it.votes for it in steps)
    return pages, sum(it.heats * it.votes for it in steps)


@dataclass(frozen=True)
class Planner:
    accuracy: float
    sizes: range
    votes: range
    purse: Purse

    def tournament(self, entrants: int, most_steps: float) -> list[Step]:
        """From the best constant size, change one step's size at a time while that helps."""

        def worth(sizes: Sequence[int]) -> tuple[float, float, float]:
            steps = list(_heats(entrants, sizes))
            return -max(len(steps) - most_steps, 0), *self._worth(self._with_votes(steps))

        best = max(([size] * entrants.bit_length() for size in self.sizes), key=worth)
        while True:
            nearby = (
                [*best[:at], size, *best[at + 1 :]]
                for at, _ in enumerate(_heats(entrants, best))
                for size in (best[at] - 1, best[at] + 1)
                if size in self.sizes
            )
            # Of equals `max` keeps the first, so the climb ends.
            if (better := max([best, *nearby], key=worth)) is best:
                return self._with_votes(list(_heats(entrants, best)))
            best = better

    def bubble(self, entrants: int, everyone: int, most_steps: float) -> list[Step]:
        """The champion stands for all of `everyone` who are out already."""

        def steps_of(size: int) -> list[Step]:
            waiting = takewhile(lambda it: it > 0, count(entrants - 1, 1 - size))
            steps = [
                Step(min(size, it + 1), 1, stake=1 - max(it - size + 1, 0) / everyone)
                for it in waiting
            ]
            return self._with_votes(steps)

        plans = map(steps_of, self.sizes)
        return max(plans, key=lambda it: (-max(len(it) - most_steps, 0), *self._worth(it)))

    def log_success(self, steps: Sequence[Step]) -> float:
        """Exact for a tournament with even groups, and a lower bound for a bubble."""
        return sum(self._log_survival(it, it.votes) for it in steps)

    def _worth(self, steps: Sequence[Step]) -> tuple[float, float]:
        return -max(self.purse.share(*cost_of(steps, self.purse)), 1), self.log_success(steps)

    def _log_survival(self, step: Step, votes: int) -> float:
        return step.stake * math.log(plurality(self.accuracy, step.size, votes))

    def _with_votes(self, steps: Sequence[Step]) -> list[Step]:
        """Give votes two at a time, as one more only makes ties, where they gain most."""
        steps = [replace(it, votes=self.votes.start) for it in steps]
        pages, responses = cost_of(steps, self.purse)
        queue: list[tuple[float, int]] = []

        def offer(at: int) -> None:
            step = steps[at]
            if step.votes + 2 in self.votes:
                before, after = (self._log_survival(step, step.votes + it) for it in (0, 2))
                price = self.purse.share(self.purse.pages_for(step.heats), step.heats)
                if after - before > _LEAST_GAIN:
                    heapq.heappush(queue, ((before - after) / price, at))

        for at in range(len(steps)):
            offer(at)
        while queue:
            step = steps[at := heapq.heappop(queue)[1]]
            more = pages + 2 * self.purse.pages_for(step.heats), responses + 2 * step.heats
            if self.purse.share(*more) <= 1:
                pages, responses = more
                steps[at] = Step(step.size, step.heats, step.votes + 2, step.stake)
                offer(at)
        return steps


def _heats(entrants: int, sizes: Sequence[int]) -> Iterator[Step]:
    for size in sizes:
        if entrants < 2:
            return
        groups = -(-entrants // size)
        yield Step(-(-entrants // groups), heats=min(groups, entrants - groups))
        entrants = groups
