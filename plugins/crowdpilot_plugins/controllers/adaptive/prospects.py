"""Where the whole campaign is heading: what the limits will buy, and what the target would take."""

import math
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import FloatArray, Progress, Review, format_money
from crowdpilot_plugins.controllers import goals
from crowdpilot_plugins.controllers.goals import responses_allowed
from crowdpilot_plugins.controllers.worth import PRICES


@dataclass(frozen=True)
class Prospects:
    """If every ask worth more than a price is bought. Both arrays fall as `PRICES` rise."""

    responses: FloatArray
    accuracy: FloatArray

    def price_spending(self, responses: float) -> float:
        return float(np.interp(-responses, -self.responses, PRICES, left=0))

    def price_reaching(self, accuracy: float) -> float:
        return float(np.interp(-accuracy, -self.accuracy, PRICES, left=0))

    def at(self, price: float) -> tuple[float, float]:
        responses, accuracy = (np.interp(price, PRICES, it) for it in vars(self).values())
        return float(responses), float(accuracy)


def advise(prospects: Prospects, review: Review, least_price: float, *, is_capped: bool) -> str:
    """If the target looks out of reach, what it would take."""
    target = review.goal.accuracy
    if target is None or not goals.is_measured(review):
        return ""
    further, best = prospects.at(least_price)
    if best < target:
        return _beyond_any_budget(review.progress, target, further, best, is_capped=is_capped)
    allowed = max(responses_allowed(review), 0)
    needed = prospects.at(prospects.price_reaching(target))[0]
    lacking = (needed - allowed) / review.progress.share_of_items
    if lacking < 1:
        return ""
    lacking = math.ceil(float(f"{lacking:.2g}"))
    cost = format_money(round(lacking * review.price_cents))
    return (
        f"The target of {target:.1%} looks out of reach within the limits. It would take about "
        f"{lacking:,} responses more than they allow"
        + (f", or {cost} more in the budget." if review.price_cents else ".")
    )


def _beyond_any_budget(
    progress: Progress, target: float, further: float, best: float, *, is_capped: bool
) -> str:
    # Rounded down, or it might read the same as the target.
    aim, most = f"The target of {target:.1%}", f"about {math.floor(best * 1000) / 1000:.1%}"
    # A model that has seen little of the crowd doubts more than it later will.
    is_early = progress.overlap < 5 * goals.OVERLAP_NEEDED
    if is_early and progress.unanswered:
        return ""
    if is_capped:
        return (
            f"{aim} looks out of reach: {most} is the most to expect, since questions in doubt can "
            "get too few responses. It would take a higher 'responses_per_item' or 'max_votes', "
            "or more workers."
        )
    if is_early and (progress.share_of_items < 1 or further > progress.responses / 4):
        return (
            f"{aim} may be out of reach at any budget: the responses so far promise {most} at "
            "best. That figure tends to rise by a few points as more come in."
        )
    return (
        f"{aim} looks out of reach at any budget: {most} is the most to expect of this crowd. "
        "It would take clearer questions, or better workers."
    )
