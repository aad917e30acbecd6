"""What the voting models share: summing each response's evidence into an honest belief."""

from abc import abstractmethod
from functools import cached_property, reduce

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from crowdpilot.sdk import (
    Aggregator,
    Beliefs,
    BoolArray,
    Evidence,
    FloatArray,
    IntArray,
    Model,
    Parameters,
    QuestionKind,
)


class CategoricalAggregator(Aggregator):
    def objection(self, kind: QuestionKind) -> str | None:
        return None if kind.is_categorical else "it needs a choice among options"


class VotingAggregator(CategoricalAggregator):
    #: Votes on one question share its difficulty, so n of them count for
    #: n / (1 + correlation × (n - 1)) independent ones.
    correlation: float = Field(default=0.2, ge=0, le=1)
    #: The share of questions on which the crowd tells us nothing, however it votes.
    doubt: float = Field(default=0.02, ge=0, lt=1)


class VotingModel(Model):
    """Per-worker parameters have one row more than there were workers: the newcomer's."""

    def __init__(self, options: VotingAggregator, parameters: Parameters) -> None:
        self._options = options
        self.parameters = parameters
        self.accuracy: FloatArray = parameters["accuracy"]

    @abstractmethod
    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        """Of each question's responses (row) under each truth (column), up to a constant."""

    def log_prior(self, classes: int) -> FloatArray:
        return np.zeros(classes)

    def infer(self, evidence: Evidence) -> Beliefs:
        classes, options = len(evidence.classes), self._options
        tempering = 1 + options.correlation * np.maximum(evidence.response_counts - 1, 0)
        # The prior is tempered too, so that tempering changes no answer.
        scores = (self.log_prior(classes) + self.log_likelihood(evidence)) / tempering[:, None]
        probabilities = softmax(scores) * (1 - options.doubt) + options.doubt / max(classes, 1)
        return Beliefs.from_probabilities(with_gold(probabilities, evidence), evidence)

    def skill(self, workers: IntArray) -> FloatArray:
        return self.accuracy[self.rows_of(workers)]

    def rows_of(self, workers: IntArray) -> IntArray:
        return np.minimum(workers, len(self.accuracy) - 1)


class CoinModel(VotingModel):
    """Each worker is right with one probability, and otherwise picks evenly among the rest."""

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        return weighted_votes(evidence, self._weights[self.rows_of(evidence.workers)])

    def confusion(self, worker: int | None = None) -> FloatArray:
        row = -1 if worker is None else self.rows_of(np.array(worker))
        return coin_confusion(float(self.accuracy[row]), int(self.parameters["classes"]))

    @cached_property
    def _weights(self) -> FloatArray:
        return vote_weight(self.accuracy, int(self.parameters["classes"]))


def vote_weight(accuracy: FloatArray, classes: int) -> FloatArray:
    """The optimal weight of a vote, ln((K - 1) p / (1 - p))."""
    return np.log(max(classes - 1, 1) * accuracy / (1 - accuracy))


def weighted_votes(evidence: Evidence, weights: FloatArray) -> FloatArray:
    shape = len(evidence.questions), len(evidence.classes)
    cells = evidence.rows * shape[1] + evidence.labels
    return np.bincount(cells, weights, shape[0] * shape[1]).astype(np.float64).reshape(shape)


def coin_confusion(accuracy: float, classes: int) -> FloatArray:
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / max(classes - 1, 1))


def softmax(scores: FloatArray) -> FloatArray:
    # Reducing along a short last axis is slow in numpy.
    is_narrow = 0 < scores.shape[1] <= 8
    top = reduce(np.maximum, scores.T) if is_narrow else scores.max(axis=1, initial=-np.inf)
    weights: FloatArray = scores - top[:, None]
    np.exp(weights, out=weights)
    weights /= np.einsum("qk->q", weights)[:, None]
    return weights


def with_gold(probabilities: FloatArray, evidence: Evidence) -> FloatArray:
    if evidence.gold is not None:
        known = np.flatnonzero(evidence.gold >= 0)
        probabilities[known] = 0
        probabilities[known, evidence.gold[known]] = 1
    return probabilities


def cross_checked(evidence: Evidence) -> BoolArray:
    """The questions to learn from. A lone vote agrees only with itself, which teaches nothing."""
    checked = evidence.response_counts > 1
    return checked if evidence.gold is None else checked | (evidence.gold >= 0)


def incidence(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def crowd_accuracy(evidence: Evidence) -> float:
    """One accuracy for the whole crowd, from how often a question's first two votes agree.

    Only the first two are fair to count: later ones are bought because those two disagreed.
    """
    classes = max(len(evidence.classes), 2)
    order = np.argsort(evidence.rows, kind="stable")
    firsts = (np.cumsum(evidence.response_counts) - evidence.response_counts)[
        evidence.response_counts > 1
    ]
    agreed = np.count_nonzero(evidence.labels[order[firsts]] == evidence.labels[order[firsts + 1]])
    # Two votes agree by chance, or because both voters knew: with probability `knowing` each.
    chance = 1 / classes
    prior_agreement = chance + (1 - chance) * _PRIOR_KNOWING**2
    agreement = (agreed + _PRIOR_PAIRS * prior_agreement) / (len(firsts) + _PRIOR_PAIRS)
    knowing = np.sqrt(np.clip((agreement - chance) / (1 - chance), 0.01, 0.98))
    return float(chance + (1 - chance) * knowing)


_PRIOR_KNOWING = 0.5
_PRIOR_PAIRS = 8
