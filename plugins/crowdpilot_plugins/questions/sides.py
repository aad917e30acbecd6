"""Questions that set several things side by side. A workflow chooses the things.

A response names sides by their numbers, whatever order they were shown in.
"""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import ClassVar

from pydantic import Field, JsonValue

from crowdpilot.sdk import (
    SEPARATOR,
    Cells,
    Form,
    InvalidResponseError,
    Item,
    QuestionKind,
    Side,
)


def side_cells(sides: Sequence[Item | Cells], columns: Sequence[str]) -> dict[str, str]:
    """The cells of a task whose sides are these items, or these texts by column."""
    cells = {}
    for number, side in enumerate(sides):
        own = side.cells if isinstance(side, Item) else side
        cells[_option(number)] = side.key if isinstance(side, Item) else ""
        cells |= {f"{_option(number)}: {column}": own.get(column, "") for column in columns}
    return cells


def _option(number: int) -> str:
    return f"side {number}"


class Sided(QuestionKind):
    default_aggregator = plain_aggregator = "majority"
    needs_workflow = True
    widget: ClassVar[str]

    #: What is shown once, above the sides.
    show: tuple[str, ...] = ()
    #: The columns that are shown of each side.
    compare: tuple[str, ...] = Field(min_length=1)

    @property
    def columns(self) -> Sequence[str]:
        return [*self.show, *self.compare]

    @property
    def form_columns(self) -> Sequence[str]:
        return [_option(0)]

    def form(self, cells: Cells) -> Form:
        sides = self._sides(cells)
        return Form(self.widget, self.prompt, tuple(it.option for it in sides), sides=sides)

    def _sides(self, cells: Cells) -> tuple[Side, ...]:
        if _option(0) not in cells:
            # In a preview, the item stands alone.
            cells = side_cells([cells], self.compare)
        return tuple(
            Side(
                option, cells[option], {it: cells.get(f"{option}: {it}", "") for it in self.compare}
            )
            for option in takewhile(cells.__contains__, map(_option, count()))
        )

    def _names(self, cells: Cells) -> list[str]:
        return [it.item or " ".join(it.shown.values()) for it in self._sides(cells)]

    def _number(self, given: JsonValue, cells: Cells) -> int:
        names = self._names(cells)
        for spellings in range(len(names)), [_option(it) for it in range(len(names))], names:
            if not isinstance(given, bool) and given in spellings:
                return spellings.index(given)  # type: ignore[arg-type]
        raise InvalidResponseError(f"{given!r:.80} is not one of the things to compare.")


class Ballot(Sided):
    """A response is the number of the chosen side."""

    widget = "ballot"

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        return self._number(submitted, cells)

    def describe(self, value: JsonValue, cells: Cells) -> JsonValue:
        return self._names(cells)[self._number(value, cells)]


class Order(Sided):
    """A response lists the sides' numbers, from first place to last."""

    widget = "order"

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        parts = submitted if isinstance(submitted, list) else str(submitted).split(SEPARATOR)
        numbers = [self._number(part, cells) for part in parts]
        if sorted(numbers) != list(range(len(self._sides(cells)))):
            raise InvalidResponseError("Give each of them one place.")
        return list(numbers)

    def describe(self, value: JsonValue, cells: Cells) -> JsonValue:
        names = self._names(cells)
        return (
            [names[self._number(it, cells)] for it in value] if isinstance(value, list) else value
        )
