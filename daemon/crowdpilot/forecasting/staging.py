"""Choosing the spends to try, and running three simulated crowds through them."""

from collections.abc import Callable

import numpy as np

from crowdpilot.forecasting.crowd import Crowd
from crowdpilot.forecasting.curve import Runs
from crowdpilot.forecasting.miniature import Miniature
from crowdpilot.forecasting.plan import Plan
from crowdpilot.forecasting.rehearsal import Rehearsal, Stage
from crowdpilot.forecasting.traits import GOOD, MIDDLING, POOR

#: Votes a question, beyond those that give every question its first.
_FURTHER_VOTES = (0, 0.5, 1, 2, 3, 4, 6, 9, 14, 19, 29, 49, 99)
#: The table goes at least this far, and to this multiple of the budget.
_LEAST_VOTES, _BEYOND_BUDGET = 5, 1.5
#: Beyond this, a run rarely goes: controllers stop by themselves.
_USUAL_MOST_VOTES = 12


def run_crowds(
    plan: Plan, crowd: Crowd, target: float | None, seed: int, watch: Callable[[str], object]
) -> tuple[Runs, Stage | None]:
    """Also return where the middling crowd's run would stop for its goal."""
    budget = (plan.pages_left or 0) * plan.page_questions / plan.questions
    enough = max(_LEAST_VOTES, _BEYOND_BUDGET * budget)
    miniature = Miniature(
        plan, crowd, min(enough * (1.5 if target else 1), _USUAL_MOST_VOTES), seed
    )

    def rehearse(rank: float) -> Rehearsal:
        return Rehearsal(miniature, {name: it.at_rank(rank) for name, it in crowd.traits.items()})

    watch("Simulating a middling crowd")
    tried, kept = [], 1 - float(np.median(crowd.shared_mistakes))
    with rehearse(MIDDLING) as middling:
        for votes in _ladder(plan, budget, middling.stages[0].answered):
            stage = middling.buy_up_to(votes)
            tried.append(votes)
            # A little past the target, since the runs are averaged afterwards.
            seeks_target = target and 1 - stage.right * kept > 0.8 * (1 - target)
            seeks_goal = plan.goal and not middling.at_goal
            if stage.stop or (votes >= enough and not seeks_target and not seeks_goal):
                break
    outer = []
    for name, rank in ("poor", POOR), ("good", GOOD):
        watch(f"Simulating a {name} crowd")
        with rehearse(rank) as run:
            for votes in tried:
                run.buy_up_to(votes)
        outer.append(run.stages)
    # If it goes no further without its goal, then that is not what stopped it.
    at_goal = middling.at_goal
    if at_goal and at_goal.responses >= middling.stages[-1].responses:
        at_goal = None
    return Runs(outer[0], middling.stages, outer[1], miniature.questions), at_goal


def _ladder(plan: Plan, budget: float, answered: float) -> list[float]:
    """Rising votes a question to buy, with the budget's among them."""
    gold_share = plan.lineup.spec.trust.gold_share if plan.gold_items else 0
    first = (1 - answered) / (1 - gold_share)
    steps = [first + each for each in _FURTHER_VOTES if first + each > 0.1]
    # Less than a first round buys its share of one, which needs no stage of its own.
    if budget <= steps[0]:
        return steps
    return sorted([budget, steps[0], *(it for it in steps[1:] if abs(it - budget) > 0.1 * budget)])
