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
    cents, room = review.progress.cents_left, review.progress.room
    purses = [] if cents is None else [Purse(cents, review.prices, is_money=True)]
    if room is not None:
        purses.append(Purse(room, dict.fromkeys(review.prices, 1.0)))
    return purses


def allowances_of(bench: Workbench) -> list[Purse]:
    """From a bench with every item in play. A pilot may spend only its own items' share."""
    share, purses = bench.review.progress.share_of_items, purses_of(bench.review)
    if share < 1:
        for purse in purses:
            spent = sum(
                (len(it.votes) + it.pending) * purse.prices[it.template] for it in bench.tasks()
            )
            purse.left = share * (purse.left + spent) - spent
    return purses
