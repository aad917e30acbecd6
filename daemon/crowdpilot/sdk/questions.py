"""The question kind contract: from an item to a form, and from a form to a response."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

from pydantic import JsonValue, model_validator

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.values import Cells

Medium: TypeAlias = Literal["image", "audio", "video"]


def is_url(cell: str) -> bool:
    """Whether a media cell is a URL, as opposed to the name of a local file."""
    return cell.strip().lower().startswith(("http://", "https://"))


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
    #: The shown columns that hold a URL or a file name, and what is there.
    media: Mapping[str, Medium] = {}

    @model_validator(mode="after")
    def _shows_its_media(self) -> Self:
        for column in self.media.keys() - self.show:
            raise ValueError(f"'media' names {column!r}, so add that to 'show'")
        return self

    @property
    def classes(self) -> Sequence[JsonValue]:
        """Every possible response, where there is a fixed list of them."""
        return ()

    @abstractmethod
    def form(self, cells: Cells) -> Form: ...

    @abstractmethod
    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        """Return the response in its standard form, or raise `InvalidResponseError`."""
