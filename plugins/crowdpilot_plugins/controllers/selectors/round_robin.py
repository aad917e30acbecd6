"""Round robin: the questions with the fewest votes go first, whatever those votes said."""

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from crowdpilot.sdk import FloatArray, IntArray, Review, Sheet
from crowdpilot_plugins.controllers.worth import PRICES, WorthController

#: Outside these, the values of successive rounds would be too close or too small to rank by.
_ACCURACY_RANGE = (0.6, 0.8)


def round_values(votes: IntArray, accuracy: float) -> FloatArray:
    """The errors that a vote avoids on an average question, by the normal approximation.

    Unlike the exact figure, which is zero for every even vote, it falls with each round.
    """
    signal = (accuracy - 0.5) / np.sqrt(accuracy * (1 - accuracy))
    return np.asarray(ndtr(-signal * np.sqrt(votes)) - ndtr(-signal * np.sqrt(votes + 1)))


class RoundRobin(WorthController):
    #: As a baseline, it should spend what it is given.
    least_value: float = Field(default=float(PRICES[0]), ge=PRICES[0], lt=0.5)

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        newcomer = sheet.model.skill(np.array([sheet.evidence.worker_count]))[0]
        return round_values(sheet.responses, float(np.clip(newcomer, *_ACCURACY_RANGE)))
