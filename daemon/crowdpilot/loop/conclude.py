"""The end of a tick: whether the campaign is over, and if not, when to tick next."""

from dataclasses import dataclass, field
from enum import Enum, auto

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import fair_pay, postings, shares
from crowdpilot.loop.board import FINAL_GROWTH, stored_fit_sizes
from crowdpilot.loop.collect import submission_key
from crowdpilot.loop.decide import has_news
from crowdpilot.loop.handover import next_stage
from crowdpilot.loop.pool import tending
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.waves import BUDGET_SPENT, CAP_REACHED
from crowdpilot.store import bulk, outbox, tables
from crowdpilot.store.tables import OBJECTED_TO, State, intents, questions
from crowdpilot.store.view import STAGES, THIS_STAGE, Change

PILOT_COMPLETE = "The pilot is complete."
_SHARE_USED = "This stage has used its share."

_WITHDRAWN_BEHIND = sa.select(tables.postings.c.key).where(
    bulk.among(tables.submissions.c.key),
    tables.postings.c.key == tables.submissions.c.posting,
    tables.postings.c.state == tables.PostingState.WITHDRAWN.value,
)
_STOPPED = sa.select(sa.func.count()).where(
    questions.c.stage_id == THIS_STAGE,
    questions.c.closed.in_(OBJECTED_TO),
    questions.c.gold.is_(None),
)


@dataclass
class Findings:
    """What the steps of one tick came to."""

    #: Why nothing more can be bought, if nothing can.
    stop: str | None = None
    acted: bool = False
    cleaned_up: bool = False
    #: By name, the markets that failed in a way that may pass.
    troubles: dict[str, str] = field(default_factory=dict)
    #: And those that ask the requester to put something right.
    warnings: dict[str, str] = field(default_factory=dict)
    #: An adapter raised.
    broken: bool = False

    @property
    def trouble(self) -> str:
        notes = self.warnings | self.troubles
        return " ".join(f"{name and f'{name}: '}{it}" for name, it in notes.items() if it)


class Next(Enum):
    AT_ONCE = auto()
    AFTER_A_POLL = auto()
    #: Only the requester can help, though trying again now and then costs little.
    STALLED = auto()
    NEVER = auto()
    #: The stage is over, and another follows.
    HAND_OVER = auto()


def conclude(change: Change, runtime: Runtime, findings: Findings) -> Next:
    if findings.broken:
        return Next.STALLED
    stuck, running = outbox.stuck(change), change.campaign.state == State.RUNNING
    may_mend = (running and findings.trouble) or (stuck and findings.troubles)
    may_buy = running and findings.stop is None and not stuck
    if may_buy or may_mend or _has_work_out(change, runtime, stuck):
        return Next.AFTER_A_POLL
    # What was sent or received since the supply step may have changed its answer.
    if findings.acted or (running and has_news(change)):
        return Next.AT_ONCE
    if stuck:
        change.pause(f"{len(stuck)} request(s) to the market need your attention. See `status`.")
        return Next.STALLED
    return _wind_up(change, runtime, findings)


def needs_cleaning_up(campaign: tables.Campaign) -> bool:
    return campaign.state in (State.DONE, State.CANCELLED) and not campaign.cleaned_up


def _wind_up(change: Change, runtime: Runtime, findings: Findings) -> Next:
    """Nothing is under way, and nothing more will be bought."""
    campaign = change.campaign
    if fair_pay.settle(change, runtime):
        return Next.AT_ONCE
    if needs_cleaning_up(campaign):
        if not findings.cleaned_up:
            return Next.AFTER_A_POLL
        change.set_campaign(cleaned_up=True)
    elif campaign.state == State.CANCELLING:
        change.enter(State.CANCELLED, campaign.reason)
    elif campaign.state == State.RUNNING:
        if _is_owed_a_review(change):
            return Next.AT_ONCE
        change.set_stage(ending=_ending(change, findings.stop or ""))
        if next_stage(change, runtime) is not None:
            return Next.HAND_OVER
        _finish(change, runtime)
    return Next.AT_ONCE if needs_cleaning_up(change.campaign) else Next.NEVER


def _has_work_out(change: Change, runtime: Runtime, stuck: list[tables.Intent]) -> bool:
    """Whether anything can move without the requester."""
    stuck_subjects = {each.subject for each in stuck if each.subject}
    # A market may keep a posting from closing until each of its places is paid.
    rewards = (
        it for it in map(outbox.decode, stuck) if isinstance(it, sdk.Pay) and not it.bonus_for
    )
    unpaid = [submission_key(runtime, it.place, it.worker) for it in rewards]
    held_up = stuck_subjects | {key for (key,) in change.rows_among(_WITHDRAWN_BEHIND, unpaid)}
    free_intents = outbox.UNSETTLED.where(
        intents.c.id.not_in([each.id for each in stuck]),
        intents.c.subject.is_(None) | intents.c.subject.not_in(stuck_subjects),
    )
    candidates = [postings.LIVE.where(tables.postings.c.key.not_in(held_up)), free_intents]
    # The work site takes a late page by itself, so a pause need not wait for one.
    if change.campaign.state != State.PAUSED:
        candidates.append(postings.HELD_PAGES.where(tables.pages.c.expires_at.is_not(None)))
    if change.campaign.pool_id and tending.has_work_out(change):
        return True
    return any(change.rows(query.limit(1)) for query in candidates)


def _is_owed_a_review(change: Change) -> bool:
    """Arrange a last look at a stage that seems finished."""
    stage = change.stage
    if stage.has_closures:
        # A workflow may be waiting for a response that will never come.
        change.set_stage(reviewed_edits=-1)
    elif stage.counted > FINAL_GROWTH * sum(stored_fit_sizes(change).values()):
        change.set_stage(wants_refit=stage.refitted_at < stage.responses)
    return has_news(change)


def _ending(change: Change, reason: str) -> str:
    campaign = change.campaign
    if change.position and change.stage.items == change.stage.removed_items:
        return "No item was passed on to this stage."
    if (reason == BUDGET_SPENT and campaign.kept_cents) or (
        reason == CAP_REACHED and campaign.kept_responses
    ):
        reason = _SHARE_USED
    if stopped := change.execute(_STOPPED).scalar_one():
        reason += f" Flags or skips stopped {stopped:,} question(s)."
    return reason


def _finish(change: Change, runtime: Runtime) -> None:
    reason = change.stage.ending
    with change.on_stage(0):
        was_pilot = change.stage.pilot_below is not None
    if was_pilot:
        shares.set_pilot(change, runtime, None)
        change.enter(State.PAUSED, f"{PILOT_COMPLETE} {reason}")
        return
    # The last stage's word alone would pass a campaign that was cut short off as complete.
    earlier = change.rows(STAGES)[: change.position]
    if short := [repr(it.name) for it in earlier if it.ending.startswith(_SHARE_USED)]:
        reason += (
            f" Stage {', '.join(short)} stopped at its share. For more, raise its 'share' or "
            "the limits."
        )
    change.enter(State.DONE, reason)
