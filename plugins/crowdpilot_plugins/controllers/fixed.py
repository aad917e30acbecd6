import numpy as np
from pydantic import Field

from crowdpilot.sdk import Controller, Review, Ruling, Sheet, Verdicts


class Fixed(Controller):
    votes: int = Field(default=3, ge=1, le=1000)

    def decide(self, review: Review) -> Ruling:
        return Ruling(
            verdicts=[self._judge(sheet) for sheet in review.sheets],
            closing_note=f"Every question has as many of its {self.votes} votes as it can get.",
        )

    def _judge(self, sheet: Sheet) -> Verdicts:
        asks = np.maximum(self.votes - sheet.responses, 0)
        reasons = f"it has its {self.votes} votes", f"it has fewer than {self.votes} votes"
        return Verdicts(
            questions=sheet.questions,
            asks=asks,
            values=1 / (1 + sheet.responses),
            reasons=[reasons[short] for short in (asks > 0).tolist()],
        )
