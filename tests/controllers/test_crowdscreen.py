"""CrowdScreen, against every deterministic rule, the paper's own program and a simulated crowd."""

import re
from dataclasses import astuple
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from crowdpilot import sdk
from crowdpilot_plugins.controllers.crowdscreen.controller import lots
from crowdpilot_plugins.controllers.crowdscreen.rates import Estimate, Rates
from crowdpilot_plugins.controllers.crowdscreen.rule import (
    best_rule,
    cheapest_rule,
    least_error,
)

EVEN, SKEWED = Rates(0.5, 0.25, 0.25), Rates(0.35, 0.15, 0.3)
KNOWN = {"name": "crowdscreen", "prior": 0.5, "false_yes": 0.25, "false_no": 0.25}
UNIFORM_CROWD = {"skill": 0.75, "difficulty": 0, "spammers": 0, "workers": 150, "page_size": 10}


def cells(cap):
    return [(yes, votes - yes) for votes in range(cap + 1) for yes in range(votes + 1)]


def path_chances(rates, yes, no):
    """Of one sequence of votes together with a false item, and with a true one."""
    return (
        (1 - rates.prior) * rates.false_yes**yes * (1 - rates.false_yes) ** no,
        rates.prior * (1 - rates.false_no) ** yes * rates.false_no**no,
    )


def follow(rates, cap, go):
    """A rule's error and votes, by counting paths."""
    paths, error, votes = {(0, 0): 1}, 0, 0
    for yes, no in cells(cap):
        here, chances = paths.get((yes, no), 0), path_chances(rates, yes, no)
        going = here * go[yes, no] if yes + no < cap else 0
        error += (here - going) * min(chances)
        votes += (here - going) * (yes + no) * sum(chances)
        for later in (yes + 1, no), (yes, no + 1):
            paths[later] = paths.get(later, 0) + going
    return error, votes


@pytest.mark.parametrize(("rates", "target"), [(EVEN, 0.16), (EVEN, 0.2), (SKEWED, 0.11)])
def test_no_deterministic_rule_within_the_target_is_cheaper(rates, target):
    rule = cheapest_rule(rates, 4, target)
    assert follow(rates, 4, rule.go) == pytest.approx((target, rule.votes))
    for choices in product((0, 1), repeat=10):
        error, votes = follow(rates, 4, dict(zip(cells(3), choices, strict=True)))
        assert error > target or votes > rule.votes


def test_an_error_of_a_tenth_means_stopping_at_a_lead_of_two():
    rule = cheapest_rule(EVEN, 50, 0.1)
    assert rule.votes == pytest.approx(3.2, abs=1e-3)
    for yes, no in cells(10):
        assert rule.go[yes, no] == pytest.approx(float(abs(yes - no) < 2), abs=1e-3)


def test_the_rescaled_program_has_the_optimum_of_the_papers():
    grid = cells(8)
    false, true = np.array([path_chances(SKEWED, *it) for it in grid]).T
    same = np.eye(len(grid))
    arrives = np.array([[to in ((y + 1, n), (y, n + 1)) for y, n in grid] for to in grid])
    cost = np.sum(grid, axis=1) * (false + true)
    papers = linprog(
        np.concatenate([cost, cost, 0 * cost]),
        A_ub=[np.concatenate([false, true, 0 * cost])],
        b_ub=[0.06],
        A_eq=np.hstack([same, same, same - arrives]),
        b_eq=same[0],
        bounds=[(0, None)] * 2 * len(grid) + [(0, None if sum(it) < 8 else 0) for it in grid],
    )
    assert cheapest_rule(SKEWED, 8, 0.06).votes == pytest.approx(papers.fun)


def test_no_rule_errs_less_than_a_majority_of_all_the_votes():
    least = least_error(EVEN, 5)
    assert least == pytest.approx(1 - 0.896484, abs=1e-6)
    assert cheapest_rule(EVEN, 5, least - 1e-4) is None
    assert cheapest_rule(EVEN, 5, least).votes < 5


def test_the_best_rule_for_a_budget_is_the_cheapest_for_its_error():
    rule = best_rule(SKEWED, 12, 1e-5, 3.5)
    assert follow(SKEWED, 12, rule.go) == pytest.approx((rule.error, 3.5))
    assert cheapest_rule(SKEWED, 12, rule.error).votes == pytest.approx(3.5)


def test_a_tie_that_the_rule_would_never_have_reached_is_still_broken():
    assert best_rule(EVEN, 9, 0.1, 9).go[[1, 2], [0, 2]].tolist() == [0, 1]


def estimate_from(difficulties, lead, rng):
    """Votes stop at a lead. Easy questions have the rates 0.35, 0.1 and 0.2."""
    count = len(difficulties)
    says_yes = np.where(rng.random(count) < 0.35, 0.8, 0.1)
    says_yes += difficulties * (0.5 - says_yes)
    counts = np.zeros((count, 2), np.int64)
    for _ in range(15):
        rows = np.flatnonzero(np.ptp(counts, axis=1) < lead)
        counts[rows, (rng.random(len(rows)) > says_yes[rows]).astype(int)] += 1
    names = ["false_yes", "false_no", "difficulty", "unevenness"]
    return Estimate(Rates(0.35, 0.15, 0.15, 0.1), names, counts)


def test_rates_and_hopeless_questions_are_recovered_from_votes_that_stopped_at_a_lead():
    rng = np.random.default_rng(0)
    found = estimate_from(rng.random(50_000) < 0.15, 4, rng).likeliest()
    assert astuple(found)[:4] == pytest.approx((0.35, 0.1, 0.2, 0.15), abs=0.03)
    assert found.unevenness > 0.7


def test_caution_shrinks_as_the_votes_show_more():
    rng, harm, margins = np.random.default_rng(0), partial(least_error, cap=15), []
    for count, lead in (300, 2), (20_000, 4):
        estimate = estimate_from(rng.beta(0.3, 1.2, count), lead, rng)
        margins.append(harm(estimate.cautious(harm, 1)) - harm(estimate.likeliest()))
    assert margins[0] > 4 * margins[1] > 0


def test_with_no_votes_the_cautious_rates_are_worse_than_those_assumed():
    start, harm = Rates(0.5, 0.2, 0.2, 0.1), partial(least_error, cap=5)
    estimate = Estimate(start, ["false_yes", "difficulty"], np.empty((0, 2), np.int64))
    assert estimate.likeliest() == start
    assert harm(estimate.cautious(harm, 1)) > harm(start)


def test_lots_are_even_and_unrelated_between_counts_and_questions():
    questions, zero = np.arange(20_000), np.zeros(20_000, np.int64)
    draws = [lots(questions + q, zero + y, zero + n) for q, y, n in product((0, 1), repeat=3)]
    assert np.histogram(draws[0], 10, (0, 1))[0] == pytest.approx(2000, rel=0.08)
    assert np.corrcoef(draws) == pytest.approx(np.eye(8), abs=0.03)


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_a_randomised_rule_costs_and_errs_as_planned_through_every_refit(local, mode):
    local.items(400)
    campaign = local.run(
        controller=KNOWN | {"error": 0.21},
        market=UNIFORM_CROWD | {"mode": mode},
        limits={"budget": "99"},
    )
    summary, planned = campaign.summary(), cheapest_rule(EVEN, 15, 0.21)
    # Three standard errors.
    assert summary.status.responses / 400 == pytest.approx(planned.votes, abs=0.19)
    assert summary.true_accuracy == pytest.approx(0.79, abs=0.045)
    assert summary.expected_accuracy == pytest.approx(0.79, abs=0.01)
    assert "At the given rates, the rule errs on 21.00%" in summary.status.reason
    lone = {it.answer: it.item for it in campaign.results().answers if it.responses == 1}
    stories = [campaign.explain(item)[0] for item in lone.values()]
    assert any(story.steps[-1].reason.endswith("drew a stop") for story in stories)


def test_rates_are_estimated_and_the_target_comes_from_the_goal(local):
    local.items(300)
    summary = local.run(
        controller="crowdscreen",
        market=UNIFORM_CROWD | {"skill": 0.85, "workers": 40},
        goal={"accuracy": 0.95},
        limits={"budget": "99"},
    ).summary()
    assert re.search(
        r"estimated rates, the rule errs on 5\.00%|target of 95", summary.status.reason
    )
    assert summary.status.responses < 4.5 * 300
    assert summary.true_accuracy > 0.92


def test_with_given_rates_the_prior_can_outweigh_a_vote(local):
    rare = KNOWN | {"prior": 0.02, "error": 0.1}
    answers = local.run(controller=rare, aggregator="majority").results().answers
    assert {(it.answer, it.responses) for it in answers} == {("no", 1)}


def test_dearer_errors_buy_a_longer_rule(local):
    cheap, dear = (
        local.run(name=f"at-{cost}", controller=KNOWN, goal={"error_cost": cost}).status().responses
        for cost in ("0.10", "3.00")
    )
    assert 20 == cheap < dear / 3


def test_a_budget_alone_is_spread_over_every_question(local):
    local.items(100)
    campaign = local.run(controller=KNOWN, limits={"budget": "12.00"})
    assert campaign.status().spent_cents > 1000
    assert min(it.responses for it in campaign.results().answers) >= 1


def test_a_target_that_given_rates_cannot_meet_is_refused_before_any_spending(local):
    with pytest.raises(
        sdk.InputError, match=r"at most 5 votes errs under 10\.35%.*raise max_votes"
    ):
        local.load(controller=KNOWN | {"max_votes": 5}, goal={"accuracy": 0.95})


def test_a_target_beyond_the_campaigns_cap_is_reported(local):
    campaign = local.run(controller=KNOWN | {"error": 0.05}, limits={"responses_per_item": 3})
    assert "5.00% is out of reach: no rule of at most 3 votes" in campaign.status().advice
    assert {it.responses for it in campaign.results().answers} == {2, 3}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"question": {"options": ["yes", "no", "maybe"]}}, "exactly two options"),
        ({"controller": KNOWN | {"false_yes": 0.8}}, "add up to less than 1"),
    ],
)
def test_what_cannot_be_screened_is_refused(local, changes, complaint):
    with pytest.raises(sdk.InputError, match=complaint):
        local.load(**{"controller": "crowdscreen"} | changes)
