"""Welinder, Branson, Belongie and Perona (2010), "The multidimensional wisdom of crowds".

A question has hidden traits x, drawn around +1 or -1 on every axis according to its class.
A worker gives the second label with chance Φ(v·x - t), for a direction v and a threshold t.

The paper takes the likeliest x for each question. Here x is integrated out on a grid, which does
not overfit a few votes, and gives a chance where the paper has only a side.
"""

from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import expit, log_ndtr, logsumexp, ndtr

from crowdpilot.sdk import Evidence, FloatArray, Model, Parameters
from crowdpilot_plugins.aggregators.kos import BinaryAggregator
from crowdpilot_plugins.aggregators.voting import VotingModel, cross_checked, incidence, softmax

#: Grid points along each axis, by the number of axes.
_POINTS = {1: 11, 2: 7, 3: 4}
#: Each class starts with this many imagined questions.
_CLASS_SMOOTHING = 10


class Welinder(BinaryAggregator):
    # Lower than the others': the traits already let votes on one question err together.
    correlation: float = Field(default=0.05, ge=0, le=1)
    dimensions: int = Field(default=1, ge=1, le=max(_POINTS))
    #: Standard deviations: of traits around their class, and of the priors on workers.
    trait_spread: float = Field(default=0.6, gt=0)
    direction_spread: float = Field(default=0.5, gt=0)
    threshold_spread: float = Field(default=0.5, gt=0)
    iterations: int = Field(default=100, ge=1)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        objective = Objective(self, evidence)
        start = np.zeros(len(objective.units))
        if self.dimensions > 1:
            # The axes are alike, and would stay so from an even start.
            start += rng.normal(0, 0.3, len(start))
        found = minimize(
            objective, start, jac=True, method="L-BFGS-B", options={"maxiter": self.iterations}
        )
        workers, prior = objective.unpack(found.x)
        # A newcomer is like the others, who say more than the prior does.
        workers[-1] = np.average(workers, axis=0, weights=objective.familiarity)
        directions, thresholds = workers[:, :-1], workers[:, -1]
        noise = np.sqrt(1 + self.trait_spread**2 * (directions**2).sum(axis=1))
        recall = ndtr((directions.sum(axis=1) + np.outer([1, -1], thresholds)) / noise).T
        return {"accuracy": recall @ prior, "recall": recall, "prior": prior, "workers": workers}

    def model(self, parameters: Parameters) -> Model:
        return TraitModel(self, parameters)

    def grid(self) -> tuple[FloatArray, FloatArray]:
        """Traits for the first class and then the second, with -1 appended, and log masses."""
        roots, masses = hermegauss(_POINTS[self.dimensions])
        at = np.array(list(product(range(len(roots)), repeat=self.dimensions)))
        traits = np.concatenate([side + self.trait_spread * roots[at] for side in (-1, 1)])
        log_masses = np.log(masses / masses.sum())[at].sum(axis=1)
        return np.column_stack([traits, -np.ones(len(traits))]), np.tile(log_masses, 2)


class Objective:
    """The negative log posterior of the workers and the class prior, with its gradient."""

    def __init__(self, options: Welinder, evidence: Evidence) -> None:
        size, axes = evidence.worker_count + 1, options.dimensions
        self._traits, self._log_masses = options.grid()
        checked = cross_checked(evidence)
        shape = len(evidence.questions), 2 * size
        votes = incidence(evidence.rows, evidence.labels * size + evidence.workers, shape)
        self._votes = votes[np.flatnonzero(checked)]
        self._sides = np.repeat([0, 1], len(self._traits) // 2)
        gold = np.full(shape[0], -1) if evidence.gold is None else evidence.gold
        self._ruled_out = gold[checked, None] == 1 - self._sides
        self._mean = np.append(np.full(axes, 1 / axes), 0)
        spreads = np.append(np.full(axes, options.direction_spread), options.threshold_spread)
        self._precision = spreads**-2
        counts = np.bincount(evidence.workers, checked[evidence.rows], size)
        self.familiarity = np.append(counts[:-1] / (counts[:-1] + 10), 1)
        # The search moves in rough standard errors, or busy workers would make it crawl.
        curvature = self._precision + counts[:, None] / 3
        self.units = np.append(curvature, _CLASS_SMOOTHING + checked.sum() / 4) ** -0.5

    def unpack(self, point: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each worker's direction and threshold in one row, and the class prior."""
        values = point * self.units
        prior = expit(values[-1] * np.array([-1, 1]))
        return values[:-1].reshape(-1, len(self._mean)) + self._mean, prior

    def __call__(self, point: FloatArray) -> tuple[float, FloatArray]:
        workers, prior = self.unpack(point)
        margins = _margins(workers, self._traits)
        log_chances = log_ndtr(margins)
        joint = self._votes @ log_chances + (self._log_masses + np.log(prior)[self._sides])
        joint[self._ruled_out] = -np.inf
        posterior = softmax(joint)
        rows, best = np.arange(len(joint)), joint.argmax(axis=1)
        log_evidence = (joint[rows, best] - np.log(posterior[rows, best])).sum()

        slopes = np.exp(-(margins**2) / 2 - log_chances) / np.sqrt(2 * np.pi)
        first, second = np.split((self._votes.T @ posterior * slopes) @ self._traits, 2)
        offsets = workers - self._mean
        shares = np.bincount(self._sides, posterior.sum(axis=0)) + _CLASS_SMOOTHING
        log_prior = (
            _CLASS_SMOOTHING * np.log(prior).sum() - (offsets**2 @ self._precision).sum() / 2
        )
        gradient = np.append(
            first - second + offsets * self._precision, shares.sum() * prior[1] - shares[1]
        )
        return -float(log_evidence + log_prior), gradient * self.units


class TraitModel(VotingModel):
    def __init__(self, options: Welinder, parameters: Parameters) -> None:
        super().__init__(options, parameters)
        self._traits, self._log_masses = options.grid()

    def log_prior(self, classes: int) -> FloatArray:
        return np.log(self.parameters["prior"])

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        size, questions = len(self.accuracy), len(evidence.questions)
        columns = evidence.labels * size + self.rows_of(evidence.workers)
        joint = incidence(evidence.rows, columns, (questions, 2 * size)) @ self._log_chances
        by_class = (joint + self._log_masses).reshape(questions, 2, len(self._traits) // 2)
        return np.asarray(logsumexp(by_class, axis=2))

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = -1 if worker is None else self.rows_of(np.array(worker))
        first, second = self.parameters["recall"][row]
        return np.array([[first, 1 - first], [1 - second, second]])

    @cached_property
    def _log_chances(self) -> FloatArray:
        return np.asarray(log_ndtr(_margins(self.parameters["workers"], self._traits)))


def _margins(workers: FloatArray, traits: FloatArray) -> FloatArray:
    """The probit of each worker's first label (rows), then of their second, by grid point."""
    margins = workers @ traits.T
    return np.concatenate([-margins, margins])
