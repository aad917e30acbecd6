"""Controllers that put a value on the next response, and buy it if that beats its price.

A response's value is the highest price, in wrong answers, at which asking again is still the
best plan. It counts on all the votes that might follow, so a first vote that cannot change the
answer is still bought if a second could. Buying in order of this value suits a budget, a target
accuracy and an error cost alike.
"""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from crowdpilot.sdk import BoolArray, Controller, FloatArray, Review, Ruling, Sheet, Verdicts
from crowdpilot_plugins.controllers import goals

#: The prices at which plans are solved. Values are read off between them.
PRICES = np.geomspace(1e-5, 0.5, 72)

#: A pilot may buy this many votes a question even if its share of the budget is less.
_PILOT_VOTES = 3
#: Files are often sorted by class, and a page of one class makes a good worker look lazy. The
#: fractions of its multiples put items in a well-mixed order.
_SHUFFLE, _LEAST_FIRST = 2**0.5, 0.999
_REASONS = (
    "it has no response yet",
    "another response is worth its price",
    "a second opinion shows how far the answers can be trusted",
    "it has all the responses it may have",
    "the answer is sure enough that more responses are not worth their price",
    "more responses are too unlikely to settle it to be worth their price",
    "the machine is unsure enough that a response is worth its price",
    "the machine is sure enough that no response is worth its price",
)
_ASKING = [0, 1, 2, 6]


def break_even_price(advantage: FloatArray) -> FloatArray:
    """Where the advantage of asking over stopping, given at `PRICES` on axis 0, falls to zero."""
    last = np.maximum((advantage > 0).sum(axis=0) - 1, 0).clip(max=len(PRICES) - 2)
    above, below = (np.take_along_axis(advantage, (last + step)[None], 0)[0] for step in (0, 1))
    share = np.clip(above / np.maximum(above - below, 1e-300), 0, 1)
    return np.where(above > 0, PRICES[last] + share * (PRICES[last + 1] - PRICES[last]), 0.0)


class WorthController(Controller):
    #: Without an error cost, a response that avoids fewer errors than this changes nothing.
    least_value: float = Field(default=0.002, ge=PRICES[0], lt=0.5)
    max_votes: int = Field(default=20, ge=1, le=100)

    @abstractmethod
    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        """The value of each question's next response, with `horizon` votes allowed in all."""

    def decide(self, review: Review) -> Ruling:
        price = goals.price_in_errors(review, self.least_value)
        page_price = price * review.page_size if review.price_cents else 0.0
        note = "More responses would not be worth their price."
        if not review.goal.error_cost_cents:
            note = "More responses would change almost nothing."
        met = goals.target_met_so_far(review, review.goal.accuracy)
        return Ruling(
            verdicts=[self._judge(sheet, review, price, page_price) for sheet in review.sheets],
            hold=goals.target_met(review, review.goal.accuracy) or _pilot_share_spent(review),
            closing_note=met or note,
            # While the last first responses are awaited, follow-ups would overshoot the target.
            least_ask_value=_LEAST_FIRST if met else 0.0,
            least_page_value=page_price,
        )

    def horizon(self, sheet: Sheet) -> int:
        return max(min(self.max_votes, int((sheet.responses + sheet.room).max())), 1)

    def _judge(self, sheet: Sheet, review: Review, price: float, page_price: float) -> Verdicts:
        values = self.appraise(sheet, review, self.horizon(sheet))
        blank, unasked = unanswered(sheet), sheet.responses == 0
        full = (sheet.room == 0) | (sheet.responses >= self.max_votes)
        worth = values > price
        sampled = (sheet.responses < 2) & (sheet.items < goals.OVERLAP_NEEDED) & ~worth
        sure = sheet.beliefs.confidence >= 0.8
        cases = np.select(
            [blank, full, worth & unasked, worth, sampled, unasked, sure],
            [0, 3, 6, 1, 2, 7, 4],
            default=5,
        )
        # Every question gets an answer before the money runs out, even on a page of its own.
        first = max(1.0, 1.01 * page_price) * (
            1 - (1 - _LEAST_FIRST) * (sheet.items * _SHUFFLE % 1)
        )
        values = np.select([blank, sampled], [first, 1.1 * price], values)
        return Verdicts(
            questions=sheet.questions,
            asks=np.isin(cases, _ASKING).astype(np.int64),
            values=values,
            reasons=[_REASONS[case] for case in cases.tolist()],
        )


def unanswered(sheet: Sheet) -> BoolArray:
    """By a worker or a machine."""
    informed = sheet.beliefs.informed
    blank: BoolArray = sheet.responses == 0
    return blank if informed is None else blank & ~informed


def _pilot_share_spent(review: Review) -> str | None:
    progress = review.progress
    if progress.share_of_items == 1 or progress.unanswered or goals.responses_allowed(review) > 0:
        return None
    has_its_least = progress.responses >= _PILOT_VOTES * progress.questions
    return "It has used its share of the budget." if has_its_least else None
