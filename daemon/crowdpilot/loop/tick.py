"""The tick: collect, infer, decide, admit, act.

Each step compares the store with what should be, and commits on its own. So a tick may be lost,
repeated, or cut off anywhere, and the next one carries on.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError

from crowdpilot import sdk
from crowdpilot.loop import postings
from crowdpilot.loop.act import act
from crowdpilot.loop.blame import PluginError, blaming
from crowdpilot.loop.board import FINAL_GROWTH, stored_fit_sizes
from crowdpilot.loop.collect import collect
from crowdpilot.loop.decide import decide, has_news
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.site import WorkSite
from crowdpilot.loop.supply import supply, tidy
from crowdpilot.loop.turn import OvertakenError, Turn
from crowdpilot.store import lease, outbox, tables
from crowdpilot.store.tables import State, intents
from crowdpilot.store.view import Change

PILOT_COMPLETE = "The pilot is complete."

#: How often to try again while only the requester can help.
_STALLED_SECONDS = 600


@dataclass
class _Findings:
    #: Why nothing more can be bought, if nothing can.
    stop: str | None = None
    acted: bool = False
    cleaned_up: bool = False
    #: The market failed in a way that may pass, or its adapter is broken.
    trouble: str = ""
    broken: bool = False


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
    findings = _Findings()
    with _contained(turn, findings, market=True), blaming("market adapter"):
        turn.now = turn.runtime.now()
    clock_works, warning = not (findings.broken or findings.trouble), ""
    if clock_works:
        with _contained(turn, findings, market=True):
            warning = collect(turn, campaign.cursor)
        with _contained(turn, findings):
            decide(turn)
        tidy(turn)
    # What is sent into an outage could only end up in doubt.
    if clock_works and not findings.trouble:
        if not warning:
            with _contained(turn, findings):
                findings.stop = supply(turn)
        with _contained(turn, findings, market=True):
            findings.acted, findings.trouble = act(turn)
        findings.trouble = findings.trouble or warning

    if campaign.state in (State.DONE, State.CANCELLED) and not campaign.cleaned_up:
        with _contained(turn, findings, market=True), blaming("market adapter"):
            findings.cleaned_up = turn.runtime.market.clean_up()

    with turn.change() as change:
        wait_seconds, busy = _conclude(change, turn, findings)
        if change.campaign.market_trouble != findings.trouble:
            change.set_campaign(market_trouble=findings.trouble)
        simulator = turn.runtime.simulator if busy and wait_seconds else None
        if not simulator:
            wall = turn.runtime.engine.wall()
            lease.give_up(change, None if wait_seconds is None else wall + wait_seconds, busy=busy)
    if simulator:
        _let_time_pass(turn, simulator)


def _let_time_pass(turn: Turn, market: sdk.SimulatedMarket) -> None:
    engine, findings = turn.runtime.engine, _Findings()
    with _contained(turn, findings, market=True), blaming("market adapter"):
        market.advance(WorkSite(engine, turn.runtime.campaign_id))
    with turn.change() as change:
        wait_seconds = _STALLED_SECONDS if findings.broken else 0
        lease.give_up(change, engine.wall() + wait_seconds, busy=not findings.broken)


@contextmanager
def _contained(turn: Turn, findings: _Findings, *, market: bool = False) -> Iterator[None]:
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
        lease.give_up(change, turn.runtime.engine.wall(), busy=True)


def _conclude(change: Change, turn: Turn, findings: _Findings) -> tuple[float | None, bool]:
    """End the campaign if it is over. Return when to tick next, and whether work is under way."""
    if findings.broken:
        return _STALLED_SECONDS, False
    stuck, state = outbox.stuck(change), change.campaign.state
    may_buy = state == State.RUNNING and findings.stop is None and not stuck
    if may_buy or findings.trouble or _has_work_out(change, stuck):
        return turn.runtime.lineup.abilities.poll_seconds, True
    # What was sent or received since the supply step may have changed its answer.
    if findings.acted or (state == State.RUNNING and has_news(change)):
        return 0, True
    if stuck:
        change.pause(f"{len(stuck)} request(s) to the market need your attention. See `status`.")
        return _STALLED_SECONDS, False
    if state == State.CANCELLING:
        change.enter(State.CANCELLED, change.campaign.reason)
    elif state == State.RUNNING:
        if change.campaign.counted > FINAL_GROWTH * sum(stored_fit_sizes(change).values()):
            change.set_stage(wants_refit=True)
            return 0, True
        _finish(change, findings.stop or "")
    if change.campaign.state != State.PAUSED and not change.campaign.cleaned_up:
        if not findings.cleaned_up:
            return (
                0 if change.campaign.state != state else turn.runtime.lineup.abilities.poll_seconds
            ), True
        change.set_campaign(cleaned_up=True)
    return None, False


def _has_work_out(change: Change, stuck: list[tables.Intent]) -> bool:
    """Whether anything can move without the requester."""
    stuck_subjects = {each.subject for each in stuck if each.subject}
    free_intents = outbox.UNSETTLED.where(
        intents.c.id.not_in([each.id for each in stuck]),
        intents.c.subject.is_(None) | intents.c.subject.not_in(stuck_subjects),
    )
    candidates = (
        postings.LIVE.where(tables.postings.c.key.not_in(stuck_subjects)),
        postings.HELD_PAGES.where(tables.pages.c.expires_at.is_not(None)),
        free_intents,
    )
    return any(change.rows(query.limit(1)) for query in candidates)


def _finish(change: Change, reason: str) -> None:
    if change.campaign.pilot_below is None:
        change.enter(State.DONE, reason)
    else:
        change.set_campaign(pilot_below=None)
        change.enter(State.PAUSED, f"{PILOT_COMPLETE} {reason}")
