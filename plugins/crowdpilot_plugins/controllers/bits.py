"""Pay by the bit (Waterhouse, 2013): a response is worth what it tells about the truth.

Before it is seen, that is the mutual information of the two, given the earlier responses.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from scipy.special import entr

from crowdpilot.sdk import (
    Assignment,
    FloatArray,
    Money,
    OpenAsks,
    Review,
    Router,
    Setting,
    Sheet,
    Visitor,
)
from crowdpilot_plugins.controllers.fitted import Fit, FittedController, fits_of
from crowdpilot_plugins.controllers.goals import response_cents
from crowdpilot_plugins.controllers.next_vote import (
    chances_of,
    confusion_of,
    ease_of,
    lasting_doubt,
)

#: The chance of a wrong answer is at most half its entropy in bits (Hellman and Raviv, 1970).
ERRORS_PER_BIT = 0.5
#: Until then a worker's confusion matrix is too rough a guess to turn them away on.
_RESPONSES_TO_JUDGE = 20


def expected_bits(
    chances: FloatArray, confusion: FloatArray, ease: FloatArray | float = 1.0
) -> FloatArray:
    """For each question (a row of `chances`), the entropy of a vote less that of its noise.

    The share 1 - `ease` of its votes are cast with no regard to the truth.
    """
    heeds = np.broadcast_to(ease, len(chances))[:, None]
    guesses = (1 - heeds) * confusion.mean(axis=0)
    nats = entr(heeds * (chances @ confusion) + guesses).sum(axis=1)
    for truth, votes in enumerate(confusion):
        nats -= chances[:, truth] * entr(heeds * votes + guesses).sum(axis=1)
    bits: FloatArray = np.maximum(nats, 0) / np.log(2)
    return bits


class MostBits(Router):
    """Gives each visitor the questions about which their own response would tell most."""

    least_share: float

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        beliefs = [(sheet, chances_of(sheet)) for sheet in asks.read_sheets()]
        if not beliefs:
            return Assignment(pages={})

        def bits_from(worker: int | None) -> FloatArray:
            each = [expected_bits(chances, confusion_of(it, worker)) for it, chances in beliefs]
            return np.concatenate(each)

        questions = np.concatenate([sheet.questions for sheet, _ in beliefs])
        unanswered = np.concatenate([sheet.responses == 0 for sheet, _ in beliefs])
        usual, free, pages = bits_from(None), np.ones(len(questions), bool), {}
        for visitor in visitors:
            bits = bits_from(visitor.number)
            order = np.lexsort((-bits, ~unanswered))
            page = order[free[order]][: visitor.room]
            is_known = visitor.responses >= _RESPONSES_TO_JUDGE
            if not is_known or bits[page].sum() >= self.least_share * usual[page].sum():
                pages[visitor.worker], free[page] = questions[page].tolist(), False
        return Assignment(pages=pages)


class Bits(FittedController):
    #: The most to pay for one bit. The goal and `least_value` apply as well.
    bit_price: Money | None = Field(default=None, gt=0)
    #: If set, workers are ranked too: one who tells less than this share of what a newcomer
    #: would is given nothing.
    least_share: float | None = Field(default=None, ge=0, le=1)

    def objection(self, setting: Setting) -> str | None:
        if self.least_share is not None and not setting.hosted:
            return "'least_share' chooses among workers, which needs a hosted market"
        return super().objection(setting)

    def router(self) -> Router | None:
        return None if self.least_share is None else MostBits(least_share=self.least_share)

    def fit(self, sheet: Sheet, review: Review) -> Fit:
        return {"doubt": lasting_doubt(sheet)}

    def appraise(self, sheet: Sheet, review: Review, horizon: int) -> FloatArray:
        doubt = fits_of(review)[sheet.template]["doubt"]
        bits = expected_bits(chances_of(sheet, doubt), confusion_of(sheet), ease_of(sheet, doubt))
        least_bits = response_cents(review) / self.bit_price if self.bit_price else 0.0
        return np.where(bits >= least_bits, ERRORS_PER_BIT * bits, 0.0)
