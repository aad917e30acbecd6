"""Starting, pausing, cancelling and changing limits, from any process and at any moment."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.spec import Limits
from crowdpilot.host import validate
from crowdpilot.loop import act, crowd, postings, shares
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.sheets import UNLIMITED
from crowdpilot.store import lease, ledger, outbox
from crowdpilot.store.ledger import needs_confirming
from crowdpilot.store.tables import (
    INTENT_IS_UNSETTLED,
    OBJECTED_TO,
    Closure,
    IntentState,
    State,
    intents,
    items,
    questions,
)
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change

_CAPS = {"response_cap", "responses_per_worker", "responses_per_item"}
_UNSETTLED = intents.update().where(intents.c.campaign_id == THIS_CAMPAIGN, INTENT_IS_UNSETTLED)
_QUESTIONS = questions.update().where(questions.c.stage_id == THIS_STAGE)
_ITEM_AFTER = (
    sa.select(items.c.number)
    .where(items.c.stage_id == THIS_STAGE, ~items.c.removed)
    .order_by(items.c.number)
    .offset(sa.bindparam("skip"))
    .limit(1)
)


@contextmanager
def steer(engine: Engine, campaign_id: int) -> Iterator[Change]:
    with engine.view(campaign_id) as view:
        runtime = engine.runtime(view)
    with engine.change(campaign_id, runtime.now()) as change:
        yield change


def start(engine: Engine, campaign_id: int, pilot: int | None) -> None:
    """Run on the first `pilot` items, or on all."""
    if pilot is not None and pilot < 1:
        raise sdk.InputError("A pilot needs at least one item.")
    with steer(engine, campaign_id) as change:
        refuse_if_cancelled(change)
        change.move_to(0)
        below = (
            change.execute(_ITEM_AFTER, skip=min(pilot, change.stage.items)).scalar()
            if pilot
            else None
        )
        if below != change.stage.pilot_below and change.campaign.state != State.DONE:
            shares.set_pilot(change, engine.runtime(change), below)
            postings.withdraw_all(change)
            note_edit(change)
        go_on(engine, change)


def resume(engine: Engine, campaign_id: int) -> None:
    with steer(engine, campaign_id) as change:
        refuse_if_cancelled(change)
        go_on(engine, change)


def pause(engine: Engine, campaign_id: int) -> None:
    with steer(engine, campaign_id) as change:
        change.pause("The requester paused it.")
        postings.withdraw_all(change)
        lease.nudge(change, engine.wall())


def cancel(engine: Engine, campaign_id: int) -> None:
    with steer(engine, campaign_id) as change:
        if change.campaign.state in (State.RUNNING, State.PAUSED):
            change.enter(State.CANCELLING, "The requester cancelled it.")
        postings.withdraw_all(change)
        _retry_stuck(engine, change)


def set_limits(engine: Engine, campaign_id: int, given: Mapping[str, object]) -> None:
    """`given` is written as under `[limits]`, except that a duration runs from now."""
    limits = validate(Limits, given, "limits")
    with steer(engine, campaign_id) as change:
        columns = limits.columns(since=change.now)
        values = dict(columns[name] for name in given)
        values = {name: it for name, it in values.items() if it != getattr(change.campaign, name)}
        if values:
            # Typing a new budget confirms it, once the campaign has been confirmed as live.
            if "budget_cents" in values and change.campaign.confirmed_cents:
                change.set_campaign(confirmed_cents=values["budget_cents"] or 0)
            apply_limits(engine, change, values)
        if change.campaign.busy:
            lease.nudge(change, engine.wall())


def apply_limits(engine: Engine, change: Change, values: Mapping[str, float | None]) -> None:
    runtime, campaign = engine.runtime(change), change.campaign
    committed = campaign.spent_cents + campaign.reserved_cents
    if (budget := values.get("budget_cents")) is not None and budget < committed:
        raise sdk.InputError(
            f"The budget cannot go below the {sdk.format_money(committed)} that is spent or "
            "reserved. "
            "Choose at least that, or pause first to free what open work has reserved."
        )
    if values.get("budget_cents", campaign.budget_cents) is None and (
        committed or runtime.lineup.is_paid
    ):
        raise sdk.InputError("A paid campaign must keep a budget. Give one under [limits].")
    if values:
        change.set_campaign(**values)
    if needs_confirming(change.campaign):
        change.pause("Its new budget needs confirming.")
    if _CAPS.intersection(values):
        postings.withdraw_all(change)
    for _ in engine.each_stage(change):
        if {"skips_per_item", "flags_per_item"}.intersection(values):
            reopen_under_limits(change)
        if "responses_per_worker" in values:
            change.execute(
                _QUESTIONS.where(questions.c.closed == Closure.UNFILLABLE.value).values(closed=None)
            )
    crowd.update_exclusions(change, runtime)
    note_edit(change)
    shares.go_back(change)
    shares.set_aside(change, runtime)
    # What is held back for top-ups depends on the budget and the terms.
    change.set_campaign(measured_pages=0)


def reopen_under_limits(change: Change) -> bool:
    """Return whether any question that skips or flags had closed now has too few of them."""
    campaign = change.campaign
    reopened = _QUESTIONS.where(
        questions.c.closed.in_(OBJECTED_TO),
        questions.c.skips < (campaign.skips_per_item or UNLIMITED),
        questions.c.flags < (campaign.flags_per_item or UNLIMITED),
    )
    return bool(change.execute(reopened.values(closed=None)).rowcount)


def note_edit(change: Change) -> None:
    """Have the controller look at everything again. A finished campaign may have more to do."""
    change.set_campaign(
        edits=change.campaign.edits + 1, exhausted=[], fruitless=0, spurned=0, cleaned_up=False
    )
    if change.campaign.state == State.DONE:
        change.enter(State.PAUSED, "It was changed after it finished.")


def settle(
    engine: Engine, campaign_id: int, key: str, how: Literal["paid", "resend", "drop"]
) -> None:
    """Take the requester's word on a stuck intent."""
    if how not in ("paid", "resend", "drop"):
        raise sdk.InputError(f"Cannot settle by {how!r}. Choose paid, resend or drop.")
    cost = _presumed_cost(engine, campaign_id, key) if how == "paid" else None
    with steer(engine, campaign_id) as change:
        doubtful = {row.key: row for row in outbox.stuck(change) if row.state != IntentState.OWED}
        if key not in doubtful:
            raise sdk.InputError(
                f"No request that needs you has the key {key!r}. `crowdpilot status` lists them."
            )
        row = doubtful[key]
        if how != "resend" and row.kind not in ("pay", "message"):
            raise sdk.InputError(
                "Only a payment or a message can be settled that way. "
                "If the market has this request, `resume` finds it; if not, choose resend."
            )
        if how == "paid":
            act.settle(change, [row], {key: sdk.Done(cost)})
        elif how == "drop":
            ledger.release(change, {key: row.cents})
            outbox.close(change, [row], IntentState.DROPPED)
        else:
            fresh = {"doubted": False, "attempts": 0, "lookups": 0, "next_try_at": 0}
            change.update(intents, [{"id": row.id, "state": IntentState.PENDING.value, **fresh}])
            postings.drop_unsent(change, [row.subject] if row.subject else [])
        lease.nudge(change, engine.wall())


def _presumed_cost(engine: Engine, campaign_id: int, key: str) -> int | None:
    with engine.view(campaign_id) as view:
        runtime, rows = engine.runtime(view), [it for it in outbox.stuck(view) if it.key == key]
    for row in rows:
        if isinstance(payment := outbox.decode(row), sdk.Pay):
            with blaming("market adapter"):
                return runtime.market_named(row.market).presumed_cost(payment)
    return None


def move_site(engine: Engine, campaign_id: int, address: str) -> None:
    """Note where workers reach the work site. Postings that lead elsewhere are withdrawn."""
    with steer(engine, campaign_id) as change:
        if change.campaign.site_address != address:
            change.set_campaign(site_address=address)
            postings.withdraw_all(change)


def refuse_if_cancelled(change: Change) -> None:
    if change.campaign.state in (State.CANCELLING, State.CANCELLED):
        raise sdk.InputError(
            f"Campaign {change.campaign.name!r} was cancelled. `crowdpilot export` gives its "
            "results; "
            "to start afresh, choose a new name."
        )


def confirm_budget(engine: Engine, campaign_id: int, amount: object) -> None:
    cents = validate(Limits, {"budget": amount}, "confirmation").budget
    with steer(engine, campaign_id) as change:
        if cents != change.campaign.budget_cents:
            raise sdk.InputError(
                f"The budget is {sdk.format_money(change.campaign.budget_cents or 0)}, not "
                f"{amount}. "
                "Confirm that amount, or change it in the file."
            )
        change.set_campaign(confirmed_cents=cents)


def go_on(engine: Engine, change: Change) -> None:
    if needs_confirming(change.campaign):
        raise sdk.InputError(
            "This campaign pays real money, and the budget is not confirmed. "
            "Use `run --live`, or `confirm_budget` from Python."
        )
    if change.campaign.state == State.DONE and change.campaign.needs_another_pass:
        note_edit(change)
        shares.go_back(change)
    if change.campaign.state == State.PAUSED:
        note_edit(change)
        change.enter(State.RUNNING)
    _retry_stuck(engine, change)


def _retry_stuck(engine: Engine, change: Change) -> None:
    refused = _UNSETTLED.where(intents.c.state == IntentState.REFUSED.value)
    change.execute(refused.values(state=IntentState.PENDING.value))
    change.execute(_UNSETTLED.values(next_try_at=0, attempts=0))
    lease.nudge(change, engine.wall())
