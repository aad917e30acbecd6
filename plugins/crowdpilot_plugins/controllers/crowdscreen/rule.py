"""CrowdScreen's linear program (Parameswaran and others, 2012), for a crowd with known rates.

The paper's variables count paths, and its coefficients are each path's chance, which soon falls
under a solver's tolerance. Ours are their products: the chances of stopping, and of going on, at
each pair of counts. It is the same program, rescaled.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.controllers.crowdscreen.rates import Rates
from crowdpilot_plugins.controllers.vote_grid import VoteGrid

#: Counts that a rule reaches less often than this are lost in the solver's tolerance.
_LEAST_REACH = 1e-7


@dataclass(frozen=True)
class Rule:
    #: By yeses and noes, the chance of asking again, and of a wrong answer on stopping.
    go: FloatArray
    doubt: FloatArray
    #: What to expect of one question.
    error: float
    votes: float


def least_error(rates: Rates, cap: int) -> float:
    """That of buying all `cap` votes, which no rule can beat."""
    return float(rates.grid(cap).solve(np.zeros(1)).loss[0, 0, 0])


@lru_cache(maxsize=64)
def cheapest_rule(rates: Rates, cap: int, target: float) -> Rule | None:
    """The fewest votes at which the error is at most `target`, if any rule gets there."""
    if least_error(rates, cap) > target:
        return None
    program = _Program(rates.grid(cap))
    # The solver needs a little room where the target is the least error itself.
    chances, votes_per_error = program.minimise(program.votes, program.errors, target + 1e-9)
    return program.rule(chances, 1 / max(votes_per_error, 1e-9))


@lru_cache(maxsize=64)
def best_rule(rates: Rates, cap: int, price: float, most_votes: float) -> Rule:
    """The least error + `price` × votes, with at most `most_votes` on average."""
    program = _Program(rates.grid(cap))
    cost = program.errors + price * program.votes
    chances, surcharge = program.minimise(cost, program.votes, max(most_votes, 1))
    return program.rule(chances, price + surcharge)


class _Program:
    """A stop passes or fails the item, whichever errs less, so one variable serves for both."""

    def __init__(self, grid: VoteGrid) -> None:
        self._grid, cap = grid, grid.horizon
        self._cells = yes, no = np.nonzero(np.indices((cap + 1, cap + 1)).sum(axis=0) <= cap)
        size, self._may_ask = len(yes), yes + no < cap
        self.errors = np.concatenate([grid.stop_loss[yes, no], np.zeros(size)])
        self.votes = np.concatenate([np.zeros(size), np.ones(size)])

    def minimise(
        self, cost: FloatArray, limited: FloatArray, limit: float
    ) -> tuple[FloatArray, float]:
        """The chances of stopping and of going on, as two rows, and the limit's shadow price."""
        size = len(self._may_ask)
        # Every question gets a first vote: a prior that all share is no answer.
        may_happen = np.concatenate([np.arange(size) > 0, self._may_ask])
        # Its type stubs leave out the sparse matrices that it takes.
        result = linprog(  # type: ignore[call-overload]
            cost,
            A_ub=limited[None],
            b_ub=[limit],
            A_eq=self._flows(),
            b_eq=np.eye(1, size)[0],
            bounds=[(0, None if it else 0) for it in may_happen.tolist()],
        )
        if not result.success:
            raise ValueError(f"the linear program was not solved: {result.message}")
        return np.maximum(result.x, 0).reshape(2, size), -float(result.ineqlin.marginals[0])

    def rule(self, chances: FloatArray, price: float) -> Rule:
        # New rates can leave a question at counts that the new rule never reaches. There it does
        # what is best at `price`, the rate at which the rule trades errors for votes.
        go = (self._grid.solve(np.array([price])).advantage[0] > 0).astype(np.float64)
        reach = chances.sum(axis=0)
        planned = chances[1] / np.maximum(reach, _LEAST_REACH)
        go[self._cells] = np.where(reach > _LEAST_REACH, planned, go[self._cells])
        error, votes = (float(each @ chances.ravel()) for each in (self.errors, self.votes))
        return Rule(go, self._grid.stop_loss, error, votes)

    def _flows(self) -> sparse.csr_array:
        """For each cell, what stops or goes on there less what arrives from the two before it."""
        size, asking = len(self._may_ask), np.flatnonzero(self._may_ask)
        number = np.zeros(self._grid.truth_is_yes.shape, np.int64)
        number[self._cells] = np.arange(size)
        yes, no = (each[asking] for each in self._cells)
        says_yes = self._grid.next_is_yes[yes, no]
        later = np.concatenate([number[yes + 1, no], number[yes, no + 1]])
        shares = np.concatenate([says_yes, 1 - says_yes])
        arrivals = sparse.csr_array((shares, (later, np.tile(asking, 2))), shape=(size, size))
        same = sparse.eye_array(size)
        return sparse.csr_array(sparse.hstack([same, same - arrivals]))
