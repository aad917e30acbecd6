"""Estimating a crowd from its votes on a choice, by Gibbs sampling the mock market's model.

A question has a true option and a difficulty; a worker has a skill, or guesses, or repeats one
option. Conditioning on the votes, unlike counting agreement, is not misled by a pilot that bought
more of them where workers disagreed.
"""

from itertools import product

import numpy as np
from scipy.special import betainc, softmax

from crowdpilot.forecasting.traits import DRAWS, Traits
from crowdpilot.sdk import FloatArray, IntArray

_WARM_UP, _SWEEPS = 50, 250
_SKILL_EDGES = np.array([0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.78, 0.85, 0.9, 0.94, 0.97, 0.99, 1])
_SKILLS = (_SKILL_EDGES[:-1] + _SKILL_EDGES[1:]) / 2
#: Kinds of worker are the skills, then these two.
_GUESSES, _REPEATS = len(_SKILLS), len(_SKILLS) + 1
_HABIT_STRENGTH = 0.97
_DIFFICULTY_EDGES = np.array([0, 0.02, 0.12, 0.3, 0.5, 0.75, 1])
_DIFFICULTIES = np.array([0.002, 0.06, 0.2, 0.39, 0.62, 0.87])
_MEAN_DIFFICULTIES = np.array([0.005, 0.02, 0.04, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5, 0.6])
#: How a vote stands to the truth. Only on a scale is it ever beside it.
_RIGHT, _FAR, _BESIDE, _BESIDE_END = range(4)
#: Workers who have not come yet count for this many of those who have.
_UNSEEN_WORKERS = 3


def estimate(
    rows: IntArray,
    workers: IntArray,
    labels: IntArray,
    options: int,
    ordinal: bool,
    rng: np.random.Generator,
) -> Traits:
    """Vote `v` is by `workers[v]`, for option `labels[v]` of question `rows[v]`."""
    chain = _Chain(rows, workers, labels, options, ordinal, rng)
    states, shares = [], []
    for _ in range(_WARM_UP + _SWEEPS):
        chain.sweep()
        states.append(chain.next_crowd())
        shares.append(chain.shares)
    kept = np.array(states[_WARM_UP:])[np.arange(DRAWS) % _SWEEPS]
    skill, weight, difficulty, spammers = rng.permutation(kept).T
    mean_shares = tuple(np.mean(shares[_WARM_UP:], axis=0).tolist())
    return Traits(skill, weight, difficulty, spammers, 1 / options, mean_shares)


class _Chain:
    def __init__(
        self,
        rows: IntArray,
        workers: IntArray,
        labels: IntArray,
        options: int,
        ordinal: bool,
        rng: np.random.Generator,
    ) -> None:
        self._rows, self._workers, self._labels = rows, workers, labels
        self._options, self._rng = options, rng
        self._loads = np.bincount(workers)
        self._crowds, self._crowd_prior = _crowd_grid(1 / options)
        means = _MEAN_DIFFICULTIES[:, None]
        self._mixes = np.diff(_DIFFICULTY_EDGES ** (means / (1 - means)), axis=1)
        self._mix_prior = np.log(np.gradient(means[:, 0]) * (1 - means[:, 0]) ** 3)
        favourites = np.zeros((len(self._loads), options))
        np.add.at(favourites, (workers, labels), 1)
        # Which option a worker repeats is summed out.
        strays = (1 - _HABIT_STRENGTH) / (options - 1)
        each_habit = favourites * np.log(_HABIT_STRENGTH / strays)
        self._as_repeater = (
            np.logaddexp.reduce(each_habit, axis=1) + self._loads * np.log(strays) - np.log(options)
        )
        self._ordinal, self._logs = ordinal, _vote_logs(options, ordinal)
        self._kinds = np.full(len(self._loads), _GUESSES - 5)
        self._crowd, self._mix = 0, len(_MEAN_DIFFICULTIES) // 2
        self.shares = np.full(options, 1 / options)

    def sweep(self) -> None:
        self._draw_workers(*self._draw_questions())

    def next_crowd(self) -> tuple[float, float, float, float]:
        """The crowd behind the next responses: busy workers count for more, and so does doubt."""
        # Half the variance of a bootstrap, since many of the pilot's workers will be back.
        weights = self._rng.gamma(2, 1 / 2, len(self._loads)) * self._loads / self._loads.mean()
        shares = np.bincount(self._kinds, weights, _REPEATS + 1)
        shares += self._rng.gamma(_UNSEEN_WORKERS * self._crowds[self._crowd] + 1e-9)
        honest = shares[:_GUESSES] + 1e-9
        skill = np.average(_SKILLS, weights=honest)
        variance = np.average((_SKILLS - skill) ** 2, weights=honest)
        concentration = np.clip(skill * (1 - skill) / max(variance, 1e-6) - 1, 1.5, 100)
        spammers = shares[_GUESSES:].sum() / shares.sum()
        return skill, concentration, _MEAN_DIFFICULTIES[self._mix], min(spammers, 0.9)

    def _draw_questions(self) -> tuple[IntArray, IntArray]:
        """Each question's truth and difficulty, after the mean difficulty with both summed out."""
        options, kinds = self._options, self._kinds[self._workers]
        honest = kinds < _GUESSES
        rows, labels, kinds = self._rows[honest], self._labels[honest], kinds[honest]
        questions = int(self._rows.max()) + 1
        # A vote is as likely under every far truth, so only the near ones need a sum of their own.
        far = self._logs[_FAR, kinds]
        fits = np.repeat(_sums(rows, far, questions)[:, None], options, axis=1)
        for step in (-1, 0, 1) if self._ordinal else (0,):
            truths = (labels + step).clip(0, options - 1)
            gains = self._logs[self._relation(labels, truths), kinds] - far
            gains[truths != labels + step] = 0
            fits += _sums(rows * options + truths, gains, questions * options).reshape(fits.shape)
        fits = np.exp(fits - fits.max(axis=(1, 2), keepdims=True)) * self.shares[:, None]
        self._mix = self._pick_prior(fits.sum(axis=1), self._mixes, self._mix_prior)
        picked = self._pick((fits * self._mixes[self._mix]).reshape(questions, -1))
        truths, levels = np.divmod(picked, len(_DIFFICULTIES))
        self.shares = self._rng.dirichlet(np.bincount(truths, minlength=options) + 2)
        return truths, levels

    def _draw_workers(self, truths: IntArray, levels: IntArray) -> None:
        relations = self._relation(self._labels, truths[self._rows])
        skilled = _sums(
            self._workers, self._logs[relations, :, levels[self._rows]], len(self._loads)
        )
        logs = np.column_stack([skilled, -self._loads * np.log(self._options), self._as_repeater])
        fits = softmax(logs, axis=1)
        self._crowd = self._pick_prior(fits, self._crowds, self._crowd_prior)
        self._kinds = self._pick(fits * self._crowds[self._crowd])

    def _relation(self, labels: IntArray, truths: IntArray) -> IntArray:
        at_end = (truths == 0) | (truths == self._options - 1)
        beside = self._ordinal & (np.abs(labels - truths) == 1)
        wrong = np.where(beside, np.where(at_end, _BESIDE_END, _BESIDE), _FAR)
        return np.where(labels == truths, _RIGHT, wrong)

    def _pick_prior(self, fits: FloatArray, priors: FloatArray, log_weights: FloatArray) -> int:
        """Which of the `priors` over the columns of `fits` its rows were drawn from."""
        logs = np.log(fits @ priors.T + 1e-300).sum(axis=0) + log_weights
        return int(self._pick(softmax(logs)[None])[0])

    def _pick(self, weights: FloatArray) -> IntArray:
        """A column for each row."""
        ends = weights.cumsum(axis=1)
        marks = self._rng.random(len(ends)) * ends[:, -1]
        picked: IntArray = (ends[:, :-1] < marks[:, None]).sum(axis=1)
        return picked


def _sums(groups: IntArray, values: FloatArray, count: int) -> FloatArray:
    return np.column_stack([np.bincount(groups, column, count) for column in values.T]).astype(
        float
    )


def _vote_logs(options: int, ordinal: bool) -> FloatArray:
    """The log chance of a vote, by its relation to the truth, the skill and the difficulty."""
    wrong = 1 - _SKILLS
    # On a scale, an honest mistake is a near miss.
    far = 0 * wrong if ordinal else wrong / (options - 1)
    known = np.array([_SKILLS, far, wrong / 2, wrong])[:, :, None]
    chances: FloatArray = (1 - _DIFFICULTIES) * known + _DIFFICULTIES / options
    return np.log(chances)


def _crowd_grid(luck: float) -> tuple[FloatArray, FloatArray]:
    """Possible crowds as shares of each kind of worker, and the log of their weights beforehand."""
    edges = np.array([0.2, 0.3, 0.4, 0.5, 0.58, 0.66, 0.73, 0.8, 0.86, 0.91, 0.95, 0.98])
    spam = {0.01: 0.2, 0.05: 0.27, 0.1: 0.25, 0.18: 0.17, 0.3: 0.08, 0.45: 0.03}
    crowds, weights = [], []
    for (edge, width), concentration, spammers in product(
        zip(edges, np.gradient(edges), strict=True), (4, 12, 36), spam
    ):
        # Honest workers beat luck, which also keeps the options from swapping their meanings.
        mean = luck + (1 - luck) * edge
        below = betainc(mean * concentration, (1 - mean) * concentration, _SKILL_EDGES)
        crowds.append([*np.diff(below) * (1 - spammers), spammers / 2, spammers / 2])
        weights.append(width * edge**2 * spam[spammers])
    return np.array(crowds), np.log(weights)
