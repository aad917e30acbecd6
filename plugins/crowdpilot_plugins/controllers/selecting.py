"""What the controllers and routers that count votes by option share."""

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import BoolArray, Evidence, FloatArray, IntArray, Review, Setting
from crowdpilot_plugins.controllers.goals import response_cents


def lacks_options(setting: Setting, *, just_two: bool = False) -> str | None:
    """The objection of a method that counts votes for a fixed list of options."""
    for name, kind in setting.kinds.items():
        subject = f"question {name!r}" if len(setting.kinds) > 1 else "the question"
        if not kind.is_categorical or len(kind.classes) < 2:
            return f"it needs a choice among options, which {subject} is not"
        if just_two and len(kind.classes) != 2:
            return f"it needs exactly two options, and {subject} has {len(kind.classes)}"
    return None


def contenders(support: FloatArray | IntArray) -> IntArray:
    """The leading option and the runner-up, in place of the last axis. The earlier wins a tie."""
    return np.argsort(-support, axis=-1, kind="stable")[..., :2]


def top_two(counts: IntArray) -> tuple[IntArray, IntArray]:
    """The votes of the leading option and of the runner-up. Options are on the last axis."""
    votes = np.take_along_axis(counts, contenders(counts), axis=-1)
    return votes[..., 0], votes[..., 1]


def answers_for(evidence: Evidence, rows: IntArray, labels: IntArray) -> dict[int, JsonValue]:
    values = [evidence.classes[label] for label in labels.tolist()]
    return dict(zip(evidence.questions[rows].tolist(), values, strict=True))


def too_sure_to_pay_for(confidence: FloatArray, votes: int, review: Review) -> BoolArray:
    """Under an error cost: where so many votes would cost more than all the doubt that is left."""
    if not (error_cost := review.goal.error_cost_cents):
        return np.zeros(len(confidence), bool)
    return (1 - confidence) * error_cost <= votes * response_cents(review)
