from typing import Self

import numpy as np
from pydantic import Field, model_validator

from crowdpilot.sdk import Controller, IntArray, Review, Ruling, Sheet, Verdicts
from crowdpilot_plugins.controllers.fixed import spread_thin


class JOfK(Controller):
    """Asks at once for as many votes as the leading answer still lacks."""

    j: int = Field(default=2, ge=1)
    k: int = Field(default=3, ge=1, le=1000)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.j > self.k:
            raise ValueError("j must not be more than k")
        return self

    def decide(self, review: Review) -> Ruling:
        return Ruling(
            verdicts=[self._judge(sheet, review) for sheet in review.sheets],
            closing_note=f"Every question has {self.j} votes that agree, or all it can get.",
        )

    def shortfall(self, sheet: Sheet) -> tuple[IntArray, IntArray]:
        """The votes that each leader lacks, and as many of them as `k` allows."""
        lacking = self.j - sheet.evidence.vote_counts.max(axis=1, initial=0)
        return lacking, np.maximum(np.minimum(lacking, self.k - sheet.responses), 0)

    def _judge(self, sheet: Sheet, review: Review) -> Verdicts:
        lacking, asks = self.shortfall(sheet)
        reasons = (
            f"{self.j} votes agree",
            f"it has had {self.k} votes",
            f"no answer has {self.j} votes yet",
        )
        cases = np.select([lacking <= 0, asks == 0], [0, 1], default=2)
        return Verdicts(
            questions=sheet.questions,
            asks=spread_thin(asks, sheet, review, self.j),
            values=1 / (1 + sheet.responses),
            reasons=[reasons[case] for case in cases.tolist()],
        )
