"""The hourly floor: measuring pace, raising rewards to meet it, and topping up what fell short.

Pace is the crowd's median, as platforms judge it. A worker's own time would pay for idling.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.campaign.outlets import Outlet
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import crowd
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import ledger, tables
from crowdpilot.store.tables import postings, seats, submissions, workers
from crowdpilot.store.view import THIS_CAMPAIGN, Change

#: Pay is measured each time timed pages grow by this factor, and topped up at the second.
_MEASURE_GROWTH, _TOP_UP_GROWTH = 1.25, 4
#: Fewer pages than this move no reward, and are topped up only at the end.
_LEAST_PAGES = 5
#: A raise comes with this to spare, or every wobble of the median would need a new posting.
_RAISE_STEP = 1.05

_TIMED = (
    sa.select(
        *submissions.c["key", "seconds", "questions", "stage", "top_up_cents"],
        workers.c.key.label("worker"),
        postings.c.pay_group,
        postings.c.offer["market"].as_string().label("market"),
        postings.c.offer["reward_cents"].as_integer().label("reward_cents"),
        postings.c.offer["work_seconds"].as_float().label("allowed"),
        sa.func.coalesce(seats.c.waited_until - seats.c.joined_at, 0).label("waited"),
        sa.func.coalesce(seats.c.wage_cents, 0).label("wage_cents"),
    )
    .join_from(submissions, postings, postings.c.key == submissions.c.posting)
    .outerjoin(seats, seats.c.key == submissions.c.key)
    .join(
        workers,
        (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == submissions.c.worker),
    )
    .where(
        submissions.c.campaign_id == THIS_CAMPAIGN,
        submissions.c.seconds > 0,
        submissions.c.questions > 0,
    )
)


def lifted(
    stage: tables.Stage, lineup: Lineup, group: PayGroup | None, usual: sdk.Offer
) -> sdk.Offer:
    """The group's terms on this offer, with a reward that meets the floor."""
    offer, outlet = group.offer(usual) if group else usual, lineup.outlets[usual.market]
    if offer.reward_cents < (least := outlet.adapter.least_reward_cents):
        offer = replace(offer, reward_cents=least)
    pace, pages = (stage.paces or {}).get(_name(outlet.name, group.name if group else ""), (0, 0))
    if pages < _LEAST_PAGES:
        pace = outlet.spec.time_per_question
    if not pace:
        return offer
    seconds, reward = pace * offer.page_size, offer.reward_cents
    while reward < outlet.fair_reward(seconds):
        reward = math.ceil(reward * _RAISE_STEP) or 1
    return replace(offer, reward_cents=reward, expected_seconds=seconds)


def keep_up(change: Change, runtime: Runtime) -> None:
    campaign = change.campaign
    if campaign.timed_pages > campaign.measured_pages * _MEASURE_GROWTH:
        is_due = campaign.timed_pages >= max(
            campaign.topped_up_pages * _TOP_UP_GROWTH, _LEAST_PAGES
        )
        _measure(change, runtime, tops_up=is_due)
    elif not campaign.timed_pages:
        _hold_back_unmeasured(change, runtime.lineup)


def settle(change: Change, runtime: Runtime) -> bool:
    """Top up by the final median, once no work is out. Return whether anyone was short."""
    is_due = change.campaign.timed_pages > change.campaign.topped_up_pages
    return is_due and _measure(change, runtime, tops_up=True)


def _measure(change: Change, runtime: Runtime, *, tops_up: bool) -> bool:
    alike: defaultdict[tuple[int, str, str], list[Any]] = defaultdict(list)
    for page in change.rows(_TIMED):
        alike[page.stage, page.market, page.pay_group].append(page)
    short, hourly, feared, dearest = list[tuple[Any, int]](), list[float](), 0, 1.0
    to_come = max(1 - change.campaign.spent_cents / (change.campaign.budget_cents or 1), 0)
    for (position, market, group), pages in alike.items():
        outlet, pace = runtime.lineup.chain[position].outlets[market], _pace(pages)
        with change.on_stage(position):
            paces = (change.stage.paces or {}) | {_name(market, group): (pace, len(pages))}
            change.set_stage(paces=paces)
        # The final median may be slower than today's, by about this much.
        slow = pace * (1 + math.sqrt(to_come / len(pages)))
        for page in pages:
            lacking = _lacking(outlet, page, pace) if tops_up else 0
            short += [(page, lacking)] if lacking else []
            feared += _cost(outlet, _lacking(outlet, page, slow) - lacking)
            hourly.append(_hourly(page, lacking))
        if position == change.position and outlet.hourly_floor:
            offer = lifted(
                change.stage, runtime.lineup, runtime.lineup.pay_groups.get(group), outlet.offer
            )
            dearest = max(dearest, outlet.fair_reward(slow * offer.page_size) / offer.reward_cents)
    _top_up(change, runtime, short)
    timed = change.campaign.timed_pages
    unspent = (change.campaign.budget_cents or 0) - change.campaign.spent_cents - feared
    change.set_campaign(
        measured_pages=timed,
        topped_up_pages=timed if tops_up else change.campaign.topped_up_pages,
        hourly_cents=round(median(hourly)) if any(hourly) else None,
        held_back_cents=feared + math.ceil(max(unspent, 0) * (1 - 1 / dearest)),
    )
    return bool(short)


def _hold_back_unmeasured(change: Change, lineup: Lineup) -> None:
    """Until a page has been timed, keep half the budget, but enough for one place."""
    cents, campaign = 0, change.campaign
    if any(it.hourly_floor for it in lineup.outlets.values()) and not campaign.pool_id:
        with blaming("market adapter"):
            place = lineup.adapter.quote_place(lineup.first_offer, 1)
        unspent = ledger.free_cents(campaign) + campaign.reserved_cents - campaign.kept_cents
        cents = max(min(unspent // 2, unspent - place), 0)
    if cents != campaign.held_back_cents:
        change.set_campaign(held_back_cents=cents)


def _top_up(change: Change, runtime: Runtime, short: Sequence[tuple[Any, int]]) -> None:
    """One bonus for each worker, keyed by this round."""
    due: Counter[str] = Counter()
    for page, cents in short:
        due[page.worker] += cents
    purpose = f"Fair pay top-up {change.campaign.timed_pages}"
    crowd.grant_bonuses(change, runtime, [sdk.Bonus(*each, purpose) for each in due.items()])
    rows = ({"key": page.key, "top_up_cents": page.top_up_cents + cents} for page, cents in short)
    change.update(submissions, rows)


def _pace(pages: Sequence[Any]) -> float:
    return float(median(min(it.seconds, it.allowed) / it.questions for it in pages))


def _hourly(page: Any, more_cents: int) -> float:
    """In a pool, over the wait as well."""
    paid = page.reward_cents + page.top_up_cents + more_cents + page.wage_cents * page.waited / 3600
    return float(paid * 3600 / (min(page.seconds, page.allowed) + page.waited))


def _lacking(outlet: Outlet, page: Any, pace: float) -> int:
    paid: int = page.reward_cents + page.top_up_cents
    return max(outlet.fair_reward(pace * page.questions) - paid, 0)


def _cost(outlet: Outlet, cents: int) -> int:
    with blaming("market adapter"):
        return outlet.adapter.quote_bonus(cents) if cents else 0


def _name(market: str, pay_group: str) -> str:
    return f"{market}/{pay_group}"
