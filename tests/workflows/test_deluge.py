"""Deluge through the loop."""

from collections import Counter
from statistics import fmean

import pytest

from crowdpilot import InputError
from tests.support import PERFECT_CROWD, finish, write_csv

LABELS = ["animal", "dog", "cat", "plant", "tree", "herb"]
SETS = ["animal|dog", "animal|cat", "plant|tree", "plant|herb", "(none)"]


def rows(count):
    return [["id", "text", "truth"], *([f"i{n}", f"Text {n}", SETS[n % 5]] for n in range(count))]


def right(answers):
    return [("|".join(it.answer) or "(none)") == SETS[int(it.item[1:]) % 5] for it in answers]


@pytest.fixture
def labels(local):
    local.items(rows(10))
    local.write(
        question={"kind": "multi-label", "options": LABELS},
        controller={"name": "deluge"},
        market={"truth": "truth", "reward": "0.05", "page_size": 10, "activity": 0.8},
    )
    return local


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_it_stops_at_the_goal_with_true_confidences(labels, mode):
    labels.items(rows(60))
    campaign = labels.run(goal={"accuracy": 0.8}, market={"mode": mode})
    answers, status = campaign.results().answers, campaign.status()
    assert "reached the target of 80.0%" in status.reason
    assert status.expected_accuracy == pytest.approx(fmean(it.confidence for it in answers))
    assert fmean(right(answers)) == pytest.approx(status.expected_accuracy, abs=0.12)
    assert status.responses < 2.5 * 60 * len(LABELS)
    files = labels.export(campaign)
    assert {it["question"] for it in files.responses} == {f"fit/{it}" for it in LABELS}
    assert len(files.labels) == 60 * len(LABELS)
    assert all((float(it["probability"]) > 0.5) == int(it["applies"]) for it in files.labels)
    assert "The whole set is right" in campaign.explain("i0")[0].narrative[-1]
    assert campaign.audit().ok


def test_the_running_accuracy_is_that_of_the_answers_at_every_tick(labels):
    campaign = labels.start(limits={"responses": 120})
    while (status := campaign.step()).busy:
        total = sum(it.confidence or 0 for it in campaign.results().answers)
        assert (status.expected_accuracy or 0) == pytest.approx(total / 10)


def test_fixed_votes_ask_about_every_pair_and_claim_no_confidence(labels):
    campaign = labels.run(controller={"votes": 3}, market=PERFECT_CROWD)
    answers = campaign.results().answers
    assert all(right(answers))
    assert {(it.responses, it.confidence) for it in answers} == {(18, None)}


def test_a_dearer_error_buys_more(labels):
    bought = [
        labels.run(name=f"at {cost}", goal={"error_cost": cost}).status().responses
        for cost in ("0.01", "1.00")
    ]
    assert 10 <= bought[0] < bought[1] / 3


def test_the_files_pay_is_for_the_yes_or_no_pages(labels):
    campaign = labels.run(
        question={"reward": "0.07", "page_size": 2},
        market={"fee_percent": 0},
        limits={"budget": "0.21"},
    )
    paid = Counter(it["spent_cents"] for it in labels.export(campaign).ledger if it["worker"])
    assert paid == {"7": 3}
    unheard = [it for it in campaign.results().answers if not it.responses]
    assert {(it.answer, it.confidence) for it in unheard} == {(None, None)}


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_two_unpaid_workers_and_one_item(labels, mode):
    labels.items(rows(1))
    market = {**PERFECT_CROWD, "workers": 2, "reward": None, "mode": mode}
    campaign = labels.run(market=market, limits=None)
    assert campaign.status().state == "done"
    assert right(campaign.results().answers) == [True]


def test_a_pilot_and_gold(labels):
    market = {**PERFECT_CROWD, "workers": 8}
    campaign = labels.run(pilot=3, market=market, goal={"accuracy": 0.8})
    assert [it.responses > 0 for it in campaign.results().answers] == [True] * 3 + [False] * 7
    campaign.set_answer("i5", "cat")
    campaign.resume()
    finish(campaign)
    answers = campaign.results().answers
    assert (answers[5].answer, answers[5].responses) == (["cat"], 0)
    assert all(it.responses for it in answers if not it.gold)


def test_a_pilot_leaves_the_other_items_their_share(labels):
    campaign = labels.run(pilot=2, market={"skill": 0.7}, limits={"responses": 100})
    assert campaign.status().reason == "The pilot is complete. It has had its share of the limits."
    assert 20 <= campaign.status().responses < 35


def test_earlier_ticks_count_as_votes(labels):
    ticks = [[f"i{n}", f"old{worker}", SETS[n % 5]] for n in range(10) for worker in range(4)]
    write_csv(labels.folder / "earlier.csv", [["item", "worker", "label"], *ticks])
    campaign = labels.run(earlier_responses="earlier.csv", goal={"accuracy": 0.8})
    assert all(right(campaign.results().answers))
    assert campaign.status().spent_cents == 0


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"question": {"kind": "choice"}}, 'kind = "multi-label"'),
        ({"question": {"options": [f"o{n}" for n in range(201)]}}, 'model = "independent"'),
        ({"question": {"show": ["proposed label"]}}, "rename yours"),
        ({"controller": {"votes": 5}, "goal": {"accuracy": 0.9}}, "no notice of a goal"),
        ({"controller": {"votes": 5, "batch": 2}}, "remove it or 'batch'"),
        ({"controller": {"least_yes": 2}}, "needs 'votes'"),
    ],
)
def test_what_cannot_work_is_refused(labels, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        labels.load(**changes)
