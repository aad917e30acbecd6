"""The record of batches that a policy learns from.

A batch is what one plan opened: some posted pages, or places on a hosted posting that other batches
may share. Each response is credited once, as it comes, and only live batches are read in a tick.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import marking, postings
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.turn import Turn
from crowdpilot.store import bulk, tables
from crowdpilot.store.tables import BATCH_IS_LIVE, PostingState, batches, responses, submissions
from crowdpilot.store.view import THIS_STAGE, Change, View

_ALL = sa.select(batches).where(batches.c.stage_id == THIS_STAGE)
_LIVE = _ALL.where(BATCH_IS_LIVE)
_LATEST = (
    _ALL.where(batches.c.pay_group == sa.bindparam("group"))
    .order_by(batches.c.number.desc())
    .limit(sa.bindparam("most"))
)
_NEW_WORK = (
    sa.select(
        *responses.c["submission", "question", "worker", "flag"],
        *submissions.c["posting", "submitted_at"],
    )
    .join_from(responses, submissions, submissions.c.key == responses.c.submission)
    .where(responses.c.stage_id == THIS_STAGE, responses.c.number >= sa.bindparam("first"))
    .order_by(responses.c.number)
)
_BATCH_OF = (
    sa.select(responses.c.question, responses.c.worker, submissions.c.batch)
    .join_from(responses, submissions, submissions.c.key == responses.c.submission)
    .where(responses.c.stage_id == THIS_STAGE, bulk.among(responses.c.question))
    .where(responses.c.flag.is_(None), submissions.c.batch.is_not(None))
)
_NUMBERED = _ALL.where(bulk.among(batches.c.number))
_TALLIES = "filled", "responses", "cost_cents", "waited_seconds"
_CHANGING = "number", "ended_at", "given_up", "live", *_TALLIES


@contextmanager
def recording(
    change: Change, runtime: Runtime, plan: sdk.Plan, group: PayGroup | None
) -> Iterator[None]:
    """Make a batch of whatever places are opened inside."""
    if not runtime.lineup.policy.learns:
        yield
        return
    before = {each.key: each.places for each in change.rows(postings.LIVE)}
    yield
    grown = [each for each in change.rows(postings.LIVE) if each.places > before.get(each.key, 0)]
    if not grown:
        return
    if not change.rows(_LIVE.limit(1)):
        change.set_stage(batched_responses=change.stage.responses)
    lifetime = plan.offer.lifetime_seconds
    batch = {
        "number": change.stage.batches,
        "pay_group": group.name if group else "",
        "offer": min(grown, key=attrgetter("pay_group")).offer,
        "note": plan.note,
        "postings": [each.key for each in grown],
        "places": sum(each.places - before.get(each.key, 0) for each in grown),
        "opened_at": change.now,
        "due_at": change.now + min(plan.patience_seconds or lifetime, lifetime),
    }
    change.insert(batches, [batch])
    change.set_stage(batches=change.stage.batches + 1)


def keep_up(turn: Turn) -> None:
    """Credit new work to its batches, and withdraw the places of those that have waited enough."""
    with turn.view() as view:
        stored = sorted(view.rows(_LIVE), key=attrgetter("number")) if view.stage.batches else []
        if not stored:
            return
        live = [SimpleNamespace(**row._mapping) for row in stored]
        named = {key for each in live for key in each.postings}
        known = {row.key: row for row in view.rows_among(postings.BY_KEY, named)}
        stage = view.stage
        work = view.rows(_NEW_WORK, first=stage.batched_responses)
        counted = {(each.question, each.worker) for each in work if each.flag is None}
        marks = marking.mark(view, turn.runtime, counted)
    credited = _credit(live, known, work)
    overdue = {key for each in live for key in _wind_down(each, known, turn.now)}
    overdue -= {key for each in live if each.ended_at is None for key in each.postings}
    changed = [it for it, row in zip(live, stored, strict=True) if vars(it) != dict(row._mapping)]
    if not changed and stage.batched_responses == stage.responses:
        return
    with turn.change() as change:
        change.update(batches, ({name: getattr(it, name) for name in _CHANGING} for it in changed))
        change.update(submissions, ({"key": key, "batch": it} for key, it in credited.items()))
        _add_marks(change, marks)
        change.set_stage(batched_responses=stage.responses)
        idle = (it for it in postings.read(change, overdue).values() if it.taken < it.places)
        postings.withdraw(change, idle)


def _credit(
    live: Sequence[SimpleNamespace],
    known: Mapping[str, tables.Posting],
    work: Sequence[Any],
) -> dict[str, int]:
    """Return each submission's batch."""
    credited = {}
    sharing: defaultdict[str, list[SimpleNamespace]] = defaultdict(list)
    for batch in live:
        for key in batch.postings:
            sharing[key].append(batch)
    for _, (first, *rest) in groupby(work, attrgetter("submission")):
        # A shared posting's places are filled in the order in which they were opened.
        unfilled = [each for each in sharing[first.posting] if each.filled < each.places]
        if not unfilled:
            continue
        batch = next((it for it in unfilled if first.submitted_at <= it.due_at), unfilled[-1])
        batch.filled += 1
        batch.cost_cents += known[first.posting].place_cents
        batch.waited_seconds += max(first.submitted_at - batch.opened_at, 0)
        batch.responses += sum(each.flag is None for each in (first, *rest))
        credited[first.submission] = batch.number
    return credited


def _add_marks(change: Change, marks: Mapping[marking.Pair, marking.Mark]) -> None:
    """A first response is marked when the second comes, which may be long after its batch."""
    by_batch: defaultdict[int, list[marking.Mark]] = defaultdict(list)
    for question, worker, number in change.rows_among(_BATCH_OF, {it for it, _ in marks}):
        if mark := marks.get((question, worker)):
            by_batch[number].append(mark)
    for row in change.rows_among(_NUMBERED, by_batch):
        before = row.checked, row.correct, row.guessable
        total = marking.Mark(*map(sum, zip(before, *by_batch[row.number], strict=True)))
        change.update(batches, [{"number": row.number, **total._asdict()}])


def _wind_down(
    batch: SimpleNamespace, known: Mapping[str, tables.Posting], now: float
) -> Sequence[str]:
    """End the batch if it is time. Return its postings if it has just run out of patience."""
    own = [known[key] for key in batch.postings]
    states, is_full = {each.state for each in own}, batch.filled >= batch.places
    # Whoever took a place at the last moment has this long to hand it in.
    last_call = batch.due_at + batch.offer["work_seconds"]
    batch.live = not is_full and states != {PostingState.CLOSED} and now < last_call
    is_overdue = not is_full and now >= batch.due_at
    if batch.ended_at is None and (is_full or is_overdue or PostingState.OPEN not in states):
        batch.ended_at = min(now, batch.due_at)
        batch.given_up = is_overdue or any(each.unfillable for each in own)
        return batch.postings if is_overdue else ()
    return ()


def read_latest(change: Change, group: PayGroup | None, most: int) -> list[sdk.Batch]:
    rows = change.rows(_LATEST, group=group.name if group else "", most=max(most, 0))
    return [_as_batch(row, change.now) for row in reversed(rows)]


def _as_batch(row: tables.Batch, now: float) -> sdk.Batch:
    until = min(now, row.due_at) if row.ended_at is None else row.ended_at
    in_vain = (row.places - row.filled) * max(until - row.opened_at, 0)
    return sdk.Batch(
        offer=sdk.Offer(**row.offer),
        note=row.note,
        opened_at=row.opened_at,
        places=row.places,
        filled=row.filled,
        responses=row.responses,
        cost_cents=row.cost_cents,
        waited_seconds=row.waited_seconds + in_vain,
        is_over=row.ended_at is not None,
        given_up=row.given_up,
        accuracy=row.correct / row.checked if row.checked else None,
        checked=row.checked,
        chance=row.guessable / row.checked if row.checked else 0.0,
    )


def read_tables(view: View, runtime: Runtime) -> dict[str, list[sdk.Table]]:
    """For the export: every batch, and what the policy makes of them. No table is empty."""
    listed, learnt = list[sdk.Table](), list[sdk.Table]()
    for stage in runtime.engine.each_stage(view):
        rows = view.rows(_ALL.order_by(batches.c.number))
        for group in dict.fromkeys(row.pay_group for row in rows):
            own = [_as_batch(row, now=0) for row in rows if row.pay_group == group]
            whose = {"stage": view.stage.name, "question": group}
            listed += ({**_cells(each), **whose} for each in own)
            with blaming("market policy"):
                learnt += ({**each, **whose} for each in stage.lineup.policy.report(own))
    # Stages may have policies of their own, each with its columns.
    blank = dict.fromkeys(column for row in learnt for column in row)
    learnt = [{**blank, **row} for row in learnt]
    files = {"batches.csv": listed, "policy.csv": learnt}
    return {name: table for name, table in files.items() if table}


def _cells(batch: sdk.Batch) -> sdk.Table:
    accuracy = batch.accuracy
    return {
        "opened_at": datetime.fromtimestamp(round(batch.opened_at), UTC).isoformat(),
        "market": batch.offer.market,
        "reward_cents": batch.offer.reward_cents,
        "page_size": batch.offer.page_size,
        "places": batch.places,
        "filled": batch.filled,
        "responses": batch.responses,
        "cost_cents": batch.cost_cents,
        "delay_seconds": round(batch.delay_seconds) if batch.filled else None,
        "accuracy": None if accuracy is None else round(min(max(accuracy, 0), 1), 4),
        "checked": round(batch.checked, 1),
    }
