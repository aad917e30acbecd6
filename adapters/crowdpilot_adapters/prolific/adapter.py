"""The Prolific market's options, prices and limits."""

import math
import re
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from crowdpilot import sdk

API, _PARTICIPANTS_SITE = "https://api.prolific.com", "https://app.prolific.com"

_ID = "[0-9a-f]{24}"
_LEAST_HOURLY_CENTS = {"USD": 800, "GBP": 600}
_SELECTIONS = "selected_values", "selected_range", "selected_filters"


def is_id(text: str) -> bool:
    return re.fullmatch(_ID, text) is not None


def _checked_id(text: str) -> str:
    if not is_id(text):
        raise ValueError(f"{text!r} is not a Prolific id, which is 24 characters of 0-9 and a-f")
    return text


def _checked_endpoint(url: str) -> str:
    url = url.rstrip("/")
    is_local = re.fullmatch(r"http://([\w.]+|\[::1\]):\d{1,5}", url) and sdk.is_loopback(url)
    if url != API and not is_local:
        raise ValueError(
            'give the address of a fake on this machine, such as "http://127.0.0.1:8600", '
            "or remove it to use Prolific"
        )
    return url


def _checked_filter(table: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if not (isinstance(table.get("filter_id"), str) and table.keys() & _SELECTIONS):
        raise ValueError("a filter needs a filter_id, and selected_values or a selected_range")
    return table


Id = Annotated[str, AfterValidator(_checked_id)]
Percent = Annotated[Decimal, Field(ge=0, le=100)]
Filter = Annotated[dict[str, JsonValue], AfterValidator(_checked_filter)]


class Prolific(sdk.Adapter):
    fixed_options = frozenset({"currency", "completion_code"})

    endpoint_url: Annotated[str, AfterValidator(_checked_endpoint)] = API
    #: Needed if the account has more than one.
    project: Id | None = None
    #: The workspace's, and so that of every amount in the campaign.
    currency: Literal["USD", "GBP"] = "USD"
    #: The most that is charged on top of each payment, and the most tax on that fee.
    fee_percent: Percent = Decimal("42.86")
    tax_percent: Percent = Decimal(20)

    #: By default the prompt of a study's questions.
    title: Annotated[str, Field(min_length=1, max_length=255)] | None = None
    description: Annotated[str, Field(min_length=1)] | None = None
    completion_code: str = Field(default="CROWDPILOT", pattern=r"^[A-Z0-9]{4,32}$")
    #: Whoever comes is paid, so a repeat visit that finds no work is money lost.
    places_per_participant: int = Field(default=1, ge=1)

    #: By name, as Prolific lists them.
    languages: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    approval_rate: int | None = Field(default=None, ge=0, le=100)
    allow: Annotated[tuple[Id, ...], Field(min_length=1)] | None = None
    block: tuple[Id, ...] = ()
    #: As the API takes them.
    filters: tuple[Filter, ...] = ()
    poll_every: sdk.Duration | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if both := set(self.allow or ()).intersection(self.block):
            raise ValueError(f"{min(both)} is under both allow and block; remove it from one")
        return self

    @property
    def venue(self) -> sdk.Venue:
        return sdk.Venue(self.endpoint_url, live=self.endpoint_url == API)

    @property
    def abilities(self) -> sdk.Abilities:
        return sdk.Abilities(
            hosted=True,
            recycles_places=True,
            pays_arrivals=True,
            messages=True,
            extends=True,
            max_places=100_000,
            batch_size=20,
            poll_seconds=self.poll_every or (10 if self.venue.live else 0.2),
        )

    @property
    def least_hourly_cents(self) -> int:
        return _LEAST_HOURLY_CENTS[self.currency]

    @property
    def least_reward_cents(self) -> int:
        return math.ceil(self.least_hourly_cents / 60)

    @property
    def door(self) -> sdk.Door:
        return sdk.Door(admits="named")

    def send_off(self, personal_code: str) -> sdk.SendOff:
        site = _PARTICIPANTS_SITE if self.venue.live else self.endpoint_url
        code = self.completion_code
        return sdk.SendOff(code=code, url=f"{site}/submissions/complete?cc={code}")

    def check(self, prospect: sdk.Prospect) -> None:
        if objection := self.objection_to(prospect.offer):
            raise sdk.InputError(f"[market] reward: {objection}")

    def objection_to(self, offer: sdk.Offer) -> str | None:
        least = self.least_reward_cents
        if offer.reward_cents >= least:
            return None
        return (
            "Prolific's shortest study is a minute, for which it demands "
            f"{sdk.format_money(least)} {self.currency}. Pay that or more, on longer pages."
        )

    def quote_place(self, offer: sdk.Offer, places: int) -> int:
        return self.quote_bonus(offer.reward_cents)

    def quote_bonus(self, cents: int) -> int:
        # Prolific does not say how it rounds, so each part is rounded up.
        fee = math.ceil(cents * self.fee_percent / 100)
        return cents + fee + math.ceil(fee * self.tax_percent / 100)

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        from crowdpilot_adapters.prolific.market import ProlificMarket

        return ProlificMarket(self, context)
