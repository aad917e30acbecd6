"""Comparisons. Strengths give each pair a prior, which the pair's own votes then update.

The prior is Bradley and Terry's, with Rao and Kupper's band of ties. A worker either sees the
true outcome or clicks by habit, which is where a bias to one side shows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b

import numpy as np
from pydantic import JsonValue
from scipy.optimize import minimize
from scipy.special import expit

from crowdpilot.sdk import Beliefs, BoolArray, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.one_kind import (
    TemperedAggregator,
    beliefs_over_classes,
    by_worker,
    in_order,
    sums,
)
from crowdpilot_plugins.aggregators.voting import softmax, with_gold
from crowdpilot_plugins.questions.pairwise import Pairwise

_FIRST_KNOWING = 0.6
_FIRST_BAND = 0.3
_FIRST_VARIANCE = 2.0
#: A worker starts as if they had given this many votes like the crowd's.
_SMOOTHING = 8
#: The first guesses count for this many votes, or things.
_GUESS_WEIGHT = 10
_ROUNDS = 12
_STEPS = 10


def _things(evidence: Evidence, group: str | None) -> list[tuple[str, str]]:
    """The group and text of each question's left side, and then of its right."""
    sides = evidence.kind.sides if isinstance(evidence.kind, Pairwise) else ("left", "right")
    return [
        (cells.get(group, "") if group else "", cells.get(side, "").strip())
        for cells in evidence.cells
        for side in sides
    ]


def _hashes(things: Sequence[tuple[str, str]]) -> IntArray:
    @cache
    def digest(thing: tuple[str, str]) -> bytes:
        return blake2b(ascii(thing).encode(), digest_size=8).digest()

    return np.frombuffer(b"".join(map(digest, things)), "<i8").reshape(-1, 2)


def _pair_keys(evidence: Evidence, hashes: IntArray) -> IntArray:
    return np.asarray(hashes[:, 0] ^ (hashes[:, 1] >> 1) ^ evidence.questions)


def _find(keys: IntArray, wanted: IntArray) -> tuple[IntArray, BoolArray]:
    """Places among sorted keys, or one past the end, and whether each was found."""
    places = np.searchsorted(keys, wanted)
    found = places < len(keys)
    found[found] = keys[places[found]] == wanted[found]
    return np.where(found, places, len(keys)), found


def _outcome_chances(margin: FloatArray, variance: FloatArray, band: float) -> FloatArray:
    """Of left, right and, given a band, a tie, when the margin is known only roughly."""
    sureness = 1 / np.sqrt(1 + np.pi * variance / 8)
    left, right = expit(sureness * (margin - band)), expit(sureness * (-margin - band))
    return np.stack([left, right, 1 - left - right][: 3 if band else 2], axis=1).clip(1e-9)


def _vote_scores(evidence: Evidence, knowing: FloatArray, habits: FloatArray) -> FloatArray:
    """The log likelihood of each question's votes under each outcome, up to a constant."""
    own, width = np.minimum(evidence.workers, len(knowing) - 1), habits.shape[1]
    weights = np.log1p(knowing[own] / ((1 - knowing[own]) * habits[own, evidence.labels]))
    cells = evidence.rows * width + evidence.labels
    return sums(cells, weights, len(evidence.questions) * width).reshape(-1, width)


@dataclass(frozen=True)
class _Pairs:
    """The pairs with votes: which things they are, and how well each outcome fits the votes."""

    left: IntArray
    right: IntArray
    fits: FloatArray

    def slopes(self, strengths: FloatArray, band: float) -> tuple[FloatArray, ...]:
        """Each pair's log likelihood, its slopes by margin and by band, and its curvature."""
        margin = strengths[self.left] - strengths[self.right]
        wins, losses = expit(margin - band), expit(-margin - band)
        tie = self.fits[:, 2] if band else 0.0
        by_wins, by_losses = self.fits[:, 0] - tie, self.fits[:, 1] - tie
        likelihood = np.maximum(tie + wins * by_wins + losses * by_losses, 1e-12)
        up = wins * (1 - wins) * by_wins / likelihood
        down = losses * (1 - losses) * by_losses / likelihood
        curvature = (up - down) ** 2 - up * (1 - 2 * wins) - down * (1 - 2 * losses)
        return np.log(likelihood), up - down, -up - down, np.maximum(curvature, 0)

    def improve(
        self, strengths: FloatArray, band: float, variance: float
    ) -> tuple[FloatArray, float]:
        """Some steps towards the likeliest strengths and band."""
        size = len(strengths)
        # Scaling by how much is known of each unknown lets a few steps go a long way.
        counts = np.bincount(np.append(self.left, self.right), minlength=size)
        scale = 1 / np.sqrt(np.append(counts / 8 + 1 / variance, len(self.left) / 8 + 1))

        def loss(scaled: FloatArray) -> tuple[float, FloatArray]:
            point = scaled * scale
            values, stretch = point[:-1], min(point[-1], 5.0)
            width = _FIRST_BAND * np.exp(stretch) if band else 0.0
            logs, by_margin, by_band, _ = self.slopes(values, width)
            pull = sums(self.left, by_margin, size) - sums(self.right, by_margin, size)
            slope = np.append(values / variance - pull, stretch - width * by_band.sum())
            return (values @ values / variance + stretch**2) / 2 - logs.sum(), slope * scale

        start = np.append(strengths, np.log(band / _FIRST_BAND) if band else 0.0) / scale
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
        best = found.x * scale
        return best[:-1], float(_FIRST_BAND * np.exp(best[-1])) if band else 0.0


class BradleyTerry(TemperedAggregator):
    usual_kind = "pairwise"
    serves = (Pairwise,)

    #: A column such as the query or prompt. Things then have a strength within each group.
    group: str | None = None

    @property
    def columns(self) -> Sequence[str]:
        return (self.group,) if self.group else ()

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        hashes = _hashes(_things(evidence, self.group))
        evidence, width = in_order(evidence), len(evidence.classes)
        asked = evidence.response_counts > 0
        asked |= False if evidence.gold is None else evidence.gold >= 0
        things, places = np.unique(hashes[asked], return_inverse=True)
        left, right = places.reshape(-1, 2).T
        strengths, variance = np.zeros(len(things)), _FIRST_VARIANCE
        band = _FIRST_BAND if width > 2 else 0.0
        knowing: FloatArray = np.full(evidence.worker_count + 1, _FIRST_KNOWING)
        habits: FloatArray = np.full((len(knowing), width), 1 / width)
        for _ in range(_ROUNDS):
            scores = _vote_scores(evidence, knowing, habits)
            tempered = softmax(scores / self.tempering(evidence.response_counts)[:, None])
            pairs = _Pairs(left, right, with_gold(tempered, evidence)[asked])
            strengths, band = pairs.improve(strengths, band, variance)
            _, pull, _, curvature = pairs.slopes(strengths, band)
            precision = 1 / variance + sums(places.ravel(), curvature.repeat(2), len(things))
            # What the other pairs say of each pair, so that its own votes do not count twice.
            unsure = 1 / (precision[left] - curvature) + 1 / (precision[right] - curvature)
            margins = strengths[left] - strengths[right] - pull * unsure
            priors = _outcome_chances(np.where(left == right, 0, margins), unsure, band)
            scores[asked] += np.log(priors)
            knowing, habits = _workers(
                evidence, with_gold(softmax(scores), evidence), knowing, habits
            )
            squares = (strengths**2 + 1 / precision).sum()
            variance = (squares + _GUESS_WEIGHT * _FIRST_VARIANCE) / (len(things) + _GUESS_WEIGHT)
        keys = _pair_keys(evidence, hashes)[asked]
        order = np.argsort(keys)
        return {
            "things": things,
            # Like the workers', these end with a row for a newcomer.
            "strengths": np.append(strengths, 0.0),
            "variances": np.append(1 / precision, variance),
            "band": np.array(band),
            "pairs": keys[order],
            "priors": priors[order],
            "knowing": knowing,
            "habits": habits,
        }

    def model(self, parameters: Parameters) -> Model:
        return _Strengths(self, parameters)


def _workers(
    evidence: Evidence, beliefs: FloatArray, knowing: FloatArray, habits: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """One EM step for how often each worker sees the outcome, and what they click otherwise."""
    workers, labels, (size, width) = evidence.workers, evidence.labels, habits.shape
    own = knowing[workers]
    saw = beliefs[evidence.rows, labels] * own / (own + (1 - own) * habits[workers, labels])
    seen, counts = sums(workers, saw, size), np.bincount(workers, minlength=size)
    clicks = sums(workers * width + labels, 1 - saw, size * width).reshape(size, width)
    usual = (seen.sum() + _GUESS_WEIGHT * _FIRST_KNOWING) / (counts.sum() + _GUESS_WEIGHT)
    # Not towards the crowd's habit, which would explain away every real tie.
    clicks += _SMOOTHING / width
    return (
        (seen + _SMOOTHING * usual) / (counts + _SMOOTHING),
        clicks / clicks.sum(axis=1, keepdims=True),
    )


class _Strengths(Model):
    def __init__(self, settings: BradleyTerry, parameters: Parameters) -> None:
        self._settings, self._parameters = settings, parameters
        self._knowing, self._habits = parameters["knowing"], parameters["habits"]

    def infer(self, evidence: Evidence) -> Beliefs:
        settings, parameters = self._settings, self._parameters
        hashes = _hashes(_things(evidence, settings.group))
        places, known = _find(parameters["things"], hashes)
        strengths, variances = parameters["strengths"][places], parameters["variances"][places]
        priors = _outcome_chances(
            strengths[:, 0] - strengths[:, 1], variances.sum(axis=1), float(parameters["band"])
        )
        stored, was_fitted = _find(parameters["pairs"], _pair_keys(evidence, hashes))
        priors[was_fitted] = parameters["priors"][stored[was_fitted]]
        scores = _vote_scores(in_order(evidence), self._knowing, self._habits)
        scores /= settings.tempering(evidence.response_counts)[:, None]
        chances = softmax(np.log(priors) + scores) * (1 - settings.doubt)
        chances += settings.doubt / chances.shape[1]
        return beliefs_over_classes(evidence, chances, known[:, 0] & known[:, 1])

    def skill(self, workers: IntArray) -> FloatArray:
        priors = self._parameters["priors"]
        outcomes = (priors.sum(axis=0) + 1) / (priors.sum() + priors.shape[1])
        knowing = by_worker(self._knowing, workers)
        return np.asarray(knowing + (1 - knowing) * (by_worker(self._habits, workers) @ outcomes))

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = -1 if worker is None else min(worker, len(self._knowing) - 1)
        knowing, habits = self._knowing[row], self._habits[row]
        return np.asarray(knowing * np.eye(len(habits)) + (1 - knowing) * habits)

    def tables(self, evidence: Evidence) -> Mapping[str, Sequence[Mapping[str, JsonValue]]]:
        """A strength is in log odds: a lead of 1 is about three wins to one."""
        things, parameters = _things(evidence, self._settings.group), self._parameters
        places, known = _find(parameters["things"], _hashes(things).ravel())
        votes = np.bincount(places, evidence.response_counts.repeat(2))
        found = {it: at for it, at, has in zip(things, places.tolist(), known, strict=True) if has}
        strengths = parameters["strengths"].round(4).tolist()
        rows: list[dict[str, JsonValue]] = []
        ranks: dict[str, int] = {}
        for group, text in sorted(found, key=lambda it: (it[0], -strengths[found[it]], it[1])):
            at, ranks[group] = found[group, text], ranks.get(group, 0) + 1
            rows.append(
                {
                    "group": group,
                    "rank": ranks[group],
                    "thing": text,
                    "strength": strengths[at],
                    "standard_error": round(float(parameters["variances"][at]) ** 0.5, 4),
                    "responses": int(votes[at]),
                }
            )
        return {"ranking": rows}
