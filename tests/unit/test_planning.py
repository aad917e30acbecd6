"""The two planners, against published figures and plain recursion."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from crowdpilot_plugins.controllers import adaptive, ballot_pomdp


def follow_ballot_policy(asks_again):
    """Expected accuracy and votes, by summing over every difficulty and path."""
    accuracy = votes = 0
    for difficulty in np.linspace(0, 1, 11):
        right, reach = (2 - difficulty) / 2, {(0, 0): 1 / 11}
        for good, bad in sorted(np.ndindex(21, 21), key=sum):
            chance = reach.get((good, bad), 0)
            if chance and asks_again(good, bad):
                reach[good + 1, bad] = reach.get((good + 1, bad), 0) + chance * right
                reach[good, bad + 1] = reach.get((good, bad + 1), 0) + chance * (1 - right)
            else:
                accuracy += chance * (np.sign(good - bad) + 1) / 2
                votes += chance * (good + bad)
    return accuracy, votes


def test_the_ballot_pomdp_has_the_known_optimum():
    solution = ballot_pomdp.solve(1.0, 20, np.array([0.01]))
    accuracy, votes = follow_ballot_policy(lambda good, bad: solution.advantage[0, good, bad] > 0)
    assert -100 * solution.loss[0, 0, 0] == pytest.approx(-18.174, abs=1e-3)
    assert (accuracy, votes) == pytest.approx((0.8745, 5.628), abs=1e-3)


def test_ballot_values_give_the_same_policy_as_solving_at_the_price():
    values = ballot_pomdp._value_table(1.0, 20)
    accuracy, votes = follow_ballot_policy(lambda good, bad: values[good, bad] > 0.01)
    assert -100 * (1 - accuracy) - votes == pytest.approx(-18.174, abs=0.005)


@pytest.mark.parametrize("error", [0.3, 1.0, 3.0])
def test_the_crowds_error_is_recovered_from_ballots(error):
    rng = np.random.default_rng(1)
    right = rng.binomial(7, (1 + (1 - rng.choice(ballot_pomdp.DIFFICULTIES, 5000)) ** error) / 2)
    assert ballot_pomdp.fit_error(right, 7 - right) == pytest.approx(error, rel=0.2)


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
