"""Estimating how many workers there are, how often they come and how fast they are."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from crowdpilot.forecasting.pilot import Pilot, TimedPage
from crowdpilot.forecasting.traits import DRAWS
from crowdpilot.sdk import FloatArray

_LEAST_PAGES = 5
#: A page that took this many times the usual was left open, which is counted as a lost page.
_SLOWEST = 4
#: The longer gaps between arrivals include those when no work was on offer.
_TRUSTED_GAPS = 0.4
#: A market is not as busy at every hour as it was during the pilot.
_DOUBT_OF_HOUR = 0.25


def workers(pilot: Pilot, page_size: int, assumed: float, rng: np.random.Generator) -> FloatArray:
    """From how often the same worker came back. The assumed number counts as one such return."""
    loads = Counter(vote.worker for vote in pilot.votes).values()
    visits = np.array([math.ceil(load / page_size) for load in loads], float)
    # Where activity is exponentially distributed, two visits are by one worker twice in n times.
    returns, chances = (visits * (visits - 1) / 2).sum(), visits.sum() * (visits.sum() - 1)
    # Returns come in clumps, so they are never surer than the number of workers allows.
    sureness = 1 + min(returns, len(visits) / 4)
    size = (chances + assumed) / (returns + 1) / rng.gamma(sureness, 1 / sureness, DRAWS)
    return np.asarray(size, float).clip(min=len(visits))


def seconds_per_question(pages: Sequence[TimedPage], rng: np.random.Generator) -> FloatArray | None:
    if len(pages) < _LEAST_PAGES:
        return None
    slowest = _SLOWEST * float(np.median([page.seconds / page.questions for page in pages]))
    by_worker: defaultdict[str, FloatArray] = defaultdict(lambda: np.zeros(2))
    for page in pages:
        by_worker[page.worker] += min(page.seconds, slowest * page.questions), page.questions
    totals = np.array(list(by_worker.values())[:1000])
    seconds, questions = (rng.exponential(size=(DRAWS, len(totals))) @ totals).T
    paces: FloatArray = seconds / questions * rng.lognormal(0, 0.4 / len(totals), DRAWS)
    return paces


def visits_per_hour(pages: Sequence[TimedPage], rng: np.random.Generator) -> FloatArray | None:
    """Of the whole crowd, while there is work to take."""
    starts = sorted(
        (page.submitted_at - page.seconds, page.opened_at or -math.inf)
        for page in pages
        if page.submitted_at is not None
    )
    if len(starts) <= _LEAST_PAGES:
        return None
    started, opened = np.array(starts).T
    gaps = started[1:] - np.maximum(started[:-1], opened[1:])
    # The rate of an exponential distribution, with the long gaps known only to be long.
    longest = max(float(np.quantile(gaps, _TRUSTED_GAPS)), 1.0)
    arrivals, seconds = (gaps <= longest).sum(), gaps.clip(0.1, longest).sum()
    return 3600 * rng.gamma(arrivals, 1 / seconds, DRAWS) * rng.lognormal(0, _DOUBT_OF_HOUR, DRAWS)
