"""Stored intents: what we mean to tell a market, written down before we do."""

from collections.abc import Iterable
from typing import Any, get_args

import sqlalchemy as sa
from pydantic import TypeAdapter

from crowdpilot import sdk
from crowdpilot.store import bulk, keys, tables
from crowdpilot.store.tables import INTENT_IS_UNSETTLED, IntentState, intents
from crowdpilot.store.view import THIS_CAMPAIGN, Change, View

#: After this many fruitless lookups or attempts an intent needs the requester. Both go on even so.
MOST_LOOKUPS = 8
MOST_ATTEMPTS = 12

_CODECS: dict[str, TypeAdapter[Any]] = {
    kind.__name__.lower(): TypeAdapter(kind) for kind in get_args(sdk.Intent)
}

UNSETTLED = (
    sa.select(intents)
    .where(intents.c.campaign_id == THIS_CAMPAIGN, INTENT_IS_UNSETTLED)
    .order_by(intents.c.id)
)
_STUCK = UNSETTLED.where(
    intents.c.state.in_([IntentState.OWED.value, IntentState.REFUSED.value])
    | (intents.c.lookups >= MOST_LOOKUPS)
    | (intents.c.attempts >= MOST_ATTEMPTS)
)
_KNOWN = sa.select(intents.c.key, intents.c.cents).where(bulk.among(intents.c.key))
_OWED_CENTS = UNSETTLED.with_only_columns(sa.func.sum(intents.c.cents)).order_by(None)


def add(
    change: Change,
    new: Iterable[tuple[sdk.Intent, int]],
    state: IntentState = IntentState.PENDING,
) -> None:
    """Store intents, each with the cents that it answers for."""
    rows = []
    for intent, cents in new:
        kind = type(intent).__name__.lower()
        rows.append(
            {
                "key": intent.key,
                "kind": kind,
                "market": _market(change.campaign, intent),
                "subject": _subject(change, intent),
                "body": _CODECS[kind].dump_json(intent).decode(),
                "state": state.value,
                "cents": cents,
            }
        )
    change.insert(intents, rows)


def decode(row: tables.Intent) -> sdk.Intent:
    intent: sdk.Intent = _CODECS[row.kind].validate_json(row.body or "")
    return intent


def close(change: Change, rows: Iterable[tables.Intent], state: IntentState) -> None:
    settled = {"state": state.value, "settled_at": change.now, "body": None}
    change.update(intents, ({"id": row.id, **settled} for row in rows))


def stuck(view: View) -> list[tables.Intent]:
    """The intents that will not settle without the requester."""
    return view.rows(_STUCK)


def _subject(change: Change, intent: sdk.Intent) -> str | None:
    match intent:
        case sdk.Post():
            return intent.key
        case sdk.Extend() | sdk.Withdraw():
            return intent.posting
        case sdk.Exclude():
            return f"{change.campaign.uuid}/{intent.worker}"
        case sdk.Pay() | sdk.Message():
            return None


def _market(campaign: tables.Campaign, intent: sdk.Intent) -> str:
    match intent:
        case sdk.Post():
            return intent.offer.market
        case sdk.Extend(posting=posting) | sdk.Withdraw(posting=posting):
            named = filter(None, campaign.venues)
            own = (it for it in named if posting.startswith(keys.market_uuid(campaign.uuid, it)))
            return next(own, "")
        case _:
            return keys.market_of_worker(campaign.venues, intent.worker)


def known(view: View, intent_keys: Iterable[str]) -> dict[str, int]:
    """The cents of those that are stored, settled or not."""
    return dict(view.rows_among(_KNOWN, intent_keys))


def owed_cents(view: View) -> int:
    """Due to workers and not yet confirmed as paid, fees included."""
    return int(view.execute(_OWED_CENTS).scalar() or 0)
