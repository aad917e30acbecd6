"""What Deluge and Cascade have in common: the options of their yes or no question."""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from crowdpilot.sdk import Review, Setting, Table, Workflow
from crowdpilot_plugins.workflows.wording import Wording, subject_of

FIT, YES, NO = "fit", "yes", "no"
#: The co-occurrence model's size is the square of the number of labels.
MOST_LEADS = 200


class Labeller(Workflow):
    #: The column, laid over an item's own, that shows the label.
    column: ClassVar[str]

    model: Literal["co-occurrence", "independent"] = "co-occurrence"
    #: The labels of one item to ask about at once. By default, as few as keep pages full.
    batch: int | None = Field(default=None, ge=1, le=1000)
    max_votes: int = Field(default=9, ge=1, le=100)
    #: In place of the model: this many votes on every pair, of which `least_yes` must be yes.
    votes: int | None = Field(default=None, ge=1, le=100)
    least_yes: int | None = Field(default=None, ge=1)
    fit: Wording = Wording()

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if self.least_yes and self.least_yes > (self.votes or 0):
            raise ValueError("'least_yes' needs 'votes', of at least as many")
        unused = {"model", "batch", "max_votes", "confidence"} & self.model_fields_set
        if self.votes and unused:
            raise ValueError(f"'votes' treats every pair alike, so remove it or {min(unused)!r}")
        return self

    def objection(self, setting: Setting) -> str | None:
        if any(self.column in it.columns for it in setting.kinds.values()):
            return f"it shows a column of its own called {self.column!r}, so rename yours"
        return super().objection(setting)

    def fit_table(self, question: Table, prompt: str) -> Table:
        subject = subject_of(question)
        shown = subject["show"]
        return {
            **subject,
            "kind": "choice",
            "prompt": prompt,
            "show": [*(shown if isinstance(shown, list) else [shown]), self.column],
            "options": [YES, NO],
            # Its answers go unused, so the cheapest will do.
            "aggregator": "majority",
        }


def affordable(review: Review, responses: Mapping[str, int]) -> float:
    """How many times over the limits allow these responses, given by template."""
    room, cents = review.progress.room, review.progress.cents_left
    price = sum(review.prices[name] * count for name, count in responses.items())
    return min(
        math.inf if room is None else room / sum(responses.values()),
        math.inf if cents is None else cents / price,
    )
