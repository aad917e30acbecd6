"""Logistic models of a yes-or-no question's state, with Gaussian posteriors over their weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from crowdpilot.sdk import FloatArray, IntArray


def features(machine: FloatArray | float, yeses: IntArray, votes: IntArray | int) -> FloatArray:
    """On the last axis: 1, the machine's log-odds, the same fading as votes come, and the lead of
    yes, both as a share of the votes and in standard errors.
    """
    lead, seen = 2 * yeses - votes, votes + 2
    columns = 1.0, machine, machine * 2 / seen, lead / seen, lead / np.sqrt(seen)
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


@dataclass(frozen=True)
class Posterior:
    """In tuples, so that it can be stored as JSON and can key a cache."""

    mean: tuple[float, ...]
    #: Flattened.
    covariance: tuple[float, ...]

    @classmethod
    def around(cls, mean: tuple[float, ...], spread: float) -> Self:
        return cls(mean, tuple((spread**2 * np.eye(len(mean))).ravel().tolist()))

    def updated(self, inputs: FloatArray, yeses: FloatArray, trials: FloatArray) -> Self:
        """Laplace's approximation, after each row of `inputs` gave `yeses` of its `trials`."""
        start, stiffness = np.array(self.mean), np.linalg.inv(self._matrix)

        def loss(weights: FloatArray) -> tuple[float, FloatArray]:
            scores, pull = inputs @ weights, stiffness @ (weights - start)
            misfit = trials @ np.logaddexp(0, scores) - yeses @ scores
            slope = (trials * expit(scores) - yeses) @ inputs
            return misfit + pull @ (weights - start) / 2, slope + pull

        def curvature(weights: FloatArray) -> FloatArray:
            chances = expit(inputs @ weights)
            matrix: FloatArray = stiffness + (inputs.T * trials * chances * (1 - chances)) @ inputs
            return matrix

        best = minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
        covariance = np.linalg.inv(curvature(best))
        return type(self)(tuple(best.tolist()), tuple(covariance.ravel().tolist()))

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """A row of weights for each of `count` models."""
        return rng.multivariate_normal(self.mean, self._matrix, count, method="eigh")

    @property
    def _matrix(self) -> FloatArray:
        return np.reshape(self.covariance, (len(self.mean), -1))
