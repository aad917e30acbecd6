"""What the feature models share: a linear classifier as the prior of Dawid and Skene's model.

A classifier repeats the votes that it was trained on, so it would count them twice. There is
therefore one for each fold of the questions, and a question is judged by the one that never saw
it. How far to believe them is measured on those held-out judgements. If they do not predict the
votes, they are dropped, and what remains is exactly Dawid and Skene's model.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array

from crowdpilot.sdk import Beliefs, BoolArray, Evidence, FloatArray, IntArray, Model, Parameters
from crowdpilot_plugins.aggregators.dawid_skene import ConfusionModel, DawidSkene
from crowdpilot_plugins.aggregators.features.design import Items
from crowdpilot_plugins.aggregators.one_kind import sums
from crowdpilot_plugins.aggregators.voting import VotingModel, cross_checked, incidence, softmax
from crowdpilot_plugins.aggregators.weighted_vote import smoothed_accuracy

#: The worker to whom a lesson credits gold answers.
REQUESTER = -1

_FOLDS = 4
#: The held-out log likelihood that features must add. Useless ones rarely reach it by chance.
_LEAST_GAIN = 4
_CALIBRATION_ROUNDS = 5
_SCALE_PENALTY = 0.5
#: The share of unchecked workers' errors that is waived, and the checked questions that halve it.
_TRUST = 0.5
_TRUST_QUESTIONS = 10


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """Questions to train on. Response `r` is about row `rows[r]` of `design` and `beliefs`."""

    design: csr_array
    beliefs: FloatArray
    rows: IntArray
    workers: IntArray
    labels: IntArray

    def among(self, kept: BoolArray) -> "Lesson":
        own = kept[self.rows]
        return Lesson(
            design=self.design[np.flatnonzero(kept)],
            beliefs=self.beliefs[kept],
            rows=(np.cumsum(kept) - 1)[self.rows[own]],
            workers=self.workers[own],
            labels=self.labels[own],
        )

    def asking(self) -> csr_array:
        """Sums a row for each response into a row for each question."""
        count = len(self.rows)
        return incidence(self.rows, np.arange(count), (len(self.beliefs), count))

    def units(self, penalty: float) -> FloatArray:
        """Roughly, the standard error of each weight."""
        counts = np.bincount(self.rows, minlength=len(self.beliefs))
        return np.asarray((penalty + self.design.power(2).T @ counts / 4) ** -0.5)


class FeatureAggregator(DawidSkene):
    #: How often to train, each time on the beliefs that the last classifiers led to.
    rounds: ClassVar[int] = 1

    #: The items' columns that hold numbers, and those that hold words.
    features: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    #: On the squared length of the classifier's weights.
    penalty: float = Field(default=1, gt=0)

    @model_validator(mode="after")
    def _has_columns(self) -> Self:
        if not self.columns:
            raise ValueError("name the items' columns to learn from, in 'features' or 'text'")
        return self

    @property
    def columns(self) -> Sequence[str]:
        return list(dict.fromkeys([*self.features, *self.text]))

    @abstractmethod
    def train(self, lesson: Lesson) -> FloatArray:
        """Weights by feature (row) and class (column). Their scale does not matter."""

    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        parameters = votes_alone = super().fit(evidence, None, rng)
        items = Items(evidence.cells, self.features, self.text)
        encoding = items.encoding()
        fitting = _Fitting(self, evidence, items.design(encoding), votes_alone)
        if len(fitting.questions) < 2 * _FOLDS:
            return votes_alone
        for _ in range(self.rounds):
            weights = np.stack([self.train(lesson) for lesson in fitting.lessons()])
            if (learned := fitting.calibrate(weights)) is None:
                break
            parameters = {**learned, **encoding, "taught": fitting.questions}
        return parameters

    def model(self, parameters: Parameters) -> Model:
        has_learned = "weights" in parameters
        return FeatureModel(self, parameters) if has_learned else super().model(parameters)


class FeatureModel(ConfusionModel):
    def __init__(self, options: FeatureAggregator, parameters: Parameters) -> None:
        super().__init__(options, parameters)
        self._columns = options.features, options.text
        self._mean_weights = parameters["weights"].mean(axis=0)

    def infer(self, evidence: Evidence) -> Beliefs:
        if len(evidence.classes) != self._mean_weights.shape[1]:
            return super().infer(evidence)
        design = Items(evidence.cells, *self._columns).design(self.parameters)
        taught, scores = self.parameters["taught"], design @ self._mean_weights
        at = np.minimum(np.searchsorted(taught, evidence.questions), len(taught) - 1)
        seen = np.flatnonzero(taught[at] == evidence.questions)
        scores[seen] = _held_out(design[seen], self.parameters["weights"], _fold_of(at[seen]))
        beliefs = _Judged(self, scores).infer(evidence)
        # Beside the constant, an item with only empty cells and unknown words has nothing.
        return replace(beliefs, informed=np.diff(design.indptr) > 1)


class _Judged(VotingModel):
    """A model with its classifiers' scores for some evidence added in."""

    def __init__(self, model: FeatureModel, scores: FloatArray) -> None:
        super().__init__(model._options, model.parameters)
        self._model, self._scores = model, scores

    def log_likelihood(self, evidence: Evidence) -> FloatArray:
        return self._model.log_likelihood(evidence) + self._scores


class _Fitting:
    """The questions that have votes or gold, and the current beliefs about them and the workers."""

    def __init__(
        self, options: FeatureAggregator, evidence: Evidence, design: csr_array, start: Parameters
    ) -> None:
        gold = np.full(len(evidence.questions), -1) if evidence.gold is None else evidence.gold
        taught = (evidence.response_counts > 0) | (gold >= 0)
        evidence, gold = evidence.select(taught), gold[taught]
        self._options, self._evidence, self._gold = options, evidence, gold
        self.questions = evidence.questions
        self._folds = _fold_of(np.arange(len(gold)))
        classes, known = len(evidence.classes), np.flatnonzero(gold >= 0)
        self._used, columns = np.unique(
            evidence.workers * classes + evidence.labels, return_inverse=True
        )
        self._votes = incidence(evidence.rows, columns, (len(gold), len(self._used)))
        self._lesson = Lesson(
            design=design[np.flatnonzero(taught)],
            beliefs=np.zeros((len(gold), classes)),
            rows=np.append(evidence.rows, known),
            workers=np.append(evidence.workers, np.full(len(known), REQUESTER)),
            labels=np.append(evidence.labels, gold[known]),
        )
        self._log_prior = np.log(start["prior"])
        # Lone votes cannot tell poor workers from poor features, so workers get the benefit of
        # the doubt until they have been checked against each other or gold.
        trust = _TRUST / (1 + cross_checked(evidence).sum() / _TRUST_QUESTIONS)
        self._start = {**start, "accuracy": trust + (1 - trust) * start["accuracy"]}
        self._parameters = self._start

    def lessons(self) -> Iterator[Lesson]:
        lesson = replace(self._lesson, beliefs=softmax(self._log_prior + self._log_likelihood()))
        return (lesson.among(self._folds != fold) for fold in range(_FOLDS))

    def calibrate(self, weights: FloatArray) -> Parameters | None:
        """Fit the classifiers' scale and the workers in turn. None if features do not help."""
        scores = _held_out(self._lesson.design, weights, self._folds)
        self._parameters = self._start
        for turn in range(_CALIBRATION_ROUNDS):
            log_likelihood = self._log_likelihood()
            scale, offsets, loss = _rescale(scores, log_likelihood)
            if not turn and _rescale(0 * scores, log_likelihood)[2] - loss < _LEAST_GAIN:
                return None
            self._log_prior = scale * scores + offsets
            self._learn_workers(softmax(self._log_prior + log_likelihood))
        weights = scale * weights
        weights[:, 0] += offsets
        return {**self._parameters, "weights": weights}

    def _log_likelihood(self) -> FloatArray:
        scores = ConfusionModel(self._options, self._parameters).log_likelihood(self._evidence)
        gold = self._gold[:, None]
        return np.where(gold < 0, scores, np.where(gold == np.arange(scores.shape[1]), 0, -np.inf))

    def _learn_workers(self, beliefs: FloatArray) -> None:
        """Lone votes count too, now that the classifier checks them."""
        columns, size = np.arange(len(self._used)), self._evidence.worker_count + 1
        owners, labels = np.divmod(self._used, beliefs.shape[1])
        counts = self._votes.T @ beliefs
        totals = incidence(owners, columns, (size, len(columns))) @ counts
        right, smoothing = sums(owners, counts[columns, labels], size), self._options.smoothing or 1
        self._parameters = {
            **self._start,
            "accuracy": smoothed_accuracy(right, totals.sum(axis=1), self._evidence, smoothing),
            "used": self._used,
            "counts": counts.T,
            "totals": totals.T,
        }


def descend(
    objective: Callable[[FloatArray], tuple[float, FloatArray]],
    units: FloatArray,
    classes: int,
    lowest: FloatArray | None = None,
) -> FloatArray:
    """Minimise over a matrix with a column for each class, from zero.

    Steps are in each row's `units`, or rare words would take far longer to learn than numbers.
    """

    def scaled(point: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = objective(point.reshape(-1, classes) * units[:, None])
        return loss, (gradient * units[:, None]).ravel()

    found = minimize(
        scaled,
        np.zeros(len(units) * classes),
        jac=True,
        method="L-BFGS-B",
        bounds=None if lowest is None else Bounds(np.repeat(lowest / units, classes), np.inf),
        options={"maxiter": 60, "maxcor": 6, "ftol": 1e-6},
    )
    return np.asarray(found.x.reshape(-1, classes) * units[:, None])


def normalised(scores: FloatArray) -> tuple[FloatArray, float]:
    """The softmax of each row, and the sum over rows of the log of what it was divided by."""
    chances = softmax(scores)
    top = np.arange(len(scores)), scores.argmax(axis=1)
    return chances, float((scores[top] - np.log(chances[top])).sum())


def _fold_of(positions: IntArray) -> IntArray:
    # Scrambled, since a file's classes often take turns.
    return (positions * 2654435761 >> 16) % _FOLDS


def _held_out(design: csr_array, weights: FloatArray, folds: IntArray) -> FloatArray:
    scores = np.empty((len(folds), weights.shape[2]))
    for fold, own in enumerate(weights):
        rows = np.flatnonzero(folds == fold)
        scores[rows] = design[rows] @ own
    return scores


def _rescale(scores: FloatArray, log_likelihood: FloatArray) -> tuple[float, FloatArray, float]:
    """The factor and class offsets by which scores best predict the votes, and the loss left."""
    spread = float((scores - scores.mean(axis=0)).std()) + 1e-3
    centre = scores.mean(axis=0)
    standard = (scores - centre) / spread

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        logits = point[0, 0] * standard + point[1:, 0]
        prior, before = normalised(logits)
        posterior, after = normalised(logits + log_likelihood)
        errors = prior - posterior
        gradient = np.append(np.vdot(errors, standard), np.einsum("qk->k", errors))
        # A weak prior, as the factor would otherwise be endless on a few separable questions.
        loss = before - after + _SCALE_PENALTY * float(np.vdot(point, point)) / 2
        return loss, gradient[:, None] + _SCALE_PENALTY * point

    lowest = np.append(0, np.full(scores.shape[1], -np.inf))
    point = descend(objective, np.full(len(lowest), 2 * len(scores) ** -0.5), 1, lowest)
    scale = float(point[0, 0]) / spread
    return scale, point[1:, 0] - scale * centre, objective(point)[0]
