"""Routers that learn about the workers in the tick, and rank the asks for each visitor.

The most valuable asks are often all alike, so a method may add other questions to a shortlist.
Nominees take the place of the best asks, and may be too few to fill a page. So they join some of
the best, which a recent visit saw open. When those run low, a visit looks at the best afresh.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import Assignment, BoolArray, IntArray, OpenAsks, Review, Sheet, Visitor
from crowdpilot_plugins.routers.memos import Memo, Packed
from crowdpilot_plugins.routers.patience import PatientRouter, Wait

_MOST_BEST, _LEAST_BEST = 120, 20
_MOST_STARTED = 80
#: How many open asks a random sample should hit, and the most numbers to try for them.
_SAMPLE_HITS, _MOST_SAMPLED = 150, 1500
#: A survey reads the whole stage, so between refits it waits for this many more responses.
_SURVEY_GROWTH, _SURVEY_RESPONSES_PER_QUESTION = 0.1, 0.02
#: More votes than this add little to a check on a worker.
_VOTES_TO_CHECK = 3
_SHARE_TO_CHECK = 2 / 3


class Findings(Memo):
    #: By worker number and then for a newcomer, how much the method wants them.
    merit: Packed

    def row_of(self, visitor: Visitor) -> int:
        return min(visitor.number, len(self.merit) - 1)


Found = TypeVar("Found", bound=Findings)


class Survey(Memo):
    """What the last look at the whole stage showed."""

    responses: int
    #: Question numbers are under this, and about this share of them are open.
    end: int
    open_share: float
    findings: JsonValue


class Notes(Memo):
    router: str
    survey: Survey
    responses: int
    #: Whether the limits leave no more than one response for each question that has none.
    is_tight: bool
    #: Questions answered lately, on which one more response would check a worker.
    started: list[int]


class State(Memo):
    wait: Wait
    best: list[int]


class MatchingRouter(PatientRouter, Generic[Found]):
    shortlist: ClassVar[int] = _MOST_BEST + _MOST_STARTED + _SAMPLE_HITS

    @abstractmethod
    def survey(self, review: Review, sheets: Sequence[Sheet]) -> Found:
        """Learn from the whole stage."""

    @abstractmethod
    def recall(self, stored: JsonValue) -> Found | None: ...

    @abstractmethod
    def rank(self, asks: OpenAsks, visitor: Visitor, found: Found, notes: Notes) -> IntArray:
        """Rows of `asks` that the visitor may have, the most suitable first."""

    @abstractmethod
    def widen(self, visitor: Visitor, found: Found, notes: Notes) -> Sequence[int]:
        """Questions to consider for this visitor beside the most valuable."""

    def study(self, review: Review, notes: JsonValue) -> JsonValue:
        last, progress = self._notes(notes), review.progress
        survey = last.survey if last else None
        if survey is None or review.is_whole or _is_stale(survey, review):
            survey = self._survey_anew(review)
        left = progress.responses_left
        return Notes(
            router=type(self).__name__,
            survey=survey,
            responses=progress.responses,
            is_tight=(left is not None and 0 < progress.unanswered >= left - 2 * review.page_size),
            started=_started(review, last.started if last else []),
        ).stored()

    def nominate(
        self, visitor: Visitor, notes: JsonValue, state: JsonValue
    ) -> Sequence[int] | None:
        known, held = self._notes(notes), State.recall(state)
        if known is None or held is None or (found := self.recall(known.survey.findings)) is None:
            return None
        others = self._others(visitor, found, known, held)
        return [*held.best, *others] if others else None

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        notes = self._notes(asks.notes)
        found = self.recall(notes.survey.findings) if notes else None
        state = State.recall(asks.state) or State(wait=Wait(), best=[])
        is_free, pages, wait = np.ones(len(asks.questions), np.bool_), {}, state.wait
        for visitor in visitors:
            rows = np.flatnonzero(is_free)
            if notes and found:
                ranked = self.rank(asks, visitor, found, notes)
                ranked = ranked[is_free[ranked]]
                is_served = len(ranked) >= min(visitor.room, len(rows))
                wait = wait.after_visit(is_served, notes.responses, asks.now)
                if wait.seconds(asks.now) < self._seconds_to_hold_out(visitor, found):
                    # With nothing to spare, a second response leaves another question with none.
                    rows = _untouched_first(asks, ranked) if notes.is_tight else ranked
            is_free[rows[: visitor.room]] = False
            pages[visitor.worker] = sorted(asks.questions[rows[: visitor.room]].tolist())
        if not (notes and found):
            return Assignment(pages=pages)

        left = asks.questions[is_free].tolist()
        if any(self._others(each, found, notes, state) for each in visitors):
            best = sorted(set(state.best).intersection(left))
        else:
            # A shortlist that is not full holds every open ask, so there is nothing to add.
            best = left[:_MOST_BEST] if len(asks.questions) >= self.shortlist else []
        return Assignment(pages=pages, state=State(wait=wait, best=best).stored())

    def _notes(self, stored: JsonValue) -> Notes | None:
        notes = Notes.recall(stored)
        return notes if notes and notes.router == type(self).__name__ else None

    def _survey_anew(self, review: Review) -> Survey:
        sheets = review.sheets if review.is_whole else review.read_all()
        end = max((int(sheet.questions.max()) + 1 for sheet in sheets), default=0)
        asks = sum(np.count_nonzero(still_wanted(sheet) > sheet.pending) for sheet in sheets)
        found = self.survey(review, sheets)
        return Survey(
            responses=review.progress.responses,
            end=end,
            open_share=asks / max(end, 1),
            findings=found.stored(),
        )

    def _others(self, visitor: Visitor, found: Found, notes: Notes, state: State) -> Sequence[int]:
        if len(state.best) >= _LEAST_BEST and visitor.room <= _SAMPLE_HITS and not notes.is_tight:
            return self.widen(visitor, found, notes)
        return ()

    def _seconds_to_hold_out(self, visitor: Visitor, found: Found) -> float:
        """The next best are let in after half of the patience, and the worst after all of it."""
        share_better = float(np.mean(found.merit > found.merit[found.row_of(visitor)]))
        return self.patience * (1 + share_better) / 2


def still_wanted(sheet: Sheet) -> IntArray:
    """Study comes before the ruling is stored, so a new question shows no ask yet."""
    is_new = (sheet.responses == 0) & (sheet.room > 0)
    return np.where(is_new, sheet.asked.clip(min=1), sheet.asked)


def random_sample(visitor: Visitor, notes: Notes) -> list[int]:
    """Questions from all over the stage, drawn anew for each of a worker's pages."""
    survey = notes.survey
    size = min(round(_SAMPLE_HITS / max(survey.open_share, 1e-9)), _MOST_SAMPLED, survey.end)
    rng = np.random.default_rng([visitor.number, visitor.responses, notes.responses])
    return [int(number) for number in rng.choice(survey.end, size, replace=False)]


def is_touched(asks: OpenAsks) -> BoolArray:
    return asks.responses + asks.pending > 0


def on_trial(rows: IntArray, asks: OpenAsks, visitor: Visitor) -> IntArray:
    """Reorder `rows` for a worker whose responses need others beside them to be checked.

    Some of the page stays fresh for the next comers. Otherwise a few workers would share one
    whole page, and be compared only among themselves.
    """
    checks = rows[is_touched(asks)[rows]][: math.ceil(_SHARE_TO_CHECK * visitor.room)]
    return np.concatenate([checks, _untouched_first(asks, rows[~np.isin(rows, checks)])])


def _untouched_first(asks: OpenAsks, rows: IntArray) -> IntArray:
    touched = is_touched(asks)[rows]
    return np.concatenate([rows[~touched], rows[touched]])


def _is_stale(survey: Survey, review: Review) -> bool:
    due = max(
        _SURVEY_GROWTH * survey.responses,
        _SURVEY_RESPONSES_PER_QUESTION * review.progress.questions,
    )
    return review.progress.responses - survey.responses > due


def _started(review: Review, before: Sequence[int]) -> list[int]:
    started, reviewed = [], set()
    for sheet in review.sheets:
        could_check = (sheet.responses > 0) & (sheet.responses < _VOTES_TO_CHECK) & (sheet.room > 0)
        rows = sheet.evidence.rows[::-1]
        started += sheet.questions[rows[could_check[rows]][:_MOST_STARTED]].tolist()
        reviewed.update(np.intersect1d(sheet.questions, before).tolist())
    started += [number for number in before if number not in reviewed]
    return list(dict.fromkeys(started))[:_MOST_STARTED]
