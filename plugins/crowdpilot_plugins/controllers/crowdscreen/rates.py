"""The crowd as CrowdScreen sees it: two error rates, on questions that may differ in difficulty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, expit, logit, logsumexp

from crowdpilot.sdk import FloatArray, IntArray
from crowdpilot_plugins.controllers.vote_grid import VoteGrid

_LEVELS = np.linspace(0, 1, 11)
_LEVEL_EDGES = np.concatenate([[0], (_LEVELS[1:] + _LEVELS[:-1]) / 2, [1]])
#: In log-odds, for derivatives.
_STEP = 1e-4


@dataclass(frozen=True)
class Rates:
    #: The share of items whose true answer is yes.
    prior: float
    false_yes: float
    false_no: float
    #: A question's difficulty is the chance that a vote on it is a coin toss. The paper has none.
    #: It is Beta distributed with this mean, and with this share of the most variance possible:
    #: near 0 all questions are alike, and near 1 each is easy or hopeless.
    difficulty: float = 0.0
    unevenness: float = 0.5

    def truth_is_yes(self, yeses: IntArray, noes: IntArray) -> FloatArray:
        if_yes, if_no = self._log_chances(yeses, noes)
        chances: FloatArray = expit(if_yes - if_no)
        return chances

    def grid(self, cap: int) -> VoteGrid:
        yeses, noes = np.indices((cap + 1, cap + 1))
        next_is_yes = np.exp(self.log_chance(yeses + 1, noes) - self.log_chance(yeses, noes))
        return VoteGrid(self.truth_is_yes(yeses, noes), next_is_yes)

    def log_chance(self, yeses: IntArray, noes: IntArray) -> FloatArray:
        """Of one sequence with these counts."""
        chances: FloatArray = np.logaddexp(*self._log_chances(yeses, noes))
        return chances

    def _log_chances(self, yeses: IntArray, noes: IntArray) -> list[FloatArray]:
        """The same, together with a true yes, and with a true no."""
        chances = []
        for share, if_easy in (self.prior, 1 - self.false_no), (1 - self.prior, self.false_yes):
            says_yes = if_easy + _LEVELS * (0.5 - if_easy)
            by_level = yeses[..., None] * np.log(says_yes) + noes[..., None] * np.log1p(-says_yes)
            chances.append(logsumexp(by_level, axis=-1, b=share * self._level_shares))
        return chances

    @cached_property
    def _level_shares(self) -> FloatArray:
        if not self.difficulty:
            return np.where(_LEVELS == 0, 1.0, 0.0)
        size = 1 / self.unevenness - 1
        below = betainc(size * self.difficulty, size * (1 - self.difficulty), _LEVEL_EDGES)
        return np.asarray(np.diff(below))


class Estimate:
    """What vote counts say of the named rates. Each starts as normal in log-odds, about `start`.

    When a question stopped depended only on its votes, so the rule does not bias the fit.
    """

    def __init__(self, start: Rates, names: Sequence[str], vote_counts: IntArray) -> None:
        self._start, self._names = start, names
        self._counts, self._repeats = np.unique(vote_counts, axis=0, return_counts=True)
        centre = logit([getattr(start, name) for name in names])

        def loss(log_odds: FloatArray) -> float:
            fit = self._repeats @ self._at(expit(log_odds)).log_chance(*self._counts.T)
            return float(((log_odds - centre) ** 2).sum() / 2 - fit)

        self._best = minimize(loss, centre, method="L-BFGS-B", bounds=[(-6, 3)] * len(names)).x

    def likeliest(self) -> Rates:
        return self._rounded(self._best)

    def cautious(self, harm: Callable[[Rates], float], standard_errors: float) -> Rates:
        """The rates within so many standard errors of the likeliest at which `harm` is greatest.

        Short runs of votes hardly tell a few hopeless questions from noise on all of them. A rule
        that took the kinder reading would stop early, and never buy the votes that refute it.
        """
        scores = self._slopes(lambda it: it.log_chance(*self._counts.T))
        information = np.eye(len(scores)) + (self._repeats * scores) @ scores.T
        slope = self._slopes(harm)
        worse = np.linalg.solve(information, slope)
        step = standard_errors * worse / np.sqrt(max(float(slope @ worse), 1e-300))
        return self._rounded(self._best + step)

    def _slopes(self, measure: Callable[[Rates], FloatArray | float]) -> FloatArray:
        """At the likeliest rates, by each one's log-odds."""
        nudged = self._best + _STEP * np.eye(len(self._best))
        moved = np.array([measure(self._at(it)) for it in expit(nudged)])
        return np.asarray((moved - measure(self._at(expit(self._best)))) / _STEP)

    def _rounded(self, log_odds: FloatArray) -> Rates:
        """So that refits share their rules."""
        return self._at(expit(log_odds).round(3).clip(0.001, 0.999))

    def _at(self, chances: FloatArray) -> Rates:
        return replace(self._start, **dict(zip(self._names, chances.tolist(), strict=True)))
