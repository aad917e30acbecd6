"""The assignment of Karger, Oh and Shah (2011): a random regular graph, fixed in advance.

Every question is in the same number of slots, and every slot holds the same number of questions.
A visitor takes the next free slot and works through it. Such a graph is well mixed, which is what
lets message passing compare every worker with every other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field, JsonValue

from crowdpilot.sdk import Assignment, BoolArray, IntArray, OpenAsks, Review, Visitor
from crowdpilot_plugins.routers.marks import is_gold
from crowdpilot_plugins.routers.memos import Memo
from crowdpilot_plugins.routers.patience import PatientRouter, Wait
from crowdpilot_plugins.routers.regular_graph import NO_QUESTION, regular_graph

_MOST_LOAD = 200
#: A visitor is shown the free slots of this many questions, in case the first is no use to them.
_LOOKAHEAD = 100


class Layout(Memo):
    """A graph over the questions numbered from `first` and under `end`."""

    first: int
    end: int
    votes: int
    load: int
    seed: int

    def slots(self, numbers: Sequence[int] | slice) -> IntArray:
        rows = self.graph[numbers if isinstance(numbers, slice) else list(numbers)]
        return np.where(rows == NO_QUESTION, NO_QUESTION, rows + self.first)

    @property
    def graph(self) -> IntArray:
        return regular_graph(self.end - self.first, self.votes, self.load, self.seed)


class Notes(Memo):
    layout: Layout | None
    responses: int


class State(Memo):
    seed: int
    taken: int
    #: By worker id, the slots that are not yet handed out in full.
    held: dict[str, int]
    wait: Wait


@dataclass
class Seating:
    """Who has which slot of a graph."""

    layout: Layout
    taken: int
    held: dict[str, int]

    def on_offer(self, worker: str) -> list[int]:
        """The worker's own slot, then the next free ones."""
        last = min(self.taken + -(-_LOOKAHEAD // self.layout.load), len(self.layout.graph))
        return [*([self.held[worker]] if worker in self.held else []), *range(self.taken, last)]

    def seat(self, visitor: Visitor, questions: IntArray, is_free: BoolArray) -> IntArray:
        """The rows of `questions` for this visitor's page."""
        offered = self.on_offer(visitor.worker)
        self.held.pop(visitor.worker, None)
        for number, slot in zip(offered, self.layout.slots(offered), strict=True):
            rows = np.flatnonzero(is_free & np.isin(questions, slot))
            if len(rows):
                self.taken = max(self.taken, number + 1)
                if len(rows) > visitor.room:
                    self.held[visitor.worker] = number
                return rows
        # What is left of slots that nobody can use is handed out at the end.
        self.taken = max([self.taken, *(number + 1 for number in offered)])
        return np.empty(0, np.int64)

    def is_reserved(self, questions: IntArray) -> BoolArray:
        return np.isin(questions, self.layout.slots(list(self.held.values())))


class Regular(PatientRouter):
    shortlist: ClassVar[int] = 2 * _MOST_LOAD + _LOOKAHEAD

    #: The paper's L: the slots that each question is in. The controller must ask for as many.
    votes: int = Field(default=3, ge=1, le=100)
    #: The paper's R: the questions in a slot. By default, one page.
    load: int | None = Field(default=None, ge=1, le=_MOST_LOAD)

    def study(self, review: Review, notes: JsonValue) -> JsonValue:
        last = Notes.recall(notes)
        layout = last.layout if last else None
        if review.is_whole:
            load = self.load or min(review.page_size, _MOST_LOAD)
            is_current = layout and (layout.votes, layout.load) == (self.votes, load)
            if not (layout and is_current and _is_followed(layout, review)):
                # A controller that has left one graph would leave the next.
                is_fresh_start = last is None or (layout is not None and _is_done(layout, review))
                has_changed = layout is not None and not is_current
                layout = self._lay_out(review, load) if is_fresh_start or has_changed else None
        return Notes(layout=layout, responses=review.progress.responses).stored()

    def nominate(
        self, visitor: Visitor, notes: JsonValue, state: JsonValue
    ) -> Sequence[int] | None:
        seating = _seating(Notes.recall(notes), State.recall(state))
        if seating is None:
            return None
        slots = seating.layout.slots(seating.on_offer(visitor.worker))
        return list(slots[slots != NO_QUESTION].tolist())

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        notes, state = Notes.recall(asks.notes), State.recall(asks.state)
        seating, wait = _seating(notes, state), state.wait if state else Wait()
        # Ties are many, and breaking them at random keeps what is off the graph mixed too.
        by_value = np.lexsort((asks.rng.random(len(asks.values)), -asks.values))
        questions, is_free = asks.questions[by_value], np.ones(len(by_value), np.bool_)
        pages = {}
        for visitor in visitors:
            rows = np.flatnonzero(is_free)
            if notes and seating:
                if not len(rows := seating.seat(visitor, questions, is_free)):
                    rows = np.flatnonzero(is_free & ~seating.is_reserved(questions))
                wait = wait.after_visit(len(rows) > 0, notes.responses, asks.now)
                if not len(rows) and wait.seconds(asks.now) >= self.patience:
                    seating.held.clear()
                    rows = np.flatnonzero(is_free)
            is_free[rows[: visitor.room]] = False
            pages[visitor.worker] = sorted(questions[rows[: visitor.room]].tolist())
        if seating is None:
            return Assignment(pages=pages)
        state = State(seed=seating.layout.seed, taken=seating.taken, held=seating.held, wait=wait)
        return Assignment(pages=pages, state=state.stored())

    def _lay_out(self, review: Review, load: int) -> Layout | None:
        """Over the questions that come after the last one that anybody has worked on."""
        first = end = 0
        for sheet in review.sheets:
            is_touched = (sheet.responses + sheet.pending > 0) & ~is_gold(sheet)
            first = max(first, int(sheet.questions[is_touched].max(initial=-1)) + 1)
            end = max(end, int(sheet.questions.max()) + 1)
        if first == end:
            return None
        seed = int(review.rng.integers(2**31))
        return Layout(first=first, end=end, votes=self.votes, load=load, seed=seed)


def _seating(notes: Notes | None, state: State | None) -> Seating | None:
    if notes is None or notes.layout is None:
        return None
    if state is None or state.seed != notes.layout.seed:
        return Seating(notes.layout, 0, {})
    return Seating(notes.layout, state.taken, dict(state.held))


def _tallies(layout: Layout, review: Review) -> tuple[IntArray, IntArray]:
    """The responses that the graph's questions have, and those that are still asked for."""
    responses, asked = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for sheet in review.sheets:
        own = (sheet.questions >= layout.first) & (sheet.questions < layout.end) & ~is_gold(sheet)
        responses.append(sheet.responses[own])
        asked.append(sheet.asked[own])
    return np.concatenate(responses), np.concatenate(asked)


def _is_done(layout: Layout, review: Review) -> bool:
    return not _tallies(layout, review)[1].any()


def _is_followed(layout: Layout, review: Review) -> bool:
    """Whether the controller is still asking for the votes that the graph provides."""
    responses, asked = _tallies(layout, review)
    return bool(asked.any() and np.mean(responses + asked >= layout.votes) > 0.5)
