"""UCT (Kocsis and Szepesvári, 2006) over a grid of vote counts, at several prices at once.

A node has two actions. What submitting loses is known, so only asking is explored: a simulation
asks again while Q + C sqrt(ln N / n) is above zero, where Q is the mean that asking has saved.
"""

import numpy as np

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.controllers.vote_grid import VoteGrid

#: Simulations run side by side, in batches of this share of those already run.
_BATCH_SHARE, _LEAST_BATCH = 0.25, 8


class Search:
    """One tree for each price. Paths that reach the same counts share a node."""

    def __init__(self, grid: VoteGrid, prices: FloatArray, exploration: float) -> None:
        self._prices, self._side = prices, grid.horizon + 1
        self._truth, self._next_is_yes = grid.truth_is_yes.ravel(), grid.next_is_yes.ravel()
        self._may_ask = np.indices(grid.truth_is_yes.shape).sum(axis=0).ravel() < grid.horizon
        # Asking can save no more than submitting loses, which makes that the scale of the bonus.
        self._bonus = exploration * grid.stop_loss.ravel()
        self._visits, self._asks, self._saved = np.zeros((3, len(prices), len(self._truth)))

    def advantage(
        self, yes: int, no: int, simulations: int, rng: np.random.Generator
    ) -> FloatArray:
        """By price, how much less is lost by asking again than by submitting now."""
        root, done = yes * self._side + no, 0
        if not self._may_ask[root]:
            return np.zeros(len(self._prices))
        while done < simulations:
            batch = min(max(int(done * _BATCH_SHARE), _LEAST_BATCH), simulations - done)
            self._simulate(root, batch, rng)
            done += batch
        return self._saved[:, root] / self._asks[:, root]

    def _simulate(self, root: int, batch: int, rng: np.random.Generator) -> None:
        tries = np.maximum(self._asks, 1)
        bound = self._saved / tries + self._bonus * np.sqrt(np.log(self._visits + 1) / tries)
        # A simulation submits at the first node that is new to the tree, and so adds it.
        asks_again = self._may_ask & (self._visits > 0) & ((self._asks == 0) | (bound > 0))

        tree = np.repeat(np.arange(len(self._prices)), batch)
        node, length = np.full(len(tree), root), np.zeros(len(tree), np.int64)
        walking, steps = np.arange(len(tree)), []
        while len(walking):
            here = node[walking]
            steps.append((walking, here, length[walking]))
            says_yes = rng.random(len(walking)) < self._next_is_yes[here]
            node[walking] = here = here + np.where(says_yes, self._side, 1)
            length[walking] += 1
            walking = walking[asks_again[tree[walking], here]]

        path, asked_at, depth = map(np.concatenate, zip(*steps, strict=True))
        cost = (length[path] - depth) * self._prices[tree[path]]
        asks = self._tally(tree[path], asked_at)
        self._saved += self._tally(tree[path], asked_at, self._gain(asked_at, node[path]) - cost)
        self._asks += asks
        self._visits += asks + self._tally(tree, node)

    def _gain(self, start: IntArray, end: IntArray) -> FloatArray:
        """Both answers are judged by the last belief, so a path that changes none adds no noise."""
        lean = self._truth[end] - 0.5
        gain: FloatArray = np.abs(lean) - np.sign(self._truth[start] - 0.5) * lean
        return gain

    def _tally(
        self, tree: IntArray, node: IntArray, weights: FloatArray | None = None
    ) -> FloatArray:
        sums = np.bincount(tree * len(self._truth) + node, weights, self._asks.size)
        return sums.astype(np.float64).reshape(self._asks.shape)
