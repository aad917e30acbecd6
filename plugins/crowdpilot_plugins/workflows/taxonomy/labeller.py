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
    left, cents = review.progress.responses_left, review.progress.cents_left
    by_cap = math.inf if left is None else left / sum(responses.values())
    if cents is None:
        return by_cap
    by_budget = cents / sum(review.prices[name] * count for name, count in responses.items())
    # `responses_left` is at the price of the file's question, unless the cap makes it fewer.
    is_capped = left is not None and (left + review.page_size) * review.price_cents < cents
    return min(by_budget, by_cap) if is_capped else by_budget
