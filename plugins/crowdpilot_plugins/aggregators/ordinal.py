"""Ratings, from workers who are lenient or harsh, precise or vague, or just guessing."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from crowdpilot.sdk import Beliefs, BoolArray, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.measuring import fit_bias_and_noise, precisions
from crowdpilot_plugins.aggregators.one_kind import (
    TIE_TOLERANCE,
    TemperedAggregator,
    beliefs_of,
    beliefs_over_classes,
    by_worker,
    draw,
    in_order,
    known_answers,
    sums,
)
from crowdpilot_plugins.aggregators.voting import cross_checked, incidence, softmax, with_gold
from crowdpilot_plugins.questions.rating import Rating

#: A style is a shift and a blur, both as shares of the scale's length.
_SHIFTS = np.array([-0.3, -0.15, 0, 0.15, 0.3])
_BLURS = np.array([0.04, 0.08, 0.14, 0.22, 0.35, 0.6])
#: How common each is taken to be at first. The last style ignores the question.
_FIRST_STYLES = np.append(
    0.95 * np.outer([0.04, 0.16, 0.6, 0.16, 0.04], [0.1, 0.2, 0.25, 0.2, 0.15, 0.1]), 0.05
)
#: Anyone may click at random, so that one wild rating cannot veto the others.
_SLIP = 0.04
_PRIOR_WORKERS = 5
_PRIOR_QUESTIONS = 5
#: A worker's bias and noise start as if from this many ratings like the crowd's.
_SMOOTHING = 10
_ITERATIONS = 20


def style_tables(points: int) -> FloatArray:
    """The chance of each rating (last axis) by style and true rating."""
    # A short scale is a coarse view of a longer one: each point covers 1/points of it.
    places = np.arange(points) / points
    offsets = places - places[:, None] - _SHIFTS[:, None, None, None]
    tables = softmax((-0.5 * (offsets / _BLURS[:, None, None]) ** 2).reshape(-1, points))
    tables = np.concatenate([tables, np.full((points, points), 1 / points)])
    return ((1 - _SLIP) * tables + _SLIP / points).reshape(-1, points, points)


class _Ratings:
    """The responses, in one batch for each point of the scale."""

    def __init__(self, evidence: Evidence, tables: FloatArray) -> None:
        self._questions, self._tables = len(evidence.questions), tables
        self._batches = [
            (point, evidence.rows[own], *np.unique(evidence.workers[own], return_inverse=True))
            for point in range(tables.shape[1])
            if (own := evidence.labels == point).any()
        ]

    def log_likelihood(self, styles: FloatArray) -> FloatArray:
        total = np.zeros((self._questions, self._tables.shape[1]))
        for point, rows, workers, places in self._batches:
            chances = by_worker(styles, workers) @ self._tables[:, :, point]
            total += incidence(rows, places, (self._questions, len(workers))) @ np.log(chances)
        return total

    def style_scores(self, beliefs: FloatArray, styles: FloatArray, use: BoolArray) -> FloatArray:
        """Each rating is judged against what the others say, so that none vouches for itself."""
        scores = np.zeros_like(styles)
        for point, rows, workers, places in self._batches:
            table = self._tables[:, :, point]
            others = beliefs[rows] / (styles[workers] @ table)[places]
            owners = incidence(places, np.arange(len(rows)), (len(workers), len(rows)))
            scores[workers] += (owners * use[rows]) @ np.log(others @ table.T)
        return scores


class Ordinal(TemperedAggregator):
    """Each worker has one of a grid of styles. How common each style is, is learned too."""

    usual_kind = "rating"
    serves = (Rating,)

    #: "mean" is the point nearest the mean, corrected for bias and weighted by noise. It suits
    #: matters of degree. "likeliest" is better where some workers know the exact point, but
    #: runs to the ends of the scale where all of them are vague.
    answer: Literal["mean", "likeliest"] = "mean"

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        evidence, points = in_order(evidence), len(evidence.classes)
        ratings, checked = _Ratings(evidence, style_tables(points)), cross_checked(evidence)
        size, has_gold = evidence.worker_count + 1, len(known_answers(evidence)[0]) > 0
        active = np.bincount(evidence.workers, checked[evidence.rows], size) > 0
        common, prior = _FIRST_STYLES, np.full(points, 1 / points)
        styles: FloatArray = np.tile(common, (size, 1))
        for _ in range(_ITERATIONS):
            beliefs = with_gold(softmax(np.log(prior) + ratings.log_likelihood(styles)), evidence)
            prior = beliefs[checked].sum(axis=0) + _PRIOR_QUESTIONS
            prior /= prior.sum()
            scores, before = ratings.style_scores(beliefs, styles, checked), styles
            common = softmax(np.log(common) + scores)[active].sum(axis=0)
            common = (common + _PRIOR_WORKERS * _FIRST_STYLES) / (active.sum() + _PRIOR_WORKERS)
            if not has_gold:
                # Only gold can tell a lenient crowd from good items.
                grid = common[:-1].reshape(len(_SHIFTS), -1)
                common[:-1] = ((grid + grid[::-1]) / 2).ravel()
            styles = softmax(np.log(common) + scores)
            if np.abs(styles - before).max() < 1e-2:
                break
        gold = np.full(len(checked), -1) if evidence.gold is None else evidence.gold
        truths, unit = np.where(gold >= 0, gold, np.nan)[evidence.rows], points / 4
        bias, noise = fit_bias_and_noise(
            evidence.rows, evidence.workers, evidence.labels / unit, truths / unit, size, _SMOOTHING
        )
        return {"styles": styles, "prior": prior, "bias": bias * unit, "noise": noise * unit}

    def model(self, parameters: Parameters) -> Model:
        return (RoundedMean if self.answer == "mean" else _Likeliest)(self, parameters)


class _Likeliest(Model):
    def __init__(self, settings: TemperedAggregator, parameters: Parameters) -> None:
        self._settings = settings
        self._styles, self._prior = parameters["styles"], parameters["prior"]

    def infer(self, evidence: Evidence) -> Beliefs:
        return beliefs_over_classes(evidence, self.probabilities(evidence))

    def probabilities(self, evidence: Evidence) -> FloatArray:
        settings = self._settings
        scores = _Ratings(in_order(evidence), self._tables).log_likelihood(self._styles)
        # The prior is tempered too, so that tempering changes no answer.
        scores += np.log(self._prior)
        chances = softmax(scores / settings.tempering(evidence.response_counts)[:, None])
        return chances * (1 - settings.doubt) + settings.doubt / len(self._prior)

    def skill(self, workers: IntArray) -> FloatArray:
        exact = np.einsum("skk,k->s", self._tables, self._prior)
        return np.asarray(by_worker(self._styles, workers) @ exact)

    def confusion(self, worker: int | None = None) -> FloatArray:
        styles = self._styles[-1] if worker is None else by_worker(self._styles, np.array(worker))
        return np.tensordot(styles, self._tables, 1)

    @cached_property
    def _tables(self) -> FloatArray:
        return style_tables(len(self._prior))


class RoundedMean(_Likeliest):
    def __init__(self, settings: TemperedAggregator, parameters: Parameters) -> None:
        super().__init__(settings, parameters)
        self._bias, self._noise = parameters["bias"], parameters["noise"]

    def infer(self, evidence: Evidence) -> Beliefs:
        evidence, size = in_order(evidence), len(evidence.questions)
        rows, workers = evidence.rows, evidence.workers
        tempering = self._settings.tempering(evidence.response_counts)
        weights = precisions(self._noise, workers, tempering[rows])
        total = sums(rows, weights * (evidence.labels - by_worker(self._bias, workers)), size)
        means = total / sums(rows, weights, size).clip(TIE_TOLERANCE)
        below, rest = np.divmod(means.clip(0, len(self._prior) - 1), 1)
        tied = np.abs(rest - 0.5) < TIE_TOLERANCE
        points = below.astype(np.int64) + np.where(tied, draw(evidence.questions, 2), rest > 0.5)
        chances = self.probabilities(evidence)
        answers = [evidence.classes[point] for point in points.tolist()]
        beliefs = beliefs_of(evidence, answers, chances[np.arange(size), points], tied)
        return replace(beliefs, probabilities=chances)
