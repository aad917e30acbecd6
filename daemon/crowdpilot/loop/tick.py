"""The tick: collect, infer, decide, admit, act.

Each step compares the store with what should be, and commits on its own. So a tick may be lost,
repeated, or cut off anywhere, and the next one carries on.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import DBAPIError

from crowdpilot import sdk
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.loop import history, urgent
from crowdpilot.loop.act import act
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.collect import collect
from crowdpilot.loop.conclude import Findings, Next, conclude, needs_cleaning_up
from crowdpilot.loop.decide import decide, refresh
from crowdpilot.loop.handover import hand_over
from crowdpilot.loop.pool import tending
from crowdpilot.loop.pool.lobby import Lobby
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.site import WorkSite
from crowdpilot.loop.supply import supply, tidy
from crowdpilot.loop.turn import OvertakenError, Turn
from crowdpilot.store import lease, tables
from crowdpilot.store.view import Change

_STALLED_SECONDS = 600


def tick(engine: Engine, campaign_id: int, fence: int | None = None) -> bool:
    """Run one tick. Return False if another runner holds the campaign or has passed `fence`."""
    with engine.change(campaign_id, engine.wall()) as change:
        if (fence := lease.take(change, engine.wall(), fence)) is None:
            return False
        turn = Turn(engine.runtime(change), fence, change.campaign.edits, change.now)
    try:
        _run(turn, change.campaign)
    except lease.LeaseLostError:
        return False
    except OvertakenError:
        _step_aside(turn)
    except BaseException:
        _step_aside(turn)
        raise
    return True


def _run(turn: Turn, campaign: tables.Campaign) -> None:
    findings = Findings()
    with _contained(turn, findings, market=""), blaming("market adapter"):
        turn.now = turn.runtime.now()
    if not (findings.broken or findings.trouble):
        _take_steps(turn, campaign, findings)
    with turn.change() as change:
        upcoming = conclude(change, turn.runtime, findings)
        if change.campaign.market_trouble != findings.trouble:
            change.set_campaign(market_trouble=findings.trouble)
        is_simulated = upcoming is Next.AFTER_A_POLL and turn.runtime.lineup.abilities.simulated
        if not (is_simulated or upcoming is Next.HAND_OVER):
            _schedule(change, turn, upcoming)
            return
    crowd_due_at = None
    if is_simulated:
        with _contained(turn, findings, market=""), blaming("market adapter"):
            crowd_due_at = _let_time_pass(turn)
    else:
        with _contained(turn, findings):
            hand_over(turn)
    upcoming = Next.AFTER_A_POLL if crowd_due_at else Next.AT_ONCE
    with turn.change() as change:
        _schedule(change, turn, Next.STALLED if findings.broken else upcoming, crowd_due_at)


def _let_time_pass(turn: Turn) -> float | None:
    """On a simulated market, waiting is moving its clock. One that a crash left ahead waits."""
    runtime, behind = turn.runtime, turn.runtime.simulators
    site = (Lobby if runtime.lineup.spec.retainer else WorkSite)(
        runtime.engine, runtime.campaign_id
    )
    if len(behind) > 1:
        clocks = [it.now() for it in behind]
        behind = [it for it, at in zip(behind, clocks, strict=True) if at < min(clocks) + 1]
    return min(filter(None, [it.advance(site) for it in behind]), default=None)


def _take_steps(turn: Turn, campaign: tables.Campaign, findings: Findings) -> None:
    outlets, warnings = list[Outlet](), findings.warnings
    with _contained(turn, findings, market=""), blaming("market adapter"):
        outlets += turn.runtime.lineup.outlets.values()
    for name in [it.name for it in outlets]:
        with _contained(turn, findings, market=name):
            warnings[name] = collect(turn, name, campaign.cursors.get(name))
    with _contained(turn, findings):
        decide(turn)
        refresh(turn)
    tidy(turn)
    with _contained(turn, findings):
        history.keep_up(turn)
    # What is sent into an outage could only end up in doubt.
    reachable = [it for it in outlets if it.name not in findings.troubles]
    if able := [it for it in reachable if not warnings.get(it.name)]:
        with _contained(turn, findings):
            findings.stop = supply(turn, able)
    cleaned = 0
    for outlet in reachable:
        with _contained(turn, findings, market=outlet.name):
            acted, trouble = act(turn, outlet)
            findings.acted |= acted
            if trouble:
                findings.troubles[outlet.name] = trouble
            if needs_cleaning_up(campaign):
                with blaming("market adapter"):
                    cleaned += turn.runtime.market_named(outlet.name).clean_up()
    findings.cleaned_up = cleaned == len(outlets)


def _schedule(change: Change, turn: Turn, upcoming: Next, latest: float | None = None) -> None:
    wall = turn.runtime.engine.wall()
    match upcoming:
        case Next.AT_ONCE:
            lease.give_up(change, wall, busy=True)
        case Next.AFTER_A_POLL:
            poll = min(it.abilities.poll_seconds for it in turn.runtime.lineup.outlets.values())
            timers = [wall + poll, latest, urgent.next_deadline(change)]
            if change.campaign.pool_id:
                timers.append(tending.next_timer(change, turn.runtime, wall))
            lease.give_up(change, min(filter(None, timers)), busy=True)
        case Next.STALLED:
            lease.give_up(change, wall + _STALLED_SECONDS, busy=False)
        case Next.NEVER:
            lease.give_up(change, None, busy=False)


@contextmanager
def _contained(turn: Turn, findings: Findings, *, market: str | None = None) -> Iterator[None]:
    """Let one step fail without stopping the others."""
    try:
        yield
    except sdk.MarketUnavailableError as error:
        findings.troubles[market or ""] = str(error) or "The market is unavailable."
    except PluginError as error:
        findings.broken |= market is not None
        with turn.change() as change:
            change.pause(str(error))


def _step_aside(turn: Turn) -> None:
    """Free the lease if we can. If we cannot, it lapses."""
    with suppress(lease.LeaseLostError, DBAPIError), turn.change(despite_edits=True) as change:
        _schedule(change, turn, Next.AT_ONCE)
