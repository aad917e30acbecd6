"""Turning a model's beliefs into chances that come true."""

from dataclasses import replace

import numpy as np

from crowdpilot.sdk import Evidence, FloatArray, IntArray
from crowdpilot_plugins.aggregators.auto.knowing import EASE
from crowdpilot_plugins.aggregators.voting import crowd_accuracy, softmax

#: Gold tends to be easier than the rest, so it may raise doubt further than it may lower it.
_HEATS = np.geomspace(0.7, 4, 16)
_DOUBTS = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6])
#: Many votes on one gold question show no more than this many different questions would.
_MOST_WEIGHT = 3


def temper(chances: FloatArray, heat: float, doubt: float) -> FloatArray:
    """Flatten them by `heat`, then spread the share `doubt` evenly. No answer changes."""
    tempered = softmax(np.log(np.maximum(chances, 1e-300)) / heat) if heat != 1 else chances.copy()
    tempered *= 1 - doubt
    tempered += doubt / chances.shape[1]
    return tempered


def disagreement(evidence: Evidence) -> float:
    """0 if two workers always agree, and 1 if only by chance."""
    chance = 1 / len(evidence.classes)
    return 1 - ((crowd_accuracy(evidence) - chance) / (1 - chance)) ** 2


def unevenness(prior: FloatArray) -> float:
    """Shared mistakes cannot be seen. They are taken to go with hard questions, which can."""
    return float(np.clip((1 - EASE @ prior.sum(axis=1)) / 0.18, 0.5, 1))


def strangeness(evidence: Evidence) -> float:
    """How much of the work is by workers with too few responses to be known, from 0 to 1."""
    counts = np.bincount(evidence.workers)
    return float(counts @ (10 / (10 + counts)) / counts.sum()) if len(counts) else 1.0


def gold_trials(evidence: Evidence) -> tuple[Evidence, IntArray, FloatArray]:
    """Gold questions as if they were ordinary ones, with their truth and weights.

    Everybody answers the same gold, so its votes are dealt into hands of the usual size.
    """
    gold = np.full(len(evidence.questions), -1) if evidence.gold is None else evidence.gold
    counts = evidence.response_counts
    usual = counts[(gold < 0) & (counts > 0)]
    known = evidence.select((gold >= 0) & (counts > 0))
    hands = np.maximum(known.response_counts // (round(usual.mean()) if len(usual) else 3), 1)
    order = np.argsort(known.rows, kind="stable")
    rows = known.rows[order]
    dealt = (np.cumsum(hands) - hands)[rows] + (
        np.arange(len(rows)) - np.searchsorted(rows, rows)
    ) % hands[rows]
    owners = np.repeat(np.arange(len(hands)), hands)
    trials = replace(
        known,
        questions=known.questions[owners],
        rows=dealt,
        workers=known.workers[order],
        labels=known.labels[order],
        gold=None,
        read_cells=lambda: [known.cells[row] for row in owners.tolist()],
    )
    return (
        trials,
        gold[(gold >= 0) & (counts > 0)][owners],
        (np.minimum(hands, _MOST_WEIGHT) / hands)[owners],
    )


def fit_to_gold(
    chances: FloatArray, truth: IntArray, weights: FloatArray, doubt: float
) -> tuple[float, float]:
    """The heat and doubt that best predict gold, starting from 1 and `doubt`."""
    doubts, best = np.append(_DOUBTS, doubt), []
    for heat in [1.0, *_HEATS]:
        right = temper(chances, heat, 0)[np.arange(len(truth)), truth]
        losses = (
            -np.log(np.outer(1 - doubts, right) + doubts[:, None] / chances.shape[1] + 1e-9)
            @ weights
        )
        losses += (np.log(heat) / 0.4) ** 2 / 2 + np.log((doubts + 0.01) / (doubt + 0.01)) ** 2 / 2
        best.append((losses.min(), float(heat), float(doubts[losses.argmin()])))
    return min(best)[1:]
