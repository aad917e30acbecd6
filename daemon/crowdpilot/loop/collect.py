"""The collect step: take in submissions, from a poll or the work site, and owe for them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.loop import admit, postings
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.tally import Tally
from crowdpilot.loop.turn import Turn
from crowdpilot.store import bulk, keys, outbox, tables
from crowdpilot.store.tables import pages, submissions
from crowdpilot.store.view import Change

_STORED = sa.select(submissions.c.key, submissions.c.answered).where(bulk.among(submissions.c.key))


def collect(turn: Turn, cursor: JsonValue) -> None:
    with blaming("market adapter"):
        news = turn.runtime.market.poll(cursor)
    if not (news.submissions or news.closed or news.crowd_gone or news.cursor != cursor):
        return
    with turn.change() as change:
        postings.note_closed(change, news.closed)
        record(change, turn.runtime, news.submissions)
        touched = {each.posting for each in news.submissions if each.posting}
        postings.close_complete(change, touched | {each.posting for each in news.closed})
        change.set_campaign(
            cursor=news.cursor, crowd_gone=change.campaign.crowd_gone or news.crowd_gone
        )


def submission_key(runtime: Runtime, place: str, worker: str) -> str:
    return keys.place_key(runtime.uuid, runtime.lineup.spec.market.adapter, place, worker)


def record(change: Change, runtime: Runtime, arrived: Sequence[sdk.Submission]) -> None:
    """Store each submission's responses once, and its payment once."""
    by_key: dict[str, sdk.Submission] = {}
    for each in arrived:
        key = submission_key(runtime, each.place, each.worker)
        if key not in by_key or not by_key[key].answers:
            by_key[key] = each
    has_answers = dict(change.rows_among(_STORED, by_key))
    unpaid = {key: each for key, each in by_key.items() if key not in has_answers}
    completed = {
        key: by_key[key] for key, has in has_answers.items() if by_key[key].answers and not has
    }
    if not unpaid and not completed:
        return
    tally = _count(change, runtime, unpaid | completed)
    rows = (
        {
            "key": key,
            "posting": each.posting,
            "place": each.place,
            "worker": tally.members[each.worker].number,
            "submitted_at": each.submitted_at,
            "seconds": each.seconds,
            "answered": bool(each.answers),
        }
        for key, each in unpaid.items()
    )
    change.insert(submissions, rows)
    change.update(submissions, ({"key": key, "answered": True} for key in completed))
    _owe(change, runtime, list(unpaid.values()))
    change.announce("collected", submissions=len(unpaid))


def _count(change: Change, runtime: Runtime, fresh: Mapping[str, sdk.Submission]) -> Tally:
    hosted = runtime.lineup.abilities.hosted
    page_key_of = {key: key if hosted else each.posting or "" for key, each in fresh.items()}
    rows = change.rows_among(postings.PAGES_BY_KEY, set(page_key_of.values()))
    found: dict[str, tables.Page] = {
        row.key: row for row in rows if row.stage_id == change.stage.id
    }
    # A page is unknown only after a restore from a backup; its question keys still hold.
    fields = {
        key: found[page].question_keys if page in found else list(fresh[key].answers)
        for key, page in page_key_of.items()
    }
    tally = Tally(
        change,
        runtime,
        (field for each in fields.values() for field in each),
        (each.worker for each in fresh.values()),
    )
    slots = {key: page.slots for key, page in found.items()}
    for key, submission in fresh.items():
        page = found.get(page_key_of[key])
        if page and slots[page.key]:
            slots[page.key] -= 1
            tally.free_slot(page.question_keys)
        for field in fields[key]:
            if field in submission.answers:
                wording = page.wording if page else None
                tally.add(field, submission.worker, submission.answers[field], key, wording)
    tally.write()
    change.update(pages, ({"key": key, "slots": left} for key, left in slots.items()))
    return tally


def _owe(change: Change, runtime: Runtime, unpaid: Sequence[sdk.Submission]) -> None:
    """Move each place's reservation from its posting to its payment."""
    lineup = runtime.lineup
    known = postings.read(change, {each.posting for each in unpaid if each.posting})
    filled = Counter({key: posting.filled for key, posting in known.items()})
    held = {key: posting.reserved_cents for key, posting in known.items()}
    covered: list[tuple[sdk.Intent, int]] = []
    for each in unpaid:
        key = keys.payment_key(
            runtime.uuid, lineup.spec.market.adapter, each.place, each.worker, "reward"
        )
        if posting := known.get(each.posting or ""):
            filled[posting.key] += 1
            reward, cost = posting.offer["reward_cents"], posting.place_cents
        else:
            reward, cost = lineup.offer.reward_cents, lineup.adapter.quote_place(lineup.offer, 1)
        if not cost:
            continue
        payment = sdk.Pay(key, each.worker, each.place, reward)
        if posting and held[posting.key] >= cost:
            held[posting.key] -= cost
            covered.append((payment, cost))
        else:
            admit.admit_payment(change, payment, cost)
    outbox.add(change, covered)
    change.update(
        tables.postings,
        ({"key": key, "filled": filled[key], "reserved_cents": held[key]} for key in known),
    )
