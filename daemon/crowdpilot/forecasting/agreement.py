"""Estimating a crowd from how often two workers agree, for questions that are no plain choice.

The assumed crowd is made better or worse until its simulated pairs agree as often as the pilot's.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.forecasting.traits import DRAWS, MIDDLING, Traits, shifted

#: The logs of the factors on the odds of every kind of error.
_WORSENINGS = np.array([-5, -3, -2, -1, 0, 0.75, 1.5, 2.25, 3])
SIMULATED_PAIRS = 256
#: Agreement does not say which kind of error is at fault.
_DOUBT_OF_MIX = 0.3

Pair = tuple[JsonValue, JsonValue]


def estimate(
    kind: sdk.QuestionKind,
    pairs: Sequence[Pair],
    pair_workers: sdk.IntArray,
    start: Traits,
    imagine_pairs: Callable[[Traits], Sequence[Pair]],
    rng: np.random.Generator,
) -> Traits:
    """`pairs` are first and second responses, which no rule for buying more can have biased."""
    typical = start.at_rank(MIDDLING)

    def worsened(by: sdk.FloatArray) -> Traits:
        errors = 1 - typical["skill"], typical["difficulty"], typical["spammers"]
        slips, difficulty, spammers = (
            shifted(max(share, 0.01), each) for share, each in zip(errors, by, strict=True)
        )
        return replace(start, skill=1 - slips, difficulty=difficulty, spammers=spammers)

    simulated = [
        _agreeing(kind, imagine_pairs(worsened(np.full((3, DRAWS), each)))).mean()
        for each in _WORSENINGS
    ]
    # Strictly falling, so that it can be read backwards.
    curve = np.minimum.accumulate(simulated) - 1e-6 * np.arange(len(simulated))
    shares = _resampled(_agreeing(kind, pairs), pair_workers, rng)
    shares += rng.normal(size=DRAWS) * np.sqrt(shares * (1 - shares) / SIMULATED_PAIRS)
    worsening = np.interp(-shares, -curve, _WORSENINGS)
    mix = rng.normal(0, _DOUBT_OF_MIX, (3, DRAWS))
    return worsened(worsening + mix - mix.mean(axis=0))


def _agreeing(kind: sdk.QuestionKind, pairs: Sequence[Pair]) -> sdk.FloatArray:
    return np.array([kind.is_right(*map(kind.answer_in, pair)) for pair in pairs], float)


def _resampled(
    agreeing: sdk.FloatArray, pair_workers: sdk.IntArray, rng: np.random.Generator
) -> sdk.FloatArray:
    """A Bayesian bootstrap over questions and workers, since both could have been others."""
    by_worker = rng.gamma(2, 1 / 2, (DRAWS, pair_workers.max() + 1))
    weights = rng.exponential(size=(DRAWS, len(agreeing))) * by_worker[:, pair_workers].prod(axis=2)
    # Half a pair each way keeps a unanimous pilot from seeming certain.
    agreed, differed = rng.gamma(0.5, size=(2, DRAWS))
    shares: sdk.FloatArray = (weights @ agreeing + agreed) / (
        weights.sum(axis=1) + agreed + differed
    )
    return shares
