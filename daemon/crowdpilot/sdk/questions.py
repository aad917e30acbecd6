"""The question kind contract: from an item to a form, and from a form to a response."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

from pydantic import JsonValue, model_validator

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.values import Cells

Medium: TypeAlias = Literal["image", "audio", "video"]

#: Joins the values of a form's controls into one text, as MTurk does, and a set in a table.
SEPARATOR = "|"
#: What "checkboxes" submit for none of the options, since an empty field is a skip.
NONE_OF_THESE = "(none)"


def is_url(cell: str) -> bool:
    """Whether a media cell is a URL, as opposed to the name of a local file."""
    return cell.strip().lower().startswith(("http://", "https://"))


@dataclass(frozen=True, slots=True)
class Side:
    """One of several things to compare."""

    #: What is submitted for it, and the id of the item that it is, if any. Neither is shown.
    option: str
    item: str
    shown: dict[str, str]


@dataclass(frozen=True, slots=True)
class Form:
    """What a worker fills in. `widget` names the control that draws it, and what that submits.

    - "choice": one of `options`.
    - "checkboxes": the ticked `options`, or `NONE_OF_THESE` from a last box labelled `aside`.
    - "number": a number from `low` to `high`, where those are set.
    - "line", "paragraph": text of at most `high` characters, which begins as `start`.
    - "ballot": the option of one of `sides`.
    - "order": the options of all `sides`, from first place to last.
    - "forecast": one of `options`, then a percentage for each of them, asked for by `aside`.
    """

    widget: str
    prompt: str
    options: tuple[str, ...] = ()
    aside: str = ""
    low: float | None = None
    high: float | None = None
    start: str = ""
    #: One for each option, in the same order. Each page has them shuffled.
    sides: tuple[Side, ...] = ()


class QuestionKind(Plugin):
    """One `[question]` table, a template from which each item gets a question."""

    #: The aggregator to use when the campaign names none, and when it is `subjective`.
    default_aggregator: ClassVar[str]
    plain_aggregator: ClassVar[str] = "shares"
    #: How responses differ, for measuring agreement. "sets" are lists of texts.
    scale: ClassVar[Literal["nominal", "ordinal", "interval", "sets"]] = "nominal"
    #: Responses are a few labels, of which one is the answer, so any voting model suits them.
    is_categorical: ClassVar[bool] = True
    #: In a table, an empty label is a response and not a skip.
    empty_is_response: ClassVar[bool] = False
    #: What the mean of `error` is called, if it says more than the share that are wrong.
    error_name: ClassVar[str | None] = None
    #: Its questions mean nothing until a workflow has filled them in.
    needs_workflow: ClassVar[bool] = False

    prompt: str
    show: tuple[str, ...]
    #: The shown columns that hold a URL or a file name, and what is there.
    media: Mapping[str, Medium] = {}

    @model_validator(mode="after")
    def _shows_its_media(self) -> Self:
        for column in self.media.keys() - self.columns:
            raise ValueError(f"'media' names {column!r}, so add that to 'show'")
        return self

    @classmethod
    def options_for(cls, labels: Sequence[str]) -> dict[str, JsonValue]:
        """The options of a question that these distinct labels answer, where there is no file."""
        return {}

    @property
    def classes(self) -> Sequence[JsonValue]:
        """Every possible response, where there is a fixed list of them."""
        return ()

    @property
    def columns(self) -> Sequence[str]:
        """All the columns of an item that workers see."""
        return self.show

    @property
    def form_columns(self) -> Sequence[str]:
        """The shown columns that the form itself shows, and on which `describe` depends."""
        return ()

    @abstractmethod
    def form(self, cells: Cells) -> Form: ...

    @abstractmethod
    def parse(self, submitted: JsonValue, cells: Cells) -> JsonValue:
        """Return the response in its standard form, or raise `InvalidResponseError`.

        It must accept its own result.
        """

    def parse_answer(self, given: JsonValue, cells: Cells) -> JsonValue:
        """As `parse`, for gold or truth, which lacks anything that only a worker would add."""
        return self.parse(given, cells)

    def answer_in(self, response: JsonValue) -> JsonValue:
        """The answer that a response gives, without anything that came with it."""
        return response

    def describe(self, value: JsonValue, cells: Cells) -> JsonValue:
        """A response or answer as the requester should read it. `parse` must accept it."""
        return value

    def is_right(self, answer: JsonValue, truth: JsonValue) -> bool:
        """What an answer's confidence is the chance of."""
        return answer == truth

    def error(self, answer: JsonValue, truth: JsonValue) -> float:
        return float(not self.is_right(answer, truth))
