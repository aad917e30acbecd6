"""The controller contract: which questions deserve more responses, and what those are worth."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk.aggregators import Beliefs, Evidence, Model
from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.questions import QuestionKind
from crowdpilot.sdk.tasks import Task
from crowdpilot.sdk.values import Cells, Decision, FloatArray, IntArray, Table

if TYPE_CHECKING:
    from crowdpilot.sdk.routers import Router


@dataclass(frozen=True, slots=True)
class Item:
    number: int
    key: str
    cells: Cells
    parent: int | None = None
    #: What the controller last stored for this item.
    state: JsonValue = None


@dataclass(frozen=True, slots=True)
class Goal:
    """At most one is set. With neither, the goal is the best answers that the limits buy."""

    accuracy: float | None = None
    error_cost_cents: int | None = None


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The whole stage at a glance; during a pilot, the pilot's part of it."""

    questions: int
    #: Questions with no answer yet, from a worker or a machine, that could still get one.
    unanswered: int
    responses: int
    #: Responses beyond the first to each question. They show how far the crowd can be trusted.
    overlap: int
    pending: int
    expected_accuracy: float
    #: How many more responses the budget and the total cap allow; None without either.
    responses_left: int | None
    #: What can still be spent, beyond what is on offer. None on an unpaid market.
    cents_left: int | None = None
    #: How many more responses the total cap alone allows, if there is one.
    room: int | None = None
    #: The share of all items that is in play: under 1 during a pilot.
    share_of_items: float


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """Some questions of one template. Every array has one entry per question."""

    template: str
    evidence: Evidence
    model: Model
    beliefs: Beliefs
    items: IntArray
    #: Responses on offer or being written.
    pending: IntArray
    #: Responses asked for and not yet received, the pending ones included.
    asked: IntArray
    #: How many more responses could be counted.
    room: IntArray

    @property
    def questions(self) -> IntArray:
        return self.evidence.questions

    @property
    def responses(self) -> IntArray:
        return self.evidence.response_counts


@dataclass(frozen=True, kw_only=True)
class Review:
    """What a controller is given: every question of the items that changed.

    After a refit or an edit that is every item, so a resting question can wake.
    """

    sheets: Sequence[Sheet]
    #: Whether the sheets cover every question in play, which is the moment to refit a model.
    is_whole: bool
    goal: Goal
    progress: Progress
    #: The file's questions, by name.
    kinds: Mapping[str, QuestionKind]
    #: By template, what one response costs on a full page, fees included. Zero if unpaid.
    prices: Mapping[str, float]
    page_sizes: Mapping[str, int]
    #: The price and page of the dearest of the file's questions.
    price_cents: float
    page_size: int
    #: Worker ids by number.
    workers: Sequence[str]
    read_items: Callable[[Sequence[int]], Sequence[Item]]
    #: Sheets for the whole stage, for methods that reason over many items at once.
    read_all: Callable[[], Sequence[Sheet]]
    #: The sheets' questions one by one or, given True, the whole stage's.
    read_tasks: Callable[[bool], Sequence[Task]]
    state: JsonValue
    now: float
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """New standing asks for some questions. A question that is left out waits as it is."""

    questions: IntArray
    #: Responses wanted beyond those counted, pending ones included. Zero withdraws and rests.
    asks: IntArray
    #: What the next response is worth, in wrong answers avoided. The highest is bought first.
    values: FloatArray
    #: For `crowdpilot explain`.
    reasons: Sequence[str]


@dataclass(frozen=True, slots=True)
class NewItem:
    """A child item, which gets the campaign file's questions. Repeating a key does nothing."""

    parent: int
    key: str
    cells: Cells


@dataclass(frozen=True, slots=True)
class NewQuestion:
    """A further question about an item. Repeating an item, template and key does nothing."""

    item: int
    template: str
    key: str
    #: Laid over the item's own cells: the two texts of a ballot, say.
    cells: Cells = field(default_factory=dict)
    #: Its first ask, and the workers who may not answer it.
    asks: int = 0
    value: float = 0.0
    reason: str = ""
    barred: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Ruling(Decision):
    verdicts: Sequence[Verdicts] = ()
    #: While set, nothing is bought, for this reason. Every ruling sets or clears it.
    hold: str | None = None
    #: Why the campaign ended, should it end for want of asks.
    closing_note: str = "The controller asks for nothing more."
    #: Something that the requester should know now, such as that the goal is out of reach.
    advice: str = ""
    #: The value under which, by the controller's forecast, the limits leave nothing for an ask.
    going_rate: float = 0.0
    #: Asks worth less than this wait, and so does a page whose asks are worth less in all.
    least_ask_value: float = 0.0
    least_page_value: float = 0.0
    #: By question number: workers who may not answer it, and an answer to replace the model's.
    barred: Mapping[int, Sequence[str]] = field(default_factory=dict)
    answers: Mapping[int, JsonValue] = field(default_factory=dict)
    #: The chance that each of `answers` is right, and its mean over the stage, if they are known.
    confidences: Mapping[int, float] = field(default_factory=dict)
    expected_accuracy: float | None = None
    item_states: Mapping[int, JsonValue] = field(default_factory=dict)
    new_items: Sequence[NewItem] = ()
    new_questions: Sequence[NewQuestion] = ()


@dataclass(frozen=True, kw_only=True)
class Setting:
    """The campaign that a controller or router would serve."""

    #: The file's questions, by name.
    kinds: Mapping[str, QuestionKind]
    #: Whether pages are built on arrival, so that workers can be chosen.
    hosted: bool
    goal: Goal
    #: Whether a budget or a total cap bounds the responses.
    limited: bool


class Strategy(Plugin):
    """What controllers and routers have in common."""

    @property
    def columns(self) -> Sequence[str]:
        """The columns of the items that it reads, beside those that are shown."""
        return ()

    def objection(self, setting: Setting) -> str | None:
        """Why it cannot serve this campaign, as in "it needs a hosted market"."""
        return None


class Controller(Strategy):
    #: Whether the questions of its own `templates` get rows among the campaign's answers.
    reports_own_questions: ClassVar[bool] = True

    def router(self) -> "Router | None":
        """The router that it must be run with, if it chooses workers too."""
        return None

    def templates(self, given: Mapping[str, Table]) -> Mapping[str, Table]:
        """Its own `[question]` tables by name, from the file's. `NewQuestion` asks them."""
        return {}

    def right_response(self, template: str, cells: Cells, truths: Mapping[str, str]) -> str | None:
        """For simulated crowds: the truth of one of its own questions, given its own cells and
        the item's truths for the file's questions, by name. With None, the crowd invents one.
        """
        return None

    @abstractmethod
    def decide(self, review: Review) -> Ruling: ...
