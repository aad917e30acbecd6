"""Tick all the options that apply. A response lists them in the options' order."""

from collections.abc import Sequence
from typing import Self, cast

from pydantic import JsonValue, model_validator

from crowdpilot.sdk import (
    NONE_OF_THESE,
    SEPARATOR,
    Cells,
    Form,
    InvalidResponseError,
    QuestionKind,
    fold_label,
)
from crowdpilot_plugins.questions.choice import FixedOptions, Option, as_options, pick


class MultiLabel(QuestionKind):
    default_aggregator = "label-auto"
    plain_aggregator = "label-majority"
    scale = "sets"
    is_categorical = False
    empty_is_response = True
    error_name = "share of options wrong"

    options: FixedOptions
    #: The label of the last box, which says that no option applies.
    none: Option = "None of these"

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        for option in self.options:
            if SEPARATOR in option:
                raise ValueError(f"{SEPARATOR!r} joins ticked options, so reword {option!r}")
            if fold_label(option) in (fold_label(self.none), NONE_OF_THESE):
                raise ValueError(f"the last box already stands for {option!r}; remove that option")
        return self

    @classmethod
    def options_for(cls, labels: Sequence[str]) -> dict[str, JsonValue]:
        parts = sorted({part.strip() for label in labels for part in label.split(SEPARATOR)})
        spellings = {fold_label(part): part for part in parts}
        for nothing in ("", NONE_OF_THESE, fold_label(cls.model_fields["none"].default)):
            spellings.pop(nothing, None)
        return {"options": as_options(list(spellings.values()))}

    def form(self, cells: Cells) -> Form:
        return Form("checkboxes", self.prompt, self.options, aside=self.none)

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        parts = submitted if isinstance(submitted, list) else str(submitted).split(SEPARATOR)
        boxes = (*self.options, self.none, NONE_OF_THESE)
        ticked = sorted({pick(part, boxes) for part in parts if str(part).strip()})
        chosen: list[JsonValue] = [boxes[at] for at in ticked if at < len(self.options)]
        if 0 < len(chosen) < len(ticked):
            raise InvalidResponseError(f"Tick either {self.none!r} or some options, not both.")
        return chosen

    def error(self, answer: JsonValue, truth: JsonValue) -> float:
        wrong = set(cast(list[str], answer)) ^ set(cast(list[str], truth))
        return len(wrong) / len(self.options)
