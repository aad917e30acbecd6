"""The end of a posting's life, and of a page's: withdrawing, expiring and closing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.store import bulk, keys, ledger, outbox, tables
from crowdpilot.store.tables import (
    INTENT_IS_UNSETTLED,
    PAGE_IS_HELD,
    POSTING_IS_LIVE,
    Closure,
    IntentState,
    PostingState,
    intents,
    pages,
    postings,
    questions,
)
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change

LIVE = sa.select(postings).where(postings.c.campaign_id == THIS_CAMPAIGN, POSTING_IS_LIVE)
HELD_PAGES = sa.select(pages).where(pages.c.stage_id == THIS_STAGE, PAGE_IS_HELD)
# Another campaign's keys are filtered out afterwards, which keeps the planner on the key's index.
BY_KEY = sa.select(postings).where(bulk.among(postings.c.key))
PAGES_BY_KEY = sa.select(pages).where(bulk.among(pages.c.key))
UNSETTLED_ABOUT = sa.select(intents).where(bulk.among(intents.c.subject), INTENT_IS_UNSETTLED)

_OPEN = LIVE.where(postings.c.state == PostingState.OPEN.value)
_EXPIRED = _OPEN.where(postings.c.expires_at <= sa.bindparam("now"))
_LAPSED_PAGES = HELD_PAGES.where(pages.c.expires_at <= sa.bindparam("now"))
_HELD_ON = HELD_PAGES.where(bulk.among(pages.c.posting))
_NAMED = questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key)
_RETURN = (
    questions.update().where(*_NAMED).values(pending=questions.c.pending - sa.bindparam("slots"))
)
_MISS = questions.update().where(*_NAMED).values(misses=questions.c.misses + 1, missed_on=0)
_BIT = sa.bindparam("bit", type_=sa.Integer)
NOT_MISSED = questions.c.missed_on.bitwise_and(_BIT) == 0
_PASS_ON = (
    questions.update().where(*_NAMED, NOT_MISSED).values(missed_on=questions.c.missed_on + _BIT)
)
_GIVE_UP = questions.update().where(*_NAMED, questions.c.closed.is_(None))
_STILL_WANTED = sa.select(questions.c.key).where(
    *_NAMED,
    questions.c.wanted > questions.c.counted,
    questions.c.closed.is_(None),
    questions.c.gold.is_(None),
)


def read(change: Change, posting_keys: Collection[str]) -> dict[str, tables.Posting]:
    rows = change.rows_among(BY_KEY, posting_keys)
    return {row.key: row for row in rows if row.campaign_id == change.campaign.id}


def withdraw_all(change: Change) -> None:
    withdraw(change, change.rows(_OPEN))


def withdraw_market(change: Change, market: str) -> None:
    withdraw(change, [each for each in change.rows(_OPEN) if each.offer["market"] == market])


def open_for(change: Change, pay_group: str) -> list[tables.Posting]:
    return [each for each in change.rows(_OPEN) if each.pay_group == pay_group]


def withdraw_unwanted(change: Change) -> None:
    """Withdraw the posted pages on which no question is wanted any more."""
    posted = [page for page in change.rows(HELD_PAGES) if page.worker is None]
    on_offer = {key for page in posted for key in page.question_keys}
    wanted = {key for (key,) in change.rows_among(_STILL_WANTED, on_offer)}
    unwanted = read(change, [page.key for page in posted if wanted.isdisjoint(page.question_keys)])
    withdraw(change, unwanted.values())


def expire(change: Change) -> None:
    """A lapsed page returns its questions at once. Money waits for the market to close."""
    expired = change.rows(_EXPIRED, now=change.now)
    withdraw(change, expired)
    if any(
        not each.selective and each.opened_at > change.campaign.last_counted_at for each in expired
    ):
        change.pause(
            "No usable response came in a posting's whole lifetime. "
            "Check the reward, 'time_allowed' and the caps, then resume."
        )
    lapse_pages(change)


def lapse_pages(change: Change) -> None:
    return_questions(change, change.rows(_LAPSED_PAGES, now=change.now))


def note_closed(change: Change, reports: Sequence[sdk.Closed]) -> None:
    known = read(change, {report.posting for report in reports})
    rows = (
        {"key": each.posting, "final_count": each.submissions, "unfillable": each.unfillable}
        for each in reports
        if each.posting in known
    )
    change.update(postings, rows)


def write_off(change: Change, posting_keys: Collection[str]) -> None:
    """Book what vanished postings held as spent, since the market may have paid it out."""
    lost = [
        each for each in read(change, posting_keys).values() if each.state != PostingState.CLOSED
    ]
    ledger.charge(
        change,
        [
            ledger.Entry("presumed", each.key, -each.reserved_cents, each.reserved_cents)
            for each in lost
        ],
    )
    change.update(postings, ({"key": each.key, "reserved_cents": 0} for each in lost))
    if lost:
        change.pause(
            f"The market no longer has {len(lost)} posting(s). Their money is presumed spent."
        )


def close_complete(change: Change, posting_keys: Collection[str]) -> None:
    """Close those that the market has closed and whose every submission is in."""
    complete = [
        each
        for each in read(change, posting_keys).values()
        if each.final_count is not None and each.filled >= each.final_count
    ]
    close(change, complete)


def close(change: Change, closing: Sequence[tables.Posting]) -> None:
    """Free the money and questions of postings for which no market can charge any more."""
    by_key = {each.key: each for each in closing if each.state != PostingState.CLOSED}
    if not by_key:
        return
    ledger.release(change, {key: each.reserved_cents for key, each in by_key.items()})
    closed = {"state": PostingState.CLOSED.value, "reserved_cents": 0, "closed_at": change.now}
    change.update(postings, ({"key": key, **closed} for key in by_key))
    needless = [each for each in change.rows_among(UNSETTLED_ABOUT, by_key) if _is_unsent(each)]
    outbox.close(change, needless, IntentState.DROPPED)
    unfilled = [key for key, each in by_key.items() if each.filled < each.places]
    held = [page for page in change.rows_among(PAGES_BY_KEY, unfilled) if page.slots]
    return_questions(change, held)
    # Whoever still holds a page of a closed hosted posting has given its place up.
    return_questions(change, change.rows_among(_HELD_ON, unfilled))
    for page in held:
        posting = by_key[page.key]
        if _found_no_taker(posting, change.now) and not _passes_on(change, page, posting):
            note_miss(change, page.question_keys, Closure.UNFILLABLE)


def _found_no_taker(posting: tables.Posting, now: float) -> bool:
    # A live market cannot tell that it has barred everyone who would come; time tells.
    return posting.unfillable or (
        posting.selective and not posting.filled and now >= posting.expires_at
    )


def market_bit(campaign: tables.Campaign, market: str) -> int:
    return 1 << list(campaign.venues).index(market)


def _passes_on(change: Change, page: tables.Page, posting: tables.Posting) -> bool:
    """Other markets get their chance before a page is halved or its question closed."""
    if len(change.campaign.venues) == 1:
        return False
    bit = market_bit(change.campaign, posting.offer["market"])
    return change.execute(_PASS_ON, among=page.question_keys, bit=bit).rowcount > 0


def note_miss(change: Change, question_keys: Sequence[str], closure: Closure) -> None:
    """Nobody could take a page of these, though someone may be able to take a part of it."""
    if len(question_keys) > 1:
        change.execute(_MISS, among=question_keys)
    else:
        change.execute(_GIVE_UP.values(closed=closure.value), among=question_keys)
        change.set_stage(has_closures=True)


def drop_unsent(change: Change, posting_keys: Collection[str]) -> None:
    """Forget the places that withdrawn postings never got as far as opening."""
    withdrawn = {
        key: each
        for key, each in read(change, posting_keys).items()
        if each.state == PostingState.WITHDRAWN
    }
    unsent = [each for each in change.rows_among(UNSETTLED_ABOUT, withdrawn) if _is_unsent(each)]
    outbox.close(change, [each for each in unsent if each.kind == "extend"], IntentState.DROPPED)
    close(change, [withdrawn[each.key] for each in unsent if each.kind == "post"])


def withdraw(change: Change, chosen: Iterable[tables.Posting]) -> None:
    """Those of them that are still open."""
    if posting_keys := [each.key for each in chosen if each.state == PostingState.OPEN]:
        state, uuid = PostingState.WITHDRAWN.value, change.campaign.uuid
        change.update(postings, ({"key": key, "state": state} for key in posting_keys))
        outbox.add(change, ((sdk.Withdraw(keys.random_key(uuid), key), 0) for key in posting_keys))
        drop_unsent(change, posting_keys)


def _is_unsent(intent: tables.Intent) -> bool:
    """No attempt has reached the market, and none can still be on its way."""
    return intent.state != IntentState.SENT and not intent.doubted


def return_questions(change: Change, held: Sequence[tables.Page]) -> None:
    if not held:
        return
    slots_by_question: defaultdict[str, int] = defaultdict(int)
    for page in held:
        for key in page.question_keys:
            slots_by_question[key] += page.slots
    for slots in set(slots_by_question.values()):
        for batch in bulk.batches(key for key, each in slots_by_question.items() if each == slots):
            change.execute(_RETURN, among=batch, slots=slots)
    change.update(pages, ({"key": page.key, "slots": 0} for page in held))
    change.set_campaign(pending=change.campaign.pending - sum(slots_by_question.values()))
