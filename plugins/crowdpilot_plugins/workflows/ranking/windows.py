"""Marcus's three ways to choose windows, and his way to apply them.

Items are numbered by their present positions, from 0. The windows of one pass share no item, so
they can all be out at once and cannot undo each other.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crowdpilot.sdk import FloatArray


def sliding(count: int, size: int, shift: int) -> list[list[int]]:
    """Windows end to end, whose borders move by `shift`."""
    borders = [0, *range(shift % size, count, size), count] if count > size else [0, count]
    return [list(range(start, end)) for start, end in pairwise(borders) if end - start > 1]


def at_random(count: int, size: int, rng: np.random.Generator) -> list[list[int]]:
    shuffled = rng.permutation(count)
    return [sorted(shuffled[window].tolist()) for window in sliding(count, size, 0)]


def by_overlap(
    mean: FloatArray, spread: FloatArray, size: int, was_asked: Callable[[list[int]], bool]
) -> list[list[int]]:
    """The runs of neighbours whose ranges of one standard deviation overlap most, best first."""
    size = min(size, len(mean))
    high, low = (sliding_window_view(it, size) for it in (mean + spread, mean - spread))
    shared = np.minimum(high[:, :, None], high[:, None]) - np.maximum(low[:, :, None], low[:, None])
    overlap = np.triu(np.maximum(shared, 0), 1).sum((1, 2))
    windows, is_taken = [], np.zeros(len(mean), bool)
    for start in np.argsort(-overlap, kind="stable").tolist():
        window = list(range(start, start + size))
        if overlap[start] > 0 and not is_taken[window].any() and not was_asked(window):
            windows.append(window)
            is_taken[window] = True
    return windows


def agreed_order(items: Sequence[int], orders: Iterable[Sequence[int]]) -> list[int]:
    """By how many of the others each beats head to head. Ties keep the order of `items`."""
    above = Counter(
        (item, lower) for order in orders for at, item in enumerate(order) for lower in order[at:]
    )

    def lead(item: int) -> int:
        margins = (above[item, other] - above[other, item] for other in items)
        return sum((it > 0) - (it < 0) for it in margins)

    return sorted(items, key=lead, reverse=True)


def reorder(order: Sequence[int], windows: Iterable[Sequence[int]]) -> list[int]:
    """Each window's items, in its order, take the positions that they hold between them."""
    position = {item: at for at, item in enumerate(order)}
    for window in windows:
        present = [item for item in window if item in position]
        position.update(zip(present, sorted(position[it] for it in present), strict=True))
    return sorted(position, key=position.__getitem__)
