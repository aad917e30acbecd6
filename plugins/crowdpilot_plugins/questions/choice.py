from functools import cached_property
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue, StringConstraints, field_validator

from crowdpilot.sdk import Cells, Form, InvalidResponseError, QuestionKind, fold_label, suggest

MAX_OPTIONS = 1000

# Ratings get typed as options = [1, 2, 3].
Option = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]


class Choice(QuestionKind):
    default_aggregator = "weighted-vote"

    options: tuple[Option, ...] = Field(min_length=2, max_length=MAX_OPTIONS)

    @field_validator("options")
    @classmethod
    def _are_distinct(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        if len({fold_label(option) for option in options}) < len(options):
            raise ValueError("two options are the same; remove one")
        return options

    @property
    def classes(self) -> tuple[str, ...]:
        return self.options

    def form(self, cells: Cells) -> Form:
        return self._form

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        if (text := str(submitted)) in self.options:
            return text
        try:
            return self._by_folded_text[fold_label(text)]
        except KeyError:
            raise InvalidResponseError(
                f"{text!r:.80} is not one of the options. {suggest(text, self.options)}"
            ) from None

    @cached_property
    def _form(self) -> Form:
        return Form("choice", self.prompt, self.options)

    @cached_property
    def _by_folded_text(self) -> dict[str, str]:
        return {fold_label(option): option for option in self.options}
