"""The market policy contract: on what terms to buy, and how much at once."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.values import Decision, Offer


@dataclass(frozen=True, slots=True)
class PostingRecord:
    """How one posting fared."""

    offer: Offer
    places: int
    filled: int
    opened_at: float
    closed_at: float


@dataclass(frozen=True, kw_only=True)
class Outlook:
    #: The campaign file's terms. A policy may shrink its page but not grow it.
    offer: Offer
    #: How many questions are in play.
    questions: int
    #: Responses that open places would bring.
    in_flight: int
    #: Reads the postings that closed after a given time.
    read_history: Callable[[float], Sequence[PostingRecord]]
    state: JsonValue
    now: float
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Plan(Decision):
    offer: Offer
    #: Open places for about this many more responses, if that many are asked for.
    responses: int


class Policy(Plugin):
    @abstractmethod
    def plan(self, outlook: Outlook) -> Plan: ...
