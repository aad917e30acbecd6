"""Answers from picks together with forecasts of other people's picks.

Both rules are proved for endless crowds. For small ones, forecasts are drawn toward even, so that
one eccentric forecast cannot overturn the votes, and a lead is turned into a chance.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from pydantic import Field, JsonValue
from scipy.special import xlogy

from crowdpilot.sdk import (
    Aggregator,
    Beliefs,
    Evidence,
    FloatArray,
    IntArray,
    Model,
    Parameters,
    QuestionKind,
)
from crowdpilot_plugins.aggregators.one_kind import sums
from crowdpilot_plugins.aggregators.voting import (
    cross_checked,
    incidence,
    softmax,
    weighted_votes,
    with_gold,
)
from crowdpilot_plugins.questions.forecast import Forecast

#: The share of every forecast that is spread evenly, since a forecast of 0% has no logarithm.
_FLOOR = 0.02
#: Before any evidence, the log odds that a wholly unexpected vote adds, and its worth in pairs.
_PRIOR_WEIGHT = 1.2
_PRIOR_PAIRS = 20
#: What gold chooses among: how far to heed forecasts, and a factor on the weight.
_HEEDS = (1, 0.75, 0.5, 0.25, 0)
_FACTORS = (1, 0.7, 1.4, 0.5, 2, 0.25)
_SKILL_SMOOTHING = 5


@dataclass(frozen=True)
class Poll:
    """Responses taken apart: evidence whose classes are the options, and a forecast for each."""

    picks: Evidence
    forecasts: FloatArray

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        kind = evidence.kind
        if not isinstance(kind, Forecast):
            raise TypeError("the evidence must be of the forecast kind")
        numbers: dict[JsonValue, int] = {it: at for at, it in enumerate(kind.options)}
        # Nearly every response is a class of its own, so only those in use are read.
        used, labels = np.unique(evidence.labels, return_inverse=True)
        responses = [evidence.classes[label] for label in used.tolist()]
        picked = np.array([numbers[kind.answer_in(it)] for it in responses], np.int64)
        # A controller that imagines responses may use a gold answer's class, which is bare.
        even = [100 / len(numbers)] * len(numbers)
        given = np.array([it["forecast"] if isinstance(it, dict) else even for it in responses])
        gold = None if evidence.gold is None else evidence.gold.copy()
        if gold is not None:
            known = gold >= 0
            gold[known] = [numbers[kind.answer_in(evidence.classes[it])] for it in gold[known]]
        picks = replace(evidence, labels=picked[labels], classes=kind.options, gold=gold)
        shares = given.reshape(-1, len(numbers))[labels] / 100
        return cls(picks, (1 - _FLOOR) * shares + _FLOOR / len(numbers))

    def heeding(self, heed: FloatArray) -> Self:
        """With each question's forecasts drawn toward even, all the way where `heed` is zero."""
        even = 1 / self.forecasts.shape[1]
        return replace(self, forecasts=even + heed[self.picks.rows, None] * (self.forecasts - even))

    def totals(self, values: FloatArray) -> FloatArray:
        """Sum a row for each response into a row for each question."""
        rows = self.picks.rows
        shape = len(self.picks.questions), len(rows)
        return np.asarray(incidence(rows, np.arange(len(rows)), shape) @ values)

    @property
    def sizes(self) -> IntArray:
        return np.maximum(self.picks.response_counts, 1)[:, None]


class ForecastAggregator(Aggregator):
    usual_kind = "forecast"

    #: Each question's forecasts are mixed with this many even ones. Zero is the papers' rule.
    smoothing: float = Field(default=1, ge=0)
    #: As for the voting models.
    correlation: float = Field(default=0.01, ge=0, le=1)
    doubt: float = Field(default=0.02, ge=0, lt=1)

    def objection(self, kind: QuestionKind) -> str | None:
        return None if isinstance(kind, Forecast) else 'it needs the kind "forecast"'

    @abstractmethod
    def leads(self, poll: Poll) -> FloatArray:
        """How far each option (column) is ahead on each question, in unexpected votes."""

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        poll = Poll.of(evidence)
        picks, size = poll.picks, evidence.worker_count + 1
        heed, weight = self._tuned(poll, _weight(poll))
        beliefs = with_gold(self.chances(poll, heed, weight), picks)
        checked = cross_checked(picks)[picks.rows]
        right = sums(picks.workers, beliefs[picks.rows, picks.labels] * checked, size)
        counts = np.bincount(picks.workers, checked, size)
        crowd = (right.sum() + 2) / (counts.sum() + 3)
        accuracy = (right + _SKILL_SMOOTHING * crowd) / (counts + _SKILL_SMOOTHING)
        return {"accuracy": accuracy, "heed": np.array(heed), "weight": np.array(weight)}

    def model(self, parameters: Parameters) -> Model:
        return ForecastModel(self, parameters)

    def chances(self, poll: Poll, heed: float, weight: float) -> FloatArray:
        sizes = poll.sizes
        leads = self.leads(poll.heeding(heed * sizes[:, 0] / (sizes[:, 0] + self.smoothing)))
        chances = softmax(weight * leads / (1 + self.correlation * (sizes - 1)))
        return chances * (1 - self.doubt) + self.doubt / len(poll.picks.classes)

    def _tuned(self, poll: Poll, weight: float) -> tuple[float, float]:
        """Gold shows whether this crowd's forecasts help, and how much a lead is worth."""
        picks = poll.picks
        if picks.gold is None:
            return 1, weight
        known = picks.gold >= 0
        tested, gold = (
            Poll(picks.select(known), poll.forecasts[known[picks.rows]]),
            picks.gold[known],
        )

        def merit(setting: tuple[float, float]) -> float:
            heed, factor = setting
            chances = self.chances(tested, heed, weight * factor)
            fit = xlogy(1, chances[np.arange(len(gold)), gold]).sum()
            # A prior, so that a few gold questions move little.
            return float(fit - 3 * (1 - heed) - 2 * np.log(factor) ** 2)

        heed, factor = max(product(_HEEDS, _FACTORS), key=merit)
        return heed, weight * factor


class ForecastModel(Model):
    def __init__(self, options: ForecastAggregator, parameters: Parameters) -> None:
        self._options = options
        self._accuracy: FloatArray = parameters["accuracy"]
        self._heed, self._weight = float(parameters["heed"]), float(parameters["weight"])

    def infer(self, evidence: Evidence) -> Beliefs:
        poll = Poll.of(evidence)
        chances = with_gold(self._options.chances(poll, self._heed, self._weight), poll.picks)
        # These chances are by option, and the evidence's classes are whole responses.
        return replace(Beliefs.from_probabilities(chances, poll.picks), probabilities=None)

    def skill(self, workers: IntArray) -> FloatArray:
        return self._accuracy[np.minimum(workers, len(self._accuracy) - 1)]


class SurprisinglyPopular(ForecastAggregator):
    """Prelec, Seung and McCoy (2017): the option whose share most exceeds its mean forecast."""

    def leads(self, poll: Poll) -> FloatArray:
        return poll.picks.vote_counts - poll.totals(poll.forecasts)


class TruthSerum(ForecastAggregator):
    """Prelec and Seung (2007): the option whose backers' mean truth serum score is highest."""

    def leads(self, poll: Poll) -> FloatArray:
        picks, sizes, votes = poll.picks, poll.sizes, poll.picks.vote_counts
        expected = np.exp(poll.totals(np.log(poll.forecasts)) / sizes)
        # Imagined votes fall as forecast, so that a lone vote for a long shot is no revelation.
        imagined = self.smoothing + _FLOOR
        shares = (votes + imagined * expected) / (sizes + imagined)
        prediction = np.einsum("rk,rk->r", shares[picks.rows], np.log(poll.forecasts))
        prediction -= (poll.totals(prediction[:, None]) / sizes)[picks.rows, 0]
        backers = weighted_votes(picks, prediction) / np.maximum(votes + self.smoothing, 1)
        # An option that nobody picked must not gain from having no forecasts to get wrong.
        backers = np.where(votes > 0, backers, backers.min(axis=1, keepdims=True))
        scores = np.log(shares / expected) + backers
        # The slope of a share against its logarithm, which brings scores back to votes.
        slope = (1 - (expected**2).sum(axis=1) / expected.sum(axis=1) ** 2) / (votes.shape[1] - 1)
        return np.asarray(scores * (sizes + imagined) * slope[:, None])

    def model(self, parameters: Parameters) -> Model:
        return SerumModel(self, parameters)


class SerumModel(ForecastModel):
    def tables(self, evidence: Evidence) -> Mapping[str, Sequence[Mapping[str, JsonValue]]]:
        """Each worker's mean scores (Prelec 2004), over the questions shared with others."""
        shared = evidence.response_counts[evidence.rows] > 1
        workers, size = evidence.workers[shared], evidence.worker_count
        counts = np.bincount(workers, minlength=size)
        information, prediction = (
            sums(workers, each[shared], size) / np.maximum(counts, 1)
            for each in serum_scores(Poll.of(evidence))
        )
        rows: list[dict[str, JsonValue]] = [
            {
                "worker": worker,
                "responses": int(counts[worker]),
                "score": round(float(information[worker] + prediction[worker]), 4),
                "information": round(float(information[worker]), 4),
                "prediction": round(float(prediction[worker]), 4),
            }
            for worker in np.flatnonzero(counts).tolist()
        ]
        return {"truth_serum": rows}


def serum_scores(poll: Poll) -> tuple[FloatArray, FloatArray]:
    """Each response's information and prediction scores. Together, a question's sum to zero."""
    picks, logs = poll.picks, np.log(poll.forecasts)
    shares, own = picks.vote_counts / poll.sizes, (picks.rows, picks.labels)
    information = np.log(shares[own]) - (poll.totals(logs) / poll.sizes)[own]
    entropy = -xlogy(shares, shares).sum(axis=1)
    return information, np.einsum("rk,rk->r", shares[picks.rows], logs) + entropy[picks.rows]


def _weight(poll: Poll) -> float:
    """The log odds that an unexpected vote adds, by an analysis of variance.

    A response's surprise is its pick less its forecast. What two responses to one question have
    in common is the signal, and the rest is noise.
    """
    picks, options = poll.picks, poll.forecasts.shape[1]
    surprise = (picks.labels[:, None] == np.arange(options)) - poll.forecasts
    others = picks.response_counts[picks.rows] - 1
    common = np.einsum("rk,rk->r", surprise, poll.totals(surprise)[picks.rows] - surprise)
    pairs = np.count_nonzero(others) / 2
    if not pairs:
        return _PRIOR_WEIGHT
    signal = max(float((common[others > 0] / others[others > 0]).mean()), 0)
    noise = max(float((surprise[others > 0] ** 2).sum(axis=1).mean()) - signal, _FLOOR)
    # The bare ratio suits normal noise and equal questions. For votes it is far too bold.
    measured = np.log1p(np.sqrt(signal * options * (options - 1)) / noise)
    return float((pairs * measured + _PRIOR_PAIRS * _PRIOR_WEIGHT) / (pairs + _PRIOR_PAIRS))
