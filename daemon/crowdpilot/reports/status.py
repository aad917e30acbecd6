"""A campaign at a glance. This reads stored totals only, so it is quick and needs no plugin."""

from dataclasses import dataclass
from datetime import UTC, datetime

from crowdpilot import sdk
from crowdpilot.store import outbox, tables
from crowdpilot.store.ledger import needs_confirming
from crowdpilot.store.tables import IntentState
from crowdpilot.store.view import View


@dataclass(frozen=True)
class StuckRequest:
    """Something that the market must be told, and that needs the requester."""

    key: str
    #: "in doubt", "failing", "refused" or "owed".
    state: str
    description: str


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
    expected_accuracy: float | None
    #: Its market pays real money, and whether the budget still needs confirming for that.
    live: bool
    unconfirmed: bool
    budget_cents: int | None
    spent_cents: int
    reserved_cents: int
    #: Due to workers and not yet confirmed as paid, fees included.
    owed_cents: int
    response_cap: int | None
    responses_per_worker: int | None
    responses_per_item: int | None
    deadline: str | None
    #: Work or requests are under way, and need a runner.
    busy: bool
    market_trouble: str
    stuck: tuple[StuckRequest, ...]


def read_status(view: View) -> Status:
    campaign = view.campaign
    deadline = (
        campaign.deadline and datetime.fromtimestamp(round(campaign.deadline), UTC).isoformat()
    )
    return Status(
        name=campaign.name,
        state=campaign.state,
        reason=campaign.reason,
        advice=view.stage.advice,
        items=view.stage.items - view.stage.removed_items - view.stage.generated,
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
        response_cap=campaign.response_cap,
        responses_per_worker=campaign.responses_per_worker,
        responses_per_item=campaign.responses_per_item,
        deadline=deadline or None,
        busy=campaign.busy,
        market_trouble=campaign.market_trouble,
        stuck=tuple(map(_describe, outbox.stuck(view))),
    )


def _describe(row: tables.Intent) -> StuckRequest:
    match outbox.decode(row):
        case sdk.Pay(worker=worker, place=place, cents=cents):
            what = f"Pay {sdk.format_money(cents)} to {worker} for {place}."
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
