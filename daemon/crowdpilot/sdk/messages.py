"""What passes between the daemon and a market: pages, intents, outcomes and news."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Self, TypeAlias

from pydantic import JsonValue

from crowdpilot.sdk.questions import Form, Medium
from crowdpilot.sdk.values import Offer


@dataclass(frozen=True, slots=True)
class PageQuestion:
    #: Names the form field, and stays the same across a restore.
    key: str
    item: str
    template: str
    #: The only cells that a worker may see.
    shown: dict[str, str]
    form: Form
    media: Mapping[str, Medium] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Page:
    key: str
    instructions: str
    questions: tuple[PageQuestion, ...]


@dataclass(frozen=True, slots=True)
class Post:
    """Open places. `key` also names the posting. A hosted market gets no page."""

    key: str
    offer: Offer
    places: int
    page: Page | None = None
    #: Workers who have seen one of the page's questions, or may not answer it.
    barred: tuple[str, ...] = ()
    #: On a hosted market with several sorts of page: the prompt of the sort that it pays for.
    prompt: str = ""


@dataclass(frozen=True, slots=True)
class Extend:
    """Raise a posting to `places` in all. A closed posting stays closed."""

    key: str
    posting: str
    places: int


@dataclass(frozen=True, slots=True)
class Withdraw:
    """Let nobody else start on a posting. Work in flight may still arrive."""

    key: str
    posting: str


@dataclass(frozen=True, slots=True)
class Pay:
    """Pay for a place or, if `bonus_for` gives a purpose, add a bonus to it."""

    key: str
    worker: str
    place: str
    cents: int
    bonus_for: str | None = None


@dataclass(frozen=True, slots=True)
class Exclude:
    """Keep a worker from this campaign's postings, or let them back in. Never a block."""

    key: str
    worker: str
    excluded: bool


@dataclass(frozen=True, slots=True)
class Message:
    """Write to a worker about a place that they had."""

    MAX_CHARACTERS: ClassVar[int] = 4000

    key: str
    worker: str
    place: str
    text: str


Intent: TypeAlias = Post | Extend | Withdraw | Pay | Exclude | Message


@dataclass(frozen=True, slots=True)
class Done:
    """It took effect, now or earlier."""

    #: What a payment cost, fee included. None books the quote.
    charged_cents: int | None = None


@dataclass(frozen=True, slots=True)
class TryLater:
    """This attempt surely had no effect, and a later one may work."""

    reason: str
    #: It got through some of the steps that lead up to it, so it is retried without backing off.
    progressed: bool = False
    #: Nothing has failed: it waits for a worker or the market, and is tried again after this long.
    wait_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Refused:
    """This attempt surely had no effect, and the requester must do something."""

    reason: str


@dataclass(frozen=True, slots=True)
class Unclear:
    """It was not sent, as it may have been before. It stays in doubt until it is settled."""

    reason: str


Outcome: TypeAlias = Done | TryLater | Refused | Unclear


@dataclass(frozen=True, slots=True)
class Remark:
    """What a worker says about a question, beside or instead of answering it."""

    MAX_CHARACTERS: ClassVar[int] = 2000

    flagged: bool = False
    comment: str = ""

    @classmethod
    def from_form(cls, fields: Mapping[str, object]) -> dict[str, Self]:
        """By question key, from the work site's fields `KEY-flag` and `KEY-comment`."""
        parts = (name.rpartition("-") for name, value in fields.items() if str(value).strip())
        return {
            key: cls(bool(fields.get(f"{key}-flag")), str(fields.get(f"{key}-comment", "")).strip())
            for key, _, suffix in parts
            if suffix in ("flag", "comment")
        }


@dataclass(frozen=True, kw_only=True)
class Submission:
    """A worker's finished page. It counts once per place and worker, however often it comes."""

    #: The market's id for this turn. Markets reuse these among workers.
    place: str
    worker: str
    posting: str | None = None
    #: By question key. A value of None is a skip; a question left out returns to the pool.
    #: A hosted market's poll has none, unless the market `collects_answers`.
    answers: Mapping[str, JsonValue] | None = None
    remarks: Mapping[str, Remark] = field(default_factory=dict)
    submitted_at: float
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Closed:
    """A posting can get no more work. Its money stays reserved until all of its work is in."""

    posting: str
    submissions: int
    #: It closed because nobody was able to take it.
    unfillable: bool = False
    #: The market has lost all record of it, so what it paid for cannot be known.
    vanished: bool = False


@dataclass(frozen=True, kw_only=True)
class News:
    """The result of a poll. Repeats and any order are fine."""

    submissions: Sequence[Submission] = ()
    closed: Sequence[Closed] = ()
    #: Postings that nobody else can start on, though we have not withdrawn them.
    ending: Sequence[str] = ()
    #: Given to the next poll once this news is safely stored.
    cursor: JsonValue = None
    #: Nobody else will come.
    crowd_gone: bool = False
    #: Something that the requester must put right. Nothing more is bought while it lasts.
    warning: str = ""


@dataclass(frozen=True, kw_only=True)
class Visit:
    """A worker at the work site. The same place and worker get the same page again."""

    #: On a walk-in market, None asks for the page that the worker holds, or else a new one.
    place: str | None
    worker: str
    posting: str | None = None
    arrived_at: float
    #: The only (item, template) pairs that this visitor is able to answer; None for all.
    able_to_answer: Sequence[tuple[str, str]] | None = None
    #: In a retainer pool: they have come back to an alert. Any other visit is a heartbeat.
    answers_alert: bool = False


class NoPage(StrEnum):
    """Why a visitor gets no work."""

    NOTHING_LEFT = "nothing left"
    LIMIT_REACHED = "limit reached"
    EXCLUDED = "excluded"
    PAUSED = "paused"
    ENDED = "ended"
    PLACE_USED = "place used"
    #: In a retainer pool: keep waiting; answer the alert; work is about to come; go, with pay.
    WAITING = "waiting"
    ALERTED = "alerted"
    READY = "ready"
    RELEASED = "released"


@dataclass(frozen=True, slots=True)
class Charge:
    #: The key of the `Pay` intent behind it.
    key: str
    worker: str
    place: str
    cents: int


@dataclass(frozen=True, kw_only=True)
class Statement:
    """The market's own account of one campaign, for `audit`."""

    charges: Sequence[Charge]
    submissions: Sequence[Submission]
    #: One key for each posting ever made, and for each that can still get work.
    postings: Sequence[str]
    open_postings: Sequence[str]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            charges=[each for part in parts for each in part.charges],
            submissions=[each for part in parts for each in part.submissions],
            postings=[each for part in parts for each in part.postings],
            open_postings=[each for part in parts for each in part.open_postings],
        )
