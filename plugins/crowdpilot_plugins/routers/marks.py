"""How good each response was, for methods whose papers are simply told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdpilot.sdk import BoolArray, FloatArray, IntArray, Sheet

#: A worker starts as if they had this many marks at the crowd's mean.
_IMAGINED_MARKS = 2


@dataclass(frozen=True)
class Marks:
    """The responses that can be checked: those to gold, and those with others beside them."""

    workers: IntArray
    questions: IntArray
    #: From 0 for wrong to 1 for right.
    values: FloatArray

    @classmethod
    def by_model(cls, sheets: Sequence[Sheet]) -> Self:
        return cls._checked(sheets, [_chances_right(sheet) for sheet in sheets])

    @classmethod
    def by_majority(cls, sheets: Sequence[Sheet]) -> Self:
        return cls._checked(sheets, [_agreement(sheet) for sheet in sheets])

    @classmethod
    def _checked(cls, sheets: Sequence[Sheet], values: Sequence[FloatArray]) -> Self:
        workers, questions, kept = [np.empty(0, np.int64)], [np.empty(0, np.int64)], [np.empty(0)]
        for sheet, marks in zip(sheets, values, strict=True):
            evidence = sheet.evidence
            is_checked = ((sheet.responses > 1) | is_gold(sheet))[evidence.rows]
            workers.append(evidence.workers[is_checked])
            questions.append(sheet.questions[evidence.rows[is_checked]])
            kept.append(marks[is_checked])
        return cls(np.concatenate(workers), np.concatenate(questions), np.concatenate(kept))

    def totals(self, workers: int) -> tuple[FloatArray, IntArray]:
        """Each worker's sum and count of marks, and then a newcomer's zeros."""
        sums = np.bincount(self.workers, self.values, workers + 1).astype(np.float64)
        return sums, np.bincount(self.workers, minlength=workers + 1)

    def means(self, workers: int) -> FloatArray:
        """Each worker's mean mark, drawn toward the crowd's, and then a newcomer's."""
        sums, counts = self.totals(workers)
        # A mean over workers, since those who are given more work are not typical.
        trust = 1 / (counts + _IMAGINED_MARKS)
        crowd = (sums @ trust + 0.5) / (counts @ trust + 1)
        means: FloatArray = (sums + _IMAGINED_MARKS * crowd) * trust
        return means


def is_gold(sheet: Sheet) -> BoolArray:
    gold = sheet.evidence.gold
    return np.zeros(len(sheet.questions), np.bool_) if gold is None else gold >= 0


def _chances_right(sheet: Sheet) -> FloatArray:
    evidence, beliefs = sheet.evidence, sheet.beliefs
    if beliefs.probabilities is not None:
        return beliefs.probabilities[evidence.rows, evidence.labels]
    kind, marks = evidence.kind, []
    for row, label in zip(evidence.rows.tolist(), evidence.labels.tolist(), strict=True):
        said, answer = evidence.classes[label], beliefs.answers[row]
        if kind is None or answer is None:
            marks.append(said == answer)
        else:
            marks.append(kind.is_right(kind.answer_in(said), answer))
    return np.array(marks, np.float64)


def _agreement(sheet: Sheet) -> FloatArray:
    """Gold overrules the majority. Where the vote is tied, the model says who is right."""
    evidence, by_model = sheet.evidence, _chances_right(sheet)
    if not (evidence.kind is None or evidence.kind.is_categorical) or not len(by_model):
        return by_model
    counts = evidence.vote_counts
    leads = counts == counts.max(axis=1, keepdims=True)
    is_settled = (leads.sum(axis=1) == 1) & ~is_gold(sheet)
    return np.where(is_settled[evidence.rows], leads[evidence.rows, evidence.labels], by_model)
