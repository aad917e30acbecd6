"""The default planner, against plain recursion."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from crowdpilot_plugins.controllers import adaptive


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

    value = adaptive.value_table(weights, fatigue, horizon)[votes, round(log_odds / 0.05)]
    belief = expit(log_odds)
    assert (
        loss_of_asking(belief, votes, value * 0.9)
        < 1 - belief
        < loss_of_asking(belief, votes, value * 1.1)
    )


def test_a_vote_that_cannot_change_the_answer_is_worth_buying_if_two_could():
    table = adaptive.value_table((1.0,), 0.0, 10)
    assert table[0, round(1.5 / 0.05)] > 0.005
    assert table[9, round(1.5 / 0.05)] == 0
