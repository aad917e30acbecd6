"""Finding a requester's utility from which of two offers they would rather have."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import entr, expit

from crowdpilot.sdk import FloatArray
from crowdpilot_plugins.workflows.improve.utility import share_of_worth

#: Qualities, in words that a requester can picture.
GRADES = {
    0.0: "a useless text",
    0.25: "a poor text, about a quarter right",
    0.5: "a rough text, about half right",
    0.75: "a good text, about three quarters right",
    1.0: "an ideal text",
}
_WORTHS, _CURVES = (
    it.ravel() for it in np.meshgrid(np.geomspace(10, 100_000, 81), np.linspace(-4, 4, 17))
)
_EXTRAS = [it * 10**power for power in range(5) for it in (1, 2, 3, 5, 7)]
#: People are unsure within about this share of a price, and now and then press the wrong key.
_VAGUENESS, _SLIPS = 0.1, 0.02


@dataclass(frozen=True, slots=True)
class Comparison:
    worse: float
    better: float
    #: How much more the better text costs.
    extra_cents: int

    def chances_of_paying(self) -> FloatArray:
        """For each candidate utility."""
        gain = share_of_worth(self.better, _CURVES) - share_of_worth(self.worse, _CURVES)
        keenness = np.log(_WORTHS * gain / self.extra_cents) / _VAGUENESS
        return np.asarray(_SLIPS + (1 - 2 * _SLIPS) * expit(keenness))


class Interview:
    """A belief over utilities, and the comparison that would tell most about it."""

    def __init__(self) -> None:
        self._unasked = {
            it: it.chances_of_paying()
            for pair in combinations(GRADES, 2)
            for it in (Comparison(*pair, extra) for extra in _EXTRAS)
        }
        self._belief = np.exp(-(_CURVES**2) / 8)

    def next_comparison(self) -> Comparison:
        chances, belief = np.stack([*self._unasked.values()]), self._belief / self._belief.sum()
        information = _entropy(chances @ belief) - _entropy(chances) @ belief
        return [*self._unasked][int(information.argmax())]

    def hear(self, comparison: Comparison, *, would_pay: bool) -> None:
        chances = self._unasked.pop(comparison)
        self._belief = self._belief * (chances if would_pay else 1 - chances)
        self._belief /= self._belief.sum()

    def utility(self) -> tuple[int, float]:
        """`worth` in cents, and `curve`."""
        worth = np.exp(np.average(np.log(_WORTHS), weights=self._belief))
        curve = np.average(_CURVES, weights=self._belief)
        return round(float(f"{worth:.2g}")), round(float(curve), 1) + 0.0


def _entropy(chances: FloatArray) -> FloatArray:
    return np.asarray(entr(chances) + entr(1 - chances))
