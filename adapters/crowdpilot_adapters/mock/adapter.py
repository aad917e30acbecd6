"""The mock market's options."""

import math
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from crowdpilot import sdk
from crowdpilot_adapters.mock.answerable import check_answerable
from crowdpilot_adapters.mock.crowd import CrowdOptions
from crowdpilot_adapters.mock.faults import Faults, FaultyMarket
from crowdpilot_adapters.mock.stand_in import StandIn
from crowdpilot_adapters.mock.timed import TimedMarket, Timing


class Mock(sdk.Adapter, CrowdOptions):
    fixed_options = frozenset({"mode", "workers", "seed", "truth"})
    crowd_note = "The crowd is simulated."

    mode: Literal["posted", "hosted", "timed"] = "posted"
    #: Added to each reward and bonus, rounded half up, and at least a cent.
    fee_percent: Annotated[Decimal, Field(ge=0, le=1000)] = Decimal(20)
    #: The account's balance. Without it the account never runs out.
    funds: sdk.Money | None = None
    #: Whether the market recognises a repeated post or payment by its key.
    deduplicates: bool = True
    faults: Faults = Faults()
    timing: Timing = Timing()

    @model_validator(mode="after")
    def _suits_its_mode(self) -> Self:
        for name in self.model_fields_set & (
            {"drift", "faults"} if self.mode == "timed" else {"timing"}
        ):
            raise ValueError(f"{name!r} does not go with mode = {self.mode!r}; remove one")
        return self

    @property
    def abilities(self) -> sdk.Abilities:
        hosted, timed = self.mode != "posted", self.mode == "timed"
        return sdk.Abilities(
            hosted=hosted,
            extends=hosted,
            messages=True,
            recycles_places=timed,
            pays_arrivals=timed,
            simulated=True,
            real_time=timed,
            poll_seconds=60 if timed else 10,
            batch_size=2000 if self.deduplicates else 1,
        )

    @property
    def columns(self) -> Sequence[str]:
        truths = [self.truth] if isinstance(self.truth, str) else self.truth.values()
        return list(filter(None, [*truths, self.comparing.merit]))

    def check(self, prospect: sdk.Prospect) -> None:
        check_answerable(self, prospect.templates, prospect.items)

    def quote_place(self, offer: sdk.Offer, places: int) -> int:
        return self.quote_bonus(offer.reward_cents)

    def quote_bonus(self, cents: int) -> int:
        fee = cents * self.fee_percent / 100
        return cents + max(int(fee.to_integral_value(ROUND_HALF_UP)), min(math.ceil(fee), 1))

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        market = (
            TimedMarket(self, context, self, self.timing)
            if self.mode == "timed"
            else FaultyMarket(self, context, self, self.faults)
        )
        market.deduplicates, market.funds_cents = self.deduplicates, self.funds
        return market

    @staticmethod
    def stand_in_for(market: sdk.Adapter, page_size: int) -> type[sdk.Adapter]:
        """For forecasts: a simulated market of the same kind as `market`, at its prices."""
        return StandIn.of(market, market if isinstance(market, Mock) else None, page_size)
