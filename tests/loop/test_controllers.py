"""The built-in controllers, through the real loop on a simulated crowd."""

import re
from collections import defaultdict
from random import Random

import pytest

from crowdpilot.reports.explain import DecisionStep, VoteStep
from tests.support import PERFECT_CROWD, finish, item_rows, merged

LARGE = {"market": {"workers": 60, "page_size": 10}, "limits": {"budget": "500.00"}}


def votes_by_item(project, campaign):
    votes = defaultdict(list)
    for row in project.export(campaign).responses:
        votes[row["item"]].append(row["label"])
    return votes


def test_j_of_k_buys_a_third_vote_only_to_break_a_tie(local):
    local.items(100)
    votes = votes_by_item(local, local.run(controller="j-of-k"))
    assert {len(each) for each in votes.values()} == {2, 3}
    assert all((len(each) == 2) == (each[0] == each[1]) for each in votes.values())


def test_the_threshold_is_met_by_every_answer_that_did_not_run_out_of_votes(local):
    local.items(100)
    campaign = local.run(
        controller={"name": "threshold", "confidence": 0.85, "max_votes": 6},
        limits={"budget": "99"},
    )
    answers = campaign.results().answers
    assert all(each.confidence >= 0.85 or each.responses == 6 for each in answers)
    assert max(each.responses for each in answers) == 6


@pytest.mark.parametrize("controller", ["adaptive", "ballot-pomdp"])
def test_an_adaptive_controller_beats_fixed_votes_at_the_same_price(local, controller):
    local.items(1500)
    local.write(**LARGE)
    fixed = local.run(name="fixed", controller={"name": "fixed", "votes": 3}).summary()
    local.write(controller=None)
    ours = local.run(name="ours", controller=controller, limits={"budget": "108.00"}).summary()
    assert ours.status.spent_cents <= fixed.status.spent_cents == 10800
    assert ours.true_accuracy > fixed.true_accuracy + 0.01


def test_a_target_accuracy_is_where_it_stops_and_is_kept(local):
    local.items(1500)
    summary = local.run(goal={"accuracy": 0.9}, **LARGE).summary()
    assert "reached the target" in summary.status.reason
    assert 0.9 <= summary.expected_accuracy < 0.91
    assert summary.true_accuracy > 0.88


def test_a_target_out_of_reach_is_not_claimed(local):
    local.items(200)
    summary = local.run(goal={"accuracy": 0.999}).summary()
    assert "target" not in summary.status.reason
    assert summary.expected_accuracy < summary.target_accuracy
    assert "out of reach at any budget" in summary.status.advice


def test_a_pilot_does_not_rule_a_target_out(local):
    local.items(300)
    campaign = local.load(goal={"accuracy": 0.99}, **LARGE)
    campaign.start(pilot=50)
    assert "may be out of reach" in finish(campaign).advice


@pytest.mark.parametrize(
    "tables", [{"limits": {"responses_per_item": 2}}, {"controller": {"max_votes": 2}}]
)
def test_a_cap_on_votes_is_not_blamed_on_the_crowd(local, tables):
    local.items(200)
    status = local.run(goal={"accuracy": 0.95}, **merged(LARGE, tables)).status()
    assert "still in doubt can get no more" in status.reason
    assert "a higher 'responses_per_item' or 'max_votes'" in status.advice


@pytest.mark.parametrize("kind", ["number", "text", "transcript"])
def test_open_answers_that_all_agree_on_are_left_alone(local, kind):
    local.items(100)
    local.write(**LARGE)
    summary = local.run(question={"kind": kind, "options": None}, market=PERFECT_CROWD).summary()
    assert summary.status.responses <= 4 * 100


def test_sets_are_not_given_up_on_because_single_votes_are_often_inexact(local):
    local.items(150)
    question = {"kind": "multi-label", "options": list("abcd")}
    assert local.run(question=question, **LARGE).summary().expected_accuracy > 0.82


def test_a_lone_worker_on_a_posted_market_is_not_held_up_by_checks(local):
    local.items(120)
    market = {"workers": 1, "page_size": 10, "reward": None, "activity": 1}
    campaign = local.load(market=market, limits=None)
    campaign.start()
    for _ in range(100):
        campaign.step()
    assert campaign.summary().answered == 120


def test_checks_leave_room_for_gold(local):
    rows = [[*it, it[2] if at % 9 == 0 else ""] for at, it in enumerate(item_rows(500)[1:])]
    local.items([["id", "text", "truth", "gold"], *rows])
    local.write(**merged(LARGE, {"market": {"truth": "truth"}}))
    campaign = local.run(trust={"gold": "gold", "gold_share": 0.4}, limits={"responses": 740})
    # Gold leaves about one response for each of the rest, and may take a few more by chance.
    assert campaign.summary().answered >= 490


def test_what_a_target_is_said_to_take_is_about_what_it_then_takes(local):
    local.items(1500)
    local.write(**LARGE)
    campaign = local.run(goal={"accuracy": 0.92}, limits={"budget": "60.00"})
    short = campaign.status()
    said = re.search(r"about ([\d,]+) responses more than they allow, or \d", short.advice)
    campaign.set_limits(budget="500.00")
    campaign.resume()
    done = finish(campaign)
    assert ("reached the target" in done.reason, done.advice) == (True, "")
    assert done.responses - short.responses == pytest.approx(int(said[1].replace(",", "")), rel=0.4)


def test_checks_come_early_and_still_leave_an_answer_for_every_question(local):
    local.items(1000)
    campaign = local.run(market={"page_size": 10}, limits={"responses": 1200, "budget": "99"})
    asked = [row["item"] for row in local.export(campaign).responses]
    assert len(set(asked)) == 1000
    assert len(set(asked[:600])) < 570


def test_a_file_sorted_by_class_is_asked_in_mixed_order(local):
    local.items(1000)
    campaign = local.run(market={"page_size": 10}, limits={"responses": 100})
    numbers = [int(row["item"][1:]) for row in local.export(campaign).responses]
    assert sum(it < 500 for it in numbers) == pytest.approx(50, abs=10)


@pytest.mark.parametrize(("right", "least", "most"), [(0.9, 0, 0.5), (0.5, 0.85, 1.15)])
def test_a_machine_saves_votes_only_if_it_knows_something(local, right, least, most):
    rng, flipped = Random(0), {"yes": "no", "no": "yes"}
    rows = [[*it, it[2] if rng.random() < right else flipped[it[2]]] for it in item_rows(1500)[1:]]
    local.items([["id", "text", "truth", "guess"], *rows])
    local.write(**merged(LARGE, {"market": {"truth": "truth"}}), goal={"accuracy": 0.88})
    alone = local.run(name="alone").summary()
    helped = local.run(name="helped", aggregator={"predictions": "guess"}).summary()
    assert least < helped.status.responses / alone.status.responses < most
    assert (helped.answered, helped.true_accuracy > 0.86) == (1500, True)


def test_dearer_errors_buy_more_votes(local):
    local.items(200)
    local.write(**LARGE)
    bought = [
        local.run(name=f"at-{cost}", goal={"error_cost": cost}).status().responses
        for cost in ("0.02", "1.00", "5.00")
    ]
    assert 200 + 100 == bought[0] < bought[1] < bought[2]


def test_a_large_budget_is_not_spent_on_answers_that_cannot_change(local):
    local.items(200)
    local.write(**LARGE)
    summary = local.run(market=PERFECT_CROWD).summary()
    assert summary.true_accuracy == 1
    assert summary.status.responses <= 4 * 200


def test_an_unpaid_campaign_with_no_limit_aims_for_95_percent(local):
    local.items(300)
    summary = local.run(market={"reward": None, "difficulty": 0.05}, limits=None).summary()
    assert summary.status.reason == "The expected accuracy has reached the target of 95.0%."
    assert (summary.status.spent_cents, summary.status.budget_cents) == (0, None)


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_each_question_about_an_item_has_its_own_belief(project, mode):
    sizes = ["S", "M", "L"]
    project.items(
        [
            ["text", "fine", "size"],
            *([f"😀 {n}", ("yes", "no")[n % 2], sizes[n % 3]] for n in range(12)),
        ]
    )
    questions = [
        {"name": "fine", "prompt": "Fine?", "show": ["text"], "options": ["yes", "no"]},
        {
            "name": "size",
            "prompt": "Size?",
            "show": ["text"],
            "options": sizes,
            "aggregator": "majority",
        },
    ]
    market = {"mode": mode, "truth": {"fine": "fine", "size": "size"}, **PERFECT_CROWD}
    answers = project.run(question=None, questions=questions, market=market).results().answers
    expected = [
        pair for n in range(12) for pair in (("fine", ("yes", "no")[n % 2]), ("size", sizes[n % 3]))
    ]
    assert [(each.question, each.answer) for each in answers] == expected


def test_explain_tells_each_vote_the_belief_after_it_and_each_decision(project):
    campaign = project.run()
    answer = max(campaign.results().answers, key=lambda each: each.responses)
    (story,) = campaign.explain(answer.item)
    votes = [step for step in story.steps if isinstance(step, VoteStep)]
    assert [step.label for step in votes] == votes_by_item(project, campaign)[answer.item]
    assert (votes[-1].answer, votes[-1].confidence) == (
        answer.answer,
        pytest.approx(answer.confidence),
    )
    assert isinstance(story.steps[-1], DecisionStep)
    asked = 0
    for step in story.steps:
        asked = step.asks if isinstance(step, DecisionStep) else asked - 1
        assert asked >= 0


def test_one_seed_gives_one_campaign(local):
    first, second, other = (
        local.run(name=name, seed=seed).results().answers
        for name, seed in [("a", 1), ("b", 1), ("c", 2)]
    )
    assert first == second != other
