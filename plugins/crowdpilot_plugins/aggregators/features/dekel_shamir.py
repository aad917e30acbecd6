"""Dekel and Shamir (2009), "Good learners for evil teachers" and "Vox populi"."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from crowdpilot.sdk import BoolArray, FloatArray
from crowdpilot_plugins.aggregators.features.base import (
    REQUESTER,
    FeatureAggregator,
    Lesson,
    descend,
)
from crowdpilot_plugins.aggregators.voting import incidence

#: The hinge's corner is rounded over this much margin, so that a gradient method can solve it.
_ROUNDING = 0.2


class DekelShamir(FeatureAggregator):
    """One-against-rest SVMs that cap each worker's influence, retrained without the worst."""

    penalty: float = Field(default=5, gt=0)
    #: A worker's mean multiplier may exceed everyone's by slack / sqrt(their responses).
    slack: float = Field(default=0.5, ge=0)
    #: Drop workers who disagree with the classifier this much more often than the crowd does.
    prune_above: float = Field(default=0.15, ge=0, le=1)

    def train(self, lesson: Lesson) -> FloatArray:
        weights = self.capped_svm(lesson)
        kept = ~self.pruned(lesson, weights)
        if kept.all():
            return weights
        rows, workers, labels = lesson.rows[kept], lesson.workers[kept], lesson.labels[kept]
        return self.capped_svm(replace(lesson, rows=rows, workers=workers, labels=labels))

    def pruned(self, lesson: Lesson, weights: FloatArray) -> BoolArray:
        """For each response, whether its worker is to be dropped."""
        wrong = (lesson.design @ weights).argmax(axis=1)[lesson.rows] != lesson.labels
        _, workers, counts = np.unique(lesson.workers, return_inverse=True, return_counts=True)
        # Less a standard error, so that nobody goes for a few unlucky responses.
        rates = np.bincount(workers, wrong) / counts - 0.5 / np.sqrt(counts)
        is_bad = rates > wrong.sum() / max(len(wrong), 1) + self.prune_above
        return np.asarray(is_bad[workers] & (lesson.workers != REQUESTER))

    def capped_svm(self, lesson: Lesson) -> FloatArray:
        """The paper's dual problem, solved in the primal.

        There a cap becomes an allowance, bought at a price, that lowers one worker's margins and
        raises everyone's to match.
        """
        shared, classes = lesson.design.shape[1], lesson.beliefs.shape[1]
        asking, total = lesson.asking(), max(len(lesson.rows), 1)
        signs = np.where(lesson.labels[:, None] == np.arange(classes), 1.0, -1.0)
        crowd = np.flatnonzero(lesson.workers != REQUESTER)
        _, workers, counts = np.unique(
            lesson.workers[crowd], return_inverse=True, return_counts=True
        )
        owners = incidence(crowd, workers, (len(lesson.rows), len(counts)))
        prices = self.slack * np.sqrt(counts)[:, None]

        def objective(point: FloatArray) -> tuple[float, FloatArray]:
            weights, allowances = point[:shared], point[shared:]
            margins = signs * (lesson.design @ weights).take(lesson.rows, axis=0)
            shortfalls = 1 + counts @ allowances / total - owners @ allowances - margins
            multipliers = np.clip(shortfalls / _ROUNDING + 0.5, 0, 1)
            loss = np.vdot(multipliers, shortfalls + _ROUNDING / 2 * (1 - multipliers))
            loss += self.penalty * np.vdot(weights, weights) / 2 + (prices * allowances).sum()
            fair = np.outer(counts, np.einsum("rk->k", multipliers) / total)
            by_weight = self.penalty * weights - lesson.design.T @ (asking @ (signs * multipliers))
            return float(loss), np.concatenate([by_weight, prices + fair - owners.T @ multipliers])

        units = np.append(lesson.units(self.penalty), 2 / np.sqrt(counts))
        lowest = np.repeat([-np.inf, 0], [shared, len(counts)])
        return descend(objective, units, classes, lowest)[:shared]
