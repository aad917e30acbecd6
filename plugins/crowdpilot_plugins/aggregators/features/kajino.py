"""Kajino, Tsuboi and Kashima (2012), "A convex formulation for learning from crowds"."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.aggregators.features.base import (
    REQUESTER,
    FeatureAggregator,
    Lesson,
    descend,
    normalised,
)

#: Workers differ only on the commonest features, or there would be a weight for each word read.
_PERSONAL_FEATURES = 32


class Kajino(FeatureAggregator):
    """Each worker's logistic regression is a shared one plus a penalised difference.

    Gold is answered by the shared one itself.
    """

    # Higher than the base default, as every response to a question pulls on the weights.
    penalty: float = Field(default=4, gt=0)
    #: On the squared length of each worker's difference: the paper's lambda, as `penalty` is eta.
    personal_penalty: float = Field(default=10, gt=0)

    def train(self, lesson: Lesson) -> FloatArray:
        personal, asking = _personal_design(lesson), lesson.asking()
        shared, classes = lesson.design.shape[1], lesson.beliefs.shape[1]
        penalties = np.repeat([self.penalty, self.personal_penalty], [shared, personal.shape[1]])
        given = np.arange(len(lesson.rows)), lesson.labels

        def objective(weights: FloatArray) -> tuple[float, FloatArray]:
            scores = (lesson.design @ weights[:shared]).take(lesson.rows, axis=0)
            scores += personal @ weights[shared:]
            errors, log_total = normalised(scores)
            errors[given] -= 1
            pull = penalties[:, None] * weights
            gradient = np.concatenate([lesson.design.T @ (asking @ errors), personal.T @ errors])
            loss = log_total - scores[given].sum() + np.vdot(pull, weights) / 2
            return float(loss), gradient + pull

        own_units = (self.personal_penalty + personal.power(2).sum(axis=0) / 4) ** -0.5
        return descend(objective, np.append(lesson.units(self.penalty), own_units), classes)[
            :shared
        ]


def _personal_design(lesson: Lesson) -> csr_array:
    """A row for each response, and a column for each feature that each worker has met."""
    uses = np.bincount(lesson.design.indices, minlength=lesson.design.shape[1])
    commonest = np.argsort(-uses, kind="stable")[:_PERSONAL_FEATURES]
    met = lesson.design[:, commonest][lesson.rows].tocoo()
    workers = lesson.workers[met.row]
    kept = workers != REQUESTER
    codes = workers[kept] * len(commonest) + met.col[kept]
    is_used = np.bincount(codes) > 0
    columns = (np.cumsum(is_used) - 1)[codes]
    shape = len(lesson.rows), int(is_used.sum())
    return csr_array((met.data[kept], (met.row[kept], columns)), shape=shape)
