"""Responses as sparse matrices, over the hidden states of each question.

A state is a level (of ease, or a subtype) and a class. Arrays put the questions last, since numpy
is slow along a short axis, and questions come in blocks, so that memory stays flat.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from crowdpilot.sdk import Evidence, FloatArray, IntArray

#: Questions × classes in one block.
_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class Block:
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    labels: IntArray
    #: Questions, classes and columns.
    shape: tuple[int, int, int]
    gold: IntArray | None

    def sum_by_question(self, values: FloatArray) -> FloatArray:
        """From (..., column) to (..., question)."""
        return _times(self._by_question, values)

    def sum_by_vote(self, values: FloatArray) -> FloatArray:
        """From (level, column) to (level, class, question): each response goes to its own label."""
        return _times(self._by_cell, values).reshape(len(values), self.shape[1], self.shape[0])

    def count_by_column(self, beliefs: FloatArray) -> FloatArray:
        """From (..., question) to (..., column)."""
        return _times(self._by_question_turned, beliefs)

    def count_agreeing(self, beliefs: FloatArray) -> FloatArray:
        """From (level, class, question) to (level, column), where the class is the label."""
        return _times(self._by_cell_turned, beliefs.reshape(len(beliefs), -1))

    def beliefs(self, scores: FloatArray) -> FloatArray:
        """Log weights (level, class, question) become probabilities, in place."""
        if self.gold is not None:
            is_other = (self.gold >= 0) & (self.gold != np.arange(self.shape[1])[:, None])
            scores[:, is_other] = -np.inf
        scores -= scores.max(axis=(0, 1))
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=(0, 1))
        return scores

    @cached_property
    def response_counts(self) -> FloatArray:
        return self.sum_by_question(np.ones(self.shape[2]))

    def shares(self, weights: FloatArray) -> FloatArray:
        """Of the votes weighted by column, as (class, question). Gold takes them all."""
        counts = self.sum_by_vote(weights[None])[0]
        shares: FloatArray = counts / np.maximum(counts.sum(axis=0), 1e-9)
        if self.gold is not None:
            shares = np.where(
                self.gold >= 0, self.gold == np.arange(self.shape[1])[:, None], shares
            )
        return shares

    @cached_property
    def _by_question(self) -> coo_array:
        return self._matrix(self.rows, self.shape[0])

    @cached_property
    def _by_cell(self) -> coo_array:
        return self._matrix(
            self.labels.astype(np.int32) * np.int32(self.shape[0]) + self.rows,
            self.shape[0] * self.shape[1],
        )

    @cached_property
    def _by_question_turned(self) -> coo_array:
        return self._by_question.T

    @cached_property
    def _by_cell_turned(self) -> coo_array:
        return self._by_cell.T

    @cached_property
    def _ones(self) -> FloatArray:
        return np.ones(len(self.rows))

    def _matrix(self, rows: NDArray[np.int32], height: int) -> coo_array:
        return coo_array((self._ones, (rows, self.columns)), shape=(height, self.shape[2]))


class Votes:
    """A column is one worker's use of one label. Only those that occur are kept."""

    def __init__(self, evidence: Evidence, newcomer: int) -> None:
        self.classes = len(evidence.classes)
        classes = max(self.classes, 1)
        self.size = len(evidence.rows)
        self.worker_rows = newcomer + 1
        codes = np.minimum(evidence.workers, newcomer) * classes + evidence.labels
        self.codes, columns, self.uses = _used(codes, self.worker_rows * classes)
        self.workers, self.labels = np.divmod(self.codes, classes)
        rows, labels = evidence.rows, evidence.labels
        count, step = (
            len(evidence.questions),
            max(_BLOCK_CELLS // classes, len(self.codes) // classes, 1),
        )
        if count > step and np.any(rows[1:] < rows[:-1]):
            order = np.argsort(rows)
            rows, columns, labels = rows[order], columns[order], labels[order]
        starts = range(0, count, step)
        ends = [0, *np.searchsorted(rows, starts[1:]), len(rows)] if count else [0]
        self.blocks = [
            Block(
                (rows[low:high] - start).astype(np.int32),
                columns[low:high],
                labels[low:high],
                (min(step, count - start), classes, len(self.codes)),
                None if evidence.gold is None else evidence.gold[start : start + step],
            )
            for start, (low, high) in zip(starts, pairwise(ends), strict=True)
        ]

    def lessons(self, beliefs: Iterable[FloatArray]) -> Iterator[tuple[Block, FloatArray]]:
        """Each block with its beliefs, scaled in place by how much each question may teach."""
        for block, each, weights in zip(self.blocks, beliefs, self._teaching, strict=True):
            if weights is not None:
                each *= weights
            yield block, each

    @cached_property
    def _teaching(self) -> list[FloatArray | None]:
        """Lone votes show habits, and leaving them out would skew the rest, which were checked
        because they looked doubtful. But they show no skill, so they never outweigh the checked.
        """
        lone = [(it.response_counts < 2) & (it.gold is None or it.gold < 0) for it in self.blocks]
        count = sum(map(np.count_nonzero, lone))
        weight = (sum(map(len, lone)) - count) / max(count, 1)
        return [np.where(it, weight, 1) if count and weight < 1 else None for it in lone]

    def sum_by_worker(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.workers, values, self.worker_rows).astype(np.float64)


def _used(codes: IntArray, size: int) -> tuple[IntArray, NDArray[np.int32], IntArray]:
    """The distinct codes below `size`, each one's position among them, and their counts."""
    if size > 4 * len(codes):
        used, positions, uses = np.unique(codes, return_inverse=True, return_counts=True)
        return used, positions.astype(np.int32), uses
    uses = np.bincount(codes, minlength=size)
    return (
        np.flatnonzero(uses),
        (np.cumsum(uses > 0, dtype=np.int32) - 1).take(codes),
        uses[uses > 0],
    )


def _times(matrix: coo_array, values: FloatArray) -> FloatArray:
    rows = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    result = np.empty((len(rows), matrix.shape[0]))
    for at, row in enumerate(rows):
        result[at] = matrix @ row
    return result.reshape(*values.shape[:-1], matrix.shape[0])
