"""Pick one option, and say what percentage of other people will pick each (Prelec 2004).

A response is `{"answer": option, "forecast": percentages}`, with a percentage for every option.
An answer is only the option.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field, JsonValue, field_validator

from crowdpilot.sdk import SEPARATOR, Cells, Form, InputError, InvalidResponseError
from crowdpilot_plugins.questions.choice import Choice

#: How far a forecast's sum may be from the whole, as a share of it.
_SUM_TOLERANCE = 0.15


class Forecast(Choice):
    default_aggregator = "surprisingly-popular"
    # It was devised for opinions: its scores reward candour where there is no truth to check.
    plain_aggregator = "truth-serum"
    is_categorical = False

    forecast_prompt: str = Field(
        default="What percentage of other people will pick each option?", min_length=1
    )

    @field_validator("options")
    @classmethod
    def _can_be_joined(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        for option in options:
            if SEPARATOR in option:
                raise ValueError(f"{option!r} contains {SEPARATOR!r}; reword it")
        return options

    @classmethod
    def options_for(cls, labels: Sequence[str]) -> dict[str, JsonValue]:
        raise InputError(
            "a table does not say which percentage is for which option. List the options in "
            """that order, as in --option 'options=["yes", "no"]'."""
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return ()

    def form(self, cells: Cells) -> Form:
        return replace(super().form(cells), widget="forecast", aside=self.forecast_prompt)

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        offered = self._offered(cells).values()
        text = str(self.describe(submitted, cells))
        # From the right, since an option that is an item's cell may contain the separator.
        picked, *parts = text.rsplit(SEPARATOR, len(offered))
        if len(parts) != len(offered):
            raise InvalidResponseError(
                f"Pick an option, and give a percentage for each of the {len(offered)} options."
            )
        answer = super().parse(picked, cells)
        given = dict(zip(offered, _percentages(parts), strict=True))
        return {"answer": answer, "forecast": [given.get(it, 0.0) for it in self.options]}

    def parse_answer(self, given: JsonValue, cells: Cells) -> JsonValue:
        try:
            return super().parse(self.answer_in(given), cells)
        except InvalidResponseError:
            if SEPARATOR not in str(given):
                raise
            return self.answer_in(self.parse(given, cells))

    def answer_in(self, response: JsonValue) -> JsonValue:
        return response.get("answer") if isinstance(response, dict) else response

    def describe(self, value: JsonValue, cells: Cells) -> JsonValue:
        answer = super().describe(self.answer_in(value), cells)
        forecast = value.get("forecast") if isinstance(value, dict) else None
        if not isinstance(forecast, list) or len(forecast) != len(self.options):
            return answer
        shown = (forecast[self.options.index(it)] for it in self._offered(cells).values())
        return SEPARATOR.join([str(answer), *(str(it).removesuffix(".0") for it in shown)])


def _percentages(parts: Sequence[str]) -> list[float]:
    """In tenths of a percent that add up to exactly 100, so that parsing again changes nothing."""
    numbers = list(map(_number, parts))
    total = sum(numbers)
    wholes = (100,) if any("%" in part for part in parts) else (100, 1)
    if not any(abs(total / whole - 1) <= _SUM_TOLERANCE for whole in wholes):
        raise InvalidResponseError(f"The percentages add up to {total:g}. Make them add up to 100.")
    exact = [1000 * number / total for number in numbers]
    tenths = list(map(math.floor, exact))
    by_remainder = sorted(range(len(exact)), key=lambda at: tenths[at] - exact[at])
    for at in by_remainder[: 1000 - sum(tenths)]:
        tenths[at] += 1
    return [each / 10 for each in tenths]


def _number(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 100:
        raise InvalidResponseError(f"{text!r:.80} is not a percentage from 0 to 100.")
    return number
