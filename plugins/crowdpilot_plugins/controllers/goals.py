"""What a campaign's goal means for any controller."""

import math

from crowdpilot.sdk import Review

#: Until this many second votes are in, the crowd's accuracy is only an assumption.
OVERLAP_NEEDED = 100


def response_cents(review: Review) -> float:
    """On an unpaid market a response costs one unit of effort, and errors are priced in those."""
    return review.price_cents or 100


def price_in_errors(review: Review, least: float) -> float:
    """The wrong answers that a response must avoid to be worth buying."""
    error_cost = review.goal.error_cost_cents
    return response_cents(review) / error_cost if error_cost else least


def responses_allowed(review: Review) -> float:
    """Pending ones included. A pilot gets its share."""
    progress = review.progress
    if progress.responses_left is None:
        return math.inf
    total = progress.responses + progress.pending + progress.responses_left
    return total * progress.share_of_items - progress.responses


def is_measured(review: Review) -> bool:
    return review.progress.overlap >= min(review.progress.questions, OVERLAP_NEEDED)


def target_reached(accuracy: float, target: float | None) -> str | None:
    """A note that says so, if it is."""
    if target is None or accuracy < target:
        return None
    return f"The expected accuracy has reached the target of {target:.1%}."


def target_met_so_far(review: Review, target: float | None) -> str | None:
    """The same of the answers that there are, once their accuracy is more than an assumption."""
    accuracy = review.progress.expected_accuracy
    return target_reached(accuracy, target) if is_measured(review) else None


def target_met(review: Review, target: float | None) -> str | None:
    """The reason to stop, if there is one."""
    return None if review.progress.unanswered else target_met_so_far(review, target)
