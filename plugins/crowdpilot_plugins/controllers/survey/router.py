"""The bandit survey's router: a visitor gets the questions that want their segment next.

Its notes are one letter for each question, which names that segment, so that a visit needs
neither the model nor the votes.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from crowdpilot.sdk import Assignment, IntArray, OpenAsks, Review, Router, Visitor
from crowdpilot_plugins.controllers.survey.segments import NONE, Survey
from crowdpilot_plugins.routers.memos import Memo
from crowdpilot_plugins.routers.patience import Wait

_FIRST_LETTER = ord("a")
_RESTING = ord("-")
#: How many questions a visitor's shortlist is drawn from: their segment's, and other segments'.
_OWN_NOMINEES = 200
_OTHER_NOMINEES = 50


class Notes(Memo):
    letters: str = ""
    responses: int = 0


class State(Memo):
    #: By segment name.
    waits: dict[str, Wait]


class SegmentRouter(Router):
    # Enough for every nominee. A visitor with none is given as many of the best asks.
    shortlist: ClassVar[int] = 2 * _OWN_NOMINEES
    shortlist_pages: ClassVar[int] = 4

    survey: Survey

    def study(self, review: Review, notes: JsonValue) -> JsonValue:
        known = _letters(None if review.is_whole else notes)
        size = max([len(known), *(int(sheet.questions.max()) + 1 for sheet in review.sheets)])
        letters = np.pad(known, (0, size - len(known)), constant_values=_RESTING)
        for sheet in review.sheets:
            wanted = self.survey.plan(sheet, review).wanted
            letters[sheet.questions] = np.where(wanted == NONE, _RESTING, _FIRST_LETTER + wanted)
        return Notes(
            letters=letters.tobytes().decode(), responses=review.progress.responses
        ).stored()

    def nominate(self, visitor: Visitor, notes: JsonValue, state: JsonValue) -> Sequence[int]:
        if (segment := self.survey.segment_of(visitor.worker)) == NONE:
            return []
        letters = _letters(notes)
        is_own = letters == _FIRST_LETTER + segment
        own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own & (letters != _RESTING))
        return [*_sample(own, _OWN_NOMINEES, visitor), *_sample(others, _OTHER_NOMINEES, visitor)]

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        notes, state = Notes.recall(asks.notes) or Notes(), State.recall(asks.state)
        known = state.waits if state else {}
        waits = {each.name: known.get(each.name, Wait()) for each in self.survey.segments}
        absent = [each.seconds(asks.now) >= self.survey.patience for each in waits.values()]
        wanted = _letters(asks.notes)[asks.questions].astype(np.int64) - _FIRST_LETTER
        is_free, pages = np.ones(len(wanted), bool), {}
        for visitor in visitors:
            if (segment := self.survey.segment_of(visitor.worker)) == NONE:
                continue
            own = np.flatnonzero(is_free & (wanted == segment))
            left = is_free & (wanted != segment) & np.isin(wanted, np.flatnonzero(absent))
            page = np.append(own, np.flatnonzero(left))[: visitor.room]
            is_free[page] = False
            pages[visitor.worker] = sorted(asks.questions[page].tolist())
            for number, (name, wait) in enumerate(waits.items()):
                is_served = number == segment and len(own) > 0
                waits[name] = wait.after_visit(is_served, notes.responses, asks.now)
        return Assignment(pages=pages, state=State(waits=waits).stored())


def _letters(notes: JsonValue) -> NDArray[np.uint8]:
    return np.frombuffer((Notes.recall(notes) or Notes()).letters.encode(), np.uint8)


def _sample(questions: IntArray, size: int, visitor: Visitor) -> list[int]:
    """It differs by visitor and visit, so that those they cannot answer do not always fill it."""
    size = max(size, 2 * visitor.room)
    if len(questions) > size:
        rng = np.random.default_rng([visitor.number, visitor.responses, len(questions)])
        questions = rng.choice(questions, size, replace=False)
    return list(questions.tolist())
