"""What the aggregators that serve one kind of question share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field, JsonValue

from crowdpilot.sdk import (
    Aggregator,
    Beliefs,
    BoolArray,
    Evidence,
    FloatArray,
    IntArray,
    QuestionKind,
)

TIE_TOLERANCE = 1e-9


class KindAggregator(Aggregator):
    serves: ClassVar[tuple[type[QuestionKind], ...]]

    #: The share of questions on which the crowd misleads, however well it agrees.
    doubt: float = Field(default=0.02, ge=0, lt=1)

    def objection(self, kind: QuestionKind) -> str | None:
        if isinstance(kind, self.serves):
            return None
        return f"it needs a question of the kind {self.usual_kind!r}"


class TemperedAggregator(KindAggregator):
    #: Responses to one question err together, so n of them count for
    #: n / (1 + correlation × (n - 1)) independent ones.
    correlation: float = Field(default=0.2, ge=0, le=1)

    def tempering(self, counts: IntArray | FloatArray) -> FloatArray:
        return np.asarray(1 + self.correlation * np.maximum(counts - 1, 0), np.float64)


def in_order(evidence: Evidence) -> Evidence:
    """By question and worker, so that sums round alike whenever the responses came."""
    order = np.argsort(evidence.rows * (evidence.workers.max(initial=0) + 1) + evidence.workers)
    return replace(
        evidence,
        rows=evidence.rows[order],
        workers=evidence.workers[order],
        labels=evidence.labels[order],
    )


def distinct_values(evidence: Evidence, labels: IntArray) -> tuple[list[JsonValue], IntArray]:
    """The values that these labels stand for, and each label's place among them."""
    used, places = np.unique(labels, return_inverse=True)
    return [evidence.classes[label] for label in used.tolist()], places


def known_answers(evidence: Evidence) -> tuple[IntArray, IntArray]:
    """The rows that have gold, and their labels."""
    gold = np.empty(0, np.int64) if evidence.gold is None else evidence.gold
    return np.flatnonzero(gold >= 0), gold[gold >= 0]


def sums(groups: IntArray, values: FloatArray | BoolArray, size: int) -> FloatArray:
    # With nothing to count, bincount gives integers.
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def by_worker(values: FloatArray, workers: IntArray) -> FloatArray:
    """The last row is the newcomer's."""
    return values[np.minimum(workers, len(values) - 1)]


def draw(questions: IntArray, choices: IntArray | int) -> IntArray:
    """A number below `choices`, fixed by the question's number."""
    return (questions * 2654435761 >> 16) % choices


def beliefs_of(
    evidence: Evidence, answers: Sequence[JsonValue], confidence: FloatArray, tied: BoolArray
) -> Beliefs:
    """With no answer where there is no response."""
    asked = evidence.response_counts > 0
    return Beliefs(
        answers=[it if known else None for it, known in zip(answers, asked.tolist(), strict=True)],
        confidence=np.where(asked, confidence.clip(0, 1), 0.0),
        tied=tied & asked,
    )


def beliefs_over_classes(
    evidence: Evidence, probabilities: FloatArray, informed: BoolArray | None = None
) -> Beliefs:
    """With no answer where there is no response, unless the question is `informed`."""
    beliefs = Beliefs.from_probabilities(probabilities, evidence)
    known = (evidence.response_counts > 0) | (False if informed is None else informed)
    answers = [it if has else None for it, has in zip(beliefs.answers, known.tolist(), strict=True)]
    return replace(beliefs, answers=answers, tied=beliefs.tied & known, informed=informed)
