"""Pick a point on an ordered scale."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, JsonValue

from crowdpilot.sdk import Cells, Form, InputError, QuestionKind
from crowdpilot_plugins.questions.choice import FixedOptions, as_options, pick

#: Enough for 0 to 100. Anything finer is a number.
MAX_POINTS = 101

_NUMERAL = re.compile(r"[+-]?(\d{1,15}\.?\d*|\.\d+)")


class Rating(QuestionKind):
    default_aggregator = "ordinal"
    scale = "ordinal"
    error_name = "steps off"

    #: From one end of the scale to the other.
    options: Annotated[FixedOptions, Field(max_length=MAX_POINTS)] = ("1", "2", "3", "4", "5")

    @classmethod
    def options_for(cls, labels: Sequence[str]) -> dict[str, JsonValue]:
        if len(labels) > MAX_POINTS:
            raise InputError(
                f"{len(labels):,} different ratings, over the limit of {MAX_POINTS}. "
                "If they are numbers, say so with --kind."
            )
        if len(labels) < 2 and set(labels) <= set(usual := cls.model_fields["options"].default):
            return {"options": list(usual)}
        words = [label for label in labels if not _NUMERAL.fullmatch(label)]
        if words and len(labels) > 2:
            raise InputError(
                f"{words[0]!r:.80} is not a number, so the order of the scale is unknown. List "
                """it from end to end, as in --option 'options=["poor", "fair", "good"]'."""
            )
        if words or len(labels) < 2:
            return {"options": as_options(labels)}
        points = {float(label): label for label in labels}
        low, high = int(min(points)), int(max(points))
        if all(point.is_integer() for point in points) and high - low <= 10:
            # A point that nobody chose is still a step of a short scale.
            points = {float(point): str(point) for point in range(low, high + 1)} | points
        return {"options": [points[point] for point in sorted(points)]}

    @property
    def classes(self) -> tuple[str, ...]:
        return self.options

    def form(self, cells: Cells) -> Form:
        return Form("choice", self.prompt, self.options)

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        return self.options[pick(submitted, self.options)]

    def error(self, answer: JsonValue, truth: JsonValue) -> float:
        return abs(pick(answer, self.options) - pick(truth, self.options))
