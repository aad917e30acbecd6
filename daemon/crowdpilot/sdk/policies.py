"""The market policy contract: on what terms to buy, and how much at once."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.values import Decision, Offer, Table


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The places that one plan opened, and how they have fared so far."""

    #: As it was posted, and the plan's `note`.
    offer: Offer
    note: JsonValue
    opened_at: float
    places: int
    #: The pages handed in, the counted responses on them, and their cost with fees.
    filled: int
    responses: int
    cost_cents: int
    #: Summed over its places: the time until each was handed in, or else was last on offer.
    waited_seconds: float
    #: It no longer waits for takers, though late work may still be added.
    is_over: bool
    #: It ended for want of takers, and not by a pause, say.
    given_up: bool
    #: The share of right responses, judged by gold or else by the model from other workers'
    #: responses. None until one can be. On few checks it can stray outside 0 to 1.
    accuracy: float | None
    #: How many gold questions those checks are worth, and what guessing would score on them.
    checked: float
    chance: float

    @property
    def delay_seconds(self) -> float:
        """The mean time to fill a place, allowing for those that have not been filled."""
        return self.waited_seconds / self.filled if self.filled else math.inf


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
    #: Reads at most this many of the latest batches, oldest first, if the policy `learns`.
    read_history: Callable[[int], Sequence[Batch]]
    #: What the limits still allow. None where there is no such limit.
    cents_left: int | None = None
    responses_left: int | None = None
    deadline: float | None = None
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
    #: If the policy `learns`: JSON to keep with the batch, and when to withdraw its untaken places.
    note: JsonValue = None
    patience_seconds: float | None = None
    #: Shown to the requester until the next plan.
    advice: str = ""
    #: In a retainer pool: how many workers to keep waiting, and how many of them to precruit.
    pool: int = 0
    ready: int = 0


class Policy(Plugin):
    #: Keep a record of each batch. It costs an inference for each response.
    learns: ClassVar[bool] = False

    @abstractmethod
    def plan(self, outlook: Outlook) -> Plan: ...

    def report(self, batches: Sequence[Batch]) -> Sequence[Table]:
        """What it has learnt from these, as rows of the export's policy.csv."""
        return ()
