"""Where the whole campaign is heading: what the limits will buy, and what the target would take."""

import math
from dataclasses import dataclass

import numpy as np

from crowdpilot.sdk import FloatArray, Review, format_money
from crowdpilot_plugins.controllers import goals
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


def responses_allowed(review: Review) -> float:
    """Pending ones included. A pilot gets its share."""
    progress = review.progress
    if progress.responses_left is None:
        return math.inf
    total = progress.responses + progress.pending + progress.responses_left
    return total * progress.share_of_items - progress.responses


def advise(prospects: Prospects, review: Review, least_price: float) -> str:
    """If the target looks out of reach, what it would take."""
    target = review.goal.accuracy
    if target is None or not goals.is_measured(review):
        return ""
    best = prospects.at(least_price)[1]
    if best < target:
        # A model that has seen little of the crowd doubts more than it later will.
        if review.progress.unanswered and review.progress.overlap < 5 * goals.OVERLAP_NEEDED:
            return ""
        return (
            f"The target of {target:.1%} looks out of reach at any budget: about {best:.1%} is the "
            "most to expect of this crowd. It would take clearer questions, or better workers."
        )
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
