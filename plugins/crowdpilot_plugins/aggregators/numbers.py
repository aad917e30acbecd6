"""Numbers. A response is the truth plus the worker's bias and noise, or else a blunder.

Bias and noise are measured in a question's unit, the spread that is usual for a number of its
size, so that questions about tens and about millions can share workers.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from pydantic import Field
from scipy.special import logit, stdtr

from crowdpilot.sdk import Beliefs, BoolArray, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.measuring import fit_bias_and_noise, precisions
from crowdpilot_plugins.aggregators.one_kind import (
    TIE_TOLERANCE,
    TemperedAggregator,
    beliefs_of,
    by_worker,
    distinct_values,
    draw,
    known_answers,
    sums,
)
from crowdpilot_plugins.aggregators.ordinal import Ordinal, RoundedMean
from crowdpilot_plugins.aggregators.voting import softmax
from crowdpilot_plugins.questions.number import Number, as_number
from crowdpilot_plugins.questions.rating import Rating

#: A response further than this many spreads from its question's median is a blunder.
_GATE = 5
#: The usual spread counts for this many of a question's own responses.
_USUAL_WEIGHT = 4
#: What is assumed until responses overlap: the spread as a share of the size, and blunders.
_FIRST_SPREAD = 0.15
_FIRST_BLUNDERS = 0.08
_MOST_PAIRS = 50_000
_ITERATIONS = 10
#: The median distance between two standard normal draws.
_MEDIAN_GAP = 0.9539
_TINY = 1e-30


def _numbers(evidence: Evidence, labels: IntArray) -> FloatArray:
    values, places = distinct_values(evidence, labels)
    return np.array(values, np.float64)[places]


class _Sample:
    """The responses, by question and then by size."""

    def __init__(self, evidence: Evidence) -> None:
        values = _numbers(evidence, evidence.labels)
        order = np.lexsort((evidence.workers, values, evidence.rows))
        self.rows, self.workers = evidence.rows[order], evidence.workers[order]
        self.values, self.counts = values[order], evidence.response_counts
        self.questions, self._starts = evidence.questions, np.cumsum(self.counts) - self.counts

    def total(self, values: FloatArray | BoolArray) -> FloatArray:
        return sums(self.rows, values, len(self.counts))

    def middle(self, values: FloatArray, upper: int) -> FloatArray:
        """The lower or upper median of values that ascend within each question."""
        places = self._starts + np.maximum(self.counts - 1 + upper, 0) // 2
        return np.asarray(np.append(values, 0.0)[places])

    def median(self, trust: FloatArray) -> tuple[FloatArray, BoolArray]:
        """A response in the middle. Of two, trust picks one, or else a draw: that is flagged."""
        low, high = self.middle(self.values, 0), self.middle(self.values, 1)
        lead = self.total(np.where(self.values > low[self.rows], trust, -trust))
        drawn = np.abs(lead) < TIE_TOLERANCE
        return np.where(np.where(drawn, draw(self.questions, 2), lead > 0), high, low), drawn

    def pairs(self) -> tuple[IntArray, IntArray]:
        """Responses to the same question, each with the next worker's."""
        order = np.lexsort((self.workers, self.rows))
        within = np.flatnonzero(self.rows[1:] == self.rows[:-1])
        within = within[:: len(within) // _MOST_PAIRS + 1]
        return order[within], order[within + 1]


def _fit_unit(sample: _Sample, centres: FloatArray, truths: FloatArray) -> FloatArray:
    """The usual spread of a number of size x is hypot(a, b × x). Return a and b."""
    first, second = sample.pairs()
    one, other = sample.values[first], sample.values[second]
    sizes = np.abs(centres[sample.rows[first]])
    # A lone response to gold has no partner but the truth, which adds no noise of its own.
    lone = np.isfinite(truths[sample.rows]) & (sample.counts[sample.rows] == 1)
    known = truths[sample.rows[lone]]
    gaps = np.append(np.abs(one - other), np.sqrt(2) * np.abs(sample.values[lone] - known))
    sizes = np.append(sizes, np.abs(known))
    # Many say zero for "none", and that they agree says nothing of how well they measure.
    measured = (gaps > 0) | np.append(one != 0, known != 0)
    gaps, sizes, differ = gaps[measured], sizes[measured], gaps[measured] > 0
    knee = _knee(gaps[differ], sizes[differ])
    ratios = gaps / np.maximum(np.hypot(knee, sizes), _TINY) / _MEDIAN_GAP
    typical = np.median(np.hypot(knee, sizes)) if len(sizes) else 0.0
    first_guess = _FIRST_SPREAD * (np.median(sizes) / typical if typical else 1.0)
    slope = np.median(np.append(ratios, [first_guess] * 2))
    return np.array([slope * knee, slope])


def _knee(gaps: FloatArray, sizes: FloatArray) -> float:
    """The size below which gaps stop shrinking: whichever makes them most alike."""
    if not len(gaps):
        return 0.0
    positive = sizes[sizes > 0] if sizes.any() else gaps
    knees = np.geomspace(positive.min() / 10, positive.max() * 10, 25)
    logs = np.log(gaps) - np.log(np.hypot(knees[:, None], sizes))
    scatter = np.abs(logs - np.median(logs, axis=1, keepdims=True)).mean(axis=1)
    return float(knees[scatter.argmin()])


@dataclass(frozen=True)
class _Sorted:
    """Blunders set apart. `kept` is by response, and the rest by question."""

    centres: FloatArray
    drawn: BoolArray
    units: FloatArray
    kept: BoolArray


class _Numbers(Model):
    _may_tie = True

    def __init__(self, settings: TemperedAggregator, parameters: Parameters) -> None:
        self._settings, self._parameters = settings, parameters

    def infer(self, evidence: Evidence) -> Beliefs:
        sample, parameters = _Sample(evidence), self._parameters
        split = self.set_apart(sample)
        rows, kept, units = sample.rows, split.kept, split.units
        count = sample.total(kept)
        tempering = self._settings.tempering(count)
        weights = kept * precisions(parameters["noise"], sample.workers, tempering[rows])
        offsets = (sample.values - split.centres[rows]) / units[rows]
        corrected = offsets - by_worker(parameters["bias"], sample.workers)
        weight = np.maximum(sample.total(weights), _TINY)
        shift = sample.total(weights * corrected) / weight
        freedom = _USUAL_WEIGHT + np.maximum(count - 1, 0)
        scatter = (_USUAL_WEIGHT + sample.total(weights * (corrected - shift[rows]) ** 2)) / freedom
        error = units * np.sqrt(scatter * tempering / weight)

        # Workers who all give the very same number have read it off, and no bias applies.
        agreed = (count > 1) & (sample.total(kept & (offsets != 0)) == 0)
        estimates = np.where(agreed, split.centres, split.centres + units * shift)
        estimates = estimates.clip(*parameters["bounds"])
        answers = self._answers(sample, estimates, error)
        low, high = self._truths_allowing(answers)
        near = stdtr(freedom, (high - estimates) / error) - stdtr(
            freedom, (low - estimates) / error
        )
        share, luck = parameters["exact"]
        exact = agreed * share / (share + (1 - share) * luck ** np.maximum(count - 1, 0))
        near += exact * (((low <= estimates) & (estimates <= high)) - near)
        confidence = near * self._chance_kept_are_sound(sample, split) * (1 - self._settings.doubt)
        tied = split.drawn & (2 * count <= sample.counts) & self._may_tie
        return beliefs_of(evidence, list(map(as_number, answers.tolist())), confidence, tied)

    def skill(self, workers: IntArray) -> FloatArray:
        return by_worker(self._parameters["skill"], workers)

    def set_apart(self, sample: _Sample) -> _Sorted:
        centres, drawn = sample.median(self._trust(sample))
        distance, share = self._parameters["slack"]
        floor, slope = self._parameters["unit"]
        # However well the crowd agrees, a response that would count as right is no blunder.
        least = (distance + (share + 1e-12) * np.abs(centres)) / _GATE + _TINY
        units = np.maximum(np.hypot(floor, slope * centres), least)
        away = np.abs(sample.values - centres[sample.rows])
        own = 1.4826 * sample.middle(away[np.lexsort((away, sample.rows))], 0)
        kept = away <= _GATE * np.maximum(units, own)[sample.rows]
        # Nor may a question far harder than the rest swamp what is learned from them.
        return _Sorted(centres, drawn, np.maximum(units, own / _GATE), kept)

    def _answers(self, sample: _Sample, estimates: FloatArray, error: FloatArray) -> FloatArray:
        """Without digits that are far finer than the error or the tolerance."""
        low, high = self._truths_allowing(estimates)
        fine = np.minimum(error, high - low) / 100
        scale = 10 ** np.ceil(-np.log10(fine.clip(1e-15, 1)))
        rounded = np.where(fine > 1e-15, np.round(estimates * scale) / scale, estimates)
        return np.asarray(rounded.clip(*self._parameters["bounds"]))

    def _truths_allowing(self, answers: FloatArray) -> tuple[FloatArray, FloatArray]:
        distance, share = self._parameters["slack"]
        ends = answers / (1 + share), answers / (1 - share)
        return np.minimum(*ends) - distance, np.maximum(*ends) + distance

    def _trust(self, sample: _Sample) -> FloatArray:
        return np.asarray(-logit(by_worker(self._parameters["blunders"], sample.workers)))

    def _chance_kept_are_sound(self, sample: _Sample, split: _Sorted) -> FloatArray:
        """A vote between the kept responses, those below, those above, and none of them."""
        below, trust = sample.values < split.centres[sample.rows], self._trust(sample)
        camps = split.kept, ~split.kept & below, ~split.kept & ~below
        votes = [np.where(sample.total(it) > 0, sample.total(it * trust), -np.inf) for it in camps]
        scores = np.stack([*votes, np.zeros(len(sample.counts))], axis=1)
        return softmax(scores / self._settings.tempering(sample.counts)[:, None])[:, 0]


class _PlainMean(_Numbers):
    _may_tie = False

    def _answers(self, sample: _Sample, estimates: FloatArray, error: FloatArray) -> FloatArray:
        # About the median, so that equal responses give exactly their value.
        middle = sample.middle(sample.values, 0)
        beyond = sample.total(sample.values - middle[sample.rows])
        return np.asarray(middle + beyond / sample.counts.clip(1))


class WeightedMean(TemperedAggregator):
    """A mean without the blunders, corrected for workers' biases and weighted by their noise."""

    usual_kind = "number"
    serves = (Number,)

    #: A worker starts as if they had given this many responses like the crowd's.
    smoothing: float = Field(default=10, gt=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        kind, sample = cast(Number, evidence.kind), _Sample(evidence)
        truths, size = np.full(len(evidence.questions), np.nan), evidence.worker_count + 1
        gold_rows, gold_labels = known_answers(evidence)
        truths[gold_rows] = _numbers(evidence, gold_labels)
        centres = sample.median(np.ones(len(sample.rows)))[0]
        crowd = {
            "slack": np.array(kind.slack),
            "bounds": np.array(kind.bounds),
            "unit": _fit_unit(sample, centres, truths),
            "blunders": np.array([_FIRST_BLUNDERS]),
        }
        split = _Numbers(self, crowd).set_apart(sample)
        bias, noise = self._bias_and_noise(sample, split, truths, size)
        blunders = self._blunders(sample, split, truths, size)
        # In units, the tolerance of a typical question.
        distance, share = kind.slack
        reach = ((distance + share * np.abs(split.centres)) / split.units)[sample.counts > 0]
        typical = np.median(reach) if len(reach) else 1.0
        near = stdtr(30, (typical - bias) / noise) - stdtr(30, (-typical - bias) / noise)
        exact = _fit_exactness(sample, split)
        skill = (1 - blunders) * (exact[0] + (1 - exact[0]) * near)
        workers = {"bias": bias, "noise": noise, "blunders": blunders, "skill": skill}
        return {**crowd, **workers, "exact": exact}

    def model(self, parameters: Parameters) -> Model:
        return _Numbers(self, parameters)

    def _bias_and_noise(
        self, sample: _Sample, split: _Sorted, truths: FloatArray, size: int
    ) -> tuple[FloatArray, FloatArray]:
        rows, kept = sample.rows[split.kept], split.kept
        offsets = (sample.values[kept] - split.centres[rows]) / split.units[rows]
        gold = (truths - split.centres)[rows] / split.units[rows]
        # Far from gold is a blunder, even if everybody made it.
        sound = ~(np.abs(offsets - gold) > 2 * _GATE)
        workers = sample.workers[kept][sound]
        return fit_bias_and_noise(
            rows[sound], workers, offsets[sound], gold[sound], size, self.smoothing
        )

    def _blunders(
        self, sample: _Sample, split: _Sorted, truths: FloatArray, size: int
    ) -> FloatArray:
        rows, known = sample.rows, np.isfinite(truths)[sample.rows]
        far = np.abs(sample.values - truths[rows]) > 2 * _GATE * split.units[rows]
        # Where the responses split evenly, nobody can say which half blundered.
        even = (2 * sample.total(split.kept) == sample.counts)[rows]
        blame = np.where(known, far, np.where(even, 0.5, ~split.kept))
        use = known | (sample.counts[rows] > 1)
        counts, wrong = sums(sample.workers, use, size), sums(sample.workers, blame * use, size)
        usual = (wrong.sum() + 10 * _FIRST_BLUNDERS) / (counts.sum() + 10)
        rates: FloatArray = (wrong + self.smoothing * usual) / (counts + self.smoothing)
        return rates.clip(max=0.49)


def _fit_exactness(sample: _Sample, split: _Sorted) -> FloatArray:
    """The share of questions that have an evident answer, and the chance of agreeing on others."""
    count = sample.total(split.kept)
    repeats = sample.total(sample.values == split.centres[sample.rows])[count > 1] - 1
    others = count[count > 1] - 1
    agreed, share, luck = repeats == others, 0.3, 0.2
    for _ in range(_ITERATIONS):
        evident = agreed * share / (share + (1 - share) * luck**others)
        share = (evident.sum() + 0.3) / (len(others) + 1)
        luck = ((1 - evident) @ repeats + 1) / ((1 - evident) @ others + 5)
    return np.array([share, luck])


class Mean(TemperedAggregator):
    """The plain mean, or the nearest point to it on a scale. Confidence takes workers as alike."""

    usual_kind = "number"
    serves = (Number, Rating)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        if isinstance(evidence.kind, Rating):
            fitted = Ordinal().fit(evidence, None, rng)
            alike = {"styles": fitted["styles"][-1:], "bias": np.zeros(1), "noise": np.ones(1)}
            return {**fitted, **alike}
        # With this much smoothing, nobody departs from the crowd.
        fitted = WeightedMean(smoothing=1e12).fit(evidence, None, rng)
        return {**fitted, **{it: fitted[it][-1:] for it in ("bias", "noise", "blunders", "skill")}}

    def model(self, parameters: Parameters) -> Model:
        return (RoundedMean if "styles" in parameters else _PlainMean)(self, parameters)
