"""What is left to spend, in money and under a cap on responses."""

from collections.abc import Mapping
from dataclasses import dataclass

from crowdpilot.sdk import Review, Workbench


@dataclass
class Purse:
    left: float
    #: Of one response, by template.
    prices: Mapping[str, float]
    is_money: bool = False


def purses_of(review: Review) -> list[Purse]:
    """One for each limit that binds."""
    cents, responses = review.progress.cents_left, review.progress.responses_left
    purses = [] if cents is None else [Purse(cents, review.prices, is_money=True)]
    # `responses_left` is the lesser of the cap's room and the whole pages that the money buys.
    if responses is not None and (
        cents is None or (responses + review.page_size) * review.price_cents <= cents
    ):
        purses.append(Purse(responses, dict.fromkeys(review.prices, 1.0)))
    return purses


def allowances_of(bench: Workbench) -> list[Purse]:
    """From a bench with every item in play. A pilot may spend only its own items' share."""
    progress, purses = bench.review.progress, purses_of(bench.review)
    if 0 < progress.share_of_items < 1:
        # That share is of questions, and an item outside the pilot has only one.
        outside = progress.questions * (1 / progress.share_of_items - 1)
        share = len(bench.items) / (len(bench.items) + outside)
        for purse in purses:
            spent = sum(
                (len(it.votes) + it.pending) * purse.prices[it.template] for it in bench.tasks()
            )
            purse.left = share * (purse.left + spent) - spent
    return purses
