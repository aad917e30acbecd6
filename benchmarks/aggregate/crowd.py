"""The simulated crowd and the form of a result. Peers run this too, so it needs only numpy."""

import resource
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

VOTES = 5
SPAMMER_SHARE = 0.2

Column = NDArray[np.int64]


class Crowd(NamedTuple):
    responses: int
    workers: int
    classes: int

    def __str__(self) -> str:
        return f"{self.responses:,} responses, {self.workers:,} workers, {self.classes} classes"

    def simulate(self) -> tuple[tuple[Column, Column, Column], Column]:
        """The item, worker and label of each response, and each item's truth.

        A worker knows the answer with a chance of their own. Otherwise they give their
        favourite label, as often as their bias says, or else any label.
        """
        rng, size = np.random.default_rng(0), self.responses // VOTES
        knowing = rng.beta(4, 2, self.workers) * (rng.random(self.workers) > SPAMMER_SHARE)
        bias = rng.beta(1, 2, self.workers)
        favourite = rng.integers(self.classes, size=self.workers)
        truth = rng.integers(self.classes, size=size)
        items = np.repeat(np.arange(size), VOTES)
        # Even strides that cannot wrap around, so that nobody meets an item twice.
        first = rng.integers(self.workers, size=(size, 1))
        stride = rng.integers(1, self.workers // VOTES, size=(size, 1))
        workers = (first + stride * np.arange(VOTES)).ravel() % self.workers
        labels = rng.integers(self.classes, size=len(items))
        labels = np.where(rng.random(len(items)) < bias[workers], favourite[workers], labels)
        labels = np.where(rng.random(len(items)) < knowing[workers], truth[items], labels)
        return (items, workers, labels), truth


class Run(NamedTuple):
    #: From the columns to the labels.
    seconds: float
    fit_seconds: float
    percent_right: float
    mebibytes: float


def peak_mebibytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
