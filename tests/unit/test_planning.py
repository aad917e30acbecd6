"""The default planner, against plain recursion."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from crowdpilot_plugins.controllers.adaptive.plan import plan_for
from crowdpilot_plugins.controllers.worth import PRICES


@pytest.mark.parametrize(("log_odds", "votes"), [(0, 0), (0.5, 1), (1.5, 2), (2.5, 1), (0.2, 4)])
def test_an_adaptive_value_is_the_price_at_which_asking_stops_paying(log_odds, votes):
    weights, fatigue, horizon = (0.6, 1.7), 0.2, 6

    @cache
    def loss_of_asking(belief, so_far, price):
        total = price
        for right in expit(np.array(weights) / (1 + fatigue * so_far)):
            for if_true in (right, 1 - right):
                chance = belief * if_true + (1 - belief) * (1 - if_true)
                after = belief * if_true / chance
                go_on = loss_of_asking(after, so_far + 1, price) if so_far + 1 < horizon else 1
                total += chance * min(after, 1 - after, go_on) / len(weights)
        return total

    value = plan_for(weights, fatigue, horizon).values[votes, round(log_odds / 0.05)]
    belief = expit(log_odds)
    assert (
        loss_of_asking(belief, votes, value * 0.9)
        < 1 - belief
        < loss_of_asking(belief, votes, value * 1.1)
    )


def test_a_vote_that_cannot_change_the_answer_is_worth_buying_if_two_could():
    table = plan_for((1.0,), 0.0, 10).values
    assert table[0, round(1.5 / 0.05)] > 0.005
    assert table[9, round(1.5 / 0.05)] == 0


@pytest.mark.parametrize("at", [35, 50, 60, 71])
def test_a_plan_foretells_what_following_it_costs_and_gets_wrong(at):
    plan, rng, count = plan_for((0.6, 1.7), 0.2, 12), np.random.default_rng(0), 40_000
    log_odds, votes, asking = np.zeros(count), np.zeros(count, int), np.ones(count, bool)
    for cast in range(12):
        weight = rng.choice([0.6, 1.7], count) / (1 + 0.2 * cast)
        log_odds += asking * np.where(rng.random(count) < expit(weight), weight, -weight)
        votes += asking
        asking &= plan.value_at(votes, np.abs(log_odds)) > PRICES[at]
    expected = plan.totals(np.empty(0, int), np.empty(0), blank=1)[:, at]
    assert expected == pytest.approx(
        [votes.mean(), np.mean(np.heaviside(-log_odds, 0.5))], rel=0.08
    )
