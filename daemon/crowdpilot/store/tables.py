"""The schema. Queries use the Core tables at the bottom, and read rows as these classes.

Items, questions, responses and workers are numbered 0, 1, 2, ... under the campaign's lock.
Unlike serial ids, these numbers commit in order and without gaps, so they index arrays and
"numbers from n on" loses nothing. Times are Unix seconds on the campaign's clock, except the
lease's, which are on the wall clock.
"""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class State(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"
    DONE = "done"


class PostingState(StrEnum):
    OPEN = "open"
    WITHDRAWN = "withdrawn"
    CLOSED = "closed"


class IntentState(StrEnum):
    #: A payment that the budget cannot cover.
    OWED = "owed"
    PENDING = "pending"
    #: Handed to the market, with no outcome stored: in doubt.
    SENT = "sent"
    REFUSED = "refused"
    DONE = "done"
    DROPPED = "dropped"


class Closure(StrEnum):
    """Why a question can get no more responses."""

    UNFILLABLE = "nobody is left to answer it"
    SKIPPED = "too many workers skipped it"
    FLAGGED = "too many workers flagged it"
    TOO_LONG = "it is too long for the market"
    BLANK = "its item has nothing to show"
    REMOVED = "it was removed from the campaign"
    ANSWERED = "it was answered on request"
    LATE = "its deadline has passed"


class SeatState(StrEnum):
    WAITING = "waiting"
    #: Precruited: alerted with no page, and then back and watching for one.
    SUMMONED = "summoned"
    READY = "ready"
    #: Alerted for a page, and then at work on it.
    CALLED = "called"
    WORKING = "working"
    LEFT = "left"


#: The closures that workers bring about, and the requester can undo.
OBJECTED_TO = (Closure.SKIPPED.value, Closure.FLAGGED.value)

#: A pool stops recruiting for ordinary work after this many in a row could take none of it.
MOST_SPURNED = 5

# A partial index serves only the queries that repeat its condition, so each is written once.
ASK_IS_OPEN = sa.text("wanted > counted + pending AND closed IS NULL AND gold IS NULL")
GIVEN_UP_ON = sa.text("closed IS NOT NULL AND counted = 0")
HAS_GOLD = sa.text("gold IS NOT NULL")
IS_PROBE = sa.text("probe")
IS_URGENT = sa.text("due_at IS NOT NULL")
SEAT_IS_TAKEN = sa.text("state <> 'left'")
SEAT_IS_UNPAID = sa.text("held_cents > 0")
SEAT_IS_LENT = sa.text("lent_cents > 0")
POSTING_IS_LIVE = sa.text("state <> 'closed'")
BATCH_IS_LIVE = sa.text("live")
PAGE_IS_HELD = sa.text("slots > 0")
INTENT_IS_UNSETTLED = sa.text("settled_at IS NULL")


def _partial_index(name: str, where: sa.TextClause, *columns: str | sa.TextClause) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


def _json() -> Any:
    return Field(default=None, nullable=True, sa_type=sa.JSON(none_as_null=True))


def _big(default: int | None = 0) -> Any:
    return Field(default=default, sa_type=sa.BigInteger)


def _part_of(parent: str, *, primary_key: bool = False) -> Any:
    return Field(foreign_key=f"{parent}.id", primary_key=primary_key)


def _number() -> Any:
    return Field(primary_key=True, sa_column_kwargs={"autoincrement": False})


def _serial() -> Any:
    return Field(primary_key=True, sa_type=sa.BigInteger().with_variant(sa.Integer(), "sqlite"))


# A registry of our own keeps these tables apart from those of a program that embeds us.
class Record(SQLModel, registry=registry()):
    pass


class Campaign(Record, table=True):
    id: int = Field(primary_key=True)
    uuid: str = Field(unique=True)
    name: str = Field(unique=True)
    started_at: float
    state: str
    reason: str = ""
    #: The current row of `revision`.
    revision: int = 0
    #: Counts the requester's changes, so that a tick can tell when its view is stale.
    edits: int = 0

    #: By name, the address of each market as it was first used. `live` if any pays real money,
    #: for which the requester must confirm the budget.
    venues: Any = _json()
    live: bool = False
    confirmed_cents: int = _big()

    #: Its part of the work site's link, and the key that signs what the site hands out.
    slug: str = Field(unique=True)
    secret: str
    #: Where workers last reached the work site.
    site_address: str = ""

    budget_cents: int | None = _big(None)
    spent_cents: int = _big()
    reserved_cents: int = _big()
    #: Left unspent in case pay must be topped up to the hourly floor.
    held_back_cents: int = _big()
    response_cap: int | None = None
    responses_per_worker: int | None = None
    responses_per_item: int | None = None
    skips_per_item: int | None = None
    flags_per_item: int | None = None
    deadline: float | None = None

    #: The position of the stage at work, and what it must leave of the limits for the others.
    stage: int = 0
    kept_cents: int = _big()
    kept_responses: int = 0
    #: An earlier stage has more to do: at once, or after the last.
    goes_back: bool = False
    needs_another_pass: bool = False

    #: Counted responses, imported ones included; and responses on offer.
    counted: int = 0
    imported: int = 0
    pending: int = 0
    workers: int = 0

    #: Timed pages: how many there are, and were when pay was last measured and last topped up.
    timed_pages: int = 0
    measured_pages: int = 0
    topped_up_pages: int = 0
    #: The median pay for an hour, top-ups included.
    hourly_cents: int | None = None

    #: The campaign whose retainer pool serves it, which may be itself.
    pool_id: int | None = Field(default=None, index=True)
    #: The pages of ordinary work that it has for that pool.
    backlog: int = 0
    #: Spare workers in a row to whom none of that work could be given.
    spurned: int = 0
    #: Of a pool: the workers to keep for urgent items, and what it notes from tick to tick.
    pool_size: int = 0
    pool_notes: Any = _json()

    #: When a bought response last counted, and how many paid pages have brought none since.
    last_counted_at: float = 0
    fruitless: int = 0

    #: By market. The exhausted ones have no more workers.
    cursors: Any = _json()
    exhausted: Any = _json()
    cleaned_up: bool = False
    #: The latest passing failure of the market, for display.
    market_trouble: str = ""

    fence: int = _big()
    lease_owner: str | None = None
    lease_until: float = 0
    due_at: float | None = Field(default=None, index=True)
    #: Something is under way that needs no help from the requester.
    busy: bool = True


class Revision(Record, table=True):
    """The campaign file as it stood at each change."""

    campaign_id: int = _part_of("campaign", primary_key=True)
    number: int = _number()
    #: Rises only when what workers see changes.
    wording: int
    folder: str
    document: Any = _json()
    attachments: Any = _json()
    track_records: Any = _json()


class Stage(Record, table=True):
    __table_args__ = (sa.UniqueConstraint("campaign_id", "position"),)

    id: int = Field(primary_key=True)
    campaign_id: int = _part_of("campaign")
    position: int = 0
    name: str = ""
    #: The next number for each.
    items: int = 0
    questions: int = 0
    responses: int = 0
    removed_items: int = 0
    #: Counts the times that the stage before has changed or withdrawn its items.
    item_edits: int = 0
    counted: int = 0
    #: As of the end of its last turn, and why that came.
    spent_cents: int = _big()
    ending: str = ""
    #: During a pilot, only the first stage's items numbered below this are asked about.
    pilot_below: int | None = None
    #: The share of those items that the pilot holds, for the later stages.
    pilot_share: float = 1
    #: Counts the changes to gold.
    gold_edits: int = 0
    has_probes: bool = False
    has_bars: bool = False
    #: The market has closed a question since the controller last saw them all.
    has_closures: bool = False
    #: Items that a mutation made.
    generated: int = 0
    #: Some question is wanted by a deadline.
    has_urgent: bool = False
    #: By market and pay group: the median seconds a question takes, and the pages behind that.
    paces: Any = _json()
    #: How much the controller had seen at its last ruling.
    reviewed_questions: int = 0
    reviewed_responses: int = 0
    reviewed_edits: int = -1
    #: The stage seems finished, pending a fit to all its responses.
    wants_refit: bool = False
    #: Its responses when it last had one. Those to withdrawn items are in no fit.
    refitted_at: int = 0

    questions_in_play: int = 0
    expected_accuracy: float | None = None
    #: The responses at the last milestone, and when workers were last screened.
    charted_responses: int = 0
    screened_responses: int = 0
    hold: str | None = None
    closing_note: str = ""
    advice: str = ""
    going_rate: float = 0
    least_ask_value: float = 0
    least_page_value: float = 0
    controller_state: Any = _json()
    router_state: Any = _json()
    router_notes: Any = _json()
    policy_state: Any = _json()
    #: What the policy last had to tell the requester.
    policy_advice: str = ""
    #: The next batch's number, and the responses that batches have been credited with.
    batches: int = 0
    batched_responses: int = 0


class Fit(Record, table=True):
    """The last fit of one template's aggregator."""

    stage_id: int = _part_of("stage", primary_key=True)
    template: str = Field(primary_key=True)
    revision: int
    responses: int
    parameters: bytes


class Item(Record, table=True):
    __table_args__ = (sa.UniqueConstraint("stage_id", "key"),)

    stage_id: int = _part_of("stage", primary_key=True)
    number: int = _number()
    key: str
    #: The row's place in the items file. None for a child item, or one added by a call.
    position: int | None = None
    parent: int | None = None
    removed: bool = False
    cells: Any = _json()
    state: Any = _json()


class Question(Record, table=True):
    __table_args__ = (
        sa.UniqueConstraint("stage_id", "key"),
        _partial_index("open_asks", ASK_IS_OPEN, "stage_id", sa.text("value DESC"), "number"),
        _partial_index("given_up_questions", GIVEN_UP_ON, "stage_id"),
        _partial_index("gold_questions", HAS_GOLD, "stage_id"),
        _partial_index("probes", IS_PROBE, "stage_id"),
        _partial_index("urgent_questions", IS_URGENT, "stage_id", "due_at"),
    )

    stage_id: int = _part_of("stage", primary_key=True)
    number: int = _number()
    key: str
    item: int
    template: str
    #: A workflow's own name for the question, and the cells that it adds.
    label: str = ""
    cells: Any = _json()

    #: The standing ask: this many counted responses in all, the next one worth `value`.
    wanted: int = 0
    value: float = 0
    counted: int = 0
    pending: int = 0
    skips: int = 0
    flags: int = 0
    #: How many pages holding it found no taker.
    misses: int = 0
    #: A bit for each market on which a page of the present length found none.
    missed_on: int = 0
    #: Why it can get no more responses.
    closed: str | None = None
    #: A controller's answer, and the requester's, as JSON text like a response's value.
    answer: Any = _json()
    gold: str | None = None
    #: The controller's confidence in its answer.
    confidence: float | None = None
    #: The stage's `gold_edits` when the requester set it.
    gold_edit: int = 0
    #: Gold that is put to workers, to test them.
    probe: bool = False
    #: Someone is waiting for its answer until then.
    due_at: float | None = None


class Bar(Record, table=True):
    """A worker whom the controller keeps from a question."""

    stage_id: int = _part_of("stage", primary_key=True)
    question: int = _number()
    worker: int = _number()


class Verdict(Record, table=True):
    """The trail of a controller's decisions, for `explain`."""

    __table_args__ = (sa.Index("verdicts_by_question", "stage_id", "question"),)

    id: int = _serial()
    stage_id: int = _part_of("stage")
    question: int
    counted: int
    asks: int
    value: float
    confidence: float
    reason: str


class Worker(Record, table=True):
    __table_args__ = (sa.UniqueConstraint("campaign_id", "key"),)

    campaign_id: int = _part_of("campaign", primary_key=True)
    number: int = _number()
    key: str
    counted: int = 0
    #: Questions on the pages that they handed in. Their cap on offers goes by this.
    seen: int = 0
    #: By the last fit, for routers.
    skill: float | None = None
    #: Why they get no more work, and whether none of their responses may count.
    excluded: str | None = None
    discarded: bool = False
    #: The requester has let them back in, so screening leaves them alone.
    vouched_for: bool = False
    #: What their market was last told.
    kept_out: bool = False
    #: A digest of the terms that they last agreed to.
    consent: str = ""
    consented_at: float | None = None
    quiz_attempts: int = 0
    passed_quiz: bool = False


class Rating(Record, table=True):
    """A requester's marks for a worker, each from 1 to 5."""

    id: int = _serial()
    campaign_id: int = Field(foreign_key="campaign.id", index=True)
    worker: int
    rater: str
    at: float
    attitude: int
    fit: int
    cost: int
    time: int


class Posting(Record, table=True):
    __table_args__ = (
        _partial_index("live_postings", POSTING_IS_LIVE, "campaign_id", "expires_at"),
        _partial_index(
            "closed_postings", sa.text("closed_at IS NOT NULL"), "campaign_id", "closed_at"
        ),
    )

    key: str = Field(primary_key=True)
    campaign_id: int = _part_of("campaign")
    state: str = PostingState.OPEN.value
    offer: Any = _json()
    #: The pay group whose questions its places are for.
    pay_group: str = ""
    places: int
    filled: int = 0
    #: On a hosted market, places used by a page or a submission. A lapsed page keeps its place.
    taken: int = 0
    #: The worst-case cost of one place, and what is still held for the unfilled ones.
    place_cents: int = _big()
    reserved_cents: int = _big()
    #: Once the market reports it closed: how many submissions it had, and whether for want
    #: of anyone able to take it.
    final_count: int | None = None
    unfillable: bool = False
    #: Some workers are barred from it.
    selective: bool = False
    opened_at: float
    expires_at: float
    closed_at: float | None = None


class Batch(Record, table=True):
    """The places that one plan of a learning policy opened, and how they fared."""

    __table_args__ = (_partial_index("live_batches", BATCH_IS_LIVE, "stage_id"),)

    stage_id: int = _part_of("stage", primary_key=True)
    number: int = _number()
    pay_group: str = ""
    offer: Any = _json()
    note: Any = _json()
    #: The keys of its postings. Later batches may extend a hosted one.
    postings: Any = _json()
    places: int
    opened_at: float
    due_at: float
    #: When it stopped waiting, and whether for want of takers. Work may come while it is live.
    ended_at: float | None = None
    given_up: bool = False
    live: bool = True
    filled: int = 0
    responses: int = 0
    cost_cents: int = _big()
    #: Summed over the filled places.
    waited_seconds: float = 0
    #: The weight of its checked responses, and of those that were right or a guess would be.
    checked: float = 0
    correct: float = 0
    guessable: float = 0


class Page(Record, table=True):
    """A lease on questions. A posted page has its posting's key; a hosted one, its place's."""

    __table_args__ = (
        _partial_index("held_pages", PAGE_IS_HELD, "stage_id", "expires_at"),
        _partial_index("held_by_worker", PAGE_IS_HELD, "stage_id", "worker"),
    )

    key: str = Field(primary_key=True)
    stage_id: int = _part_of("stage")
    posting: str | None = None
    worker: int | None = None
    place: str | None = None
    served_at: float
    question_keys: Any = _json()
    wording: int
    #: How many responses to each question it still holds.
    slots: int
    expires_at: float | None = None


class Submission(Record, table=True):
    __table_args__ = (sa.Index("submissions_by_worker", "campaign_id", "worker"),)

    key: str = Field(primary_key=True)
    campaign_id: int = _part_of("campaign")
    posting: str | None = None
    place: str
    worker: int
    submitted_at: float
    seconds: float | None = None
    #: On its page, and that page's stage.
    questions: int = 0
    stage: int = 0
    #: What it was due beyond its reward, to reach the hourly floor.
    top_up_cents: int = 0
    #: The number of that stage's batch that it was credited to.
    batch: int | None = None
    #: A hosted market can report a place as finished before the site has its answers.
    answered: bool


class Seat(Record, table=True):
    """A worker's shift in a retainer pool: waiting, and then one page at most."""

    __table_args__ = (
        _partial_index("taken_seats", SEAT_IS_TAKEN, "campaign_id"),
        _partial_index("unpaid_seats", SEAT_IS_UNPAID, "campaign_id"),
        _partial_index("lent_seats", SEAT_IS_LENT, "caller_id"),
        sa.Index("seats_by_time", "campaign_id", "joined_at"),
    )

    key: str = Field(primary_key=True)
    campaign_id: int = _part_of("campaign")
    worker: str
    place: str
    posting: str | None = None
    state: str = SeatState.WAITING.value
    joined_at: float
    heard_at: float
    #: When its present state runs out.
    until: float
    #: The end of the time that is paid as waiting.
    waited_until: float | None = None
    alerted_at: float | None = None
    #: The alert was for ordinary work, which is no part of the pool's load.
    for_backlog: bool = False
    #: Some campaign has had ordinary work, but none for this worker.
    spurned: bool = False
    #: Why it was left.
    ending: str = ""
    #: Its wage for an hour, the longest wait, and what is reserved for that until it is paid.
    wage_cents: int = 0
    shift_seconds: float
    held_cents: int = _big()
    #: The campaign whose page it got, that page, and what it has reserved to pay a shared pool.
    caller_id: int | None = None
    page: str | None = Field(default=None, index=True)
    lent_cents: int = _big()


class Request(Record, table=True):
    """The arrival of an urgent item, from which a pool learns its load."""

    __table_args__ = (sa.Index("requests_by_time", "campaign_id", "at"),)

    id: int = _serial()
    #: The pool's.
    campaign_id: int = _part_of("campaign")
    at: float
    #: Nobody was waiting who could take it.
    missed: bool


class Response(Record, table=True):
    __table_args__ = (sa.Index("responses_by_question", "stage_id", "question", "worker"),)

    stage_id: int = _part_of("stage", primary_key=True)
    number: int = _number()
    question: int
    worker: int
    #: None if imported.
    submission: str | None = None
    wording: int | None = None
    #: JSON text, so that equal values compare equal in either database.
    value: str
    #: Why it is not counted.
    flag: str | None = None


class Remark(Record, table=True):
    """A worker's flag or comment on a question."""

    stage_id: int = _part_of("stage", primary_key=True)
    question: int = _number()
    submission: str = Field(primary_key=True)
    worker: int
    at: float
    flagged: bool
    comment: str


class Milestone(Record, table=True):
    """A point on the chart of accuracy against spending."""

    stage_id: int = _part_of("stage", primary_key=True)
    #: All that were stored by then, which orders the points.
    number: int = _number()
    at: float
    responses: int
    #: Spent, or due for work that was in.
    cost_cents: int = _big()
    expected_accuracy: float
    answered_share: float


class SpotCheck(Record, table=True):
    stage_id: int = _part_of("stage", primary_key=True)
    number: int = _number()
    #: The expected accuracy of the answers that the sample was drawn from.
    claimed: float
    #: In the order drawn: each question's key and answer then, and the mark once it has one.
    sample: Any = _json()


class Secret(Record, table=True):
    """A value for the whole database, made at first use."""

    name: str = Field(primary_key=True)
    value: str


class Intent(Record, table=True):
    __table_args__ = (
        _partial_index("unsettled_intents", INTENT_IS_UNSETTLED, "campaign_id", "id"),
        _partial_index("unsettled_by_subject", INTENT_IS_UNSETTLED, "subject", "id"),
    )

    id: int = _serial()
    key: str = Field(unique=True)
    campaign_id: int = _part_of("campaign")
    kind: str
    market: str = ""
    #: Intents with one subject, a posting or a worker, are sent strictly in order.
    subject: str | None = None
    #: The SDK's value as JSON, kept until it is settled.
    body: str | None = None
    state: str
    #: A payment's worst-case cost. It is reserved unless the payment is owed or settled.
    cents: int = _big()
    attempts: int = 0
    #: How often it was sought in vain while it could not be sent again.
    lookups: int = 0
    #: Some earlier attempt may yet take effect.
    doubted: bool = False
    first_sent_at: float | None = None
    next_try_at: float = 0
    settled_at: float | None = None
    note: str = ""


class Ledger(Record, table=True):
    """Changes to what is reserved and spent. Triggers refuse updates and deletes."""

    id: int = _serial()
    campaign_id: int = Field(foreign_key="campaign.id", index=True)
    at: float
    kind: str
    #: The key of a posting or a payment.
    reference: str
    worker: str | None = None
    place: str | None = None
    reserved_cents: int = _big()
    spent_cents: int = _big()
    fee_cents: int = _big()


class Book(Record, table=True):
    """An adapter's private values."""

    campaign_id: int = Field(primary_key=True)
    market: str = Field(primary_key=True)
    # Byte order, so that a range of keys means the same in both databases.
    key: str = Field(
        primary_key=True, sa_type=sa.String().with_variant(sa.String(collation="C"), "postgresql")
    )
    value: Any = _json()


metadata = Record.metadata
campaigns = metadata.tables["campaign"]
revisions = metadata.tables["revision"]
stages = metadata.tables["stage"]
fits = metadata.tables["fit"]
items = metadata.tables["item"]
questions = metadata.tables["question"]
bars = metadata.tables["bar"]
verdicts = metadata.tables["verdict"]
workers = metadata.tables["worker"]
ratings = metadata.tables["rating"]
postings = metadata.tables["posting"]
batches = metadata.tables["batch"]
pages = metadata.tables["page"]
submissions = metadata.tables["submission"]
seats = metadata.tables["seat"]
requests = metadata.tables["request"]
responses = metadata.tables["response"]
remarks = metadata.tables["remark"]
milestones = metadata.tables["milestone"]
spot_checks = metadata.tables["spotcheck"]
secrets = metadata.tables["secret"]
intents = metadata.tables["intent"]
ledger = metadata.tables["ledger"]
books = metadata.tables["book"]
