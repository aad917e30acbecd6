"""The router contract: which open asks go first, and to whom."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk.controllers import Review, Sheet, Strategy
from crowdpilot.sdk.values import Decision, FloatArray, IntArray


@dataclass(frozen=True, slots=True)
class Visitor:
    number: int
    worker: str
    responses: int
    #: Their chance of a right response at the last fit. None if they had given none by then.
    skill: float | None
    #: The most questions that this visitor's page may hold.
    room: int


@dataclass(frozen=True, kw_only=True)
class OpenAsks:
    """A bounded list of asks that may be served now, the most valuable first."""

    questions: IntArray
    values: FloatArray
    #: For each, the responses counted so far, and those on offer or being written.
    responses: IntArray
    pending: IntArray
    #: The controller's `Ruling.going_rate`, and how many responses the total cap still allows.
    going_rate: float
    room: int
    #: The same questions with their responses, model and beliefs.
    read_sheets: Callable[[], Sequence[Sheet]]
    #: What `Router.study` last returned.
    notes: JsonValue
    state: JsonValue
    now: float
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Ordering(Decision):
    questions: Sequence[int]


@dataclass(frozen=True, kw_only=True)
class Assignment(Decision):
    #: Question numbers by worker id. A visitor who is left out gets nothing.
    pages: Mapping[str, Sequence[int]]


class Router(Strategy):
    #: `assign` chooses among this many asks, or enough for this many pages if that is more.
    shortlist: ClassVar[int] = 200
    shortlist_pages: ClassVar[int] = 1

    def study(self, review: Review, notes: JsonValue) -> JsonValue:
        """Do the slow thinking, in the tick, while no visitor waits. Return the new notes.

        It sees what the controller sees. Every visit reads the notes, so keep them small.
        """
        return notes

    def nominate(
        self, visitor: Visitor, notes: JsonValue, state: JsonValue
    ) -> Sequence[int] | None:
        """The questions to draw this visitor's shortlist from. If none is open, it is all."""
        return None

    def order(self, asks: OpenAsks) -> Ordering:
        """On a posted market, where nobody chooses the worker: the order to fill pages in."""
        return Ordering(questions=asks.questions.tolist())

    @abstractmethod
    def assign(self, asks: OpenAsks, visitors: Sequence[Visitor]) -> Assignment:
        """On a hosted market: who gets what. The visitors are waiting, so be quick."""
