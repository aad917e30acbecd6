"""The one gate: nothing is offered or promised except through here.

Callers plan within the limits under the campaign's lock. The gate checks again with
conditional updates, so a mistake in planning rolls back and spends nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.store import bulk, ledger, outbox, tables
from crowdpilot.store.tables import IntentState, intents, pages, postings, questions
from crowdpilot.store.view import THIS_STAGE, Change

_SLOTS = sa.bindparam("slots", type_=sa.Integer)
_HOLD = (
    questions.update()
    .where(
        questions.c.stage_id == THIS_STAGE,
        bulk.among(questions.c.number),
        questions.c.probe
        | (questions.c.counted + questions.c.pending + _SLOTS <= sa.bindparam("cap")),
    )
    .values(pending=questions.c.pending + _SLOTS)
)
_TAKE_PLACE = (
    postings.update()
    .where(postings.c.key == sa.bindparam("posting"), postings.c.taken < postings.c.places)
    .values(taken=postings.c.taken + 1)
)
_OWED = outbox.UNSETTLED.where(intents.c.state == IntentState.OWED.value)


class LimitError(RuntimeError):
    """Planning asked the gate for more than the limits allow."""


@dataclass(frozen=True)
class Hold:
    """A page's claim on `slots` responses to each of its questions."""

    key: str
    #: Rows with a question's `number` and `key`.
    asks: Sequence[Any]
    slots: int = 1
    posting: str | None = None
    worker: int | None = None
    expires_at: float | None = None
    place: str | None = None


def admit_postings(
    change: Change, posts: Sequence[tuple[sdk.Post, int]], pay_group: str = ""
) -> None:
    """Reserve each posting's places at the given cost apiece, and store the intent to post it."""
    _reserve(change, {post.key: post.places * cents for post, cents in posts})
    rows = (
        {
            "key": post.key,
            "offer": asdict(post.offer),
            "pay_group": pay_group,
            "places": post.places,
            "selective": bool(post.barred),
            "place_cents": cents,
            "reserved_cents": post.places * cents,
            "opened_at": change.now,
            "expires_at": change.now + post.offer.lifetime_seconds,
        }
        for post, cents in posts
    )
    change.insert(postings, rows)
    outbox.add(change, ((post, 0) for post, _ in posts))
    change.announce("posted", places=sum(post.places for post, _ in posts))


def admit_extension(change: Change, posting: tables.Posting, extend: sdk.Extend) -> None:
    cents = (extend.places - posting.places) * posting.place_cents
    _reserve(change, {posting.key: cents})
    held = posting.reserved_cents + cents
    change.update(postings, [{"key": posting.key, "places": extend.places, "reserved_cents": held}])
    outbox.add(change, [(extend, 0)])
    change.announce("posted", places=extend.places - posting.places)


def admit_visitor(change: Change, posting: str) -> None:
    """Use one of a hosted posting's places, whose money is reserved."""
    if not change.execute(_TAKE_PLACE, posting=posting).rowcount:
        raise LimitError("a page would be served with no place behind it")


def admit_pages(change: Change, holds: Sequence[Hold], wording: int) -> None:
    """Hold the questions of these pages against the per-item and total caps."""
    # Only gold is ever on two of them.
    slots_of: defaultdict[int, int] = defaultdict(int)
    for hold in holds:
        for ask in hold.asks:
            slots_of[ask.number] += hold.slots
    by_slots: defaultdict[int, list[int]] = defaultdict(list)
    for number, slots in slots_of.items():
        by_slots[slots].append(number)
    cap = change.campaign.responses_per_item or UNLIMITED
    for slots, numbers in by_slots.items():
        for batch in bulk.batches(numbers):
            if change.execute(_HOLD, among=batch, slots=slots, cap=cap).rowcount != len(batch):
                raise LimitError("a question would be offered past its cap")
    total = sum(slots_of.values())
    if total > room_under_total_cap(change.campaign):
        raise LimitError("the campaign would be offered past its cap")
    change.set_campaign(pending=change.campaign.pending + total)
    rows = (
        {
            "key": hold.key,
            "posting": hold.posting,
            "worker": hold.worker,
            "place": hold.place,
            "served_at": change.now,
            "question_keys": [ask.key for ask in hold.asks],
            "wording": wording,
            "slots": hold.slots,
            "expires_at": hold.expires_at,
        }
        for hold in holds
    )
    change.insert(pages, rows)


def admit_payment(change: Change, payment: sdk.Pay, cost_cents: int) -> None:
    """Take on a payment that no place was reserved for. Past the budget, it is kept as owed."""
    covered = ledger.reserve(change, {payment.key: cost_cents})
    outbox.add(
        change, [(payment, cost_cents)], IntentState.PENDING if covered else IntentState.OWED
    )
    if not covered:
        _pause_in_debt(change)


def admit_debts(change: Change) -> None:
    """Pay what is owed before anything else is bought, as far as the budget now allows."""
    for debt in change.rows(_OWED):
        if ledger.reserve(change, {debt.key: debt.cents}):
            change.update(intents, [{"id": debt.id, "state": IntentState.PENDING.value}])
        else:
            _pause_in_debt(change)


def fitted_offer(offer: sdk.Offer, campaign: tables.Campaign) -> sdk.Offer:
    """`offer`, with a page no longer than one worker may answer."""
    return replace(
        offer, page_size=min(offer.page_size, campaign.responses_per_worker or UNLIMITED)
    )


def room_under_total_cap(campaign: tables.Campaign) -> int:
    if campaign.response_cap is None:
        return UNLIMITED
    used = campaign.counted - campaign.imported + campaign.pending
    return max(campaign.response_cap - campaign.kept_responses - used, 0)


def spendable_cents(campaign: tables.Campaign) -> int:
    return max(ledger.free_cents(campaign) - campaign.kept_cents - campaign.held_back_cents, 0)


def affordable_places(free_cents: int, place_cents: int) -> int:
    return max(free_cents, 0) // place_cents if place_cents else UNLIMITED


def responses_left(campaign: tables.Campaign, offer: sdk.Offer, place_cents: int) -> int | None:
    places = affordable_places(spendable_cents(campaign), place_cents)
    left = min(places * offer.page_size, room_under_total_cap(campaign))
    return left if left < UNLIMITED else None


def _reserve(change: Change, cents_by_reference: dict[str, int]) -> None:
    if not ledger.reserve(change, cents_by_reference):
        raise LimitError("the reservation would pass the budget")


def _pause_in_debt(change: Change) -> None:
    change.pause("Workers are owed more than the budget has left. Raise the budget to pay them.")
