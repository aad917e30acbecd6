"""LazySusan against a plain enumeration of its model, and in campaigns."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from crowdpilot import sdk
from crowdpilot_plugins.aggregators.majority import Majority
from crowdpilot_plugins.aggregators.short_text import ChineseRestaurant
from crowdpilot_plugins.controllers.lazysusan import next_values, seating_of
from tests.support import evidence_of

TEXT = {"kind": "text", "options": None}
DIFFICULTIES, SHARES, THETA = [0.1, 0.4, 0.8], [0.5, 0.3, 0.2], 1.5


def seating(histories, difficulties=DIFFICULTIES, shares=SHARES, theta=THETA):
    votes = [
        (row, worker, ord(letter) - ord("A"))
        for row, history in enumerate(histories)
        for worker, letter in enumerate(history)
    ]
    evidence = replace(evidence_of(votes, questions=len(histories)), classes=list("ABCDEFGHIJ"))
    parameters = {"difficulties": difficulties, "shares": shares, "theta": theta, "exponents": [1]}
    model = ChineseRestaurant().model({key: np.array(it, float) for key, it in parameters.items()})
    return seating_of(model, evidence)


def likelihood(history, truth, accuracy):
    chance, wrong = 1.0, Counter()
    for response in history:
        if response == truth:
            chance *= accuracy
        else:
            chance *= (1 - accuracy) * (wrong[response] or THETA) / (wrong.total() + THETA)
            wrong[response] += 1
    return chance


def weights(history):
    """Of each distinct response being true, and last of none."""
    return [
        sum(
            share * likelihood(history, truth, 1 - d)
            for d, share in zip(DIFFICULTIES, SHARES, strict=True)
        )
        for truth in [*set(history), None]
    ]


def stop_loss(history):
    return 1 - max(weights(history)[:-1], default=0) / sum(weights(history))


def ask_loss(history, depth, price):
    futures = [history + letter for letter in [*set(history), chr(ord("a") + len(history))]]
    chances = np.array([sum(weights(each)) for each in futures])
    # With an unseen truth a new response may be right, which `weights` of the longer history has.
    assert chances.sum() == pytest.approx(sum(weights(history)))
    losses = [
        min(stop_loss(each), ask_loss(each, depth - 1, price) if depth > 1 else 1)
        for each in futures
    ]
    return price + chances @ losses / chances.sum()


def test_the_belief_is_the_papers():
    found = seating(["AAB"], difficulties=[0.25], shares=[1], theta=1)
    expected = np.array([0.140625, 0.0234375, 0.0026042])
    beliefs = [*found.seen[:2, 0, 0], found.unseen[0, 0]]
    assert beliefs == pytest.approx(expected / expected.sum(), rel=1e-4)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_at_its_value_asking_and_submitting_are_equally_good(depth):
    histories = ["", "A", "AB", "AA", "AAB", "ABAB", "ABC", "CABAD", "ABCDE", "AB"]
    values = next_values(seating(histories), depth, np.full(len(histories), 9))
    for history, value in zip(histories, values, strict=True):
        assert ask_loss(history, depth, value) == pytest.approx(stop_loss(history), abs=1e-5)


def test_it_looks_past_a_response_that_cannot_change_the_answer_but_not_past_the_cap():
    near, far = next_values(seating(["AA", "AA"]), 3, np.array([1, 3]))
    assert near == pytest.approx(0, abs=1e-12)
    assert far > 1e-3


def test_many_distinct_answers_are_planned_for_nearly_exactly():
    (value,) = next_values(seating(["AABCDEFGH"]), 2, np.array([9]))
    assert ask_loss("AABCDEFGH", 2, value) == pytest.approx(stop_loss("AABCDEFGH"), abs=0.01)


@pytest.mark.parametrize("goal", [None, {"accuracy": 0.9}, {"error_cost": "1.00"}])
def test_a_campaign_buys_more_where_answers_differ(local, goal):
    local.items(40)
    crowd = {"skill": 0.85, "difficulty": 0, "spammers": 0}
    campaign = local.run(controller="lazysusan", question=TEXT, goal=goal, market=crowd)
    summary, counts = campaign.summary(), [it.responses for it in campaign.results().answers]
    assert (summary.status.state, summary.true_accuracy > 0.8) == ("done", True)
    assert 1 <= min(counts) < max(counts)


def test_it_needs_short_texts(local):
    with pytest.raises(sdk.InputError, match="of the kind 'text'"):
        local.load(controller="lazysusan")


@pytest.mark.parametrize("aggregator", ["commonest", "other"])
def test_another_aggregator_pauses_it_before_any_spending_and_the_cure_works(local, aggregator):
    class AnyKind(Majority):
        def objection(self, kind):
            return None

    local.install(other=AnyKind)
    status = local.run(controller="lazysusan", question=TEXT, aggregator=aggregator).status()
    assert (status.state, status.spent_cents) == ("paused", 0)
    assert "'chinese-restaurant' aggregator, and question 'answer' has another" in status.reason
    assert local.run(aggregator="chinese-restaurant").status().state == "done"
