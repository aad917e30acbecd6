"""AgentHunt's model: one truth, a difficulty for each way, an error for each worker and way.

With K options, a vote is right with chance 1/K + (1 - 1/K)(1 - d)^g, which for two is the ballot
model. In the evidence, worker w answering through way k of m is the voter numbered w × m + k.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from crowdpilot.sdk import Beliefs, BoolArray, Evidence, FloatArray, IntArray, Model
from crowdpilot_plugins.aggregators.voting import cross_checked, incidence, softmax, with_gold
from crowdpilot_plugins.controllers.ballot.controller import DIFFICULTIES
from crowdpilot_plugins.controllers.outcome_tree import OutcomeTree, grow, in_batches

#: Errors are fitted on this grid of logarithms. Workers are log-normal about their way's error.
_LOG_ERRORS = np.linspace(-3, 3, 25)
_WORKER_SPREAD = 0.7
#: What the starting values weigh against the data.
_PRIOR_ITEMS = 10
_PRIOR_WORKERS = 2
_ITERATIONS = 12
#: On the easiest question nobody errs, and the logarithm of that must stay finite.
_LEAST_SLIP = 1e-12


def accuracy(errors: FloatArray, options: int) -> FloatArray:
    """The chance of a right vote, with a new last axis for the difficulty."""
    knows = (1 - DIFFICULTIES) ** errors[..., None]
    return np.asarray(np.minimum((1 + (options - 1) * knows) / options, 1 - _LEAST_SLIP))


def _log_chances(errors: FloatArray, options: int) -> tuple[FloatArray, FloatArray]:
    """Of the right vote, and of any one wrong vote."""
    right = accuracy(errors, options)
    return np.log(right), np.log((1 - right) / (options - 1))


@dataclass(frozen=True)
class Posterior:
    #: By item and option.
    truth: FloatArray
    #: By item, option, way and difficulty: the chance of that difficulty if that option is true.
    difficulty: FloatArray


@dataclass(frozen=True, kw_only=True)
class WayModel(Model):
    options: int
    #: By way (row), how common each difficulty is.
    shares: FloatArray
    #: By worker (row) and way. The last row is the newcomer's.
    errors: FloatArray

    @property
    def ways(self) -> int:
        return len(self.shares)

    def infer(self, evidence: Evidence) -> Beliefs:
        return Beliefs.from_probabilities(self.posterior(evidence).truth, evidence)

    def skill(self, workers: IntArray) -> FloatArray:
        right = accuracy(self._errors_of(workers), self.options)
        return np.asarray((right * self.shares[workers % self.ways]).sum(axis=1))

    def posterior(self, evidence: Evidence) -> Posterior:
        voters, places = np.unique(evidence.workers, return_inverse=True)
        right, wrong = _log_chances(self._errors_of(voters), self.options)
        shape = len(evidence.questions), self.options, self.ways
        cells = self._cells(evidence)
        votes = incidence(cells, places, (int(np.prod(shape)), len(voters)))
        # Votes against a truth are all the votes less those for it.
        against = (votes @ wrong).reshape(*shape, -1).sum(axis=1, keepdims=True)
        scores = (votes @ (right - wrong)).reshape(*shape, -1) + against
        scores += np.log(np.maximum(self.shares, 1e-300))
        top = scores.max(axis=-1, keepdims=True)
        difficulty = np.exp(scores - top)
        totals = difficulty.sum(axis=-1, keepdims=True)
        truth = softmax((top + np.log(totals)).sum(axis=(2, 3)))
        return Posterior(with_gold(truth, evidence), difficulty / totals)

    def fitted(self, evidence: Evidence, start: "WayModel") -> "WayModel":
        """By EM from this model, leaning to `start` while the evidence is thin."""
        evidence, model = evidence.select(cross_checked(evidence)), self
        if not len(evidence.rows):
            return start
        voters, places = np.unique(evidence.workers, return_inverse=True)
        size, voter_ways = len(evidence.questions), voters % self.ways
        by_vote = incidence(
            places, self._cells(evidence), (len(voters), size * self.options * self.ways)
        )
        asked = evidence.rows * self.ways + evidence.workers % self.ways
        by_question = incidence(places, asked, (len(voters), size * self.ways))
        was_asked = np.bincount(asked, minlength=size * self.ways).reshape(size, -1, 1) > 0
        right, wrong = _log_chances(np.exp(_LOG_ERRORS), self.options)
        workers = np.bincount(voter_ways, minlength=self.ways)
        for _ in range(_ITERATIONS):
            posterior = model.posterior(evidence)
            joint = posterior.truth[..., None, None] * posterior.difficulty
            difficulty = joint.sum(axis=1)
            hits = by_vote @ joint.reshape(-1, len(DIFFICULTIES))
            misses = by_question @ difficulty.reshape(-1, len(DIFFICULTIES)) - hits
            distances = (_LOG_ERRORS - np.log(model.errors[-1])[voter_ways, None]) / _WORKER_SPREAD
            own = softmax(hits @ right.T + misses @ wrong.T - distances**2 / 2) @ _LOG_ERRORS
            usual = np.bincount(voter_ways, own, self.ways) + _PRIOR_WORKERS * np.log(
                start.errors[-1]
            )
            logs = np.tile(usual / (workers + _PRIOR_WORKERS), (voters[-1] // self.ways + 2, 1))
            logs.flat[voters] = own
            shares = (difficulty * was_asked).sum(axis=0) + _PRIOR_ITEMS * start.shares
            model = replace(
                self, shares=shares / shares.sum(axis=1, keepdims=True), errors=np.exp(logs)
            )
        return model

    def tree(
        self, posterior: Posterior, rows: IntArray, depth: int, allowed: BoolArray, room: IntArray
    ) -> OutcomeTree:
        """Further votes for or against the leading option, by workers who are not yet known."""
        levels, children = _futures(self.ways, depth)
        truth, difficulty = posterior.truth[rows], posterior.difficulty[rows]
        leads = np.arange(self.options) == truth.argmax(axis=1)[:, None]
        right, counts = accuracy(self.errors, 2).mean(axis=0), np.arange(depth + 1)[:, None, None]
        runs = (right**counts)[:, None] * (1 - right) ** counts
        sides = []
        for side, of_votes in (leads, runs), (~leads, runs.swapaxes(0, 1)):
            weights = truth * side
            chance = weights.sum(axis=1)
            given = np.einsum("qo,qowd->wdq", weights, difficulty) / np.maximum(chance, 1e-300)
            by_way = [of_votes[:, :, way] @ given[way] for way in range(self.ways)]
            sides.append([chance * _product(by_way, nodes) for nodes in levels])
        return OutcomeTree(
            children=children,
            chances=list(map(np.add, *sides)),
            errors=list(map(np.minimum, *sides)),
            allowed=allowed[rows].T,
            room=room[rows],
        )

    def next_values(
        self, posterior: Posterior, depth: int, allowed: BoolArray, room: IntArray
    ) -> FloatArray:
        """By item (row) and way, the value of a vote. `allowed` has the same shape."""
        joint = posterior.truth[..., None, None] * posterior.difficulty
        situations = np.column_stack([joint.reshape(len(room), -1), allowed, room.clip(0, depth)])
        nodes = sum(map(len, _futures(self.ways, depth)[0]))
        return in_batches(
            situations,
            nodes,
            lambda rows: self.tree(posterior, rows, depth, allowed, room).break_even(),
        ).T

    def _errors_of(self, voters: IntArray) -> FloatArray:
        workers, ways = np.divmod(voters, self.ways)
        return self.errors[np.minimum(workers, len(self.errors) - 1), ways]

    def _cells(self, evidence: Evidence) -> IntArray:
        """Each vote's place in an array by item, option and way."""
        options = evidence.rows * self.options + evidence.labels
        return options * self.ways + evidence.workers % self.ways


def _product(by_way: list[FloatArray], nodes: IntArray) -> FloatArray:
    """Given the truth, the ways are independent."""
    chances = [each[nodes[:, 2 * way], nodes[:, 2 * way + 1]] for way, each in enumerate(by_way)]
    return np.asarray(np.prod(chances, axis=0))


@lru_cache(maxsize=16)
def _futures(ways: int, depth: int) -> tuple[list[IntArray], list[IntArray]]:
    """Votes for and against through the first way, then through the second, and so on."""
    return grow(2 * ways, depth, lambda _: [(2 * way, 2 * way + 1) for way in range(ways)])
