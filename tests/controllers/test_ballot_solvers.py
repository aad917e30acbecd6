"""The ballot POMDP's three solvers, against the known optimum and plain recursion."""

from functools import cache

import numpy as np
import pytest

from crowdpilot import sdk
from crowdpilot_plugins.controllers.ballot import controller as ballot_pomdp
from crowdpilot_plugins.controllers.ballot import uct

OPTIMUM = -18.174
PRICE = np.array([0.01])
RIGHT = 1 - np.linspace(0, 1, 11) / 2


def follow(asks_again):
    """Expected accuracy and votes, by summing over every difficulty and path."""
    accuracy = votes = 0
    for right in RIGHT:
        reach = {(0, 0): 1 / 11}
        for good, bad in sorted(np.ndindex(21, 21), key=sum):
            chance = reach.get((good, bad), 0)
            if chance and asks_again(good, bad):
                reach[good + 1, bad] = reach.get((good + 1, bad), 0) + chance * right
                reach[good, bad + 1] = reach.get((good, bad + 1), 0) + chance * (1 - right)
            else:
                accuracy += chance * (np.sign(good - bad) + 1) / 2
                votes += chance * (good + bad)
    return accuracy, votes


def utility(asks_again):
    accuracy, votes = follow(asks_again)
    return -100 * (1 - accuracy) - votes


def test_backward_induction_has_the_known_optimum():
    solution = ballot_pomdp.ballot_grid(1.0, 20).solve(PRICE)
    accuracy, votes = follow(lambda good, bad: solution.advantage[0, good, bad] > 0)
    assert -100 * solution.loss[0, 0, 0] == pytest.approx(OPTIMUM, abs=1e-3)
    assert (accuracy, votes) == pytest.approx((0.8745, 5.628), abs=1e-3)


def test_values_give_the_same_policy_as_solving_at_the_price():
    values = ballot_pomdp.value_table(1.0, 20)
    assert utility(lambda good, bad: values[good, bad] > 0.01) == pytest.approx(OPTIMUM, abs=0.005)


@pytest.mark.parametrize("error", [0.3, 1.0, 3.0])
def test_the_crowds_error_is_recovered_from_ballots(error):
    rng = np.random.default_rng(1)
    right = rng.binomial(7, (1 + (1 - rng.choice(ballot_pomdp.DIFFICULTIES, 5000)) ** error) / 2)
    assert ballot_pomdp.fit_error(right, 7 - right) == pytest.approx(error, rel=0.2)


def test_lookahead_to_full_depth_matches_backward_induction():
    assert ballot_pomdp.value_table(1.0, 20, 20) == pytest.approx(ballot_pomdp.value_table(1.0, 20))


@pytest.mark.parametrize(("votes", "depth"), [("", 3), ("y", 2), ("yyn", 4), ("ynynnn", 5)])
def test_a_short_lookahead_matches_recursion_over_beliefs(votes, depth):
    says = {"y": np.array([RIGHT, 1 - RIGHT]), "n": np.array([1 - RIGHT, RIGHT])}

    def loss(belief, left):
        stop = belief.sum(axis=1).min()
        if not left:
            return stop
        return min(stop, 0.01 * belief.sum() + sum(loss(belief * says[v], left - 1) for v in "yn"))

    belief = np.prod([np.ones((2, 11)), *map(says.get, votes)], axis=0)
    found = ballot_pomdp.ballot_grid(1.0, 9).look_ahead(PRICE, depth).loss
    expected = loss(belief / belief.sum(), min(depth, 9 - len(votes)))
    assert found[0, votes.count("y"), votes.count("n")] == pytest.approx(expected)


def test_uct_converges_to_backward_induction():
    grid, rng = ballot_pomdp.ballot_grid(1.0, 20), np.random.default_rng(0)
    exact = grid.solve(PRICE).advantage[0]

    def miss(simulations):
        return max(
            abs(uct.Search(grid, PRICE, 0.4).advantage(*at, simulations, rng)[0] - exact[at])
            for at in [(0, 0), (1, 0), (2, 0), (3, 2), (6, 6)]
        )

    few, some, many = map(miss, (50, 2000, 100_000))
    assert few > some > many
    assert many < 0.003


def test_ucts_default_policy_is_nearly_optimal():
    options = ballot_pomdp.BallotPomdp(solver="uct")

    @cache
    def asks_again(*counts):
        search = options.simulations, options.exploration, max(counts), min(counts)
        return ballot_pomdp.searched_value(1.0, 20, *search) > 0.01

    assert utility(asks_again) == pytest.approx(OPTIMUM, abs=0.15)


@pytest.mark.parametrize(("solver", "mode"), [("lookahead", "posted"), ("uct", "hosted")])
def test_each_solver_buys_more_votes_where_the_first_two_split(local, solver, mode):
    local.items(60)
    campaign = local.run(
        controller={"name": "ballot-pomdp", "solver": solver, "error": 0.5, "max_votes": 7},
        market={"mode": mode},
        goal={"error_cost": "2.00"},
    )
    votes = {}
    for row in local.export(campaign).responses:
        votes.setdefault(row["item"], []).append(row["label"])
    split = [len(each) for each in votes.values() if len(set(each[:2])) == 2]
    agreed = [len(each) for each in votes.values() if len(set(each[:2])) == 1]
    assert campaign.status().state == "done"
    assert np.mean(split) > np.mean(agreed) + 1
    assert max(split) <= 7


def test_a_full_lookahead_runs_the_same_campaign_as_the_exact_solver(local):
    exact = local.run(name="exact", controller={"name": "ballot-pomdp", "max_votes": 6})
    ahead = local.run(name="ahead", controller={"solver": "lookahead", "depth": 6})
    assert exact.results().answers == ahead.results().answers


def test_an_option_of_another_solver_is_refused(local):
    with pytest.raises(sdk.InputError, match='add solver = "lookahead"'):
        local.load(controller={"name": "ballot-pomdp", "depth": 3})


def test_free_text_is_refused(local):
    with pytest.raises(sdk.InputError, match="needs a choice among options"):
        local.load(controller="ballot-pomdp", question={"kind": "text", "options": None})
