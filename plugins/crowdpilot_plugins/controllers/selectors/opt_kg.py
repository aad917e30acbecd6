"""The optimistic knowledge gradient (Chen, Lin and Zhou, 2013).

An item's rate of first-option votes has a Beta posterior. The item to ask about is the one whose
answer would gain the most certainty from the better of the two possible votes. The plain gradient
takes the mean of the two, which is zero for any item with a lead, and so stalls.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field, JsonValue

from crowdpilot.sdk import (
    Assignment,
    Duration,
    FloatArray,
    OpenAsks,
    Review,
    Router,
    Ruling,
    Setting,
    Visitor,
)
from crowdpilot_plugins.controllers.appraised import AppraisingController
from crowdpilot_plugins.controllers.selecting import lacks_options, top_two
from crowdpilot_plugins.controllers.selectors.soft_labels import (
    NEWCOMER,
    fit_reliability,
    item_posteriors,
    optimistic_gain,
)
from crowdpilot_plugins.routers.memos import Memo, as_table, pack, unpack
from crowdpilot_plugins.routers.patience import Wait

#: A worker is judged only after this many responses.
_TRIAL_RESPONSES = 20


class Notes(Memo):
    reliabilities: dict[str, str] = Field(default_factory=dict)
    responses: int = 0


def _reliabilities(review: Review, stored: object) -> dict[str, str]:
    """By template, packed. The last of each is the newcomer's."""
    if not review.is_whole:
        return as_table(stored)
    return {sheet.template: pack(fit_reliability(sheet.evidence)) for sheet in review.sheets}


def _unpacked(reliabilities: Mapping[str, str], template: str) -> FloatArray:
    packed = reliabilities.get(template)
    return unpack(packed) if packed else np.array([NEWCOMER])


class PairRouter(Router):
    """Gives visitors the items they would settle most, unless a better worker is worth a wait."""

    shortlist: ClassVar[int] = 60

    selectivity: float
    patience_seconds: float

    def study(self, review: Review, notes: JsonValue) -> JsonValue:
        known = _reliabilities(review, (Notes.recall(notes) or Notes()).reliabilities)
        return Notes(reliabilities=known, responses=review.progress.responses).stored()

    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        notes, wait = Notes.recall(asks.notes) or Notes(), Wait.recall(asks.state) or Wait()
        sheets, pages, taken = asks.read_sheets(), {}, set[int]()
        for visitor in visitors:
            bar = self.selectivity if visitor.responses >= _TRIAL_RESPONSES else 0.0
            ranked: list[tuple[bool, bool, float, int]] = []
            for sheet in sheets:
                crowd = _unpacked(notes.reliabilities, sheet.template)
                a, b = item_posteriors(sheet.evidence, crowd)
                own = optimistic_gain(a, b, crowd[min(visitor.number, len(crowd) - 1)])
                rival = optimistic_gain(a, b, float(np.median(crowd)))
                columns = own < bar * rival, sheet.responses > 0, -own, sheet.questions
                ranked += zip(*(each.tolist() for each in columns), strict=True)
            free = [each for each in sorted(ranked) if each[-1] not in taken]
            suited = [each for each in free if not each[0]]
            wait = wait.after_visit(bool(suited), notes.responses, asks.now)
            is_stalled = wait.seconds(asks.now) >= self.patience_seconds
            page = [number for *_, number in (free if is_stalled else suited)][: visitor.room]
            pages[visitor.worker] = sorted(page)
            taken.update(page)
        return Assignment(pages=pages, state=wait.stored())


class OptimisticKg(AppraisingController):
    #: Whether to learn how reliable each worker is, and on a hosted market to choose among them.
    reliability: bool = False
    #: A visitor must promise this share of what the median worker would gain.
    selectivity: float = Field(default=0.8, ge=0, le=1)
    #: Once it has turned every visitor away for this long, anybody is served.
    patience: Duration = 900

    def objection(self, setting: Setting) -> str | None:
        if objection := lacks_options(setting):
            return objection
        if self.reliability and (objection := lacks_options(setting, just_two=True)):
            return f"with 'reliability' {objection}"
        return super().objection(setting)

    def router(self) -> Router | None:
        if not self.reliability:
            return None
        return PairRouter(selectivity=self.selectivity, patience_seconds=self.patience)

    def decide(self, review: Review) -> Ruling:
        if not self.reliability:
            ballots = (top_two(sheet.evidence.vote_counts) for sheet in review.sheets)
            shapes = (np.array(ballot, np.float64) + 1 for ballot in ballots)
            return self.weigh(review, [optimistic_gain(a, b) for a, b in shapes], {})
        known = _reliabilities(review, as_table(review.state).get("reliability"))
        values = []
        for sheet in review.sheets:
            crowd = _unpacked(known, sheet.template)
            a, b = item_posteriors(sheet.evidence, crowd)
            values.append(optimistic_gain(a, b, float(crowd.mean())))
        return self.weigh(review, values, {"reliability": known})
