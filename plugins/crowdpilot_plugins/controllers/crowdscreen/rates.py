"""The crowd as CrowdScreen sees it: alike on every question, but for a share that defeats it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.controllers.vote_grid import VoteGrid


@dataclass(frozen=True)
class Rates:
    #: The share of items whose true answer is yes.
    prior: float
    false_yes: float
    false_no: float
    #: The share of items on which every vote is a coin toss. The paper has none.
    hopeless: float = 0.0

    def truth_is_yes(self, yeses: IntArray, noes: IntArray) -> FloatArray:
        if_yes, if_no = self._log_chances(yeses, noes)
        chances: FloatArray = expit(if_yes - if_no)
        return chances

    def grid(self, cap: int) -> VoteGrid:
        yeses, noes = np.indices((cap + 1, cap + 1))
        next_is_yes = np.exp(self._log_chance(yeses + 1, noes) - self._log_chance(yeses, noes))
        return VoteGrid(self.truth_is_yes(yeses, noes), next_is_yes)

    def fitted(self, vote_counts: IntArray, names: list[str]) -> "Rates":
        """The likeliest values of the named rates, leaning to the present ones.

        When a question stopped depended only on its votes, so the rule does not bias the fit.
        """
        counts, repeats = np.unique(vote_counts, axis=0, return_counts=True)
        start = logit([getattr(self, name) for name in names])

        def at(chances: FloatArray) -> Rates:
            return replace(self, **dict(zip(names, chances.tolist(), strict=True)))

        def loss(log_odds: FloatArray) -> float:
            fit = repeats @ at(expit(log_odds))._log_chance(*counts.T)
            return float(((log_odds - start) ** 2).sum() / 2 - fit)

        best = minimize(loss, start, method="L-BFGS-B", bounds=[(-6, 3)] * len(names))
        return at(expit(best.x).round(3))

    def _log_chance(self, yeses: IntArray, noes: IntArray) -> FloatArray:
        chances: FloatArray = np.logaddexp(*self._log_chances(yeses, noes))
        return chances

    def _log_chances(self, yeses: IntArray, noes: IntArray) -> list[FloatArray]:
        """Of one sequence with these counts together with a true yes, and with a true no."""
        tossed = (np.log(self.hopeless) if self.hopeless else -np.inf) - (yeses + noes) * np.log(2)
        chances = []
        for share, says_yes in (self.prior, 1 - self.false_no), (1 - self.prior, self.false_yes):
            judged = (
                np.log1p(-self.hopeless) + yeses * np.log(says_yes) + noes * np.log1p(-says_yes)
            )
            chances.append(np.log(share) + np.logaddexp(judged, tossed))
        return chances
