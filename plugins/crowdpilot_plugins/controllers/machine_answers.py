"""Letting a machine's answer stand where no vote would be worth its price.

The machine is the aggregator's: it weighs the predictions, and marks those that may stand.
"""

from dataclasses import replace

import numpy as np

from crowdpilot.sdk import BoolArray, FloatArray, Progress, Sheet, Verdicts
from crowdpilot_plugins.controllers.fitted import Fit

#: The first items get votes however sure the machine is, or its sure answers would go untested.
_TESTED = 100
_QUANTILES = (np.arange(50) + 0.5) / 50
_REASONS = (
    "the machine is sure enough that no response is worth its price",
    "the machine is unsure enough that a response is worth its price",
)


def left_to_machine(sheet: Sheet) -> BoolArray:
    informed = False if sheet.beliefs.informed is None else sheet.beliefs.informed
    left = (sheet.responses == 0) & (sheet.room > 0) & (sheet.items >= _TESTED)
    own: BoolArray = left & informed
    return own


def excuse(verdicts: Verdicts, sheet: Sheet, values: FloatArray, price: float) -> Verdicts:
    """Where a machine has answered, a first vote must earn its price as any other does."""
    excused, is_worth_it = left_to_machine(sheet), values > price
    reasons = list(verdicts.reasons)
    for row in np.flatnonzero(excused).tolist():
        reasons[row] = _REASONS[int(is_worth_it[row])]
    return replace(
        verdicts,
        asks=np.where(excused, is_worth_it, verdicts.asks),
        values=np.where(excused, values, verdicts.values),
        reasons=reasons,
    )


def census(sheet: Sheet) -> Fit:
    """Enough about a whole template's unanswered questions to follow them until the next refit."""
    own = left_to_machine(sheet)
    sure = np.quantile(sheet.beliefs.confidence[own], _QUANTILES).tolist() if own.any() else []
    others = (sheet.responses == 0) & (sheet.room > 0) & ~own
    return {"answered": int(own.sum()), "unanswered": int(others.sum()), "confidence": sure}


def accuracy_with_machine(progress: Progress, censuses: list[Fit]) -> float | None:
    """The expected accuracy of all answers, if the machine has one for each that has no vote."""
    counts = [each["answered"] for each in censuses if each["answered"]]
    if not counts or not progress.unanswered or any(each["unanswered"] for each in censuses):
        return None
    sure = np.concatenate([each["confidence"] for each in censuses])
    sizes = np.repeat(counts, len(_QUANTILES)) / len(_QUANTILES)
    # The least sure are asked about first, so those still without a vote are the surest.
    order = np.argsort(-sure)
    left = np.diff(np.minimum(sizes[order].cumsum(), progress.unanswered), prepend=0)
    voted = progress.questions - progress.unanswered
    return float((voted * progress.expected_accuracy + left @ sure[order]) / (voted + left.sum()))
