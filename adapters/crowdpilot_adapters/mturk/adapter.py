"""The MTurk market's options, prices and limits."""

import heapq
import os
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from crowdpilot import sdk
from crowdpilot_adapters.mturk import fees, pages

PRODUCTION = "https://mturk-requester.us-east-1.amazonaws.com"
SANDBOX = "https://mturk-requester-sandbox.us-east-1.amazonaws.com"

_DAY = 86400
_APPROVAL_RATE, _NUMBER_APPROVED = "000000000000000000L0", "00000000000000000040"
_LOCALE = "00000000000000000071"
#: Of the ten that a HIT may have, two are ours.
_MOST_REQUIREMENTS = 8


def _storable(text: str) -> str:
    if text != pages.without_emoji(text):
        raise ValueError("MTurk cannot store emoji here; remove them")
    return text


Text = Annotated[str, AfterValidator(_storable)]
Url = Annotated[str, Field(pattern=r"^https?://[^\s/@\\]+(/\S*)?$")]


class Requirement(BaseModel):
    """A qualification that workers must have, or lack."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    qualification: str = Field(pattern=r"^[A-Z0-9]{1,64}$")
    comparator: Literal[
        "Exists", "DoesNotExist", "EqualTo", "NotEqualTo", "In", "NotIn",
        "LessThan", "LessThanOrEqualTo", "GreaterThan", "GreaterThanOrEqualTo",
    ] = "Exists"  # fmt: skip
    values: tuple[int, ...] = Field(default=(), max_length=15)

    @model_validator(mode="after")
    def _has_its_values(self) -> Self:
        needed = 0 if self.comparator.endswith(("Exists", "Exist")) else 1
        if len(self.values) != needed and not (self.comparator.endswith("In") and self.values):
            raise ValueError(f"{self.comparator} cannot take {len(self.values)} values")
        return self

    def as_request(self) -> dict[str, Any]:
        values = {"IntegerValues": list(self.values)} if self.values else {}
        return {"QualificationTypeId": self.qualification, "Comparator": self.comparator, **values}


class MTurk(sdk.Adapter):
    fixed_options = frozenset({"profile", "external"})

    #: By default AWS's sandbox, unless the environment names an endpoint.
    endpoint_url: Url | None = None
    #: False means AWS's production host.
    sandbox: bool = True
    profile: str | None = None
    #: HITs show the work site, which builds each page on arrival.
    external: bool = False

    #: By default the prompt of a HIT's questions.
    title: Annotated[Text, Field(min_length=1, max_length=128)] | None = None
    description: Annotated[Text, Field(min_length=1, max_length=2000)] | None = None
    keywords: Annotated[Text, Field(max_length=1000)] = ""
    #: Pays workers even if Crowdpilot is never run again.
    auto_approval: Annotated[sdk.Duration, Field(le=30 * _DAY)] = 3 * _DAY

    locales: tuple[Annotated[str, Field(pattern=r"^[A-Z]{2}(-[A-Z]{2})?$")], ...] = Field(
        default=(), max_length=30
    )
    approval_rate: int | None = Field(default=None, ge=0, le=100)
    approved_hits: int | None = Field(default=None, ge=0)
    requirements: tuple[Requirement, ...] = ()

    #: Whether earlier voters are kept from a follow-up HIT by a qualification.
    bar_repeats: bool = True
    #: Whether a follow-up of the very same page extends its HIT.
    extend_hits: bool = True
    delete_hits: bool = False
    queue_url: Url | None = None
    poll_every: sdk.Duration | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.endpoint_url and not self.sandbox:
            raise ValueError("give endpoint_url or sandbox = false, not both")
        if len(self.requirement_requests()) > _MOST_REQUIREMENTS:
            raise ValueError(
                f"MTurk leaves room for {_MOST_REQUIREMENTS} requirements; remove some"
            )
        return self

    @property
    def venue(self) -> sdk.Venue:
        in_environment = os.environ.get("AWS_ENDPOINT_URL_MTURK") or os.environ.get(
            "AWS_ENDPOINT_URL"
        )
        url = (
            self.endpoint_url or in_environment or (SANDBOX if self.sandbox else PRODUCTION)
        ).rstrip("/")
        is_aws_sandbox = urlsplit(url).hostname == urlsplit(SANDBOX).hostname
        return sdk.Venue(url, live=not (is_aws_sandbox or sdk.is_loopback(url)))

    @property
    def abilities(self) -> sdk.Abilities:
        poll_seconds = self.poll_every or (0.2 if sdk.is_loopback(self.venue.address) else 10)
        return sdk.Abilities(
            hosted=self.external,
            collects_answers=self.external,
            # Ten assignments would double the fee, so a tenth vote goes on a new HIT. External
            # HITs are all alike, and a worker could take each of several places only once.
            max_places=1 if self.external else fees.MOST_ASSIGNMENTS,
            messages=True,
            batch_size=20,
            poll_seconds=poll_seconds,
        )

    @property
    def door(self) -> sdk.Door | None:
        return sdk.Door(admits="named") if self.external else None

    def requirement_requests(self) -> list[dict[str, Any]]:
        minimums = {_APPROVAL_RATE: self.approval_rate, _NUMBER_APPROVED: self.approved_hits}
        usual = [
            Requirement(qualification=key, comparator="GreaterThanOrEqualTo", values=(least,))
            for key, least in minimums.items()
            if least is not None
        ]
        requests = [each.as_request() for each in (*usual, *self.requirements)]
        if self.locales:
            places = [
                dict(zip(("Country", "Subdivision"), each.split("-"), strict=False))
                for each in self.locales
            ]
            requests.append(
                {"QualificationTypeId": _LOCALE, "Comparator": "In", "LocaleValues": places}
            )
        return requests

    def check(self, prospect: sdk.Prospect) -> None:
        offer = prospect.offer
        for key, seconds in [
            ("lifetime", offer.lifetime_seconds),
            ("time_allowed", offer.work_seconds),
        ]:
            if not 30 <= seconds <= 365 * _DAY:
                raise sdk.InputError(f'[market] {key}: MTurk allows from "30s" to "365d".')
        if self.external:
            return
        sizes = (
            (len(pages.question_html(pages.widest_question(item, name, kind, cells))), item)
            for item, cells in prospect.items.items()
            for name, kind in prospect.templates.items()
        )
        longest = heapq.nlargest(offer.page_size, sizes)
        frame = len(pages.html_question(sdk.Page("", prospect.instructions, ())))
        if frame + sum(size for size, _ in longest) > pages.MOST_BYTES:
            raise sdk.InputError(
                f"A page of the longest items, such as {longest[0][1]!r}, would pass MTurk's "
                "limit of "
                f"{pages.MOST_BYTES:,} bytes. Shorten them, or lower page_size."
            )

    def fits(self, page: sdk.Page) -> bool:
        return len(pages.html_question(page)) <= pages.MOST_BYTES

    def quote_place(self, offer: sdk.Offer, places: int) -> int:
        return fees.assignment_cost(offer.reward_cents, places, self.requirement_requests())

    def quote_bonus(self, cents: int) -> int:
        return fees.bonus_cost(cents)

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        from crowdpilot_adapters.mturk.market import MTurkMarket

        return MTurkMarket(self, context)
