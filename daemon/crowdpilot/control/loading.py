"""Bringing the store in line with a campaign file, whether the campaign is new or edited."""

import secrets
import uuid
from collections.abc import Sequence
from dataclasses import asdict

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.draft import Draft
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.control import edits, item_sync, steering
from crowdpilot.loop import postings, shares
from crowdpilot.loop.board import encode_value
from crowdpilot.loop.pool import seats
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.tally import Tally
from crowdpilot.store import keys
from crowdpilot.store.tables import (
    State,
    campaigns,
    items,
    questions,
    responses,
    revisions,
    stages,
    workers,
)
from crowdpilot.store.view import STAGES, THIS_CAMPAIGN, THIS_STAGE, Change

_IMPORTED = sa.select(questions.c.key, workers.c.key, responses.c.value).where(
    responses.c.stage_id == THIS_STAGE,
    responses.c.submission.is_(None),
    (questions.c.stage_id == THIS_STAGE) & (questions.c.number == responses.c.question),
    (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == responses.c.worker),
)
_FORGET_ITEM_STATES = items.update().where(items.c.stage_id == THIS_STAGE).values(state=None)


class _RehearsalOverError(Exception):
    """Rolls a rehearsal's transaction back."""


def load(engine: Engine, draft: Draft, *, rehearse: bool = False) -> tuple[int, list[str]]:
    """Return the campaign's id and what changed. A rehearsed edit is checked, not stored."""
    with engine.database.write() as connection:
        engine.database.lock(connection, 0)
        named = sa.select(campaigns.c.id).where(campaigns.c.name == draft.lineup.spec.name)
        campaign_id = connection.scalar(named)
        if campaign_id is None:
            return _create(engine, connection, draft)
    changes: list[str] = []
    try:
        with steering.steer(engine, campaign_id) as change:
            changes = _revise(engine, change, draft)
            if rehearse:
                raise _RehearsalOverError
    except BaseException as error:
        # The cache may hold a revision that was never committed.
        engine.forget(campaign_id)
        if not isinstance(error, _RehearsalOverError):
            raise
    return campaign_id, changes


def refuse_futile(draft: Draft, now: float) -> None:
    """Refuse a new campaign that would end at once with no answers."""
    lineup, limits = draft.lineup, draft.lineup.spec.limits
    _, deadline = limits.columns(since=now)["deadline"]
    if deadline is not None and deadline <= now:
        raise sdk.InputError(f"{lineup.source}: the deadline has passed. Choose a later one.")
    cents = lineup.adapter.quote_place(lineup.first_offer, 1)
    cents += 0 if lineup.spec.borrows else seats.shift_cents(lineup)
    unit = "shift" if lineup.spec.retainer else "page"
    share = lineup.stages[0].share / sum(it.share for it in lineup.stages)
    if cents > share * (limits.budget or 0) and not draft.earlier_responses:
        raise sdk.InputError(
            f"{lineup.source}: one {unit} costs {sdk.format_money(cents)} with its fee, which is "
            f"more than {'its share of ' * (share < 1)}the budget. Raise the budget."
        )


def _shared_pool(connection: sa.Connection, draft: Draft) -> int | None:
    name = draft.lineup.spec.retainer and draft.lineup.spec.retainer.pool
    if not name:
        return None
    pool = connection.execute(sa.select(campaigns).where(campaigns.c.name == name)).first()
    if pool is None or pool.pool_id != pool.id or pool.venues != _venues(draft.lineup)["venues"]:
        raise sdk.InputError(
            f"{draft.lineup.source}: no pool called {name!r} is stored here, on that market. "
            "Run `crowdpilot submit` on the pool's file first."
        )
    return int(pool.id)


def _venues(lineup: Lineup) -> dict[str, object]:
    venues = {name: asdict(it) for name, it in lineup.venues.items()}
    return {"venues": venues, "live": lineup.live_venue is not None}


def _create(engine: Engine, connection: sa.Connection, draft: Draft) -> tuple[int, list[str]]:
    spec, now = draft.lineup.spec, engine.wall()
    refuse_futile(draft, now)
    values = {
        "uuid": uuid.uuid4().hex,
        "name": spec.name,
        "slug": secrets.token_hex(8),
        "secret": secrets.token_hex(32),
        "started_at": now,
        "state": State.PAUSED.value,
        "reason": "It has not been run yet.",
        "busy": False,
        **_venues(draft.lineup),
        "cursors": {},
        "exhausted": [],
        **dict(spec.limits.columns(since=now).values()),
    }
    campaign = connection.execute(campaigns.insert().values(values).returning(campaigns)).one()
    change = Change(connection, campaign, now)
    if spec.retainer:
        change.set_campaign(pool_id=_shared_pool(connection, draft) or campaign.id)
    connection.execute(stages.insert().values(campaign_id=campaign.id))
    _store_revision(change, draft, number=0, wording=1)
    item_sync.sync(change, draft, shown_before=set())
    try:
        changes = _import_responses(engine, change, draft)
        shares.set_aside(change, engine.runtime(change))
    finally:
        engine.forget(campaign.id)
    change.flush()
    return campaign.id, changes


def _revise(engine: Engine, change: Change, draft: Draft) -> list[str]:
    steering.refuse_if_cancelled(change)
    change.move_to(0)
    runtime, new = engine.runtime(change), draft.lineup
    old = runtime.lineup
    changes = edits.differences(old.document, new.document)
    if changes:
        edits.refuse_unsafe(change, old, new)
        _forget_replaced_controllers(change, old, new)
    for name, venue in new.venues.items():
        if venue != runtime.venues.get(name, venue):
            raise sdk.InputError(
                f"{new.source}: this campaign runs on {runtime.venues[name].address}, but the file "
                f"and the environment now lead to {venue.address}. Set them back, or choose a new "
                "name."
            )
    change.set_campaign(**_venues(new))
    shown_before = {
        column
        for stage in old.chain
        for each in stage.spec.named_questions.values()
        for column in [*each.options.get("show", ()), *each.options.get("compare", ())]
    }
    reattached = [
        f"The {name} has changed."
        for name in sorted({*runtime.attachments, *draft.attachments})
        if runtime.attachments.get(name) != draft.attachments.get(name)
    ]
    if runtime.track_records != draft.track_records:
        changes.append("The earlier workers have changed.")
    changes += reattached + item_sync.sync(change, draft, shown_before)
    if changes or old.folder != new.folder:
        new_template = runtime.attachments.get("template") != draft.attachments.get("template")
        wording = runtime.wording + (edits.is_reworded(old, new) or new_template)
        if wording != runtime.wording:
            changes.append(f"New responses will be recorded under wording {wording}.")
        _store_revision(change, draft, runtime.revision + 1, wording)
        postings.withdraw_all(change)
        # A limit that was set by a command stands until the file's own value changes.
        before = old.spec.limits.columns(since=runtime.started_at)
        after = new.spec.limits.columns(since=runtime.started_at)
        steering.apply_limits(engine, change, dict(v for k, v in after.items() if v != before[k]))
    if imported := _import_responses(engine, change, draft):
        steering.note_edit(change)
        shares.go_back(change)
    return changes + imported + _overruled_limits(change, draft)


def _forget_replaced_controllers(change: Change, old: Lineup, new: Lineup) -> None:
    """A workflow takes the stored state for its own, so it must not meet another's."""
    for before, after in zip(old.chain, new.chain, strict=False):
        if after.workflow and before.spec.controller.name != after.spec.controller.name:
            with change.on_stage(after.position):
                change.set_stage(controller_state=None, expected_accuracy=None)
                change.execute(_FORGET_ITEM_STATES)


def _overruled_limits(change: Change, draft: Draft) -> list[str]:
    in_file = draft.lineup.spec.limits.columns(since=change.campaign.started_at)
    return [
        f"limits.{key}: the value set by `crowdpilot limits` stands, not the file's."
        for key, (column, value) in in_file.items()
        if getattr(change.campaign, column) != value
    ]


def _store_revision(change: Change, draft: Draft, number: int, wording: int) -> None:
    lineup = draft.lineup
    row = {
        "number": number,
        "wording": wording,
        "folder": str(lineup.folder),
        "document": lineup.document,
        "attachments": draft.attachments,
        "track_records": draft.track_records,
    }
    change.insert(revisions, [row])
    change.set_campaign(revision=number)
    # A stage that is dropped has had no items, and keeps its row for the next to take its place.
    stored = len(change.rows(STAGES))
    change.insert(stages, ({"position": it} for it in range(stored, len(lineup.stages))))
    for position in range(max(stored, len(lineup.stages))):
        with change.on_stage(position):
            change.set_stage(
                name=lineup.stages[position].name if position < len(lineup.stages) else ""
            )
    if change.campaign.stage >= len(lineup.stages):
        change.set_campaign(stage=0)


def _import_responses(engine: Engine, change: Change, draft: Draft) -> list[str]:
    earlier: Sequence[sdk.RecordedResponse] = draft.earlier_responses
    if not earlier:
        return []
    fields = [keys.question_key(each.item, each.template) for each in earlier]
    stored = {(field, worker): value for field, worker, value in change.rows(_IMPORTED)}
    for field, each in zip(fields, earlier, strict=True):
        if before := stored.get((field, each.worker)):
            kind = draft.lineup.template(each.template).kind
            if before != encode_value(kind.parse(each.label, draft.items[each.item])):
                raise sdk.InputError(
                    f"{draft.lineup.spec.earlier_responses}, line {each.line}: this response was "
                    f"imported as {before}, and responses cannot change. {edits.START_AFRESH}"
                )
    tally = Tally(change, engine.runtime(change), fields, (each.worker for each in earlier))
    added = sum(
        tally.add_earlier(field, each.worker, each.label)
        for field, each in zip(fields, earlier, strict=True)
    )
    if not added:
        return []
    tally.write()
    return [f"{added:,} earlier responses imported."]
