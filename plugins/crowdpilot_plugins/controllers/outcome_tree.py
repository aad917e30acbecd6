"""Looking a few responses ahead, for many questions at once.

A node stands for some further responses, in any order. Its chances are those of one sequence that
leads to it, and are not normalised, so backing up is a plain sum over a node's children.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import BoolArray, FloatArray, IntArray

#: Among a node's children, an outcome that cannot happen there.
NO_CHILD = -1

_MOST_ROUNDS = 8
_PRICE_TOLERANCE = 1e-3
#: Nodes times questions in one batch, which bounds memory and keeps the arrays in cache.
_BATCH_CELLS = 2**17


@dataclass(frozen=True, kw_only=True)
class Policy:
    """By first action (row) and question: that action, followed by the best play at some price."""

    errors: FloatArray
    responses: FloatArray


@dataclass(frozen=True, kw_only=True)
class OutcomeTree:
    """The sequences go by level, from the root. Arrays are by node (row) and question."""

    #: By node, action and outcome, a node of the next level. The last level has no entry.
    children: Sequence[IntArray]
    chances: Sequence[FloatArray]
    #: The chance of reaching the node, and of being wrong if the answer is submitted there.
    errors: Sequence[FloatArray]
    #: By action (row) and question, whether it can be taken.
    allowed: BoolArray
    #: How many more responses each question may have.
    room: IntArray

    def solve(self, prices: FloatArray) -> Policy:
        errors, responses = self.errors[-1], np.zeros_like(self.errors[-1])
        for level in reversed(range(1, len(self.children))):
            ahead = self._step(level, errors, responses)
            errors, responses = self.errors[level], np.zeros_like(self.errors[level])
            for action, allowed in enumerate(self.allowed & (self.room > level)):
                then, bought = ahead.errors[action], ahead.responses[action]
                better = allowed & (then + prices * bought < errors + prices * responses)
                errors, responses = np.where(better, [then, bought], [errors, responses])
        root = self._step(0, errors, responses)
        return Policy(errors=root.errors[:, 0], responses=root.responses[:, 0])

    def break_even(self) -> FloatArray:
        """By first action (row), the errors avoided per response by the best plan that takes it.

        The highest of these is the price at which asking stops paying. Dinkelbach's method finds
        it: plan at a price, then take that plan's own ratio as the next price.
        """
        prices = np.zeros(len(self.room))
        for _ in range(_MOST_ROUNDS):
            policy = self.solve(prices)
            gains = np.maximum(self.errors[0] - policy.errors, 0) * self.allowed * (self.room > 0)
            ratios: FloatArray = gains / policy.responses
            prices, before = ratios.max(axis=0), prices
            if np.allclose(prices, before, rtol=_PRICE_TOLERANCE, atol=1e-9):
                break
        return ratios

    def _step(self, level: int, errors: FloatArray, responses: FloatArray) -> Policy:
        """Ask once at each node of a level, given the best play at the next."""
        children = self.children[level].transpose(2, 1, 0)

        def summed(values: FloatArray) -> FloatArray:
            padded = np.vstack([values, np.zeros(values.shape[1])])
            return np.asarray(padded[children].sum(axis=0))

        return Policy(errors=summed(errors), responses=summed(responses) + self.chances[level])


Counts = tuple[int, ...]


def grow(
    width: int, depth: int, choices: Callable[[Counts], Sequence[Sequence[int]]]
) -> tuple[list[IntArray], list[IntArray]]:
    """Each level's nodes as rows of `width` counts, and their children.

    `choices` gives, by action and outcome, the count that goes up, or `NO_CHILD`.
    """
    levels: list[dict[Counts, int]] = [{(0,) * width: 0}]
    children = []
    for _ in range(depth):
        found: dict[Counts, int] = {}

        def child(node: Counts, at: int, found: dict[Counts, int] = found) -> int:
            if at == NO_CHILD:
                return NO_CHILD
            return found.setdefault((*node[:at], node[at] + 1, *node[at + 1 :]), len(found))

        table = [
            [[child(node, at) for at in outcomes] for outcomes in choices(node)]
            for node in levels[-1]
        ]
        children.append(np.array(table, np.int64))
        levels.append(found)
    return [np.array(list(level), np.int64) for level in levels], children


def in_batches(
    situations: FloatArray, cells: int, plan: Callable[[IntArray], FloatArray]
) -> FloatArray:
    """Plan once for each distinct row of `situations`, each of which takes about `cells` numbers.

    `plan` is given some rows, and returns a column for each.
    """
    fingerprints = np.einsum("qc,c->q", situations, np.sqrt(np.arange(situations.shape[1]) + np.pi))
    _, firsts, places = np.unique(fingerprints, return_index=True, return_inverse=True)
    size = max(_BATCH_CELLS // cells, 1)
    parts = [plan(firsts[start : start + size]) for start in range(0, len(firsts), size)]
    return np.concatenate(parts, axis=-1)[..., places]
