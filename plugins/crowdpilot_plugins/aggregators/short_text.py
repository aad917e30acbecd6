"""Short answers, by the model of Lin, Mausam and Weld (2012).

A worker is right with chance (1 - difficulty) ** exponent. Otherwise, after N wrong responses,
they repeat one that was given f times with chance f / (N + theta), or invent another. The truth
is one of the distinct responses, or something that nobody has said. Those likelihoods already
weigh how probable it is that nobody has, so the paper's separate prior for that is left out.
"""

import numpy as np
from scipy.special import gammaln

from crowdpilot.sdk import Beliefs, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.one_kind import (
    TIE_TOLERANCE,
    KindAggregator,
    beliefs_of,
    by_worker,
    distinct_values,
    draw,
    in_order,
    known_answers,
    sums,
)
from crowdpilot_plugins.aggregators.voting import cross_checked, incidence, softmax
from crowdpilot_plugins.questions.text import Text

_DIFFICULTIES = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
#: Easy questions are taken to be commoner, or a shared mistake would look just like the truth.
_FIRST_SHARES = np.array([0.2, 0.22, 0.2, 0.15, 0.1, 0.06, 0.04, 0.03])
#: Exponents and theta have log-normal priors, on these grids of logarithms.
_LOG_EXPONENTS = np.linspace(-2.5, 3.5, 25)
_LOG_THETAS = np.linspace(-2, 6, 33)
_EXPONENT_SPREAD = 0.7
_FIRST_THETA = 2.0
_PRIOR_QUESTIONS = 10
_ITERATIONS = 20


class Tables:
    """Each question's distinct answers, which the restaurant's metaphor calls tables."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence = in_order(evidence)
        key = evidence.kind.key if isinstance(evidence.kind, Text) else Text.key
        gold_rows, gold_labels = known_answers(evidence)
        values, places = distinct_values(evidence, np.append(evidence.labels, gold_labels))
        self._texts, self._text_of = list(map(str, values)), places[: len(evidence.labels)]
        # Sorted, so that a draw among tied answers does not depend on which came first.
        keys, width = list(map(key, self._texts)), max(len(values), 1)
        ranks = {it: rank for rank, it in enumerate(sorted(set(keys)))}
        codes = np.array([ranks[it] for it in keys], np.int64)[places]
        cells = np.append(evidence.rows, gold_rows) * width + codes
        tables, self.table_of, self.sizes = np.unique(
            cells[: len(evidence.rows)], return_inverse=True, return_counts=True
        )
        self.rows, self.questions = tables // width, len(evidence.questions)
        self.is_gold = np.isin(tables, cells[len(evidence.rows) :])
        self.counts = np.bincount(self.rows, minlength=self.questions)

    def log_likelihood(self, parameters: Parameters) -> tuple[FloatArray, FloatArray]:
        """By difficulty (column): if each table is the truth, and if each question's is unseen."""
        workers, places = np.unique(self.evidence.workers, return_inverse=True)
        exponents = by_worker(parameters["exponents"], workers)
        right = exponents[:, None] * np.log1p(-parameters["difficulties"])
        wrong = np.log(-np.expm1(right))
        theta, responses = float(parameters["theta"]), self.evidence.response_counts
        seating = np.log(theta) + gammaln(self.sizes)
        all_wrong = incidence(self.evidence.rows, places, (self.questions, len(workers))) @ wrong
        all_wrong += (sums(self.rows, seating, self.questions) + gammaln(theta))[:, None]
        gain = incidence(self.table_of, places, (len(self.rows), len(workers))) @ (right - wrong)
        gain -= (seating + gammaln(theta + responses[self.rows] - self.sizes))[:, None]
        return all_wrong[self.rows] + gain, all_wrong - gammaln(theta + responses)[:, None]

    def posterior(
        self, parameters: Parameters, *, with_gold: bool
    ) -> tuple[FloatArray, FloatArray]:
        seen, unseen = (it + np.log(parameters["shares"]) for it in self.log_likelihood(parameters))
        if with_gold and self.evidence.gold is not None:
            seen[(self.evidence.gold[self.rows] >= 0) & ~self.is_gold] = -np.inf
            unseen[self.rows[self.is_gold]] = -np.inf
        top = unseen.max(axis=1)
        np.maximum.at(top, self.rows, seen.max(axis=1))
        seen, unseen = np.exp(seen - top[self.rows, None]), np.exp(unseen - top[:, None])
        total = sums(self.rows, seen.sum(axis=1), self.questions) + unseen.sum(axis=1)
        return seen / total[self.rows, None], unseen / total[:, None]

    def beliefs(self, scores: FloatArray, chances: FloatArray) -> Beliefs:
        """Answer with each question's table of highest score, in its commonest spelling."""
        top = np.zeros(self.questions)
        np.maximum.at(top, self.rows, scores)
        leaders = np.flatnonzero(scores >= top[self.rows] * (1 - TIE_TOLERANCE))
        counts = np.bincount(self.rows[leaders], minlength=self.questions)
        picks = np.cumsum(counts) - counts + draw(self.evidence.questions, counts.clip(1))
        chosen = leaders[picks[counts > 0]]
        confidence = sums(self.rows[chosen], chances[chosen], self.questions)
        own, width = np.isin(self.table_of, chosen), max(len(self._texts), 1)
        cells, uses = np.unique(
            self.evidence.rows[own] * width + self._text_of[own], return_counts=True
        )
        best = [(0, "")] * self.questions
        for cell, used in zip(cells.tolist(), uses.tolist(), strict=True):
            row, text = divmod(cell, width)
            best[row] = min(best[row], (-used, self._texts[text]))
        return beliefs_of(self.evidence, [text for _, text in best], confidence, counts > 1)


def _fit(evidence: Evidence, exponent_spread: float) -> Parameters:
    tables, size = Tables(evidence), evidence.worker_count + 1
    evidence, checked = tables.evidence, cross_checked(evidence)
    of_question = incidence(
        tables.rows, np.arange(len(tables.rows)), (len(checked), len(tables.rows))
    )
    by_question = incidence(evidence.workers, evidence.rows, (size, len(checked)))
    by_table = incidence(evidence.workers, tables.table_of, (size, len(tables.rows)))
    right = np.log1p(-_DIFFICULTIES)[:, None] * np.exp(_LOG_EXPONENTS)
    fitted = {
        "difficulties": _DIFFICULTIES,
        "shares": _FIRST_SHARES,
        "exponents": np.ones(size),
        "theta": np.array(_FIRST_THETA),
    }
    for _ in range(_ITERATIONS):
        seen, unseen = tables.posterior(fitted, with_gold=True)
        seen, unseen = seen * checked[tables.rows, None], unseen * checked[:, None]
        difficulty, hits = of_question @ seen + unseen, by_table @ seen
        scores = hits @ right + (by_question @ difficulty - hits) @ np.log(-np.expm1(right))
        if exponent_spread:
            chances = softmax(scores - (_LOG_EXPONENTS / exponent_spread) ** 2 / 2)
            fitted["exponents"] = np.exp(chances @ _LOG_EXPONENTS)
        shares = difficulty.sum(axis=0) + _PRIOR_QUESTIONS * _FIRST_SHARES
        fitted["shares"] = shares / shares.sum()
        fitted["theta"] = np.array(_likeliest_theta(tables, seen.sum(axis=1), unseen.sum(axis=1)))
    return fitted


def _likeliest_theta(tables: Tables, seen: FloatArray, unseen: FloatArray) -> float:
    responses, thetas = tables.evidence.response_counts, np.exp(_LOG_THETAS)
    wrong_tables = seen @ (tables.counts[tables.rows] - 1) + unseen @ tables.counts
    # How many questions have each number of wrong responses.
    tally = sums(
        np.append(responses[tables.rows] - tables.sizes, responses), np.append(seen, unseen), 1
    )
    wrong = np.flatnonzero(tally)
    scores = wrong_tables * _LOG_THETAS - (_LOG_THETAS - np.log(_FIRST_THETA)) ** 2 / 2
    scores -= tally[wrong] @ (gammaln(wrong[:, None] + thetas) - gammaln(thetas))
    return float(thetas[scores.argmax()])


class ChineseRestaurant(KindAggregator):
    """Learns each worker's exponent, how hard questions are, and how often mistakes are shared."""

    usual_kind = "text"
    serves = (Text,)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        return _fit(evidence, _EXPONENT_SPREAD)

    def model(self, parameters: Parameters) -> Model:
        return Restaurant(self, parameters)


class Commonest(KindAggregator):
    """The answer that most workers gave. Confidence takes all workers as alike."""

    usual_kind = "text"
    serves = (Text,)

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        return {**_fit(evidence, 0), "exponents": np.ones(1)}

    def model(self, parameters: Parameters) -> Model:
        return _Plurality(self, parameters)


class Restaurant(Model):
    def __init__(self, settings: KindAggregator, parameters: Parameters) -> None:
        self._doubt, self.parameters = settings.doubt, parameters

    def infer(self, evidence: Evidence) -> Beliefs:
        tables = Tables(evidence)
        chances = tables.posterior(self.parameters, with_gold=False)[0].sum(axis=1)
        return tables.beliefs(self._scores(tables, chances), chances * (1 - self._doubt))

    def skill(self, workers: IntArray) -> FloatArray:
        exponents = by_worker(self.parameters["exponents"], workers)
        chances = (1 - self.parameters["difficulties"]) ** exponents[:, None]
        return np.asarray(chances @ self.parameters["shares"])

    def _scores(self, tables: Tables, chances: FloatArray) -> FloatArray:
        return chances


class _Plurality(Restaurant):
    def _scores(self, tables: Tables, chances: FloatArray) -> FloatArray:
        return tables.sizes.astype(np.float64)
