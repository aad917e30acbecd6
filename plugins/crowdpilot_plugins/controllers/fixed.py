import numpy as np
from pydantic import Field

from crowdpilot.sdk import Controller, IntArray, Review, Ruling, Sheet, Verdicts


class Fixed(Controller):
    votes: int = Field(default=3, ge=1, le=1000)

    def decide(self, review: Review) -> Ruling:
        return Ruling(
            verdicts=[self._judge(sheet, review) for sheet in review.sheets],
            closing_note=f"Every question has its {self.votes} vote(s), or all it can get.",
        )

    def _judge(self, sheet: Sheet, review: Review) -> Verdicts:
        asks = np.maximum(self.votes - sheet.responses, 0)
        reasons = f"it has its {self.votes} votes", f"it has fewer than {self.votes} votes"
        return Verdicts(
            questions=sheet.questions,
            asks=spread_thin(asks, sheet, review, self.votes),
            values=1 / (1 + sheet.responses),
            reasons=[reasons[short] for short in (asks > 0).tolist()],
        )


def spread_thin(asks: IntArray, sheet: Sheet, review: Review, votes: int) -> IntArray:
    """If `votes` each cannot be afforded, ask one at a time, so that every question gets some."""
    progress = review.progress
    needed = votes * progress.questions - progress.responses - progress.pending
    if progress.responses_left is None or progress.responses_left >= needed:
        return asks
    return np.minimum(asks, np.maximum(sheet.pending, 1))
