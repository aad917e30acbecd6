"""Raykar et al. (2010), "Learning from crowds"."""

import numpy as np

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.aggregators.features.base import (
    FeatureAggregator,
    Lesson,
    descend,
    normalised,
)


class Raykar(FeatureAggregator):
    """EM over workers' confusion matrices and a logistic regression on the beliefs."""

    rounds = 3

    def train(self, lesson: Lesson) -> FloatArray:
        def objective(weights: FloatArray) -> tuple[float, FloatArray]:
            scores = lesson.design @ weights
            chances, log_total = normalised(scores)
            loss = log_total - np.vdot(lesson.beliefs, scores)
            gradient = lesson.design.T @ (chances - lesson.beliefs) + self.penalty * weights
            return float(loss + self.penalty * np.vdot(weights, weights) / 2), gradient

        return descend(objective, lesson.units(self.penalty), lesson.beliefs.shape[1])
