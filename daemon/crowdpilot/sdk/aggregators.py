"""The aggregator contract: from responses to a model, and from a model to beliefs.

Fitting and inferring are separate so that the loop can fit rarely, store the parameters, and
update only the questions that changed, in any process.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.questions import QuestionKind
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
    kind: QuestionKind | None = None
    #: For each worker, responses from earlier work to count as right (column 0) and as wrong.
    track_record: FloatArray | None = None

    def select(self, kept: BoolArray) -> Self:
        """The evidence about some of the questions."""
        if kept.all():
            return self
        own, rows = kept[self.rows], np.flatnonzero(kept)
        return replace(
            self,
            questions=self.questions[kept],
            rows=(np.cumsum(kept) - 1)[self.rows[own]],
            workers=self.workers[own],
            labels=self.labels[own],
            gold=None if self.gold is None else self.gold[kept],
            read_cells=lambda: [self.cells[row] for row in rows.tolist()],
        )

    @cached_property
    def cells(self) -> Sequence[Cells]:
        return self.read_cells() if self.read_cells else [{}] * len(self.questions)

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
    #: The questions whose answer stands even with no response, from their items' own cells.
    informed: BoolArray | None = None

    def among_offered(self, evidence: Evidence) -> Self:
        """Models know only the full list of options, and may favour one that an item lacks."""
        kind, chances = evidence.kind, self.probabilities
        if kind is None or not (kind.form_columns and kind.classes) or chances is None:
            return self
        offered = np.zeros(chances.shape, bool)
        for row, cells in enumerate(evidence.cells):
            texts = [kind.describe(each, cells) for each in evidence.classes]
            offered[row] = [it != "" and texts.index(it) == at for at, it in enumerate(texts)]
        if offered.all():
            return self
        # The floor leaves something to share out where a model was sure of an absent option.
        kept = (chances + 1e-300) * (offered | ~offered.any(axis=1, keepdims=True))
        narrowed = self.from_probabilities(kept / kept.sum(axis=1, keepdims=True), evidence)
        return replace(narrowed, informed=self.informed)

    def with_gold(self, evidence: Evidence) -> Self:
        """The requester's answers stand, whether or not the model heeds them."""
        if evidence.gold is None:
            return self
        known, answers = evidence.gold >= 0, list(self.answers)
        for row in np.flatnonzero(known).tolist():
            answers[row] = evidence.classes[evidence.gold[row]]
        confidence, chances = np.where(known, 1.0, self.confidence), self.probabilities
        if chances is not None:
            certain = evidence.gold[:, None] == np.arange(chances.shape[1])
            chances = np.where(known[:, None], certain, chances)
        tied = self.tied & ~known
        return replace(
            self, answers=answers, confidence=confidence, tied=tied, probabilities=chances
        )

    @classmethod
    def from_probabilities(cls, probabilities: FloatArray, evidence: Evidence) -> Self:
        """Answer with the likeliest class. A tie goes to a draw fixed by the question's number."""
        if not evidence.classes:
            nothing = np.zeros(len(evidence.questions))
            return cls(answers=[None] * len(nothing), confidence=nothing, tied=nothing > 0)
        labels = probabilities.argmax(axis=1)
        confidence = probabilities[np.arange(len(labels)), labels]
        leaders = probabilities >= confidence[:, None] - _TIE_TOLERANCE
        leader_counts = np.einsum("qk->q", leaders, dtype=np.int64)
        tied = leader_counts > 1
        draws = (evidence.questions[tied] * 2654435761 >> 16) % leader_counts[tied]
        labels[tied] = (leaders[tied].cumsum(axis=1) <= draws[:, None]).sum(axis=1)
        return cls(
            answers=list(map(evidence.classes.__getitem__, labels.tolist())),
            confidence=confidence,
            tied=tied,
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

    def tables(self, evidence: Evidence) -> Mapping[str, Sequence[Mapping[str, JsonValue]]]:
        """Further results to export, such as a ranking: rows by the name of their file.

        A number under "worker" is exported as that worker's id.
        """
        return {}


class Aggregator(Plugin):
    #: The kind of question that a bare table of responses is taken to answer.
    usual_kind: ClassVar[str] = "choice"

    @property
    def columns(self) -> Sequence[str]:
        """The columns of the items that it reads, beside those that are shown."""
        return ()

    def objection(self, kind: QuestionKind) -> str | None:
        """Why it cannot serve this question, as in "it needs exactly two options"."""
        return None

    @abstractmethod
    def fit(
        self, evidence: Evidence, last: Parameters | None, rng: np.random.Generator
    ) -> Parameters:
        """Learn from all the evidence, which may be empty. `last` allows a warm start."""

    @abstractmethod
    def model(self, parameters: Parameters) -> Model: ...
