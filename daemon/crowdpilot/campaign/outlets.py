"""One of a campaign's markets, as its file describes it."""

import math
from dataclasses import dataclass
from functools import cached_property

from crowdpilot import sdk
from crowdpilot.campaign.spec import MarketSpec


def cents_for(hourly_cents: int, seconds: float) -> int:
    return math.ceil(round(hourly_cents * seconds / 3600, 6))


@dataclass(frozen=True)
class Outlet:
    #: Empty for `[market]`.
    name: str
    spec: MarketSpec
    adapter: sdk.Adapter

    @cached_property
    def abilities(self) -> sdk.Abilities:
        return self.adapter.abilities

    @staticmethod
    def table_of(name: str) -> str:
        return f"[markets.{name}]" if name else "[market]"

    @property
    def table(self) -> str:
        return self.table_of(self.name)

    @cached_property
    def offer(self) -> sdk.Offer:
        spec = self.spec
        page_size = min(spec.page_size, self.abilities.max_page_size)
        work_seconds = spec.time_allowed or self.abilities.work_seconds
        return sdk.Offer(spec.reward, page_size, spec.lifetime, work_seconds, self.name)

    @property
    def hourly_floor(self) -> int:
        return max(self.spec.hourly_floor or 0, self.adapter.least_hourly_cents)

    def fair_reward(self, seconds: float) -> int:
        """The least that so much work may pay."""
        return cents_for(self.hourly_floor, seconds)
