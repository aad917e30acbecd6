"""A forecast's amounts and conclusions, in words."""

from collections.abc import Iterator, Sequence
from time import time

from crowdpilot import sdk
from crowdpilot.forecasting.crowd import LEAST_OVERLAP, Crowd
from crowdpilot.forecasting.pilot import Pilot
from crowdpilot.forecasting.plan import Plan
from crowdpilot.forecasting.result import Row, Target
from crowdpilot.forecasting.units import amount, duration_range, share_range

#: Under this much overlap, the estimate still leans on what crowds are usually like.
_THIN_OVERLAP = 50
_FEW_PAGES = 10


def basis(plan: Plan, pilot: Pilot, crowd: Crowd) -> str:
    kind = "hosted" if plan.lineup.abilities.hosted else "posted"
    price = f"{sdk.format_money(plan.page_cents)} with fees" if plan.page_cents else "unpaid"
    if plan.lineup.abilities.pays_arrivals:
        price += ", and so is an arrival that finds no work"
    source = "assumed"
    if max(crowd.overlap.values()) >= LEAST_OVERLAP:
        workers = len({vote.worker for vote in pilot.votes})
        source = f"estimated from {len(pilot.votes):,} responses by {workers:,} workers"
    return (
        f"The crowd is simulated, on a {kind} market, and its accuracy is {source}. "
        f"A page of {plan.offer.page_size} is {price}."
    )


def findings(
    rows: Sequence[Row], unit: str, budget: int | None, target: Target | None, end: str | None
) -> Iterator[str]:
    """`end` says why the last row is the last, if more could not be bought."""
    goal = next((each for each in rows if each.is_goal), None)
    bought = next((each for each in rows if each.is_budget), None)
    if bought and budget is not None:
        limit = "budget" if unit == "cents" else "limit"
        part = (
            f", of which it would use {amount(bought.spend, unit)},"
            if end and bought is rows[-1]
            else ""
        )
        yield f"The {limit} of {amount(budget, unit)}{part} buys {_outcome(bought)}."
    if target:
        yield _verdict(target, unit, budget)
    if goal:
        over = ", if the budget allowed" if budget is not None and goal.spend > budget else ""
        yield (
            f"Judging by its own confidence, the campaign would stop for its goal at about "
            f"{amount(goal.spend, unit)}{over}, with {_outcome(goal)}."
        )
    if end:
        yield f"It would go no further than about {amount(rows[-1].spend, unit)}. {end}"


def _outcome(row: Row) -> str:
    return f"an accuracy of {share_range(row.accuracy)}, in {duration_range(row.seconds)}"


def _verdict(target: Target, unit: str, budget: int | None) -> str:
    aim = f"The target of {target.accuracy:.1%}"
    if target.spend is None:
        hope = ""
        if target.least_spend is not None:
            hope = f" A crowd at the good end would reach it at {amount(target.least_spend, unit)}."
        return f"{aim} is not reached: the most to expect is {share_range(target.best)}.{hope}"
    where = (
        "" if budget is None else f", {'within' if target.within_budget else 'beyond'} the budget"
    )
    risk = "A crowd at the poor end would not reach it within the table."
    if target.safe_spend is not None:
        risk = f"A crowd at the poor end would need {amount(target.safe_spend, unit)}."
    return f"{aim} is reached at about {amount(target.spend, unit)}{where}. {risk}"


def warnings(plan: Plan, pilot: Pilot, crowd: Crowd, rows: Sequence[Row]) -> Iterator[str]:
    yield from _of_the_pilot(pilot, crowd)
    if plan.other_markets:
        tables = ", ".join(f"[markets.{name}]" for name in plan.other_markets)
        yield f"This is for [market] alone. It leaves out {tables}."
    if plan.drops_policy:
        yield "This keeps to the terms in [market], which the campaign's policy may improve on."
    if plan.raised_reward:
        floor = sdk.format_money(plan.lineup.outlets[""].hourly_floor)
        yield (
            f"At this pace the reward is under the floor of {floor} an hour, so the table has it "
            f"raised to {sdk.format_money(plan.raised_reward)}. A slower crowd would cost more."
        )
    if not plan.is_simulated:
        yield (
            "Agreement cannot reveal mistakes that a crowd shares, so they are allowed for, not "
            "measured. If a spot check finds more, state them with --shared-mistakes."
        )
    last = next((it for it in rows if it.is_goal or it.is_budget), rows[-1])
    if last.votes_per_item < 0.99:
        yield "The budget leaves questions with no response, and those count as wrong here."
    cap = plan.limits.responses_per_worker
    if cap and not crowd.is_closed and last.responses > cap * crowd.size / 2:
        yield (
            f"At {cap:,} responses each, it needs {-(-last.responses // cap):,} workers or more. "
            "New ones are assumed to keep coming; if they will not, state --workers."
        )
    now = time()
    _, deadline = plan.limits.columns(since=now)["deadline"]
    if deadline is not None and now + last.seconds.high > deadline:
        odds = "is likely to" if now + last.seconds.middle > deadline else "may"
        yield f"The deadline {odds} come first. The table takes no account of it."
    if plan.questions < _FEW_PAGES * plan.offer.page_size:
        yield "So few questions leave pages part empty, which costs more than the table shows."
    if plan.lineup.spec.subjective:
        yield "These are questions of opinion, so read accuracy as finding the commonest view."
    lineup = plan.lineup
    features = set(lineup.columns).difference(lineup.shown, lineup.secret_columns)
    if features and not plan.stand_in.truth_columns(lineup.kinds):
        yield "The simulated truth is invented, so what features or predictions save is left out."


def _of_the_pilot(pilot: Pilot, crowd: Crowd) -> Iterator[str]:
    for name, overlap in crowd.overlap.items() if pilot.votes else ():
        about = f" for {name!r}" if len(crowd.overlap) > 1 else ""
        if overlap < LEAST_OVERLAP:
            yield (
                f"The pilot has too little overlap to tell how accurate the crowd is{about}: "
                f"{overlap} item(s) have two or more responses, and it takes {LEAST_OVERLAP}. "
                "The accuracy is only assumed. "
                f"Have three workers answer each of {_THIN_OVERLAP} items."
            )
        elif overlap < _THIN_OVERLAP:
            yield (
                f"Only {overlap} of the pilot's items have two or more responses{about}. "
                "A larger pilot would narrow the intervals."
            )
