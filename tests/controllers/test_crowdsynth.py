"""MC-VOI with known and with learned models, against exact recursion and on a simulated crowd."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

from crowdpilot import sdk
from crowdpilot_plugins.controllers.crowdsynth import controller as crowdsynth
from crowdpilot_plugins.controllers.crowdsynth import lifelong
from crowdpilot_plugins.controllers.crowdsynth.linear_models import Posterior, features
from tests.support import evidence_of, item_rows

ANSWER, VOTE = (0.1, 0.8, 0.0, 0.5, 1.8), (-0.1, 0.1, 0.4, 2.2, 0.1)


def exact_value(next_is_yes, truth_is_yes, depth):
    """The price at which asking first stops paying. Both models take yeses and votes from now."""

    def ahead(of, yes, votes, *more):
        chance = next_is_yes(yes, votes)
        return chance * of(yes + 1, votes + 1, *more) + (1 - chance) * of(yes, votes + 1, *more)

    @cache
    def truth(yes, votes):
        return truth_is_yes(yes, votes) if votes == depth else ahead(truth, yes, votes)

    @cache
    def loss(yes, votes, price):
        stop = min(truth(yes, votes), 1 - truth(yes, votes))
        return stop if votes == depth else min(stop, price + ahead(loss, yes, votes, price))

    return brentq(lambda price: loss(0, 0, 1) - price - ahead(loss, 0, 0, price), 0, 0.5)


def exact_bayesian_value(log_odds, hit, false_alarm, depth):
    def truth(yes, votes):
        true = expit(log_odds) * hit**yes * (1 - hit) ** (votes - yes)
        false = expit(-log_odds) * false_alarm**yes * (1 - false_alarm) ** (votes - yes)
        return true / (true + false)

    return exact_value(lambda *at: truth(*at) * hit + (1 - truth(*at)) * false_alarm, truth, depth)


def test_sampled_plans_converge_to_exact_recursion():
    states = [(0.0, 0.75, 0.25, 8), (1.5, 0.75, 0.25, 8), (1.0, 0.9, 0.4, 5), (2.5, 0.8, 0.1, 10)]
    exact = np.array([exact_bayesian_value(*it) for it in states])
    few, many = (
        np.abs([crowdsynth.planned_value(*it, paths) for it in states] / exact - 1).max()
        for paths in (100, 100_000)
    )
    assert many < 0.02 < few


def test_a_one_step_rule_stops_where_one_vote_cannot_flip_the_answer_but_two_could():
    assert crowdsynth.planned_value(1.5, 0.75, 0.25, 1, 2000) == 0
    assert crowdsynth.planned_value(1.5, 0.75, 0.25, 10, 2000) > 0.02


@pytest.mark.parametrize(("machine", "yes", "votes"), [(0, 0, 0), (1.5, 0, 1), (-0.5, 3, 4)])
def test_with_no_posterior_variance_lifelong_plans_as_with_known_models(machine, yes, votes):
    def known(weights):
        return lambda more, further: expit(features(machine, yes + more, votes + further) @ weights)

    certain = Posterior.around(ANSWER, 0), Posterior.around(VOTE, 0)
    assert lifelong.planned_value(*certain, 100_000, machine, yes, votes, 8) == pytest.approx(
        exact_value(known(VOTE), known(ANSWER), 8), rel=0.03
    )


def test_doubt_about_the_models_makes_a_sure_machine_worth_checking():
    sure, unsure = (
        lifelong.planned_value(
            *(Posterior.around(it, spread) for it in (ANSWER, VOTE)), 4000, 5, 0, 0, 8
        )
        for spread in (0, 1)
    )
    assert sure < 0.002 < unsure


def test_a_planted_vote_model_is_recovered_within_its_posterior():
    rng, count = np.random.default_rng(0), 4000
    machine, yeses, votes = rng.normal(0, 1.5, count), np.zeros(count, np.int64), []
    for turn in range(6):
        says_yes = rng.random(count) < expit(features(machine, yeses, turn) @ VOTE)
        votes += [(row, turn, int(not it)) for row, it in enumerate(says_yes)]
        yeses += says_yes
    _, vote = lifelong.learn(evidence_of(votes), machine, yeses / 6, 3)
    errors = vote.draw(2000, rng).std(axis=0)
    assert np.all(np.abs(np.subtract(vote.mean, VOTE)) < 3 * errors)
    assert errors.max() < 0.5


def with_machine(local, right):
    """400 items. The machine is `right` of the time, and says it is 99% sure of most of them."""
    rng, (header, *rows) = np.random.default_rng(0), item_rows(400)
    for row in rows:
        is_sure = rng.random() < 0.7
        is_right = rng.random() < (right if is_sure else 0.5)
        row.append(0.5 + (0.49 if is_sure else 0.02) * (1 if is_right == (row[2] == "yes") else -1))
    local.items([[*header, "p"], *rows])
    local.write(
        market={"truth": "truth", "page_size": 10},
        aggregator={"predictions": {"yes": "p"}},
        limits={"budget": "99"},
    )
    return {row[0]: abs(row[3] - 0.5) > 0.4 for row in rows}


@pytest.mark.parametrize(("name", "mode"), [("crowdsynth", "hosted"), ("lifelong", "posted")])
def test_a_confident_machine_needs_no_workers(local, name, mode):
    is_sure = with_machine(local, 0.99)
    controller = {"name": name, "paths": 500, "max_votes": 8}
    campaign = local.run(controller=controller, market={"mode": mode}, goal={"error_cost": "0.60"})
    unasked = [it for it in campaign.results().answers if not it.responses]
    assert len(unasked) > 120
    assert all(is_sure[it.item] and it.answer for it in unasked)
    assert campaign.summary().true_accuracy > 0.92


@pytest.mark.parametrize(("name", "mode"), [("crowdsynth", "posted"), ("lifelong", "hosted")])
def test_a_useless_machine_is_not_believed(local, name, mode):
    with_machine(local, 0.5)
    controller = {"name": name, "paths": 500, "max_votes": 8}
    campaign = local.run(controller=controller, market={"mode": mode}, goal={"accuracy": 0.88})
    assert min(it.responses for it in campaign.results().answers) >= 1
    assert campaign.summary().true_accuracy > 0.85


def test_the_machines_answers_count_towards_a_target(local):
    with_machine(local, 0.97)
    campaign = local.run(controller="crowdsynth", goal={"accuracy": 0.88})
    summary, answers = campaign.summary(), campaign.results().answers
    assert "reached the target" in summary.status.reason
    assert summary.answered == 400 > sum(it.responses > 0 for it in answers)
    assert min(summary.expected_accuracy, summary.true_accuracy) > 0.87


def test_lifelong_refuses_more_than_two_options(local):
    with pytest.raises(sdk.InputError, match="exactly two options"):
        local.load(controller="lifelong", question={"options": ["a", "b", "c"]})
