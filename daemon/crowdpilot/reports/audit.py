"""Checking the ledger against itself, and against the market's own books."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.collect import submission_key
from crowdpilot.loop.pool import dispatch, seats
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import outbox
from crowdpilot.store.tables import (
    IntentState,
    PostingState,
    intents,
    ledger,
    postings,
    responses,
    stages,
    submissions,
    workers,
)
from crowdpilot.store.view import THIS_CAMPAIGN, View

_LEDGER = sa.select(ledger).where(ledger.c.campaign_id == THIS_CAMPAIGN)
_POSTINGS = sa.select(*postings.c["key", "state", "place_cents", "reserved_cents"]).where(
    postings.c.campaign_id == THIS_CAMPAIGN
)
_SETTLED = sa.select(intents.c.key).where(
    intents.c.campaign_id == THIS_CAMPAIGN,
    intents.c.kind == sa.bindparam("kind"),
    intents.c.state == sa.bindparam("state"),
)
_SUBMISSIONS = (
    sa.select(*submissions.c["key", "posting", "place"], workers.c.key.label("worker"))
    .join(
        workers,
        (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == submissions.c.worker),
    )
    .where(submissions.c.campaign_id == THIS_CAMPAIGN)
)
_COUNTED = sa.select(sa.func.count()).where(
    responses.c.stage_id.in_(sa.select(stages.c.id).where(stages.c.campaign_id == THIS_CAMPAIGN)),
    responses.c.flag.is_(None),
)


@dataclass(frozen=True)
class Audit:
    problems: Sequence[str]
    payments: int
    spent_cents: int
    #: Requests that were under way, and so could not be compared yet.
    unsettled: int

    @property
    def ok(self) -> bool:
        return not self.problems


class _Books:
    """Our side, from one snapshot."""

    def __init__(self, view: View) -> None:
        self.campaign = view.campaign
        self.entries = view.rows(_LEDGER)
        self.charges = [each for each in self.entries if each.worker is not None]
        self.postings = {row.key: row for row in view.rows(_POSTINGS)}
        self.posted = set(
            view.execute(_SETTLED, kind="post", state=IntentState.DONE.value).scalars()
        )
        self.given_up = set(
            view.execute(_SETTLED, kind="pay", state=IntentState.DROPPED.value).scalars()
        )
        self.submissions = {row.key: row for row in view.rows(_SUBMISSIONS)}
        self.unsettled = {row.key: row for row in view.rows(outbox.UNSETTLED)}
        self.held_for_seats = sum(each.held_cents for each in view.rows(seats.UNPAID)) + sum(
            each.lent_cents for each in view.rows(dispatch.LENT)
        )
        self.counted = view.execute(_COUNTED).scalar_one()

    def is_live(self, posting: str | None) -> bool:
        return posting in self.postings and self.postings[posting].state != PostingState.CLOSED


def audit(runtime: Runtime) -> Audit:
    """Safe beside a running campaign: the statement is read between two snapshots of our books.

    What we had before it must be on it, and what is on it must be ours after it.
    """
    engine = runtime.engine
    with engine.view(runtime.campaign_id) as view:
        before = _Books(view)
    with blaming("market adapter"):
        parts = [runtime.market_named(name).statement() for name in runtime.lineup.outlets]
    statement = sdk.Statement.joined(parts)
    with engine.view(runtime.campaign_id) as view:
        after = before if view.campaign == before.campaign else _Books(view)
    problems = [
        *_against_itself(runtime, after),
        *_payments(before, after, statement),
        *_work(runtime, before, after, statement),
    ]
    return Audit(problems, len(after.charges), after.campaign.spent_cents, len(after.unsettled))


def _against_itself(runtime: Runtime, books: _Books) -> Iterator[str]:
    campaign = books.campaign
    payable = [each for each in books.unsettled.values() if each.state != IntentState.OWED]
    held = sum(each.reserved_cents for each in books.postings.values()) + sum(
        each.cents for each in payable
    )
    held += books.held_for_seats
    for what, recorded, found in [
        ("cents spent", campaign.spent_cents, sum(each.spent_cents for each in books.entries)),
        (
            "cents reserved",
            campaign.reserved_cents,
            sum(each.reserved_cents for each in books.entries),
        ),
        ("cents held for open work", campaign.reserved_cents, held),
        ("responses", campaign.counted, books.counted),
    ]:
        if recorded != found:
            yield f"The campaign records {recorded} {what}, but its rows add up to {found}."
    if (over := campaign.spent_cents + campaign.reserved_cents - (campaign.budget_cents or 0)) > 0:
        yield f"Spent and reserved are {over} cents over the budget."
    for key, times in Counter(each.reference for each in books.charges).items():
        if times > 1:
            yield f"Payment {key} is in the ledger {times} times."
    for row in books.unsettled.values():
        if row.state in (IntentState.OWED, IntentState.REFUSED) and row.kind == "pay":
            yield f"Payment {row.key} of {row.cents} cents is {row.state}."
    accounted = books.given_up | books.unsettled.keys() | {each.reference for each in books.charges}
    for each in books.submissions.values():
        is_paid_work = each.posting in books.postings and books.postings[each.posting].place_cents
        if is_paid_work and runtime.reward_key(each.place, each.worker) not in accounted:
            yield f"Worker {each.worker} has no payment for {each.place}."


def _payments(before: _Books, after: _Books, statement: sdk.Statement) -> Iterator[str]:
    charged: Counter[str] = Counter()
    for charge in statement.charges:
        charged[charge.key] += charge.cents
    for key, times in Counter(charge.key for charge in statement.charges).items():
        if times > 1:
            yield f"The market made payment {key} {times} times."
    for entry in before.charges:
        if charged[entry.reference] != entry.spent_cents:
            yield (
                f"Payment {entry.reference} to {entry.worker} is {entry.spent_cents} cents in the "
                f"ledger and {charged[entry.reference]} on the market."
            )
    ours = after.unsettled.keys() | {entry.reference for entry in after.charges}
    for charge in statement.charges:
        if charge.key not in ours:
            yield f"The ledger lacks a charge of {charge.cents} cents for {charge.worker}."


def _work(
    runtime: Runtime, before: _Books, after: _Books, statement: sdk.Statement
) -> Iterator[str]:
    for key, times in Counter(statement.postings).items():
        if times > 1:
            yield f"Posting {key} is on the market {times} times."
        if key not in after.postings:
            yield f"Posting {key} is on the market but not in our records."
    for key in before.posted.difference(statement.postings):
        yield f"Posting {key} is in our records but not on the market."
    for key in statement.open_postings:
        if key in before.postings and not before.is_live(key):
            yield f"Posting {key} is still open on the market, with no money reserved."
    for each in statement.submissions:
        collected = submission_key(runtime, each.place, each.worker) in after.submissions
        if not collected and not after.is_live(each.posting):
            yield f"The submission of {each.worker} for {each.place} was never collected."
