"""A campaign at a glance. This reads stored totals only, so it is quick and needs no plugin."""

from dataclasses import dataclass
from datetime import UTC, datetime

from crowdpilot import sdk
from crowdpilot.reports.pools import PoolStatus, read_pool
from crowdpilot.store import outbox, tables
from crowdpilot.store.ledger import needs_confirming
from crowdpilot.store.tables import IntentState
from crowdpilot.store.view import STAGES, View

_SPURNED = (
    "The pool's latest workers could take none of the items that are not urgent, so no more are "
    "recruited for those. Check the caps, then pause and resume to try again."
)


@dataclass(frozen=True)
class StuckRequest:
    """Something that the market must be told, and that needs the requester."""

    key: str
    #: "in doubt", "failing", "refused" or "owed".
    state: str
    description: str


@dataclass(frozen=True)
class StageStatus:
    name: str
    is_at_work: bool
    items: int
    responses: int
    spent_cents: int
    expected_accuracy: float | None
    #: Why its last turn ended. Empty before that.
    reason: str


@dataclass(frozen=True)
class Status:
    name: str
    state: str
    reason: str
    #: What the controller wants the requester to know, such as that the goal is out of reach.
    advice: str
    items: int
    #: Counted responses, imported ones included.
    responses: int
    imported: int
    #: Responses on offer or being written.
    pending: int
    workers: int
    #: Of the stage at work.
    expected_accuracy: float | None
    #: Its market pays real money, and whether the budget still needs confirming for that.
    live: bool
    unconfirmed: bool
    budget_cents: int | None
    spent_cents: int
    reserved_cents: int
    #: Due to workers and not yet confirmed as paid, fees included.
    owed_cents: int
    #: The median pay for an hour's work, top-ups included.
    hourly_cents: int | None
    response_cap: int | None
    responses_per_worker: int | None
    responses_per_item: int | None
    deadline: str | None
    #: Work or requests are under way, and need a runner.
    busy: bool
    market_trouble: str
    stuck: tuple[StuckRequest, ...]
    #: Empty unless the file has `[[stages]]`.
    stages: tuple[StageStatus, ...]
    pool: PoolStatus | None


def read_status(view: View) -> Status:
    campaign, stages = view.campaign, view.rows(STAGES)
    deadline = (
        campaign.deadline and datetime.fromtimestamp(round(campaign.deadline), UTC).isoformat()
    )
    policy_advice = (
        _SPURNED if campaign.spurned >= tables.MOST_SPURNED else view.stage.policy_advice
    )
    policy_advice *= campaign.state == tables.State.RUNNING
    return Status(
        name=campaign.name,
        state=campaign.state,
        reason=campaign.reason,
        advice=f"{view.stage.advice} {policy_advice}".strip(),
        items=_items_in(stages[0]),
        responses=campaign.counted,
        imported=campaign.imported,
        pending=campaign.pending,
        workers=campaign.workers,
        expected_accuracy=view.stage.expected_accuracy,
        live=campaign.live,
        unconfirmed=needs_confirming(campaign),
        budget_cents=campaign.budget_cents,
        spent_cents=campaign.spent_cents,
        reserved_cents=campaign.reserved_cents,
        owed_cents=outbox.owed_cents(view),
        hourly_cents=campaign.hourly_cents,
        response_cap=campaign.response_cap,
        responses_per_worker=campaign.responses_per_worker,
        responses_per_item=campaign.responses_per_item,
        deadline=deadline or None,
        busy=campaign.busy,
        market_trouble=campaign.market_trouble,
        stuck=tuple(map(_describe, outbox.stuck(view))),
        stages=tuple(_stage_status(campaign, it, stages) for it in stages if it.name),
        pool=read_pool(view),
    )


def _items_in(stage: tables.Stage) -> int:
    return stage.items - stage.removed_items - stage.generated


def _stage_status(
    campaign: tables.Campaign, stage: tables.Stage, stages: list[tables.Stage]
) -> StageStatus:
    is_current = stage.position == campaign.stage
    unbooked = campaign.spent_cents - sum(it.spent_cents for it in stages)
    return StageStatus(
        name=stage.name,
        is_at_work=is_current and not stage.ending,
        items=_items_in(stage),
        responses=stage.counted,
        spent_cents=stage.spent_cents + unbooked * is_current,
        expected_accuracy=stage.expected_accuracy,
        reason=stage.ending,
    )


def _describe(row: tables.Intent) -> StuckRequest:
    match outbox.decode(row):
        case sdk.Pay(worker=worker, place=place, cents=cents):
            what = f"Pay {sdk.format_money(cents)} to {worker} for {place}."
        case sdk.Message(worker=worker, text=text):
            what = f"Write to {worker}: {text!r:.60}."
        case sdk.Post(places=places):
            what = f"Post {places} place(s)."
        case other:
            what = f"{other}."
    state = row.state
    if row.lookups >= outbox.MOST_LOOKUPS or (state == IntentState.REFUSED and row.doubted):
        state = "in doubt"
    elif state in (IntentState.PENDING, IntentState.SENT):
        state = "failing"
    return StuckRequest(row.key, state, f"{what} {row.note}".strip())
