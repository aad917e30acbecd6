"""Hussin and Rozlan's four-factor trust, from requesters' ratings. It measures satisfaction.

Their own score is the mean of ratings mapped to 0.1 to 0.5, and is kept as `plain_mean`. It ignores
how many ratings there are, and lets one rater repeat without limit. So each factor here is a Beta
belief, to which all of one rater's ratings add one observation's weight.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from crowdpilot.store.tables import ratings
from crowdpilot.store.view import THIS_CAMPAIGN, View

FACTORS = ("attitude", "fit", "cost", "time")

_RATINGS = sa.select(ratings.c.worker, ratings.c.rater, *ratings.c[FACTORS]).where(
    ratings.c.campaign_id == THIS_CAMPAIGN
)


@dataclass(frozen=True)
class Trust:
    ratings: int
    #: From 0 to 1, with its 95% interval.
    mean: float
    low: float
    high: float
    band: str
    plain_mean: float


def read_trust(view: View) -> dict[int, Trust]:
    """By worker number, for those who have been rated."""
    by_worker: defaultdict[int, list[tuple[str, Sequence[int]]]] = defaultdict(list)
    for worker, rater, *marks in view.execute(_RATINGS):
        by_worker[worker].append((rater, marks))
    return {worker: trust_from(given) for worker, given in by_worker.items()}


def trust_from(given: Sequence[tuple[str, Sequence[int]]]) -> Trust:
    """Each is a rater, and their mark from 1 to 5 for each factor."""
    # Imported here, as it would add a third of a second to every command.
    from scipy.special import betaincinv

    marks = np.array([each for _, each in given], np.float64)
    _, rater_of, repeats = np.unique(
        [rater for rater, _ in given], return_inverse=True, return_counts=True
    )
    good = (1 / repeats[rater_of]) @ (marks - 1) / 4
    mean = float(np.mean((1 + good) / (2 + len(repeats))))
    # One impression colours all four marks, so their intervals are averaged, not narrowed.
    low, high = (
        float(betaincinv(1 + good, 1 + len(repeats) - good, it).mean()) for it in (0.025, 0.975)
    )
    band = "unreliable" if 1 + 4 * mean < 2.5 else "mixed" if 1 + 4 * mean < 3.5 else "reliable"
    return Trust(len(given), mean, low, high, band, float(marks.mean() / 10))
