"""What is left to spend, in money and under a cap on responses."""

from collections.abc import Mapping
from dataclasses import dataclass

from crowdpilot.sdk import Review


@dataclass
class Purse:
    left: float
    #: Of one response, by template.
    prices: Mapping[str, float]


def purses_of(review: Review) -> list[Purse]:
    """One for each limit that binds."""
    cents, responses = review.progress.cents_left, review.progress.responses_left
    purses = [] if cents is None else [Purse(cents, review.prices)]
    # `responses_left` is the lesser of the cap's room and the whole pages that the money buys.
    if responses is not None and (
        cents is None or (responses + review.page_size) * review.price_cents <= cents
    ):
        purses.append(Purse(responses, dict.fromkeys(review.prices, 1.0)))
    return purses
