"""The adapter contract. Adapters are the only plugins that do I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from pydantic import JsonValue

from crowdpilot.sdk.doors import Arrival, Door, SendOff
from crowdpilot.sdk.hooks import Plugin
from crowdpilot.sdk.messages import (
    Intent,
    News,
    NoPage,
    Outcome,
    Page,
    Pay,
    Refused,
    Statement,
    Submission,
    Visit,
)
from crowdpilot.sdk.questions import QuestionKind
from crowdpilot.sdk.values import Cells, Offer


@dataclass(frozen=True, kw_only=True)
class Abilities:
    #: Pages are built on arrival at the work site, not fixed when posted.
    hosted: bool = False
    #: A hosted, unpaid market whose workers come with no places opened for them.
    walk_in: bool = False
    #: A hosted market to which the page's form is posted. It keeps count of its own places, and
    #: nothing is counted or owed until its poll brings the answers.
    collects_answers: bool = False
    #: A hosted market that gives an abandoned place to the next worker.
    recycles_places: bool = False
    #: A hosted market on which whoever comes is paid, even if there is no work for them.
    pays_arrivals: bool = False
    #: `Message` works.
    messages: bool = False
    #: `Extend` works. Otherwise more places mean another posting.
    extends: bool = False
    #: Keeping a worker out makes sense, as another takes their place.
    excludes: bool = True
    #: `connect` returns a `SimulatedMarket`.
    simulated: bool = False
    #: A simulated market that keeps to the wall clock, as a retainer pool needs.
    real_time: bool = False
    max_page_size: int = 1000
    #: The most places in one posting.
    max_places: int = 1000
    #: The most intents in one `perform`, and so the most that one crash leaves in doubt.
    batch_size: int = 1
    poll_seconds: float = 10.0
    #: How long a worker may hold a page, unless the campaign says.
    work_seconds: float = 3600.0

    @property
    def counts_places(self) -> bool:
        """A place is used up only once it is finished."""
        return self.collects_answers or self.recycles_places


@dataclass(frozen=True, slots=True)
class Venue:
    """Which market the options and the environment lead to. A campaign stays with its first."""

    address: str = ""
    #: Real money is paid there.
    live: bool = False


@dataclass(frozen=True, kw_only=True)
class Prospect:
    """A campaign as written, before anything is stored."""

    items: Mapping[str, Cells]
    templates: Mapping[str, QuestionKind]
    offer: Offer
    instructions: str


class Books(Protocol):
    """An adapter's private JSON values for one campaign, inside one transaction."""

    def get(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those keys that exist."""

    def scan(self, prefix: str, after: str = "", limit: int | None = None) -> dict[str, Any]:
        """The values whose keys start with `prefix` and sort after `after`, in key order."""

    def put(self, values: Mapping[str, Any]) -> None: ...

    def delete(self, keys: Iterable[str]) -> None: ...


class Site(Protocol):
    """The work site, as a hosted market's workers use it."""

    def next_page(self, visit: Visit) -> Page | NoPage: ...

    def next_pages(self, visits: Sequence[Visit]) -> Sequence[Page | NoPage]:
        """The same for many at once."""

    def record(self, submission: Submission) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a campaign is about, which is all that a simulated crowd needs to know of it."""

    seed: int
    templates: Mapping[str, QuestionKind]
    #: Reads items by key, hidden columns included.
    read_items: Callable[[Iterable[str]], Mapping[str, Cells]]
    #: The gold among some (item, template), and `Controller.right_response`.
    read_gold: Callable[[Iterable[tuple[str, str]]], Mapping[tuple[str, str], JsonValue]] = (
        lambda _: {}
    )
    right_response: Callable[[str, Cells, Mapping[str, str]], str | None] = lambda *_: None
    #: Reads, by their keys, the cells that a controller laid over its own questions' items.
    read_questions: Callable[[Iterable[str]], Mapping[str, Cells]] = lambda _: {}


@dataclass(frozen=True, kw_only=True)
class MarketContext(Subject):
    #: Starts every posting's key. Each of a campaign's markets is given its own.
    campaign_uuid: str
    started_at: float
    venue: Venue
    wall_clock: Callable[[], float]
    #: The key of the `Pay` for a place and worker, for a market that pays by itself in time.
    reward_key: Callable[[str, str], str]
    #: Starts a durable transaction that excludes all others on these books. Keep it brief.
    open_books: Callable[[], AbstractContextManager[Books]]
    #: Reads the campaign's link on the work site. It is empty until a site has served it.
    read_link: Callable[[], str] = str
    #: How often a waiting worker must visit, if the campaign keeps a retainer pool.
    heartbeat_seconds: float | None = None


class Market(ABC):
    """A connection to a market for one campaign. Several may exist at once, in any process.

    Any method may raise `MarketUnavailableError`. None should sleep or retry: the loop does.
    """

    @abstractmethod
    def perform(self, intents: Sequence[Intent]) -> Mapping[str, Outcome]:
        """Try each intent once. Leave out the key of any whose fate is unknown."""

    @abstractmethod
    def find(self, intents: Sequence[Intent]) -> Mapping[str, Outcome]:
        """Look up intents that cannot be sent again. Return `Done` for those that took effect."""

    def repeat_is_harmless(self, intent: Intent, age_seconds: float) -> bool:
        """Whether sending it again cannot double it, even if the first is still on its way."""
        return False

    @abstractmethod
    def poll(self, cursor: JsonValue) -> News: ...

    @abstractmethod
    def statement(self) -> Statement: ...

    def greet(self, query: Mapping[str, str]) -> Arrival | None:
        """Who came to a door that admits the "named", from their link. None means a preview.

        Raise `InputError` if the link names nobody.
        """
        raise NotImplementedError

    def presumed_cost(self, payment: Pay) -> int | None:
        """What a payment in doubt cost if it was made, from the books alone. None is the quote."""
        return None

    def clean_up(self) -> bool:
        """Remove what an ended campaign left on the market. Return False to be called again."""
        return True


class WalkInMarket(Market):
    """Has nothing to post, pay or poll: all of its work comes through the site."""

    def perform(self, intents: Sequence[Intent]) -> Mapping[str, Outcome]:
        return {each.key: Refused("This market cannot pay its workers.") for each in intents}

    def find(self, intents: Sequence[Intent]) -> Mapping[str, Outcome]:
        return {}

    def repeat_is_harmless(self, intent: Intent, age_seconds: float) -> bool:
        return True

    def poll(self, cursor: JsonValue) -> News:
        return News()

    def statement(self) -> Statement:
        return Statement(charges=(), submissions=(), postings=(), open_postings=())


class SimulatedMarket(Market):
    """A market that supplies the campaign's clock."""

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def advance(self, site: Site) -> float | None:
        """Jump to the next moment worth a tick, and let the crowd do what it does until then.

        One that is `real_time` plays what is due instead, and returns when more will be.
        """

    def truth(self, questions: Sequence[tuple[str, str]]) -> Mapping[tuple[str, str], JsonValue]:
        """Right answers by (item, template), where known. Used only to score a finished run."""
        return {}

    def facts(self) -> Mapping[str, int]:
        """Counts to show in the run's summary, by their captions."""
        return {}


class Adapter(Plugin):
    """A market's options, and what can be said of the market without calling it."""

    #: Options that cannot change once a campaign has started.
    fixed_options: ClassVar[frozenset[str]] = frozenset()
    #: Shown in summaries when the workers are not live people.
    crowd_note: ClassVar[str | None] = None

    @property
    @abstractmethod
    def abilities(self) -> Abilities: ...

    @property
    def columns(self) -> Sequence[str]:
        """Columns of the items file that only this adapter may read."""
        return ()

    @property
    def venue(self) -> Venue:
        return Venue()

    @property
    def least_hourly_cents(self) -> int:
        """The platform's minimum pay for an hour."""
        return 0

    @property
    def least_reward_cents(self) -> int:
        """Its minimum for a place, however short."""
        return 0

    @property
    def door(self) -> Door | None:
        """Set if people come to the work site, which is then served while the campaign runs."""
        return None

    def send_off(self, personal_code: str) -> SendOff | None:
        """What a worker is given at the end. `personal_code` is theirs alone, and unguessable."""
        return None

    def check(self, prospect: Prospect) -> None:
        """Raise `InputError` if this campaign cannot run here."""

    def fits(self, page: Page) -> bool:
        """Whether a posted page is small enough. If not, its questions go on smaller ones."""
        return True

    def quote_place(self, offer: Offer, places: int) -> int:
        """The most that one place of a posting of `places` can cost, in cents."""
        return offer.reward_cents

    def quote_bonus(self, cents: int) -> int:
        """The most that a bonus can cost, in cents."""
        return cents

    @abstractmethod
    def connect(self, context: MarketContext) -> Market: ...
