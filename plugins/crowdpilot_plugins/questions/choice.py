"""Pick one option. An option written `${column}` is that cell, so options can differ by item."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    StringConstraints,
    model_validator,
)

from crowdpilot.sdk import (
    Cells,
    Form,
    InputError,
    InvalidResponseError,
    QuestionKind,
    fold_label,
    suggest,
)

MAX_OPTIONS = 1000

_COLUMN = re.compile(r"\$\{(.+)\}")


def _are_distinct(options: tuple[str, ...]) -> tuple[str, ...]:
    if len({fold_label(option) for option in options}) < len(options):
        raise ValueError("two options are the same; remove one")
    return options


# Ratings get typed as options = [1, 2, 3].
Option = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
Options = Annotated[
    tuple[Option, ...], Field(min_length=2, max_length=MAX_OPTIONS), AfterValidator(_are_distinct)
]


def _are_fixed(options: tuple[str, ...]) -> tuple[str, ...]:
    for option in filter(_COLUMN.fullmatch, options):
        raise ValueError(f"only a choice or a forecast can take {option!r} from an item's cells")
    return options


FixedOptions = Annotated[Options, AfterValidator(_are_fixed)]


def pick(submitted: JsonValue, options: Sequence[str]) -> int:
    """Which of the options is meant, whatever its letter case and spacing."""
    if (text := str(submitted)) in options:
        return options.index(text)
    if (folded := fold_label(text)) in (known := list(map(fold_label, options))):
        return known.index(folded)
    raise InvalidResponseError(f"{text!r:.80} is not one of the options. {suggest(text, options)}")


def as_options(labels: Sequence[str]) -> list[JsonValue]:
    if len(labels) > MAX_OPTIONS:
        raise InputError(
            f"{len(labels):,} different labels, over the limit of {MAX_OPTIONS:,}. "
            "If they are numbers or free text, say so with --kind."
        )
    # That nobody chose another option does not mean that there was none.
    padding = [it for it in ("(other)", "(another)") if it not in labels]
    return [*sorted(labels), *padding[: max(2 - len(labels), 0)]]


class Choice(QuestionKind):
    default_aggregator = "auto"

    options: Options

    @model_validator(mode="after")
    def _shows_its_options(self) -> Self:
        for column in set(self.form_columns).difference(self.show):
            raise ValueError(f"an option is the column {column!r}, so add that to 'show'")
        return self

    @classmethod
    def options_for(cls, labels: Sequence[str]) -> dict[str, JsonValue]:
        return {"options": as_options(labels)}

    @property
    def classes(self) -> tuple[str, ...]:
        return self.options

    @cached_property
    def form_columns(self) -> Sequence[str]:
        return list(self._columns.values())

    def form(self, cells: Cells) -> Form:
        return Form(
            "choice", self.prompt, tuple(self._offered(cells)) if self._columns else self.options
        )

    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        if not self._columns:
            return self.options[pick(submitted, self.options)]
        text = str(submitted)
        # Without an item's cells, any option stands for itself.
        if text in self._columns and cells.get(self._columns[text], text).strip():
            return text
        offered = self._offered(cells)
        return list(offered.values())[pick(text, list(offered))]

    def describe(self, value: JsonValue, cells: Cells) -> JsonValue:
        column = self._columns.get(value) if isinstance(value, str) else None
        return value if column is None else " ".join(cells.get(column, "").split())

    def _offered(self, cells: Cells) -> dict[str, str]:
        """Each option by its text for this item. Empty ones and repeats are not offered."""
        offered: dict[str, str] = {}
        for option in self.options:
            offered.setdefault(str(self.describe(option, cells)), option)
        offered.pop("", None)
        return offered

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {it: found[1] for it in self.options if (found := _COLUMN.fullmatch(it))}
