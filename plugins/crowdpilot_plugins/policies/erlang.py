"""Sizing a retainer pool by Erlang's loss formula (Bernstein, Karger, Miller and Brandt 2012).

An alerted worker's seat is empty until a replacement comes, so the pool is a loss system whose
service time is the time to refill.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from crowdpilot.sdk import Money, Outlook, Plan, Traffic
from crowdpilot_plugins.policies.waves import Waves

_USUAL_MISS_RATE = 0.05


def loss_chances(load: float, most: int) -> Iterator[float]:
    """The chance of finding the pool empty, for each size from 0 to `most`."""
    yield (chance := 1.0)
    for size in range(1, most + 1):
        yield (chance := load * chance / (size + load * chance))


class Erlang(Waves):
    #: The share of urgent items that may find nobody waiting.
    miss_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    #: Or what such a miss costs, to find the cheapest size.
    miss_cost: Money | None = None
    #: Or a fixed size, which is kept even with no items coming.
    size: Annotated[int, Field(ge=1, le=1000)] | None = None
    most: int = Field(default=50, ge=1, le=1000)
    #: Hold workers ready for the expected arrivals, and this many standard deviations more.
    precruit: Annotated[float, Field(ge=0, le=10)] | None = None

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if sum(it is not None for it in (self.miss_rate, self.miss_cost, self.size)) > 1:
            raise ValueError("give one of miss_rate, miss_cost and size")
        return self

    def plan(self, outlook: Outlook) -> Plan:
        plan, traffic = super().plan(outlook), outlook.traffic
        if traffic is None:
            return plan
        return Plan(
            offer=plan.offer, responses=0, pool=self._size(traffic), ready=self._ready(traffic)
        )

    def _size(self, traffic: Traffic) -> int:
        if self.size or not traffic.items_per_second:
            return self.size or 0
        load = traffic.items_per_second * traffic.workers_per_item * traffic.refill_seconds
        chances = list(loss_chances(load, self.most))
        if self.miss_cost is None:
            target = self.miss_rate or _USUAL_MISS_RATE
            return next((size for size, it in enumerate(chances) if it <= target), self.most)
        costs = [
            traffic.idle_cents_per_second * (size - load * (1 - chance))
            + self.miss_cost * traffic.items_per_second * chance
            for size, chance in enumerate(chances)
        ]
        return costs.index(min(costs))

    def _ready(self, traffic: Traffic) -> int:
        if self.precruit is None:
            return 0
        expected = traffic.items_per_second * traffic.ready_seconds
        return math.ceil(expected + self.precruit * math.sqrt(expected))
