"""The act step: mark intents as sent, call the market outside any transaction, store outcomes.

Not finding an intent on the market proves nothing, since a frozen runner may still send it. So
one of unknown fate is sent again only if the adapter calls that harmless. Otherwise it stays in
doubt, its money held, until it is found or the requester settles it.
"""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import postings
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.turn import Turn
from crowdpilot.store import bulk, ledger, outbox, tables
from crowdpilot.store.tables import IntentState, intents
from crowdpilot.store.view import Change

#: After this long on a slow market, go and collect before sending more.
_MOST_SECONDS = 20
_MOST_LOOKUPS = 1000
_LONGEST_WAIT_SECONDS = 600

_earlier = intents.alias("earlier")
_DUE = outbox.UNSETTLED.where(intents.c.next_try_at <= sa.bindparam("now")).limit(
    sa.bindparam("most")
)
_IN_DOUBT = _DUE.where(intents.c.state == IntentState.SENT.value)
_READY = _DUE.where(
    intents.c.state == IntentState.PENDING.value,
    ~sa.exists().where(
        _earlier.c.subject == intents.c.subject,
        _earlier.c.id < intents.c.id,
        _earlier.c.settled_at.is_(None),
    ),
)
_BY_ID = outbox.UNSETTLED.where(bulk.among(intents.c.id))


def act(turn: Turn) -> bool:
    """Return whether anything was sent or looked up."""
    acted = _look_up(turn)
    wall = turn.runtime.engine.wall
    stop_at = wall() + _MOST_SECONDS
    while wall() < stop_at and _send_batch(turn):
        acted = True
    return acted


def _look_up(turn: Turn) -> bool:
    with turn.view() as view:
        rows = view.rows(_IN_DOUBT, now=turn.now, most=_MOST_LOOKUPS)
    if not rows:
        return False
    market, doubtful = turn.runtime.market, [outbox.decode(row) for row in rows]
    with blaming("market adapter"):
        found = market.find(doubtful)
        harmless = {
            intent.key
            for intent, row in zip(doubtful, rows, strict=True)
            if market.repeat_is_harmless(intent, turn.now - row.first_sent_at)
        }
    done = {key: outcome for key, outcome in found.items() if isinstance(outcome, sdk.Done)}
    with turn.change(despite_edits=True) as change:
        rows = _still_sent(change, rows)
        settle(change, [row for row in rows if row.key in done], done)
        for row in rows:
            if row.key in harmless and row.key not in done:
                change.update(
                    intents, [{"id": row.id, "state": IntentState.PENDING.value, "doubted": True}]
                )
            elif row.key not in done:
                _wait(
                    change,
                    row,
                    IntentState.SENT,
                    "The market shows no sign of it.",
                    lookups=row.lookups + 1,
                )
    return True


def _send_batch(turn: Turn) -> bool:
    market = turn.runtime.market
    with turn.change() as change:
        rows = change.rows(_READY, now=turn.now, most=turn.runtime.lineup.abilities.batch_size)
        batch = [outbox.decode(row) for row in rows]
        # A repeat that was harmless when it was queued may have outlived the market's memory.
        with blaming("market adapter"):
            lapsed = {
                row.key
                for row, intent in zip(rows, batch, strict=True)
                if row.doubted
                and not market.repeat_is_harmless(intent, turn.now - row.first_sent_at)
            }
        marks = (
            {
                "id": row.id,
                "state": IntentState.SENT.value,
                "attempts": row.attempts + 1,
                "first_sent_at": row.first_sent_at if row.doubted else turn.now,
            }
            for row in rows
        )
        change.update(intents, marks)
    if not rows:
        return False
    with blaming("market adapter"):
        outcomes = market.perform([intent for intent in batch if intent.key not in lapsed])
    with turn.change(despite_edits=True) as change:
        _store_outcomes(change, _still_sent(change, rows), outcomes)
    return True


def _still_sent(change: Change, rows: Sequence[tables.Intent]) -> list[tables.Intent]:
    """Read them again: the requester may have settled one meanwhile."""
    fresh = change.rows_among(_BY_ID, [row.id for row in rows])
    return [row for row in fresh if row.state == IntentState.SENT]


def _store_outcomes(
    change: Change, rows: Sequence[tables.Intent], outcomes: Mapping[str, sdk.Outcome]
) -> None:
    done = {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, sdk.Done)}
    settle(change, [row for row in rows if row.key in done], done)
    for row in rows:
        match outcomes.get(row.key):
            case None:
                _wait(change, row, IntentState.SENT, "The market did not reply.")
            case sdk.TryLater(reason):
                _wait(change, row, IntentState.PENDING, reason)
            case sdk.Refused(reason):
                _wait(change, row, IntentState.REFUSED, reason)
                change.pause(f"The market refused to {row.kind}: {reason}")
    if any(isinstance(outcome, sdk.Refused) for outcome in outcomes.values()):
        postings.withdraw_all(change)


def settle(change: Change, rows: Sequence[tables.Intent], done: Mapping[str, sdk.Done]) -> None:
    """Close intents that took effect, and book what their payments cost."""
    charges = []
    for row in rows:
        if row.kind == "pay" and isinstance(payment := outbox.decode(row), sdk.Pay):
            cents = done[row.key].charged_cents
            kind = "reward" if payment.bonus_for is None else "bonus"
            fee = cents - payment.cents
            charges.append(
                ledger.Entry(kind, row.key, -row.cents, cents, fee, payment.worker, payment.place)
            )
    ledger.charge(change, charges)
    outbox.close(change, rows, IntentState.DONE)
    if charges:
        change.announce(
            "paid", payments=len(charges), cents=sum(each.spent_cents for each in charges)
        )


def _wait(
    change: Change, row: tables.Intent, state: IntentState, note: str, lookups: int = 0
) -> None:
    next_try_at = change.now + min(2.0 ** min(row.attempts + lookups, 20), _LONGEST_WAIT_SECONDS)
    values = {"state": state.value, "note": note, "lookups": lookups, "next_try_at": next_try_at}
    change.update(intents, [{"id": row.id, **values}])
