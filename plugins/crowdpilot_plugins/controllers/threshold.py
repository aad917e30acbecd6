import numpy as np
from pydantic import Field

from crowdpilot.sdk import Controller, Review, Ruling, Sheet, Verdicts


class Threshold(Controller):
    """Asks about the least confident questions first."""

    #: By default the goal's accuracy, or 0.95.
    confidence: float | None = Field(default=None, gt=0, lt=1)
    max_votes: int = Field(default=15, ge=1)

    def decide(self, review: Review) -> Ruling:
        bar = self.confidence or review.goal.accuracy or 0.95
        return Ruling(
            verdicts=[self._judge(sheet, bar) for sheet in review.sheets],
            closing_note=f"Every answer is {bar:.1%} sure, or has all the votes it can get.",
        )

    def _judge(self, sheet: Sheet, bar: float) -> Verdicts:
        confidence = np.where(sheet.responses > 0, sheet.beliefs.confidence, 0.0)
        reasons = (
            f"its confidence has reached {bar:.1%}",
            f"it has had {self.max_votes} votes",
            f"its confidence is under {bar:.1%}",
        )
        cases = np.select([confidence >= bar, sheet.responses >= self.max_votes], [0, 1], default=2)
        return Verdicts(
            questions=sheet.questions,
            asks=(cases == 2).astype(np.int64),
            values=1 - confidence,
            reasons=[reasons[case] for case in cases.tolist()],
        )
