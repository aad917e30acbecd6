"""The act step: mark intents as sent, call the market outside any transaction, store outcomes.

Not finding an intent on the market proves nothing, since a frozen runner may still send it. So
one of unknown fate is sent again only if the adapter calls that harmless. Otherwise it stays in
doubt, its money held, until it is found or the requester settles it.
"""

from collections.abc import Callable, Mapping, Sequence

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.loop import postings
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.turn import Turn
from crowdpilot.store import bulk, ledger, outbox, tables
from crowdpilot.store.tables import IntentState, intents
from crowdpilot.store.view import Change

#: After this long on a slow market, go and collect before sending more.
_MOST_SECONDS = 20
_MOST_FAILURES = 3
_ATTEMPTS_IN_COMPANY = 3
_MOST_LOOKUPS = 1000
_LONGEST_WAIT_SECONDS = 600

_Method = Callable[[Sequence[sdk.Intent]], Mapping[str, sdk.Outcome]]

_earlier = intents.alias("earlier")
_DUE = outbox.UNSETTLED.where(
    intents.c.market == sa.bindparam("named"), intents.c.next_try_at <= sa.bindparam("now")
).limit(sa.bindparam("most"))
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


def act(turn: Turn, outlet: Outlet) -> tuple[bool, str]:
    """Return whether anything was sent or looked up, and any passing trouble with the market."""
    caller = _Caller(turn, outlet)
    acted = _look_up(turn, caller)
    wall = turn.runtime.engine.wall
    stop_at = wall() + _MOST_SECONDS
    while wall() < stop_at and caller.failures < _MOST_FAILURES and _send_batch(turn, caller):
        acted = True
    return acted, caller.trouble


class _Caller:
    """Turns a call that raises into one with no outcomes, so that it holds up no other intent."""

    def __init__(self, turn: Turn, outlet: Outlet) -> None:
        self._turn = turn
        self.outlet = outlet
        self.failures = 0
        self.trouble = ""

    @property
    def market(self) -> sdk.Market:
        with blaming("market adapter"):
            return self._turn.runtime.market_named(self.outlet.name)

    def call(self, method: _Method, batch: Sequence[sdk.Intent]) -> Mapping[str, sdk.Outcome]:
        try:
            with blaming("market adapter"):
                return dict(method(batch))
        except sdk.MarketUnavailableError as error:
            self.trouble = str(error) or "The market is unavailable."
        except PluginError as error:
            with self._turn.change(despite_edits=True) as change:
                change.pause(str(error))
        return {}


def _harmless_repeats(turn: Turn, market: sdk.Market, rows: Sequence[tables.Intent]) -> set[str]:
    with blaming("market adapter"):
        # Not the tick's own reading: this process may have slept since.
        now = turn.runtime.now() if rows else 0
        return {
            row.key
            for row in rows
            if market.repeat_is_harmless(outbox.decode(row), now - (row.first_sent_at or 0))
        }


def _look_up(turn: Turn, caller: _Caller) -> bool:
    with turn.view() as view:
        rows = view.rows(_IN_DOUBT, named=caller.outlet.name, now=turn.now, most=_MOST_LOOKUPS)
    if not rows:
        return False
    harmless = _harmless_repeats(turn, caller.market, rows)
    # Sending again settles the harmless ones, and searching a market can be dear.
    sought = [outbox.decode(row) for row in rows if row.key not in harmless]
    found = caller.call(caller.market.find, sought) if sought else {}
    with turn.change(despite_edits=True) as change:
        for row in _settle_done(change, rows, found):
            if row.key in harmless:
                change.update(
                    intents, [{"id": row.id, "state": IntentState.PENDING.value, "doubted": True}]
                )
            else:
                is_listed = row.lookups >= outbox.MOST_LOOKUPS
                note = row.note if is_listed else "The market shows no sign of it."
                _wait(change, row, IntentState.SENT, note, lookups=row.lookups + 1)
    return True


def _send_batch(turn: Turn, caller: _Caller) -> bool:
    market, outlet = caller.market, caller.outlet
    with turn.change() as change:
        ready = change.rows(
            _READY, named=outlet.name, now=turn.now, most=outlet.abilities.batch_size
        )
        # One that keeps failing goes alone, in case it is what breaks its batch.
        rows = [row for row in ready if row.attempts < _ATTEMPTS_IN_COMPANY] or ready[:1]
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
    # A repeat that was harmless when it was queued may have outlived the market's memory.
    harmless = _harmless_repeats(turn, market, [row for row in rows if row.doubted])
    batch = [outbox.decode(row) for row in rows if not row.doubted or row.key in harmless]
    outcomes = caller.call(market.perform, batch)
    caller.failures += any(intent.key not in outcomes for intent in batch)
    with turn.change(despite_edits=True) as change:
        _store_failures(change, _settle_done(change, rows, outcomes), outcomes)
    return True


def _settle_done(
    change: Change, rows: Sequence[tables.Intent], outcomes: Mapping[str, sdk.Outcome]
) -> list[tables.Intent]:
    """Settle those that took effect, and return the rest."""
    # Read them again: the requester may have settled one meanwhile.
    fresh = change.rows_among(_BY_ID, [row.id for row in rows])
    sent = [row for row in fresh if row.state == IntentState.SENT]
    done = {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, sdk.Done)}
    settle(change, [row for row in sent if row.key in done], done)
    return [row for row in sent if row.key not in done]


def _store_failures(
    change: Change, rows: Sequence[tables.Intent], outcomes: Mapping[str, sdk.Outcome]
) -> None:
    for row in rows:
        match outcomes.get(row.key):
            case None:
                _wait(change, row, IntentState.SENT, "The market did not reply.")
            case sdk.TryLater(progressed=True):
                change.update(
                    intents, [{"id": row.id, "state": IntentState.PENDING.value, "attempts": 0}]
                )
            case sdk.TryLater(reason, wait_seconds=seconds) if seconds is not None:
                waiting = {"attempts": 0, "note": reason, "next_try_at": change.now + seconds}
                change.update(
                    intents, [{"id": row.id, "state": IntentState.PENDING.value, **waiting}]
                )
            case sdk.TryLater(reason):
                _wait(change, row, IntentState.PENDING, reason)
            case sdk.Unclear(reason):
                _wait(change, row, IntentState.SENT, reason, lookups=outbox.MOST_LOOKUPS)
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
            cents = done[row.key].charged_cents or row.cents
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
    next_try_at = change.now + min(
        2.0 ** min(row.attempts + lookups - 2, 20), _LONGEST_WAIT_SECONDS
    )
    values = {"state": state.value, "note": note, "lookups": lookups, "next_try_at": next_try_at}
    change.update(intents, [{"id": row.id, **values}])
