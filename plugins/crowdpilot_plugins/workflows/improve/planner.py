"""Solving the POMDP: improve, ballot or submit.

Within a round, future voters are strangers, so the ballots to come form a lattice of counts that is
solved exactly. Across rounds it is point-based value iteration. A *plan* is a way to carry on from
one text, and is held as its *outlook* for each quality: the utility of what it will submit, and
the revisions and ballots that it will buy. An outlook is linear in the belief.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdpilot.sdk import BoolArray, FloatArray, IntArray
from crowdpilot_plugins.workflows.improve.history import NEW, OLD
from crowdpilot_plugins.workflows.improve.model import beta_on_grid

UTILITY, REVISIONS, BALLOTS = range(3)
#: The plan that submits at once.
SUBMIT = 0
_A_REVISION, _A_BALLOT = np.eye(3)[[REVISIONS, BALLOTS]]
#: The beliefs at which plans are made: vague ones and sharp ones.
_POINTS = np.concatenate([beta_on_grid(np.linspace(0.05, 0.95, 13), it) for it in (6, 30)])
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Choices:
    """By belief."""

    wants_ballot: BoolArray
    #: The text to go on with, and whether to revise it, should the ballot end now.
    sides: IntArray
    wants_revision: BoolArray
    outlooks: FloatArray


@dataclass(frozen=True)
class _Policy:
    """By belief and node of the lattice."""

    goes_on: BoolArray
    sides: IntArray
    plans: IntArray
    #: How many orders of votes lead here without a stop.
    paths: FloatArray


class Lattice:
    """Its nodes are the counts of votes, by their total and then by those for the new text."""

    def __init__(self, chance_of_new: FloatArray, depth: int) -> None:
        self.totals, for_new = np.tril_indices(depth + 1)
        self.layers = [slice(n * (n + 1) // 2, (n + 1) * (n + 2) // 2) for n in range(depth + 1)]
        ayes, noes = for_new[:, None, None], (self.totals - for_new)[:, None, None]
        #: Of any one order of a node's votes, by old quality and new.
        self.chances = chance_of_new**ayes * (1 - chance_of_new) ** noes

    def margins(self, pairs: FloatArray) -> FloatArray:
        """By belief, node and side: the belief about that text, times the chance of the votes."""
        old = pairs.transpose(1, 0, 2) @ self.chances.transpose(1, 2, 0)
        new = pairs.transpose(2, 0, 1) @ self.chances.transpose(2, 1, 0)
        return np.ascontiguousarray(np.stack([old, new]).transpose(2, 3, 0, 1))

    def solve(self, values: FloatArray, costs: FloatArray, rooms: IntArray) -> _Policy:
        """`values` are by belief, node, side and plan; a ballot's `costs` by belief and node."""
        options = values.reshape(*costs.shape, -1)
        sides, plans = np.divmod(options.argmax(2), values.shape[-1])
        worth, goes_on = options.max(2), np.zeros(costs.shape, bool)
        steps = list(zip(self.layers, self.layers[1:], strict=False))
        for total, (here, below) in reversed(list(enumerate(steps))):
            onward = worth[:, below][:, :-1] + worth[:, below][:, 1:] - costs[:, here]
            goes_on[:, here] = (onward > worth[:, here]) & (total < rooms[:, None])
            worth[:, here] = np.where(goes_on[:, here], onward, worth[:, here])
        paths = np.zeros(costs.shape)
        paths[:, 0] = 1
        for here, below in steps:
            leaving = paths[:, here] * goes_on[:, here]
            paths[:, below][:, :-1] += leaving
            paths[:, below][:, 1:] += leaving
        return _Policy(goes_on, sides, plans, paths)


@dataclass(frozen=True)
class Problem:
    #: By quality.
    utilities: FloatArray
    #: A stranger's revision, by old quality and new, and how many are bought for one that changes.
    moves: FloatArray
    tries: float
    lattice: Lattice
    most_rounds: int

    @cached_property
    def point_margins(self) -> FloatArray:
        return self.lattice.margins(_POINTS[:, :, None] * self.moves)

    @cached_property
    def node_moves(self) -> FloatArray:
        return np.asarray(self.lattice.chances * self.moves)


class Planner:
    def __init__(self, problem: Problem, revision_cost: float, ballot_cost: float) -> None:
        """The costs are in units of utility."""
        self._problem = problem
        self._weights = np.array([1, -revision_cost, -ballot_cost])
        submit = problem.utilities[None, :, None] * np.eye(3)[UTILITY]
        #: By rounds still allowed, then plan, quality and part of the outlook. The last holds on.
        self._plans, worth = [submit], _POINTS @ problem.utilities
        while len(self._plans) <= problem.most_rounds:
            self._plans.append(np.concatenate([submit, self._back_up(self._plans[-1])]))
            before, worth = worth, (_POINTS @ (self._plans[-1] @ self._weights).T).max(1)
            if (worth - before).max() < _TOLERANCE:
                break

    def choose(self, margins: FloatArray, rooms: IntArray, rounds_left: IntArray) -> Choices:
        """`rooms` are the ballots that each belief's contest may still have."""
        count, horizons = len(margins), np.minimum(rounds_left, len(self._plans) - 1)
        choices = Choices(
            np.zeros(count, bool),
            np.zeros(count, np.int64),
            np.zeros(count, bool),
            np.zeros((count, 3)),
        )
        for horizon in np.unique(horizons).tolist():
            rows, plans = horizons == horizon, self._plans[horizon]
            own = margins[rows]
            policy = self._solve(own, plans, rooms[rows])
            chosen = np.where(policy.sides[..., None] == NEW, own[:, :, NEW], own[:, :, OLD])
            stops, votes = policy.paths * ~policy.goes_on, policy.paths * policy.goes_on
            outlooks = np.einsum("bnq,bnqc->bc", chosen * stops[..., None], plans[policy.plans])
            outlooks[:, BALLOTS] += (votes * chosen.sum(2)).sum(1)
            choices.wants_ballot[rows] = policy.goes_on[:, 0]
            choices.sides[rows] = policy.sides[:, 0]
            choices.wants_revision[rows] = policy.plans[:, 0] != SUBMIT
            choices.outlooks[rows] = outlooks
        return choices

    def _solve(self, margins: FloatArray, plans: FloatArray, rooms: IntArray) -> _Policy:
        values = margins.reshape(-1, margins.shape[-1]) @ (plans @ self._weights).T
        costs = -self._weights[BALLOTS] * margins[:, :, OLD].sum(2)
        return self._problem.lattice.solve(values.reshape(*margins.shape[:3], -1), costs, rooms)

    def _back_up(self, plans: FloatArray) -> FloatArray:
        """For each point, the best plan that begins with a revision and ends in one of `plans`."""
        problem, moves = self._problem, self._problem.node_moves
        rooms = np.full(len(_POINTS), len(problem.lattice.layers))
        policy = self._solve(problem.point_margins, plans, rooms)
        point, node = np.nonzero(policy.paths)
        then, reached = plans[policy.plans[point, node]], moves.sum(2)[node, :, None]
        keeps_new = policy.sides[point, node, None, None] == NEW
        outlooks = np.where(keeps_new, moves[node] @ then, reached * then)
        outlooks = np.where(policy.goes_on[point, node, None, None], reached * _A_BALLOT, outlooks)
        outlooks *= policy.paths[point, node, None, None]
        totals = np.add.reduceat(outlooks, np.flatnonzero(node == 0))
        return np.asarray(totals + problem.tries * _A_REVISION)
