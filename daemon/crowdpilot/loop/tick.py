"""The tick: collect, infer, decide, admit, act.

Each step compares the store with what should be, and commits on its own. So a tick may be lost,
repeated, or cut off anywhere, and the next one carries on.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import DBAPIError

from crowdpilot import sdk
from crowdpilot.loop.act import act
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.collect import collect
from crowdpilot.loop.conclude import Findings, Next, conclude, needs_cleaning_up
from crowdpilot.loop.decide import decide, refresh
from crowdpilot.loop.handover import hand_over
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
    with _contained(turn, findings, market=True), blaming("market adapter"):
        turn.now = turn.runtime.now()
    if not (findings.broken or findings.trouble):
        _take_steps(turn, campaign, findings)
    with turn.change() as change:
        upcoming = conclude(change, turn.runtime, findings)
        if change.campaign.market_trouble != findings.trouble:
            change.set_campaign(market_trouble=findings.trouble)
        simulator = turn.runtime.simulator if upcoming is Next.AFTER_A_POLL else None
        if not (simulator or upcoming is Next.HAND_OVER):
            _schedule(change, turn, upcoming)
            return
    if simulator:
        # On a simulated market, waiting is moving its clock.
        with _contained(turn, findings, market=True), blaming("market adapter"):
            simulator.advance(WorkSite(turn.runtime.engine, campaign.id))
    else:
        with _contained(turn, findings):
            hand_over(turn)
    with turn.change() as change:
        _schedule(change, turn, Next.STALLED if findings.broken else Next.AT_ONCE)


def _take_steps(turn: Turn, campaign: tables.Campaign, findings: Findings) -> None:
    warning = ""
    with _contained(turn, findings, market=True):
        warning = collect(turn, campaign.cursor)
    with _contained(turn, findings):
        decide(turn)
        refresh(turn)
    tidy(turn)
    if findings.trouble:
        # What is sent into an outage could only end up in doubt.
        return
    if not warning:
        with _contained(turn, findings):
            findings.stop = supply(turn)
    with _contained(turn, findings, market=True):
        findings.acted, trouble = act(turn)
        findings.trouble = trouble or warning
        if needs_cleaning_up(campaign):
            with blaming("market adapter"):
                findings.cleaned_up = turn.runtime.market.clean_up()


def _schedule(change: Change, turn: Turn, upcoming: Next) -> None:
    wall = turn.runtime.engine.wall()
    match upcoming:
        case Next.AT_ONCE:
            lease.give_up(change, wall, busy=True)
        case Next.AFTER_A_POLL:
            lease.give_up(change, wall + turn.runtime.lineup.abilities.poll_seconds, busy=True)
        case Next.STALLED:
            lease.give_up(change, wall + _STALLED_SECONDS, busy=False)
        case Next.NEVER:
            lease.give_up(change, None, busy=False)


@contextmanager
def _contained(turn: Turn, findings: Findings, *, market: bool = False) -> Iterator[None]:
    """Let one step fail without stopping the others."""
    try:
        yield
    except sdk.MarketUnavailableError as error:
        findings.trouble = str(error) or "The market is unavailable."
    except PluginError as error:
        findings.broken |= market
        with turn.change() as change:
            change.pause(str(error))


def _step_aside(turn: Turn) -> None:
    """Free the lease if we can. If we cannot, it lapses."""
    with suppress(lease.LeaseLostError, DBAPIError), turn.change(despite_edits=True) as change:
        _schedule(change, turn, Next.AT_ONCE)
