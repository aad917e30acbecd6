"""The collect step: take in submissions, from a poll or the work site, and owe for them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.loop import admit, crowd, postings, shares
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.tally import Tally
from crowdpilot.loop.turn import Turn
from crowdpilot.store import bulk, keys, outbox, tables
from crowdpilot.store.tables import pages, submissions
from crowdpilot.store.view import STAGES, Change

MOST_FRUITLESS = 25

_STORED = sa.select(*submissions.c["key", "answered", "seconds", "posting"]).where(
    bulk.among(submissions.c.key)
)
_SEATED = sa.select(*tables.seats.c["key", "place"]).where(bulk.among(tables.seats.c.key))


def collect(turn: Turn, market: str, cursor: JsonValue) -> str:
    """Return the market's warning, if it has one."""
    with blaming("market adapter"):
        news = turn.runtime.market_named(market).poll(cursor)
    if not (
        news.submissions or news.closed or news.ending or news.crowd_gone or news.cursor != cursor
    ):
        return news.warning
    with turn.change() as change, blaming("market adapter"):
        postings.note_closed(change, news.closed)
        if change.campaign.pool_id:
            # A pool's answers come to the site, even on a market that would collect them.
            told = [replace(each, answers=None) for each in news.submissions]
            record(change, turn.runtime, told)
            _owe_once_told(change, turn.runtime, told)
        else:
            record(change, turn.runtime, news.submissions)
        touched = {each.posting for each in news.submissions if each.posting}
        postings.write_off(change, [each.posting for each in news.closed if each.vanished])
        postings.close_complete(change, touched | {each.posting for each in news.closed})
        postings.withdraw(change, postings.read(change, news.ending).values())
        change.set_campaign(cursors=change.campaign.cursors | {market: news.cursor})
        if news.crowd_gone:
            change.set_campaign(exhausted=sorted({*change.campaign.exhausted, market}))
            postings.withdraw_market(change, market)
        # A cursor that is not JSON must fail here, where its adapter is blamed.
        change.flush()
    return news.warning


def submission_key(runtime: Runtime, place: str, worker: str) -> str:
    return keys.place_key(runtime.uuid, runtime.lineup.spec.market.adapter, place, worker)


def record(
    change: Change, runtime: Runtime, arrived: Sequence[sdk.Submission], elsewhere: int = 0
) -> None:
    """Store each submission's responses once, and its payment once.

    In a shared pool, `elsewhere` is the length of the page, which another campaign has stored.
    """
    by_key: dict[str, sdk.Submission] = {}
    for each in arrived:
        key = submission_key(runtime, each.place, each.worker)
        if key not in by_key or by_key[key].answers is None:
            by_key[key] = each
    stored, outlet_of = change.rows_among(_STORED, by_key), runtime.lineup.outlet_of
    has_answers = {row.key: row.answered for row in stored}
    # A market's timing takes in the instructions, which the site's leaves out.
    timed = (
        (row, by_key[row.key]) for row in stored if row.answered and not change.campaign.pool_id
    )
    change.update(
        submissions,
        (
            {"key": row.key, "seconds": told.seconds}
            for row, told in timed
            if told.answers is None and (told.seconds or 0) > (row.seconds or 0)
        ),
    )
    unpaid = {key: each for key, each in by_key.items() if key not in has_answers}
    completed = {
        key: by_key[key]
        for key, has in has_answers.items()
        # A volunteer who stopped halfway may go back and send the rest.
        if by_key[key].answers is not None
        and (not has or outlet_of(by_key[key].worker).abilities.walk_in)
    }
    if not unpaid and not completed:
        return
    counted_before, fresh = change.campaign.counted, unpaid | completed
    page_of = _pages_of(change, runtime, fresh)
    resent, members = {key for key, has in has_answers.items() if has}, dict[str, crowd.Member]()
    stage_of: dict[str, int] = {}
    for position, own in _by_stage(change, fresh, page_of).items():
        stage_of |= dict.fromkeys(own, position)
        with change.on_stage(position):
            members |= _count(change, runtime.engine.runtime(change), own, page_of, resent).members
            shares.come_round_again(change)
    rows = (
        {
            "key": key,
            "posting": each.posting,
            "place": each.place,
            "worker": members[each.worker].number,
            "submitted_at": each.submitted_at,
            "seconds": each.seconds,
            "questions": len(page_of[key].question_keys) if key in page_of else elsewhere,
            "stage": stage_of[key],
            "answered": each.answers is not None,
        }
        for key, each in unpaid.items()
    )
    change.insert(submissions, rows)
    change.update(submissions, ({"key": key, "answered": True} for key in completed))
    _owe(change, runtime, unpaid, page_of)
    timed_pages = sum(
        1
        for key, it in unpaid.items()
        if it.seconds and it.posting and (elsewhere or key in page_of)
    )
    change.set_campaign(timed_pages=change.campaign.timed_pages + timed_pages)
    _watch_for_waste(
        change,
        change.campaign.counted > counted_before,
        # A shift that ends with no work for it is no sign of a broken form.
        sum(
            1
            for key, each in unpaid.items()
            if each.posting and (key in page_of or not change.campaign.pool_id)
        ),
    )
    change.announce("collected", submissions=len(unpaid))


def _pages_of(
    change: Change, runtime: Runtime, fresh: Mapping[str, sdk.Submission]
) -> dict[str, tables.Page]:
    """A submission has none if its worker was turned away, or after a restore from a backup."""
    page_keys = {
        key: key if runtime.lineup.outlet_of(each.worker).abilities.hosted else each.posting or ""
        for key, each in fresh.items()
    }
    rows = change.rows_among(postings.PAGES_BY_KEY, set(page_keys.values()))
    own = {change.stage.id}
    if any(row.stage_id not in own for row in rows):
        own = {it.id for it in change.rows(STAGES)}
    found = {row.key: row for row in rows if row.stage_id in own}
    return {key: found[page] for key, page in page_keys.items() if page in found}


def _by_stage(
    change: Change, fresh: Mapping[str, sdk.Submission], page_of: Mapping[str, tables.Page]
) -> Mapping[int, Mapping[str, sdk.Submission]]:
    """A late page may belong to a stage whose turn is over."""
    if all(page.stage_id == change.stage.id for page in page_of.values()):
        return {change.position: fresh}
    positions = {it.id: it.position for it in change.rows(STAGES)}
    grouped: dict[int, dict[str, sdk.Submission]] = {}
    for key, each in fresh.items():
        position = positions[page_of[key].stage_id] if key in page_of else change.position
        grouped.setdefault(position, {})[key] = each
    return grouped


def _count(
    change: Change,
    runtime: Runtime,
    fresh: Mapping[str, sdk.Submission],
    page_of: Mapping[str, tables.Page],
    resent: set[str],
) -> Tally:
    fields = {
        key: page_of[key].question_keys if key in page_of else list(each.answers or ())
        for key, each in fresh.items()
    }
    asked = (field for each in fields.values() for field in each)
    tally = Tally(change, runtime, asked, (each.worker for each in fresh.values()))
    slots = {page.key: page.slots for key, page in page_of.items() if key in fresh}
    for key, submission in fresh.items():
        abilities = runtime.lineup.outlet_of(submission.worker).abilities
        if submission.answers is None and abilities.hosted:
            continue
        page, answers = page_of.get(key), submission.answers or {}
        if page and slots[page.key]:
            slots[page.key] -= 1
            tally.free_slot(page.question_keys)
        # A remark alone is a skip, so that nobody is shown the question, or flags it, twice.
        given = [it for it in fields[key] if it in answers or it in submission.remarks]
        if key in resent:
            given = [it for it in given if not tally.has(it, submission.worker)]
        # A volunteer may stop halfway. A paid page is paid in full, so all of it counts as seen.
        tally.members[submission.worker].seen += len(given if abilities.walk_in else fields[key])
        for field in given:
            if remark := submission.remarks.get(field):
                tally.add_remark(field, submission.worker, remark, key)
            wording = page.wording if page else None
            tally.add(field, submission.worker, answers.get(field), key, wording)
    tally.write()
    change.update(pages, ({"key": key, "slots": left} for key, left in slots.items()))
    return tally


def _watch_for_waste(change: Change, any_counted: bool, places: int) -> None:
    """A broken form would otherwise spend the whole budget on nothing."""
    if any_counted:
        change.set_campaign(last_counted_at=change.now, fruitless=0)
        return
    change.set_campaign(fruitless=change.campaign.fruitless + places)
    if change.campaign.fruitless >= MOST_FRUITLESS:
        change.pause(
            f"The last {change.campaign.fruitless} pages brought no usable response. "
            "See uncounted.csv in an export, then resume."
        )


def _owe_once_told(change: Change, runtime: Runtime, told: Sequence[sdk.Submission]) -> None:
    """For a pool's pages that were in before a market that collects answers had their place."""
    by_key = {submission_key(runtime, it.place, it.worker): it for it in told if it.posting}
    due = {it.key: by_key[it.key] for it in change.rows_among(_STORED, by_key) if not it.posting}
    change.update(submissions, ({"key": key, "posting": it.posting} for key, it in due.items()))
    change.set_campaign(timed_pages=change.campaign.timed_pages + len(due))
    _owe(change, runtime, due, {})


def _owe(
    change: Change,
    runtime: Runtime,
    unpaid: Mapping[str, sdk.Submission],
    page_of: Mapping[str, tables.Page],
) -> None:
    """Move each place's reservation from its posting to its payment."""
    outlet_of = runtime.lineup.outlet_of
    unpaid = {
        key: each
        for key, each in unpaid.items()
        if not outlet_of(each.worker).abilities.walk_in
        and (each.posting or not change.campaign.pool_id)
    }
    known = postings.read(change, {each.posting for each in unpaid.values() if each.posting})
    filled = Counter(each.posting for each in unpaid.values())
    # A page or a seat has taken its place already.
    seated = dict(change.rows_among(_SEATED, unpaid if change.campaign.pool_id else ()))
    pageless = Counter(
        it.posting for key, it in unpaid.items() if key not in page_of and key not in seated
    )
    held = {key: posting.reserved_cents for key, posting in known.items()}
    covered: list[tuple[sdk.Intent, int]] = []
    for each in unpaid.values():
        key = runtime.reward_key(each.place, each.worker)
        if posting := known.get(each.posting or ""):
            reward, cost = posting.offer["reward_cents"], posting.place_cents
        else:
            outlet = outlet_of(each.worker)
            reward, cost = outlet.offer.reward_cents, outlet.adapter.quote_place(outlet.offer, 1)
        if not cost:
            continue
        payment = sdk.Pay(key, each.worker, each.place, reward)
        if posting and held[posting.key] >= cost:
            held[posting.key] -= cost
            covered.append((payment, cost))
        else:
            admit.admit_payment(change, payment, cost)
    outbox.add(change, covered)
    rows = (
        {
            "key": key,
            "filled": each.filled + filled[key],
            "taken": each.taken + pageless[key],
            "reserved_cents": held[key],
        }
        for key, each in known.items()
    )
    change.update(tables.postings, rows)
