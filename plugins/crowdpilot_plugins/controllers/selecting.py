"""What the controllers that count votes by option share."""

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import BoolArray, Evidence, FloatArray, IntArray, Review, Setting
from crowdpilot_plugins.controllers.goals import response_cents


def needs_options(setting: Setting) -> str | None:
    if all(kind.is_categorical and kind.classes for kind in setting.kinds.values()):
        return None
    return "it needs a choice among options"


def top_two(counts: IntArray) -> tuple[IntArray, IntArray]:
    """The votes of the leading option and of the runner-up. Options are on the last axis."""
    ranked = np.sort(counts, axis=-1)
    return ranked[..., -1], ranked[..., -2]


def answers_for(evidence: Evidence, rows: IntArray, labels: IntArray) -> dict[int, JsonValue]:
    values = [evidence.classes[label] for label in labels.tolist()]
    return dict(zip(evidence.questions[rows].tolist(), values, strict=True))


def too_sure_to_pay_for(confidence: FloatArray, votes: int, review: Review) -> BoolArray:
    """Under an error cost: where so many votes would cost more than all the doubt that is left."""
    if not (error_cost := review.goal.error_cost_cents):
        return np.zeros(len(confidence), bool)
    return (1 - confidence) * error_cost <= votes * response_cents(review)


def hold_at_target(accuracy: float, review: Review) -> str | None:
    if (target := review.goal.accuracy) is None or accuracy < target:
        return None
    return f"The expected accuracy has reached the target of {target:.1%}."
