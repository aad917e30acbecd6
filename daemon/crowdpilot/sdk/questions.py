"""The question kind contract: from an item to a form, and from a form to a response."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import JsonValue

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.values import Cells


@dataclass(frozen=True, slots=True)
class Form:
    """What a worker fills in. `widget` names the control that draws it."""

    widget: str
    prompt: str
    options: tuple[str, ...] = ()


class QuestionKind(Plugin):
    """One `[question]` table, a template from which each item gets a question."""

    #: The aggregator to use when the campaign names none.
    default_aggregator: ClassVar[str]

    prompt: str
    show: tuple[str, ...]

    @property
    def classes(self) -> Sequence[JsonValue]:
        """Every possible response, where there is a fixed list of them."""
        return ()

    @abstractmethod
    def form(self, cells: Cells) -> Form: ...

    @abstractmethod
    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        """Return the response in its standard form, or raise `InvalidResponseError`."""
