"""The dual task assigner (Ho and Vaughan, 2012).

The first arrivals try every type of task. The dual of their assignment problem then puts a
price on each type, and a visitor gets the type on which their skill most exceeds the price.
So a type that everyone does well is left to those who do nothing else well.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import Field, JsonValue
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from crowdpilot.sdk import FloatArray, IntArray, OpenAsks, Review, Sheet, Visitor
from crowdpilot_plugins.routers.marks import Marks
from crowdpilot_plugins.routers.matching import (
    Findings,
    MatchingRouter,
    Notes,
    is_touched,
    on_trial,
    random_sample,
    still_wanted,
)
from crowdpilot_plugins.routers.memos import Packed

#: Rarer types than this many count as one, which bounds the notes and the linear programme.
_MOST_TYPES = 16
_MOST_ARRIVALS = 500
#: On each type, a worker starts with this many marks at what their other work suggests.
_IMAGINED_MARKS = 2
#: The worker who sets a price has a margin of zero, give or take rounding.
_LEAST_MARGIN = -1e-3


class Pricing(Findings):
    """`merit` is the best margin."""

    #: Any other value of the column is one last type.
    types: list[str]
    #: Skill less price, by worker and type.
    margins: Packed
    explore_until: float


def solve_prices(skill: FloatArray, arrivals: FloatArray, tasks: FloatArray) -> FloatArray:
    """The x ≥ 0 that minimise tasks · x + Σ arrivals × max(0, max(skill - x)) over workers."""
    workers, types = skill.shape
    # One more variable for each worker, held above skill - x on every type.
    by_type = sparse.kron(np.ones((workers, 1)), sparse.eye(types))
    by_worker = sparse.kron(sparse.eye(workers), np.ones((types, 1)))
    above = LinearConstraint(sparse.hstack([by_type, by_worker]), lb=skill.ravel())
    solution = milp(np.concatenate([tasks, arrivals]), constraints=above)
    if solution.x is None:
        raise ValueError(f"no prices were found: {solution.message}")
    return np.asarray(solution.x[:types], np.float64)


class Dual(MatchingRouter[Pricing]):
    #: The column that holds each item's type.
    column: str = Field(default="type", min_length=1)
    #: The share of the wanted responses that explores.
    epsilon: float = Field(default=0.1, gt=0, le=1)
    #: Each worker, however late, tries all types for this many responses.
    trial: int = Field(default=20, ge=0)
    #: How many times over the crowd could do the work. Above 1, the least suited are turned away.
    supply: float = Field(default=1, ge=1, le=100)

    @property
    def columns(self) -> Sequence[str]:
        return [self.column]

    def recall(self, stored: JsonValue) -> Pricing | None:
        return Pricing.recall(stored)

    def survey(self, review: Review, sheets: Sequence[Sheet]) -> Pricing:
        names = [self._type_names(sheet) for sheet in sheets]
        commonest = Counter(name for each in names for name in each).most_common(_MOST_TYPES)
        types = sorted(name for name, _ in commonest)
        type_of = np.zeros(max((each.questions.max() + 1 for each in sheets), default=0), np.int64)
        tasks = np.zeros(len(types) + 1)
        for sheet, each in zip(sheets, names, strict=True):
            type_of[sheet.questions] = _numbered(each, types)
            np.add.at(tasks, type_of[sheet.questions], still_wanted(sheet))

        progress = review.progress
        wanted = tasks.sum()
        if progress.responses_left is not None:
            wanted = min(wanted, progress.responses_left + progress.pending)
        explore_until = self.epsilon * (progress.responses + wanted)
        skill = _skill_by_type(Marks.by_model(sheets), type_of, len(review.workers), len(tasks))
        arrivals = self._sample_arrivals(review, sheets)
        margins = skill - self.prices(skill, arrivals, tasks)
        return Pricing(
            merit=margins[:, tasks > 0].max(axis=1, initial=-1),
            types=types,
            margins=margins,
            explore_until=explore_until,
        )

    def prices(self, skill: FloatArray, arrivals: IntArray, tasks: FloatArray) -> FloatArray:
        prices, is_open = np.zeros(len(tasks)), tasks > 0
        if len(arrivals) and is_open.any():
            workers, counts = np.unique(arrivals, return_counts=True)
            prices[is_open] = solve_prices(
                skill[workers][:, is_open],
                self.supply * counts / counts.sum(),
                tasks[is_open] / tasks.sum(),
            )
        return prices

    def widen(self, visitor: Visitor, found: Pricing, notes: Notes) -> Sequence[int]:
        return [*notes.started, *random_sample(visitor, notes)]

    def rank(self, asks: OpenAsks, visitor: Visitor, found: Pricing, notes: Notes) -> IntArray:
        type_by_number: dict[int, int] = {}
        for sheet in asks.read_sheets():
            numbered = _numbered(self._type_names(sheet), found.types)
            type_by_number.update(zip(sheet.questions.tolist(), numbered, strict=True))
        types = np.array([type_by_number.get(it, -1) for it in asks.questions.tolist()], np.int64)
        if notes.responses < found.explore_until or visitor.responses < self.trial:
            return on_trial(_each_in_turn(2 * types + is_touched(asks)), asks, visitor)
        margins = found.margins.reshape(len(found.merit), -1)[found.row_of(visitor), types]
        if self.supply > 1 and margins.max() < _LEAST_MARGIN:
            return np.empty(0, np.int64)
        return np.argsort(-margins, kind="stable")

    def _type_names(self, sheet: Sheet) -> list[str]:
        return [cells.get(self.column, "").strip() for cells in sheet.evidence.cells]

    def _sample_arrivals(self, review: Review, sheets: Sequence[Sheet]) -> IntArray:
        """Worker numbers, each about as often as that worker comes."""
        parts = [sheet.evidence.workers for sheet in sheets]
        if self.supply > 1:
            # Later responses leave out those who were turned away, which would ratchet prices up.
            fair = self.epsilon * max(review.progress.responses, review.progress.questions)
            parts = [part[: int(fair) + 1] for part in parts]
        workers = np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
        # Even steps through the sorted responses keep each worker's share better than a draw.
        return workers[:: len(workers) // _MOST_ARRIVALS + 1]


def _numbered(names: Sequence[str], types: Sequence[str]) -> list[int]:
    numbers = {name: number for number, name in enumerate(types)}
    return [numbers.get(name, len(types)) for name in names]


def _skill_by_type(marks: Marks, type_of: IntArray, workers: int, types: int) -> FloatArray:
    cells, size = marks.workers * types + type_of[marks.questions], (workers + 1) * types
    sums = np.bincount(cells, marks.values, size).reshape(-1, types)
    counts = np.bincount(cells, minlength=size).reshape(-1, types)
    overall = marks.means(workers)[:, None]
    ease = (sums - counts * overall).sum(axis=0) / (counts.sum(axis=0) + _IMAGINED_MARKS)
    skill: FloatArray = (sums + _IMAGINED_MARKS * (overall + ease)) / (counts + _IMAGINED_MARKS)
    return skill.clip(0, 1)


def _each_in_turn(groups: IntArray) -> IntArray:
    """The first row of every group, then the second of each, and so on."""
    turns = np.zeros(len(groups), np.int64)
    for each in np.unique(groups):
        turns[groups == each] = np.arange(np.count_nonzero(groups == each))
    return np.argsort(turns, kind="stable")
