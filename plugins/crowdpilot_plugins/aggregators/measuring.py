"""Workers as instruments, each with a bias and a noise. Numbers and ratings share this."""

import numpy as np

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.aggregators.one_kind import by_worker, sums

#: A noise of one unit, and no shared bias, count for this many observations.
_GUESS_WEIGHT = 4
_ITERATIONS = 10


def fit_bias_and_noise(
    rows: IntArray,
    workers: IntArray,
    values: FloatArray,
    gold: FloatArray,
    size: int,
    smoothing: float,
) -> tuple[FloatArray, FloatArray]:
    """Each value is compared with its `gold`, or if that is NaN, with the mean of the others."""
    is_gold, company = np.isfinite(gold), np.bincount(rows)[rows]
    use = is_gold | (company > 1)
    counts, bias, variance = sums(workers, use, size), np.zeros(size), np.ones(size)
    trust = 1 / (counts + smoothing)
    for _ in range(_ITERATIONS):
        weights = 1 / variance[workers]
        corrected = weights * (values - bias[workers])
        rest = np.maximum(sums(rows, weights, 0)[rows] - weights, 1e-6)
        others = np.where(is_gold, gold, (sums(rows, corrected, 0)[rows] - corrected) / rest)
        residuals = np.where(use, values - others, 0)
        # Half steps, or two workers who check only each other would swap biases for ever.
        bias = (bias + sums(workers, residuals, size) * trust) / 2
        # The part of each residual that is the worker's own, and not the others' error.
        own = np.where(is_gold, 1, variance[workers] / (variance[workers] + 1 / rest))
        squares = (own * (residuals - bias[workers])) ** 2 + (1 - own) * variance[workers]
        squared = sums(workers, use * squares, size)
        usual = (squared.sum() + _GUESS_WEIGHT) / (counts.sum() + _GUESS_WEIGHT)
        variance = (squared + smoothing * usual) * trust
    # Only gold shows a bias that the whole crowd shares, newcomers included.
    shares = 1 / company[is_gold]
    bias += shares @ (values - gold - bias[workers])[is_gold] / (shares.sum() + _GUESS_WEIGHT)
    # A worker's bias is itself an estimate, whose error adds to their noise.
    return bias, np.sqrt(variance * (1 + trust))


def precisions(noise: FloatArray, workers: IntArray, tempering: FloatArray) -> FloatArray:
    """Each response's weight. The shared part of the error is alike for all, which evens them."""
    usual = noise[-1] ** 2
    return np.asarray(1 / (usual + (by_worker(noise, workers) ** 2 - usual) / tempering))
