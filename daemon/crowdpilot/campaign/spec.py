"""The campaign file."""

import datetime
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import to_jsonable_python

from crowdpilot import sdk
from crowdpilot.campaign.retainer import RetainerSpec
from crowdpilot.campaign.site import SiteSpec
from crowdpilot.campaign.stages import StageSpec
from crowdpilot.campaign.trust import TrustSpec
from crowdpilot.sdk.formats import read_text
from crowdpilot.sdk.values import parse_duration

MAX_QUESTIONS = 100
MAX_MARKETS = 20


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise ValueError("use up to 100 letters, digits, spaces, dots, dashes and underscores")
    return name


def _parse_deadline(value: object) -> datetime.datetime | datetime.timedelta:
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            text += "T23:59:59"
        if re.match(r"\d{4}-", text):
            return datetime.datetime.fromisoformat(text).astimezone()
        return datetime.timedelta(seconds=parse_duration(value))
    except (ValueError, OverflowError):
        raise ValueError(
            f'{value!r} is not a deadline; write it like "36h" or 2027-03-01T18:00:00Z'
        ) from None


def _reject_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return value


Name = Annotated[str, AfterValidator(_check_name)]
MarketName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")]
Count = Annotated[int, BeforeValidator(_reject_flag), Field(ge=1, le=1_000_000_000)]
Deadline = Annotated[datetime.datetime | datetime.timedelta, BeforeValidator(_parse_deadline)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class _OpenSection(BaseModel):
    """A section whose other keys are a plugin's options."""

    model_config = ConfigDict(frozen=True, extra="allow")

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class PluginChoice(_OpenSection):
    name: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _allow_a_bare_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class QuestionSpec(_OpenSection):
    kind: str = "choice"
    name: Annotated[str, Field(min_length=1, max_length=500)] | None = None
    aggregator: PluginChoice | None = None
    #: With any of these it gets pages of its own. The rest are as under `[market]`.
    reward: sdk.Money | None = None
    page_size: Count | None = None
    time_allowed: sdk.Duration | None = None

    @property
    def terms(self) -> dict[str, float]:
        """As the fields of an offer."""
        stated = {
            "reward_cents": self.reward,
            "page_size": self.page_size,
            "work_seconds": self.time_allowed,
        }
        return {name: it for name, it in stated.items() if it is not None}


class MarketSpec(_OpenSection):
    adapter: str
    page_size: Annotated[Count, Field(le=1000)] = 10
    reward: sdk.Money = 0
    lifetime: sdk.Duration = 3 * 86400
    time_allowed: sdk.Duration | None = None
    #: By default the platform's minimum.
    hourly_floor: sdk.Money | None = None
    #: An estimate, until it has been measured.
    time_per_question: sdk.Duration | None = None


class Limits(_Section):
    budget: sdk.Money | None = None
    responses: Count | None = None
    responses_per_worker: Count | None = None
    responses_per_item: Count | None = None
    skips_per_item: Count | None = 5
    flags_per_item: Count | None = 3
    deadline: Deadline | None = None

    def columns(self, since: float) -> dict[str, tuple[str, float | None]]:
        """By option, its campaign column and value. A duration runs from `since`."""
        deadline: float | None = None
        if isinstance(self.deadline, datetime.timedelta):
            deadline = since + self.deadline.total_seconds()
        elif self.deadline:
            deadline = self.deadline.timestamp()
        return {
            "budget": ("budget_cents", self.budget),
            "responses": ("response_cap", self.responses),
            "responses_per_worker": ("responses_per_worker", self.responses_per_worker),
            "responses_per_item": ("responses_per_item", self.responses_per_item),
            "skips_per_item": ("skips_per_item", self.skips_per_item),
            "flags_per_item": ("flags_per_item", self.flags_per_item),
            "deadline": ("deadline", deadline),
        }


class GoalSpec(_Section):
    accuracy: Annotated[float, Field(gt=0, lt=1)] | None = None
    error_cost: Annotated[sdk.Money, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if self.accuracy and self.error_cost:
            raise ValueError("give accuracy or error_cost, not both")
        return self


class Spec(_Section):
    name: Name
    items: sdk.CampaignPath | None = None
    earlier_responses: sdk.CampaignPath | None = None
    instructions: str = ""
    subjective: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    question: QuestionSpec | None = None
    questions: Annotated[list[QuestionSpec], Field(max_length=MAX_QUESTIONS)] = []
    stages: list[StageSpec] = []
    market: MarketSpec
    markets: Annotated[dict[MarketName, MarketSpec], Field(max_length=MAX_MARKETS)] = {}
    retainer: RetainerSpec | None = None
    site: SiteSpec = SiteSpec()
    trust: TrustSpec = TrustSpec()
    limits: Limits = Limits()
    goal: GoalSpec = GoalSpec()
    aggregator: PluginChoice = PluginChoice()
    controller: PluginChoice = PluginChoice()
    router: PluginChoice = PluginChoice()
    policy: PluginChoice = PluginChoice()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.items or self.retainer):
            raise ValueError(''''items' is missing; name the file, as in items = "items.csv"''')
        if bool(self.question) == bool(self.questions) and not self.is_shared_pool:
            raise ValueError("give one [question] table, or several [[questions]], but not both")
        if len(self.named_questions) < len(self.questions):
            raise ValueError("two [[questions]] have the same name; rename one")
        return self

    @property
    def is_shared_pool(self) -> bool:
        is_bare = not (self.items or self.question or self.questions)
        return is_bare and self.retainer is not None and not self.borrows

    @property
    def borrows(self) -> bool:
        """Its workers come from a shared pool."""
        return self.retainer is not None and self.retainer.pool is not None

    @property
    def named_questions(self) -> dict[str, QuestionSpec]:
        if self.question:
            return {self.question.name or sdk.DEFAULT_TEMPLATE: self.question}
        return {each.name or f"q{number}": each for number, each in enumerate(self.questions, 1)}


def read_document(path: Path) -> dict[str, Any]:
    """Parse a campaign file into the JSON values that the store keeps."""
    try:
        document: dict[str, Any] = to_jsonable_python(tomllib.loads(read_text(path)))
    except (ValueError, RecursionError) as error:
        raise sdk.InputError(
            f"{path}: {error}. Mend the TOML there; text needs straight quotation marks around it."
        ) from None
    return document
