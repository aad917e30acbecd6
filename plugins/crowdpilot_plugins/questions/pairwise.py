"""Say which of two things is better. A response is "left", "right" or "tie"."""

from collections.abc import Sequence
from typing import Self

from pydantic import JsonValue, model_validator

from crowdpilot.sdk import Cells, Form, InvalidResponseError, QuestionKind, fold_label
from crowdpilot_plugins.questions.choice import Option

OUTCOMES = ("left", "right", "tie")


class Pairwise(QuestionKind):
    default_aggregator = "bradley-terry"

    #: The two shown columns that hold the things to compare.
    sides: tuple[str, str] = ("left", "right")
    ties: bool = True
    left_label: Option = "Left"
    right_label: Option = "Right"
    tie_label: Option = "About the same"

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if self.sides[0] == self.sides[1]:
            raise ValueError("'sides' must name two different columns")
        if self.show[-2:] != self.sides:
            raise ValueError(
                "workers see the last two columns side by side, so end 'show' with "
                f"{self.sides[0]!r} and {self.sides[1]!r}"
            )
        meanings = dict(zip(OUTCOMES, OUTCOMES, strict=True))
        for outcome, label in self._buttons.items():
            if (other := meanings.setdefault(fold_label(label), outcome)) != outcome:
                raise ValueError(f"{label!r} already means {other!r}; change '{outcome}_label'")
        return self

    @classmethod
    def options_for(cls, labels: Sequence[str]) -> dict[str, JsonValue]:
        return {"show": list(cls.model_fields["sides"].default)}

    @property
    def classes(self) -> tuple[str, ...]:
        return OUTCOMES if self.ties else OUTCOMES[:2]

    def form(self, cells: Cells) -> Form:
        return Form("choice", self.prompt, tuple(self._buttons.values()))

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        text = str(submitted)
        folded = fold_label(text)
        for outcome, label in self._buttons.items():
            if folded in (outcome, fold_label(label)):
                return outcome
        # crowd-kit names the winner by its own text.
        sides = [fold_label(cells.get(column, "")) for column in self.sides]
        if folded and sides.count(folded) == 1:
            return OUTCOMES[sides.index(folded)]
        raise InvalidResponseError(
            f"{text!r:.80} is not {', '.join(self.classes)} or the text of just one side."
        )

    @property
    def _buttons(self) -> dict[str, str]:
        labels = self.left_label, self.right_label, self.tie_label
        return dict(zip(self.classes, labels, strict=False))
