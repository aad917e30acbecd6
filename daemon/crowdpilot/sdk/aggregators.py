"""The aggregator contract: from responses to a model, and from a model to beliefs.

Fitting and inferring are separate so that the loop can fit rarely, store the parameters, and
update only the questions that changed, in any process.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.values import BoolArray, Cells, FloatArray, IntArray

#: Numeric arrays by name: all that is needed to rebuild a model.
Parameters: TypeAlias = Mapping[str, NDArray[Any]]

_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The counted responses to some questions of one template, oldest first.

    Response `r` is by worker `workers[r]`, who gave `classes[labels[r]]` to the question
    numbered `questions[rows[r]]`. Question and worker numbers never change.
    """

    questions: IntArray
    rows: IntArray
    workers: IntArray
    labels: IntArray
    classes: Sequence[JsonValue]
    worker_count: int
    #: For each question, its known label or -1.
    gold: IntArray | None = None
    #: Reads each question's item, for features and machine priors.
    read_cells: Callable[[], Sequence[Cells]] | None = None

    @cached_property
    def response_counts(self) -> IntArray:
        return np.bincount(self.rows, minlength=len(self.questions))

    @cached_property
    def vote_counts(self) -> IntArray:
        """How many votes each question (row) has for each class (column)."""
        shape = len(self.questions), len(self.classes)
        cells = self.rows * shape[1] + self.labels
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


@dataclass(frozen=True, kw_only=True)
class Beliefs:
    """What a model concludes about each question of some evidence."""

    answers: Sequence[JsonValue]
    #: The chance that each answer is right.
    confidence: FloatArray
    tied: BoolArray
    #: The chance of each class, where answers are classes.
    probabilities: FloatArray | None = None

    @classmethod
    def from_probabilities(cls, probabilities: FloatArray, evidence: Evidence) -> Self:
        """Answer with the likeliest class. A tie goes to a draw fixed by the question's number."""
        confidence = probabilities.max(axis=1, initial=0.0)
        leaders = probabilities >= confidence[:, None] - _TIE_TOLERANCE
        leader_counts = leaders.sum(axis=1)
        draws = (evidence.questions * 2654435761 >> 16) % leader_counts
        labels = (leaders.cumsum(axis=1) <= draws[:, None]).sum(axis=1)
        return cls(
            answers=[evidence.classes[label] for label in labels.tolist()],
            confidence=confidence,
            tied=leader_counts > 1,
            probabilities=probabilities,
        )


class Model(ABC):
    """A fitted aggregator. It must cope with workers and questions newer than its fit."""

    @abstractmethod
    def infer(self, evidence: Evidence) -> Beliefs: ...

    @abstractmethod
    def skill(self, workers: IntArray) -> FloatArray:
        """Each worker's chance of a right response."""

    def confusion(self, worker: int | None = None) -> FloatArray | None:
        """The chance of each next response (column) given each truth (row), if it is known.

        With no `worker`, for whoever comes next.
        """
        return None


class Aggregator(Plugin):
    @abstractmethod
    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        """Learn from all the evidence, which may be empty. `last` allows a warm start."""

    @abstractmethod
    def model(self, parameters: Parameters) -> Model: ...
