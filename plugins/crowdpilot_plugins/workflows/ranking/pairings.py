"""Guo's rules for the next votes. Each gives different pairs, the most useful first.

Items are numbered by their present places, from 0, and `scores` are theirs: positive and falling.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

Pair: TypeAlias = tuple[int, int]


def paired(scores: Sequence[float]) -> Iterator[Pair]:
    """First with second, third with fourth."""
    return ((at, at + 1) for at in range(0, len(scores) - 1, 2))


def against_leader(scores: Sequence[float]) -> Iterator[Pair]:
    return ((0, at) for at in range(1, len(scores)))


def greedy(scores: Sequence[float]) -> Iterator[Pair]:
    """By the product of their scores."""
    queue = [(-scores[at] * scores[at + 1], at, at + 1) for at in range(len(scores) - 1)]
    heapq.heapify(queue)
    while queue:
        _, higher, lower = heapq.heappop(queue)
        yield higher, lower
        if lower + 1 < len(scores):
            heapq.heappush(queue, (-scores[higher] * scores[lower + 1], higher, lower + 1))


def round_robin(scores: Sequence[float]) -> Iterator[Pair]:
    """All pairs of the leaders, then the next item against the best of them."""
    return ((higher, lower) for lower in range(len(scores)) for higher in range(lower))


RULES: dict[str, Callable[[Sequence[float]], Iterator[Pair]]] = {
    "round-robin": round_robin,
    "greedy": greedy,
    "paired": paired,
    "max": against_leader,
}


def in_rings(count: int) -> Iterator[Pair]:
    """Each with its neighbour, then with the next but one, so that all have equal turns."""
    for distance in range(1, count // 2 + 1):
        # Halfway round, each pair would come up from both ends.
        starts = distance if 2 * distance == count else count
        yield from ((at, (at + distance) % count) for at in range(starts))
