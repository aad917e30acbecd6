"""`[[stages]]`: several campaigns in one file, each fed by the answers of the one before."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from crowdpilot import sdk

MAX_STAGES = 20

#: A stage's keys are laid over these tables of the campaign, and replace any others whole.
_MERGED = ("market", "trust")

Share = Annotated[float, Field(ge=0, le=1)]


class Condition(BaseModel):
    """What a cell must be. Written as a value, a list of values, or a table of bounds."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    any_of: Annotated[list[str], Field(min_length=1)] | None = None
    at_least: float = -math.inf
    at_most: float = math.inf

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_values(cls, value: object) -> object:
        if isinstance(value, dict):
            return value
        return {"any_of": value if isinstance(value, list) else [value]}

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.at_least > self.at_most:
            raise ValueError("'at_least' is above 'at_most', so no item could pass")
        return self

    def holds(self, cell: str) -> bool:
        """Of a set of answers, one is enough."""
        if self.any_of:
            given = {cell, *cell.split(sdk.SEPARATOR)}
            if set(map(sdk.fold_label, self.any_of)).isdisjoint(map(sdk.fold_label, given)):
                return False
        if (self.at_least, self.at_most) == (-math.inf, math.inf):
            return True
        try:
            return self.at_least <= float(cell) <= self.at_most
        except ValueError:
            return False


def _as_table(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


#: Checked once it is in place in the stage's own document.
_Table = Annotated[dict[str, Any] | None, BeforeValidator(_as_table)]


class StageSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Annotated[str, Field(min_length=1, max_length=100)]
    #: Its part of the budget and of the cap on responses, against the other stages'.
    share: Annotated[float, Field(gt=0, le=1e6)] = 1
    only: dict[str, Condition] = {}
    least_confidence: Share = 0
    most_confidence: Share = 1
    #: Keeps from an item those who wrote text for it in an earlier stage.
    bar_authors: bool = False

    instructions: Any = None
    subjective: Any = None
    question: dict[str, Any] | None = None
    questions: Any = None
    market: dict[str, Any] | None = None
    trust: dict[str, Any] | None = None
    goal: dict[str, Any] | None = None
    aggregator: _Table = None
    controller: _Table = None
    router: _Table = None
    policy: _Table = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.least_confidence > self.most_confidence:
            raise ValueError("'least_confidence' is above 'most_confidence', so no item could pass")
        return self

    def admits(self, cells: sdk.Cells, confidences: Sequence[float | None]) -> bool:
        """An item is as sure as the least sure of its answers, and one with no figure is not."""
        confidence = min(it or 0 for it in confidences)
        return self.least_confidence <= confidence <= self.most_confidence and all(
            condition.holds(cells.get(column, "")) for column, condition in self.only.items()
        )

    def document(self, campaign: Mapping[str, Any]) -> dict[str, Any]:
        """A campaign file for this stage alone."""
        own = self.model_dump(exclude=_ABOUT_THE_CHAIN, exclude_none=True)
        for key in own.keys() & _MERGED:
            if isinstance(usual := campaign.get(key), dict):
                own[key] = usual | own[key]
        if self.question is not None:
            own["question"] = {"name": self.name} | self.question
        return {**campaign, **own}


_ABOUT_THE_CHAIN = {"name", "share", "only", "least_confidence", "most_confidence", "bar_authors"}


class Chain(BaseModel):
    """The part of a campaign file that must be read before the rest can be."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    stages: Annotated[list[StageSpec], Field(max_length=MAX_STAGES)] = []

    @model_validator(mode="before")
    @classmethod
    def _has_its_questions_in_stages(cls, document: Mapping[str, Any]) -> object:
        trust = document.get("trust")
        if document.get("stages") and document.keys() & {"question", "questions"}:
            raise ValueError("with [[stages]], each question goes in one: [stages.question]")
        if (
            document.get("stages")
            and isinstance(trust, dict)
            and trust.keys() & {"gold", "mutation"}
        ):
            raise ValueError("with [[stages]], gold belongs to one of them: [stages.trust]")
        return document
