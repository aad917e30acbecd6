"""Estimate a quantity, or read one off."""

import re
import unicodedata
from typing import Annotated, Self, cast

from pydantic import Field, JsonValue, StringConstraints, model_validator

from crowdpilot.sdk import Cells, Form, InvalidResponseError, QuestionKind

#: Beyond this, floats skip whole numbers.
LARGEST = 1e15

_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
#: Thousands set apart, before a decimal point (with Indian grouping too) or a decimal comma.
_BEFORE_POINT = re.compile(r"[1-9]\d{0,2}((,\d{2,3})*,\d{3}|([ ']\d{3})+)(\.\d*)?")
_BEFORE_COMMA = re.compile(r"(\d*|[1-9]\d{0,2}([ '.]\d{3})+),\d+|[1-9]\d{0,2}(\.\d{3}){2,}")
_DRESSED = re.compile(r"([+-]?)[$€£¥₹]? ?([+-]?)(.*?) ?[$€£¥₹%]?")
_LONGEST = 100

Bound = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Percentage = Annotated[str, StringConstraints(pattern=r"^\d{1,2}(\.\d+)?%$")]


def read_number(typed: str) -> float:
    text = " ".join(unicodedata.normalize("NFKD", typed).lower().split())
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # Normalising would turn a raised or fractional digit into an ordinary one.
    is_simple = len(text) <= _LONGEST and all(it.isdecimal() for it in typed if it.isnumeric())
    if is_simple and (found := _DRESSED.fullmatch(text)) and not (found[1] and found[2]):
        sign, digits = found[1] + found[2], found[3]
        if _AMBIGUOUS.fullmatch(digits):
            whole, decimal = (sign + digits.replace(",", mark) for mark in ("", "."))
            raise InvalidResponseError(
                f"{text!r} could mean {whole} or {decimal}. Type it without the comma."
            )
        if _BEFORE_POINT.fullmatch(digits):
            digits = re.sub("[ ',]", "", digits)
        elif _BEFORE_COMMA.fullmatch(digits):
            digits = re.sub("[ '.]", "", digits).replace(",", ".")
        if _PLAIN.fullmatch(digits):
            return float(sign + digits)
    raise InvalidResponseError(f"{typed!r:.80} is not a number. Type one such as 1250 or 3.5.")


def as_number(value: float) -> JsonValue:
    """Whole numbers as integers, so that 3 and 3.0 are one response."""
    return int(value) if value.is_integer() else value


class Number(QuestionKind):
    default_aggregator = "weighted-mean"
    plain_aggregator = "mean"
    scale = "interval"
    is_categorical = False
    error_name = "absolute error"

    minimum: Bound | None = None
    maximum: Bound | None = None
    #: How far from the truth a right answer may be: a distance, or a share of the truth as "5%".
    #: Unless set, a twentieth of the range if that has both ends, and otherwise "10%".
    tolerance: Annotated[float, Field(ge=0)] | Percentage | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError("'minimum' must be less than 'maximum'")
        return self

    @property
    def slack(self) -> tuple[float, float]:
        """The tolerance as a distance and a share of the truth, of which one is zero."""
        if isinstance(self.tolerance, str):
            return 0.0, float(self.tolerance.removesuffix("%")) / 100
        if self.tolerance is not None:
            return self.tolerance, 0.0
        if self.minimum is None or self.maximum is None:
            return 0.0, 0.1
        return (self.maximum - self.minimum) / 20, 0.0

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -LARGEST if self.minimum is None else self.minimum,
            LARGEST if self.maximum is None else self.maximum,
        )

    def form(self, cells: Cells) -> Form:
        return Form("number", self.prompt, low=self.minimum, high=self.maximum)

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        value, (low, high) = read_number(str(submitted)), self.bounds
        if value < low:
            raise InvalidResponseError(f"{submitted!s:.80} is too low: the least is {low:.15g}.")
        if value > high:
            raise InvalidResponseError(f"{submitted!s:.80} is too high: the most is {high:.15g}.")
        return as_number(value)

    def is_right(self, answer: JsonValue, truth: JsonValue) -> bool:
        distance, share = self.slack
        # The last term forgives rounding, as when 1.1 - 1 exceeds 0.1.
        return self.error(answer, truth) <= distance + (share + 1e-15) * abs(cast(float, truth))

    def error(self, answer: JsonValue, truth: JsonValue) -> float:
        return abs(cast(float, answer) - cast(float, truth))
