"""The market policy contract: on what terms to buy, and how much at once."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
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
class Traffic:
    """What a retainer pool has seen lately, over all the campaigns that share it."""

    #: Urgent items a second, and the workers that each used up, missed alerts included.
    items_per_second: float
    workers_per_item: float
    #: The mean time from opening a place to having its worker in the pool.
    refill_seconds: float
    #: What one idle worker costs, fees and shifts that end unused included.
    idle_cents_per_second: float
    #: How long a precruited worker is held.
    ready_seconds: float


@dataclass(frozen=True, kw_only=True)
class Outlook:
    #: The campaign file's terms on each market that can take places now, `[market]` first.
    #: A policy may shrink a page but not grow it.
    offers: Mapping[str, Offer]
    #: Gives an offer as it would be posted: with its reward raised to the hourly floor.
    lift: Callable[[Offer], Offer]
    #: Gives the cost of one place, in cents.
    quote: Callable[[Offer], int]
    #: How many questions are in play.
    questions: int
    #: Responses that open places would bring.
    in_flight: int
    #: Reads the postings that closed after a given time.
    read_history: Callable[[float], Sequence[PostingRecord]]
    #: Set if the campaign keeps a retainer pool.
    traffic: Traffic | None = None
    state: JsonValue
    now: float
    rng: np.random.Generator

    @property
    def offer(self) -> Offer:
        return next(iter(self.offers.values()))


@dataclass(frozen=True, kw_only=True)
class Plan(Decision):
    offer: Offer
    #: Open places for about this many more responses, if that many are asked for.
    responses: int
    #: In a retainer pool: how many workers to keep waiting, and how many of them to precruit.
    pool: int = 0
    ready: int = 0


class Policy(Plugin):
    @abstractmethod
    def plan(self, outlook: Outlook) -> Plan: ...
