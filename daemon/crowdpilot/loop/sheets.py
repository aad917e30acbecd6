"""The read-only values that controllers, routers and reports are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import attrgetter
from typing import Self

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk
from crowdpilot.store.tables import items, questions
from crowdpilot.store.view import THIS_STAGE, View

#: The room of a question that has no cap.
UNLIMITED = 1_000_000_000

_STANDING = (
    sa.select(
        questions.c.number,
        questions.c.wanted,
        questions.c.pending,
        sa.case((questions.c.closed.is_(None) & questions.c.gold.is_(None), 1), else_=0),
        questions.c.value,
    )
    .where(questions.c.stage_id == THIS_STAGE)
    .order_by(questions.c.number)
)
_SOME_STANDING = _STANDING.where(bulk.among(questions.c.number))
_ITEMS = sa.select(items).where(items.c.stage_id == THIS_STAGE, bulk.among(items.c.number))

_OWN_CELLS = sa.select(questions.c.number, questions.c.cells).where(
    questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.number)
)


def cells_of(item_cells: sdk.Cells, own_cells: sdk.Cells | None) -> sdk.Cells:
    """What a question is about: its item, with any cells that a workflow laid over it."""
    return {**item_cells, **own_cells} if own_cells else item_cells


@dataclass(frozen=True)
class Standing:
    """The stored asks of some questions, by rising number."""

    numbers: sdk.IntArray
    wanted: sdk.IntArray
    pending: sdk.IntArray
    #: The most responses that each may have counted.
    cap: sdk.IntArray
    values: sdk.FloatArray

    @classmethod
    def read(cls, view: View, numbers: sdk.IntArray | None = None) -> Self:
        if numbers is None:
            rows = view.rows(_STANDING)
        else:
            rows = view.rows_among(_SOME_STANDING, np.unique(numbers).tolist())
        *counts, values = np.array(list(zip(*rows, strict=True)), np.float64).reshape(5, -1)
        found, wanted, pending, is_open = np.array(counts, np.int64)
        cap = is_open * (view.campaign.responses_per_item or UNLIMITED)
        return cls(found, wanted, pending, cap, values)


class Reader:
    """Builds sheets from a board that is in sync, and reads items when a plugin wants them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._board = runtime.board

    def sheets(self, standing: Standing, numbers: sdk.IntArray) -> list[sdk.Sheet]:
        sheets = []
        for topic, part in self._board.split(numbers):
            evidence = self._board.evidence(topic, part, self.cells)
            at, counted = np.searchsorted(standing.numbers, part), evidence.response_counts
            sheets.append(
                sdk.Sheet(
                    template=topic.name,
                    evidence=evidence,
                    model=topic.model,
                    beliefs=self._board.infer(topic, evidence),
                    items=self._board.item_of[part],
                    pending=standing.pending[at],
                    asked=np.maximum(standing.wanted[at] - counted, 0),
                    room=np.maximum(standing.cap[at] - counted, 0),
                )
            )
        return sheets

    def items(self, numbers: Sequence[int]) -> list[sdk.Item]:
        hidden = self._runtime.lineup.secret_columns
        with self._runtime.view() as view:
            rows = view.rows_among(_ITEMS, {int(number) for number in numbers})
        found = {}
        for row in rows:
            cells = {column: text for column, text in row.cells.items() if column not in hidden}
            found[row.number] = sdk.Item(row.number, row.key, cells, row.parent, row.state)
        return [found[number] for number in numbers]

    def cells(self, question_numbers: sdk.IntArray) -> list[sdk.Cells]:
        cells = [it.cells for it in self.items(self._board.item_of[question_numbers].tolist())]
        numbers = question_numbers.tolist()
        if self._board.with_cells.isdisjoint(numbers):
            return cells
        with self._runtime.view() as view:
            own = dict(view.rows_among(_OWN_CELLS, self._board.with_cells.intersection(numbers)))
        return list(map(cells_of, cells, map(own.get, numbers)))

    def tasks(self, standing: Standing, numbers: sdk.IntArray) -> list[sdk.Task]:
        board, tasks = self._board, list[sdk.Task]()
        for topic, part in board.split(numbers):
            evidence = board.evidence(topic, part, self.cells)
            votes: list[list[sdk.Vote]] = [[] for _ in part]
            cast = evidence.rows, evidence.workers, evidence.labels
            for row, worker, label in zip(*(it.tolist() for it in cast), strict=True):
                votes[row].append(sdk.Vote(board.workers[worker], topic.classes[label]))
            at, counted = np.searchsorted(standing.numbers, part), evidence.response_counts
            tasks += map(
                sdk.Task,
                board.item_of[part].tolist(),
                repeat(topic.name),
                (board.keys.get(number, "") for number in part.tolist()),
                map(tuple, votes),
                np.maximum(standing.wanted[at] - counted, 0).tolist(),
                standing.pending[at].tolist(),
                (standing.cap[at] <= counted).tolist(),
                (topic.classes[it] if it >= 0 else None for it in board.gold.values[part].tolist()),
                part.tolist(),
            )
        return sorted(tasks, key=attrgetter("number"))

    def catch_up(self, view: View, growth: float) -> None:
        """Sync, and fit in memory any model that is missing or older than `growth` allows."""
        self._board.sync(view)
        self._board.refit([each for each in self._board.topics if each.is_due(growth)], self.cells)
