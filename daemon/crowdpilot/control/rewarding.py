"""A requester's bonuses and messages. Each is keyed by what it says, so a repeat does nothing."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.control import steering
from crowdpilot.loop import crowd
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.sdk.values import parse_money
from crowdpilot.store import lease, ledger, outbox
from crowdpilot.store.tables import submissions, workers
from crowdpilot.store.view import THIS_CAMPAIGN, Change

_LONGEST_REASON = 200

_CONTRIBUTORS = (
    sa.select(workers.c.key)
    .where(
        workers.c.campaign_id == THIS_CAMPAIGN,
        sa.exists().where(
            submissions.c.campaign_id == THIS_CAMPAIGN, submissions.c.worker == workers.c.number
        ),
    )
    .order_by(workers.c.number)
)


@dataclass(frozen=True)
class Receipt:
    #: The workers for whom it is now queued, and those who had it already.
    queued: list[str]
    repeated: list[str]
    #: Fees included.
    cost_cents: int = 0


def bonus(
    engine: Engine, campaign_id: int, named: Iterable[str] | None, amount: object, reason: str
) -> Receipt:
    """Pay these workers, or all, once for this reason. If the budget is short, none is paid."""
    try:
        cents = parse_money(amount)
    except ValueError as error:
        raise sdk.InputError(f"The bonus: {error}.") from None
    if not cents:
        raise sdk.InputError('A bonus is at least "0.01".')
    purpose = " ".join(_checked(reason, "reason", _LONGEST_REASON).split())
    with steering.steer(engine, campaign_id) as change:
        runtime = engine.runtime(change)
        chosen = _recipients(change, runtime, named, "pay", lambda it: not it.walk_in)
        bonuses = (sdk.Bonus(worker, cents, purpose) for worker in chosen)
        by_key = {crowd.bonus_key(runtime, it): it for it in bonuses}
        known, fresh, total = outbox.known(change, by_key), [], 0
        for key, it in by_key.items():
            cost = runtime.lineup.outlet_of(it.worker).adapter.quote_bonus(cents)
            if key not in known:
                fresh.append(it)
                total += cost
            elif known[key] != cost:
                raise sdk.InputError(
                    f"{it.worker} has had another amount for {purpose!r}. "
                    "To pay more, give a new reason."
                )
        _refuse_unaffordable(change, total)
        crowd.grant_bonuses(change, runtime, fresh)
        lease.nudge(change, engine.wall())
    return _receipt(chosen, {it.worker for it in fresh}, total)


def message(engine: Engine, campaign_id: int, named: Iterable[str] | None, text: str) -> Receipt:
    """Send each of these workers, or all, this text once."""
    text = _checked(text, "message", sdk.Message.MAX_CHARACTERS)
    with steering.steer(engine, campaign_id) as change:
        runtime = engine.runtime(change)
        chosen = _recipients(change, runtime, named, "write to", lambda it: it.messages)
        by_key = {
            runtime.payment_key("", it, f"message {' '.join(text.split())}"): it for it in chosen
        }
        known = outbox.known(change, by_key)
        fresh = [
            sdk.Message(key, worker, crowd.latest_place(change, worker) or "", text)
            for key, worker in by_key.items()
            if key not in known
        ]
        outbox.add(change, ((it, 0) for it in fresh))
        lease.nudge(change, engine.wall())
    return _receipt(chosen, {it.worker for it in fresh})


def _recipients(
    change: Change,
    runtime: Runtime,
    named: Iterable[str] | None,
    verb: str,
    is_able: Callable[[sdk.Abilities], bool],
) -> list[str]:
    if (retainer := runtime.lineup.spec.retainer) and retainer.pool:
        raise sdk.InputError(f"Its workers are the pool's. Name {retainer.pool!r} instead.")
    everyone = dict.fromkeys(change.execute(_CONTRIBUTORS).scalars())
    reachable = {it: None for it in everyone if is_able(runtime.lineup.outlet_of(it).abilities)}
    chosen = list(reachable if named is None else dict.fromkeys(it.strip() for it in named))
    for worker in chosen:
        if worker not in everyone:
            cure = sdk.suggest(worker, everyone) if everyone else ""
            raise sdk.InputError(f"No worker called {worker!r} has handed in a page. {cure}")
        if worker not in reachable:
            raise sdk.InputError(f"The market of {worker!r} cannot {verb} its workers.")
    if not chosen:
        raise sdk.InputError(f"This campaign has no worker that its market can {verb}.")
    return chosen


def _refuse_unaffordable(change: Change, cents: int) -> None:
    if cents and ledger.needs_confirming(change.campaign):
        raise sdk.InputError("The budget is not confirmed. Use `run --live` first.")
    held_back = change.campaign.held_back_cents if change.campaign.busy else 0
    if cents > (free := max(ledger.free_cents(change.campaign) - held_back, 0)):
        raise sdk.InputError(
            f"That costs {sdk.format_money(cents)} with fees, and the budget has "
            f"{sdk.format_money(free)} free. Raise it with `crowdpilot limits`."
        )


def _checked(text: str, what: str, longest: int) -> str:
    text = text.strip()
    if not 0 < len(text) <= longest or re.search("[\0\ud800-\udfff]", text):
        raise sdk.InputError(f"The {what} must be text of 1 to {longest:,} characters.")
    return text


def _receipt(chosen: list[str], fresh: set[str], cents: int = 0) -> Receipt:
    return Receipt(
        [it for it in chosen if it in fresh], [it for it in chosen if it not in fresh], cents
    )
