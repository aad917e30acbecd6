"""How a way to ask a question is declared."""

from typing import Annotated, Self

import numpy as np
from pydantic import ConfigDict, Field, JsonValue, model_validator

from crowdpilot.sdk import FloatArray, Plugin
from crowdpilot_plugins.controllers.ballot.controller import DIFFICULTIES
from crowdpilot_plugins.questions.choice import Option, Options

Shares = Annotated[
    tuple[Annotated[float, Field(ge=0)], ...],
    Field(min_length=len(DIFFICULTIES), max_length=len(DIFFICULTIES)),
]


class WayParameters(Plugin):
    """What is known of a way before any vote."""

    #: The crowd's g, where lower is better.
    error: float = Field(default=1, ge=0.05, le=20)
    #: How common the difficulties 0, 0.1, ..., 1 are, in any unit.
    difficulties: Shares = (1.0,) * len(DIFFICULTIES)

    @model_validator(mode="after")
    def _has_a_difficulty(self) -> Self:
        if not any(self.difficulties):
            raise ValueError("at least one of 'difficulties' must be above zero")
        return self

    @property
    def shares(self) -> FloatArray:
        return np.asarray(np.divide(self.difficulties, sum(self.difficulties)))


class Way(WayParameters):
    """A `[question]` table, whose other keys are checked as such."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(min_length=1)
    show: tuple[str, ...]
    options: Options
    #: For each of its options, the option of the file's question that it stands for.
    means: tuple[Option, ...] | None = None

    @property
    def meanings(self) -> tuple[str, ...]:
        return self.means or self.options

    @property
    def table(self) -> dict[str, JsonValue]:
        return {**(self.model_extra or {}), "show": [*self.show], "options": [*self.options]}
