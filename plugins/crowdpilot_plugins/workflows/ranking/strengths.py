"""Each item's strength, from its ratings and from workers' orders of small windows.

Ratings give a normal prior. Each pair in a worker's order says that one strength
exceeds another, up to normal noise, unless that worker was guessing. Expectation propagation
solves it, as in TrueSkill. The noise and each worker's rate of guessing are learnt as it goes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from crowdpilot.sdk import FloatArray, IntArray

_SWEEPS = 40
#: All pairs are updated at once, which would oscillate if each took its full step.
_STEP = 0.5
#: The noise of a comparison, in standard deviations of the items' strengths.
_NOISES = np.geomspace(0.03, 2, 13)
_SWEEPS_PER_NOISE = 8
#: As if each worker had already judged this many pairs, guessing at this share of them.
_PRIOR_PAIRS, _PRIOR_GUESSING = 6, 0.15
#: The variance that rounding to a point of the scale adds, however many agree on that point.
_ROUNDING = 1 / 12


@dataclass(frozen=True, slots=True)
class Strengths:
    """In points of the rating scale."""

    mean: FloatArray
    variance: FloatArray


def from_ratings(items: IntArray, points: FloatArray, count: int) -> Strengths:
    """Mean ratings, with the error of a mean. Items are numbered from 0 to `count`."""
    ratings = np.bincount(items, minlength=count)
    middle, spread = (points.mean(), points.var()) if len(points) else (0.0, 1.0)
    mean = np.where(ratings, np.bincount(items, points, count) / np.maximum(ratings, 1), middle)
    repeats = len(points) - np.count_nonzero(ratings)
    within = ((points - mean[items]) ** 2).sum() / repeats if repeats else spread / 2
    variance = np.where(ratings, within / np.maximum(ratings, 1), spread)
    return Strengths(mean, variance + _ROUNDING)


def with_orders(prior: Strengths, pairs: IntArray, workers: IntArray) -> Strengths:
    """`pairs` has a row of the higher items and a row of the lower, and `workers` who said so."""
    if not len(workers):
        return prior
    count, judged = len(prior.mean), np.bincount(workers)
    noises = _NOISES * np.sqrt(prior.mean.var() + _ROUNDING)
    noise, guessing = noises[len(noises) // 2], np.full(len(workers), _PRIOR_GUESSING)
    # What each pair tells each of its items: a precision, and that times a mean.
    told, told_mean = np.zeros(pairs.shape), np.zeros(pairs.shape)
    precision, weighted = 1 / prior.variance, prior.mean / prior.variance
    for sweep in range(1, _SWEEPS + 1):
        variance = 1 / (precision[pairs] - told)
        mean = (weighted[pairs] - told_mean) * variance
        gap, doubt = mean[0] - mean[1], variance.sum(0)
        if sweep % _SWEEPS_PER_NOISE == 0:
            fits = [np.log(_chance(gap, doubt + it**2, guessing)).sum() for it in noises]
            noise = noises[np.argmax(fits)]
        doubt += noise**2
        chance = _chance(gap, doubt, guessing)
        pull = (1 - guessing) * np.exp(-(gap**2) / doubt / 2) / np.sqrt(2 * np.pi * doubt) / chance
        # A likely guess would widen the belief. It is only kept from narrowing it.
        narrowing = np.maximum(pull * (pull + gap / doubt), 0)
        new_variance = variance * (1 - variance * narrowing)
        new_mean = mean + np.array([[1], [-1]]) * variance * pull
        told += _STEP * (1 / new_variance - 1 / variance - told)
        told_mean += _STEP * (new_mean / new_variance - mean / variance - told_mean)
        precision = 1 / prior.variance + np.bincount(pairs.ravel(), told.ravel(), count)
        weighted = prior.mean / prior.variance + np.bincount(
            pairs.ravel(), told_mean.ravel(), count
        )
        guesses = np.bincount(workers, guessing / 2 / chance) + _PRIOR_PAIRS * _PRIOR_GUESSING
        guessing = (guesses / (judged + _PRIOR_PAIRS))[workers]
    return Strengths(weighted / precision, 1 / precision)


def _chance(gap: FloatArray, variance: FloatArray, guessing: FloatArray) -> FloatArray:
    return np.asarray(guessing / 2 + (1 - guessing) * ndtr(gap / np.sqrt(variance)))
