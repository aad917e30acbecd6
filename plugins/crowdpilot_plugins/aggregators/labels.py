"""Sets of options, decided one option at a time."""

from typing import cast

import numpy as np
from pydantic import Field, JsonValue
from scipy.sparse import csr_array
from scipy.special import expit, logit

from crowdpilot.sdk import SEPARATOR, Beliefs, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.one_kind import (
    TIE_TOLERANCE,
    TemperedAggregator,
    beliefs_of,
    by_worker,
    distinct_values,
    draw,
    in_order,
    known_answers,
)
from crowdpilot_plugins.aggregators.voting import cross_checked, incidence
from crowdpilot_plugins.questions.multi_label import MultiLabel

#: Until responses overlap, a worker knows this share of options and guesses at the rest.
_PRIOR_KNOWING = 0.7
_PRIOR_QUESTIONS = 5
_ITERATIONS = 30


def ticks(evidence: Evidence, labels: IntArray, options: list[str]) -> csr_array:
    """Which options (columns) each of the labels (rows) includes."""
    values, places = distinct_values(evidence, labels)
    columns = {option: at for at, option in enumerate(options)}
    pairs = [(row, columns[it]) for row, each in enumerate(values) for it in cast(list[str], each)]
    rows, ticked = np.array(pairs, np.int64).reshape(-1, 2).T
    return incidence(rows, ticked, (len(values), len(options)))[places]


def conclude(
    evidence: Evidence, options: list[str], log_odds: FloatArray, lead: FloatArray, doubt: float
) -> Beliefs:
    """The options with a `lead` above zero, and the chance that all of that is right."""
    even = np.abs(lead) < TIE_TOLERANCE
    chosen = lead > 0
    rows, columns = np.nonzero(even)
    chosen[rows, columns] = draw(evidence.questions[rows] + 7919 * columns, 2)
    answers: list[list[JsonValue]] = [[] for _ in evidence.questions]
    for row, column in np.argwhere(chosen).tolist():
        answers[row].append(options[column])
    confidence = expit(np.where(chosen, log_odds, -log_odds)).prod(axis=1)
    confidence *= 1 - doubt
    return beliefs_of(evidence, answers, confidence, np.asarray(even.any(axis=1)))


class _Ballots:
    """Who saw and who ticked what. Unticked boxes, which are most, cost nothing."""

    def __init__(self, evidence: Evidence, workers: IntArray, size: int, options: list[str]):
        questions, self._width = len(evidence.questions), len(options)
        responses, columns = ticks(evidence, evidence.labels, options).nonzero()
        self.seen = incidence(evidence.rows, workers, (questions, size))
        self.ticked = incidence(
            evidence.rows[responses] * self._width + columns,
            workers[responses] * self._width + columns,
            (questions * self._width, size * self._width),
        )

    @property
    def tick_counts(self) -> FloatArray:
        return np.asarray(self.ticked.sum(axis=1), np.float64).reshape(-1, self._width)

    def log_ratio(self, hits: FloatArray, alarms: FloatArray) -> FloatArray:
        """How much likelier the responses are if an option applies than if it does not."""
        unticked = self.seen @ (np.log1p(-hits) - np.log1p(-alarms))
        ticked = self.ticked @ (logit(hits) - logit(alarms)).ravel()
        return np.asarray(unticked + ticked.reshape(-1, self._width))

    def tally(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """By worker and option, the weight of the boxes that were ticked, and of all seen."""
        return (self.ticked.T @ weights.ravel()).reshape(-1, self._width), self.seen.T @ weights


class LabelModel(TemperedAggregator):
    """Dawid-Skene for each option. What a worker does on some options informs the others."""

    usual_kind = "multi-label"
    serves = (MultiLabel,)

    #: A worker starts as if they had met this many boxes, ticking as the crowd does.
    smoothing: float = Field(default=10, gt=0)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        evidence, options = in_order(evidence), list(cast(MultiLabel, evidence.kind).options)
        size = evidence.worker_count + 1
        ballots = _Ballots(evidence, evidence.workers, size, options)
        gold_rows, gold_labels = known_answers(evidence)
        gold, checked = ticks(evidence, gold_labels, options).toarray(), cross_checked(evidence)
        usual = (ballots.tick_counts.sum(axis=0) + 1) / (len(evidence.rows) + 2)
        first_alarms = (1 - _PRIOR_KNOWING) * usual
        first_hits = _PRIOR_KNOWING + first_alarms
        hits, alarms = np.tile(first_hits, (size, 1)), np.tile(first_alarms, (size, 1))
        prior = usual
        for _ in range(_ITERATIONS):
            applies = expit(logit(prior) + ballots.log_ratio(hits, alarms))
            applies[gold_rows] = gold
            present, absent = applies * checked[:, None], (1 - applies) * checked[:, None]
            before = hits
            hits = self._rates(*ballots.tally(present), first_hits)
            alarms = self._rates(*ballots.tally(absent), first_alarms)
            # A tick never counts against its option: two careless workers could make it seem so.
            hits = np.maximum(hits, alarms)
            prior = (present.sum(axis=0) + _PRIOR_QUESTIONS * usual) / (
                checked.sum() + _PRIOR_QUESTIONS
            )
            if np.abs(hits - before).max() < 1e-3:
                break
        names = np.frombuffer(SEPARATOR.join(options).encode(), np.uint8)
        return {"hits": hits, "alarms": alarms, "prior": prior, "options": names}

    def model(self, parameters: Parameters) -> Model:
        return _Rates(self, parameters)

    def _rates(self, ticked: FloatArray, seen: FloatArray, guess: FloatArray) -> FloatArray:
        """Each rate leans on the option's, shifted by how freely the worker ticks overall."""
        crowd, weight = _crowd_rates(ticked, seen, guess), self.smoothing
        overall = (seen.sum(axis=0) + 1) @ crowd / (seen.sum(axis=0) + 1).sum()
        observed, expected = (
            (count + weight * overall) / (seen.sum(axis=1) + weight)
            for count in (ticked.sum(axis=1), seen @ crowd)
        )
        leaning = expit(logit(crowd) + (logit(observed) - logit(expected))[:, None])
        return np.asarray(((ticked + weight * leaning) / (seen + weight)).clip(1e-6, 1 - 1e-6))


def _crowd_rates(ticked: FloatArray, seen: FloatArray, guess: FloatArray) -> FloatArray:
    return np.asarray(
        (ticked.sum(axis=0) + _PRIOR_QUESTIONS * guess) / (seen.sum(axis=0) + _PRIOR_QUESTIONS)
    )


class LabelMajority(TemperedAggregator):
    """The options that over half of the workers ticked. Confidence takes all workers as alike."""

    usual_kind = "multi-label"
    serves = (MultiLabel,)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        # With this much smoothing, nobody departs from the crowd's rates.
        fitted = LabelModel(smoothing=1e12).fit(evidence, None, rng)
        return {**fitted, "hits": fitted["hits"][-1:], "alarms": fitted["alarms"][-1:]}

    def model(self, parameters: Parameters) -> Model:
        return _Majority(self, parameters)


class _Rates(Model):
    def __init__(self, settings: TemperedAggregator, parameters: Parameters) -> None:
        self._settings = settings
        self._options = parameters["options"].tobytes().decode().split(SEPARATOR)
        self._hits, self._alarms = parameters["hits"], parameters["alarms"]
        self._prior = parameters["prior"]

    def infer(self, evidence: Evidence) -> Beliefs:
        evidence = in_order(evidence)
        workers, places = np.unique(evidence.workers, return_inverse=True)
        ballots = _Ballots(evidence, places, len(workers), self._options)
        ratio = ballots.log_ratio(by_worker(self._hits, workers), by_worker(self._alarms, workers))
        tempering = self._settings.tempering(evidence.response_counts)
        log_odds = logit(self._prior) + ratio / tempering[:, None]
        lead = self._lead(log_odds, ballots, evidence)
        return conclude(evidence, self._options, log_odds, lead, self._settings.doubt)

    def skill(self, workers: IntArray) -> FloatArray:
        """The chance of getting every box right."""
        hits, alarms = by_worker(self._hits, workers), by_worker(self._alarms, workers)
        return np.asarray((self._prior * hits + (1 - self._prior) * (1 - alarms)).prod(axis=1))

    def _lead(self, log_odds: FloatArray, ballots: _Ballots, evidence: Evidence) -> FloatArray:
        """Above zero for the options that belong in the answer."""
        return log_odds


class _Majority(_Rates):
    def _lead(self, log_odds: FloatArray, ballots: _Ballots, evidence: Evidence) -> FloatArray:
        return 2 * ballots.tick_counts - evidence.response_counts[:, None]
