"""The item selectors against worked figures and quadrature, and in campaigns."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.stats import beta

from benchmarks.catalogue.items import gaussian_items
from benchmarks.catalogue.ways import record, truth_of
from crowdpilot import sdk
from crowdpilot_plugins.controllers.selectors.sheng import label_uncertainty
from crowdpilot_plugins.controllers.selectors.soft_labels import (
    fit_reliability,
    item_posteriors,
    matched,
    optimistic_gain,
)
from tests.support import PERFECT_CROWD, evidence_of

FEATURES = {"features": ["x0", "x1"]}
SELECTORS = {
    "round-robin": {"name": "round-robin"},
    "LU": {"name": "sheng"},
    "LMU": {"name": "sheng", **FEATURES},
    "opt-kg": {"name": "opt-kg"},
    "opt-kg pairs": {"name": "opt-kg", "reliability": True},
    "relabel": {"name": "relabel", **FEATURES},
}


def with_features(project, count, distance=5):
    items = gaussian_items(0, count, 2, distance)
    words = {"yes": "a fine thing", "no": "a poor thing"}
    rows = ([n, words[it["truth"]], *it.values()] for n, it in enumerate(items))
    project.items([["id", "text", *items[0]], *rows])
    project.write(market={"truth": "truth", "page_size": 10}, aggregator="majority")


def replaying(project, right, mode="posted"):
    recording = record(project.folder / "votes.csv", [("answer", "w", right)])
    market = {"adapter": "replay", "responses": str(recording), "mode": mode}
    project.write(market=market | dict.fromkeys(("workers", "reward", "truth")), limits=None)
    project.write(policy={"name": "waves", "share": 0.25})


def counts_of(campaign):
    return np.array([it.responses for it in campaign.results().answers])


def accuracy_of(answers):
    return np.mean([it.answer == truth_of(int(it.item)) for it in answers])


def test_label_uncertainty_is_the_smaller_beta_tail():
    counts = np.array([[1, 0, 0], [0, 2, 0], [3, 3, 0], [1, 5, 2]])
    assert label_uncertainty(counts) == pytest.approx([0.25, 0.125, 0.5, beta.cdf(0.5, 6, 3)])


def test_the_optimistic_index_is_the_papers():
    gains = optimistic_gain(np.array([1.0, 2, 3, 2]), np.array([1.0, 1, 1, 2]))
    assert gains == pytest.approx([0.25, 0.125, 0.0625, 0.1875])


@pytest.mark.parametrize("says_first", [True, False])
def test_moment_matching_agrees_with_quadrature(says_first):
    grid = (np.arange(1000) + 0.5) / 1000
    rate, sound = grid[:, None], grid[None, :]
    first = rate * sound + (1 - rate) * (1 - sound)
    density = beta.pdf(rate, 3, 2) * beta.pdf(sound, 4, 1) * (first if says_first else 1 - first)
    updates = (3, 2, 0.8 if says_first else 0.2), (4, 1, 0.6 if says_first else 0.4)
    for axis, update in zip((1, 0), updates, strict=True):
        chances, found = density.sum(axis=axis) / density.sum(), beta(*matched(*update))
        moments = chances @ grid, chances @ grid**2
        assert (found.moment(1), found.moment(2)) == pytest.approx(moments, abs=1e-5)


def test_a_contrary_worker_loses_reliability_and_sound_ones_are_plain_counts():
    votes = [(item, who, (item + (who == 3)) % 2) for item, who in product(range(60), range(4))]
    *sound, contrary, newcomer = fit_reliability(evidence_of(votes))
    assert contrary < 0.5 < newcomer < min(sound)
    a, b = item_posteriors(evidence_of(votes), np.ones(1))
    assert np.column_stack([a, b]) == pytest.approx(evidence_of(votes).vote_counts + 1)


@pytest.mark.parametrize("controller", SELECTORS.values(), ids=SELECTORS)
@pytest.mark.parametrize(
    ("mode", "goal"), [("posted", {"accuracy": 0.9}), ("hosted", {"error_cost": "0.50"})]
)
def test_each_ends_at_its_goal_with_every_item_answered(local, controller, mode, goal):
    with_features(local, 30)
    market = {"mode": mode, "spammers": 0, "difficulty": 0}
    summary = local.run(controller=controller, market=market, goal=goal).summary()
    assert (summary.status.state, summary.answered) == ("done", 30)
    assert summary.true_accuracy > 0.8
    assert summary.status.spent_cents < 600


def test_round_robin_spreads_a_limit_evenly(local):
    campaign = local.run(controller="round-robin", limits={"responses": 70}, market=PERFECT_CROWD)
    assert Counter(counts_of(campaign).tolist()) == {3: 10, 4: 10}


@pytest.mark.parametrize("name", ["sheng", "opt-kg"])
def test_votes_go_to_the_items_that_split_the_crowd(local, name):
    with_features(local, 20)
    right = np.ones((20, 20), bool)
    right[::2, :5] = False
    replaying(local, right)
    counts = counts_of(local.run(controller=name, limits={"responses": 120}))
    assert counts.sum() == 120
    assert counts[:5].mean() > 1.3 * counts[5:].mean()


@pytest.mark.parametrize("rule", ["MU", "LMU"])
def test_the_classifier_finds_the_labels_at_odds_with_their_features(local, rule):
    with_features(local, 80, distance=8)
    right = np.ones((8, 80), bool)
    right[:, :4] = False
    replaying(local, right)
    controller = {"name": "sheng", "rule": rule, "classifier": "logistic", **FEATURES}
    counts = counts_of(local.run(controller=controller, limits={"responses": 200}))
    assert counts[:4].mean() > counts[4:].mean() + 0.5


def test_choosing_the_pair_keeps_work_from_unreliable_workers(local):
    with_features(local, 120)
    accuracies = np.array([0.97] * 7 + [0.5] * 3)[:, None]
    replaying(local, np.random.default_rng(0).random((10, 120)) < accuracies, "hosted")
    campaign = local.run(
        controller=SELECTORS["opt-kg pairs"], limits={"responses": 700}, trust={"screen": False}
    )
    done = {it.worker: it.responses for it in campaign.results().workers}
    sound, guessing = np.split([done[f"w-{n}"] for n in range(10)], [7])
    assert guessing.mean() < 0.7 * sound.mean()


def test_two_of_three_costs_and_gains_what_it_should(local):
    # Every run of three votes, as often as it comes at an accuracy of 3/4. The market sells them
    # in a random order, which can change the cost but not the majority.
    right = np.tile(np.array(list(product([True, True, True, False], repeat=3))).T, 5)
    with_features(local, 320)
    replaying(local, right)
    campaign = local.run(controller=SELECTORS["relabel"], limits={"responses": 1000})
    assert accuracy_of(campaign.results().answers) == 0.84375
    assert counts_of(campaign).mean() == pytest.approx(2.375, abs=0.05)


@pytest.mark.parametrize(("j", "k", "labelled"), [(1, 1, 120), (2, 3, 60)])
def test_with_perfect_workers_relabelling_only_wastes_the_budget(local, j, k, labelled):
    with_features(local, 300)
    campaign = local.run(
        controller={"name": "relabel", "j": j, "k": k, **FEATURES},
        market=PERFECT_CROWD,
        limits={"responses": 120},
    )
    unasked = [it for it in campaign.results().answers if not it.responses]
    assert len(unasked) == 300 - labelled
    assert accuracy_of(unasked) > 0.95
    assert np.mean([it.confidence for it in unasked]) == pytest.approx(
        accuracy_of(unasked), abs=0.06
    )


@pytest.mark.parametrize("classifier", ["logistic", "tree", "forest", "neighbours"])
def test_every_classifier_learns_from_words(local, classifier):
    with_features(local, 60)
    controller = {"name": "relabel", "j": 1, "k": 1, "text": ["text"], "classifier": classifier}
    campaign = local.run(controller=controller, market=PERFECT_CROWD, limits={"responses": 30})
    assert accuracy_of(campaign.results().answers) == 1


@pytest.mark.parametrize("goal", [{"accuracy": 0.9}, {"error_cost": "0.50"}])
def test_a_good_classifier_ends_the_campaign_early(local, goal):
    with_features(local, 400)
    campaign = local.run(controller=SELECTORS["relabel"], market=PERFECT_CROWD, goal=goal)
    assert 100 <= np.count_nonzero(counts_of(campaign)) < 200
    assert accuracy_of(campaign.results().answers) > 0.95


def test_useless_features_are_not_believed(local):
    with_features(local, 400, distance=0)
    controller = {"name": "relabel", "j": 1, "k": 1, "classifier": "tree", **FEATURES}
    campaign = local.run(controller=controller, market=PERFECT_CROWD, limits={"responses": 200})
    assert max(it.confidence for it in campaign.results().answers if not it.responses) < 0.62


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"controller": {"name": "sheng", "rule": "MU"}}, "needs columns"),
        ({"controller": "relabel"}, "needs columns"),
        ({"controller": {"name": "relabel", "features": ["absent"]}}, "absent"),
        ({"controller": "sheng", "question": {"kind": "text", "options": None}}, "among options"),
        (
            {"controller": SELECTORS["opt-kg pairs"], "question": {"options": ["a", "b", "c"]}},
            "exactly two",
        ),
    ],
)
def test_they_refuse_what_they_cannot_serve(local, changes, complaint):
    with pytest.raises(sdk.InputError, match=complaint):
        local.load(**changes)
