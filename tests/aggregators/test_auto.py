"""The default aggregator, against brute force and planted crowds."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import crowdpilot
from crowdpilot import InputError
from crowdpilot_plugins.aggregators import votes
from crowdpilot_plugins.aggregators.auto.aggregator import Auto
from crowdpilot_plugins.aggregators.auto.knowing import EASE, fit_knowing
from crowdpilot_plugins.aggregators.auto.tastes import Tastes
from crowdpilot_plugins.aggregators.majority import Majority
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of


def test_the_simple_model_is_bayes_rule_over_who_knew():
    rng = np.random.default_rng(0)
    rows = [(item, worker, rng.integers(3)) for item in range(30) for worker in range(3)]
    given = votes.Votes(evidence_of(rows, classes=3), newcomer=3)
    model = fit_knowing(given, Tastes(given), None, 1, passes=5)
    labels, joint = [label for item, _, label in rows if item == 0], np.zeros((3, 3))
    for level, truth, *knew in product(range(3), range(3), *[(True, False)] * 3):
        chance = model.prior[level, truth]
        for worker, (label, knows) in enumerate(zip(labels, knew, strict=True)):
            able = model.ability[worker] * EASE[level]
            habit = model.habits(np.array([worker]), np.array([label]))[0]
            chance *= able * (label == truth) if knows else (1 - able) * habit
        joint[level, truth] += chance
    assert next(model.beliefs(given))[:, :, 0] == pytest.approx(joint / joint.sum())
    right = np.einsum("hk,hkwk->w", model.prior, model.table(np.arange(4)))
    assert model.skill() == pytest.approx(right)


def test_working_in_blocks_changes_nothing(monkeypatch):
    evidence, _ = simulated([0.9, 0.8, 0.6, 0.5] * 3, 500, 3)
    order = np.random.default_rng(0).permutation(1500)
    shuffled = replace(
        evidence, **{it: getattr(evidence, it)[order] for it in ("rows", "workers", "labels")}
    )
    whole = fitted(Auto(), shuffled).infer(shuffled).probabilities
    monkeypatch.setattr(votes, "_BLOCK_CELLS", 100)
    assert fitted(Auto(), shuffled).infer(shuffled).probabilities == pytest.approx(whole)


@pytest.mark.parametrize("per_item", [2, 3, 5])
def test_confidence_comes_true_on_an_honest_crowd(per_item):
    evidence, truth = simulated(np.linspace(0.55, 0.95, 30), 5000, per_item)
    beliefs = fitted(Auto(), evidence).infer(evidence)
    assert beliefs.confidence.mean() == pytest.approx(np.mean(beliefs.answers == truth), abs=0.035)


@pytest.mark.parametrize(("per_item", "yes_share"), list(product([1, 2], [0.5, 0.8, 0.95])))
def test_with_a_vote_or_two_it_never_collapses_to_one_class(per_item, yes_share):
    evidence, truth = simulated(np.linspace(0.7, 0.98, 40), 2000, per_item, yes_share=yes_share)
    answers = np.array(fitted(Auto(), evidence).infer(evidence).answers)
    assert np.mean(answers[truth == 0] == 0) > 0.6
    assert np.mean(answers == truth) >= accuracy_of(Majority(), evidence, truth)


def test_it_sees_through_a_majority_who_always_say_yes():
    evidence, truth = simulated([0.9] * 10, 2000, 7)
    stubborn = replace(evidence, labels=np.where(evidence.workers < 6, 1, evidence.labels))
    assert accuracy_of(Majority(), stubborn, truth) < 0.7
    assert accuracy_of(Auto(), stubborn, truth) > 0.92


def test_it_learns_that_workers_mix_two_classes_up():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=3000)
    rows = [
        (item, worker, (label + (rng.random() < 0.4)) % 4)
        for item, label in enumerate(truth)
        for worker in rng.choice(20, 5, replace=False)
    ]
    evidence = evidence_of(rows, classes=4)
    assert accuracy_of(Auto(), evidence, truth) > accuracy_of(Majority(), evidence, truth) + 0.15


def test_gold_shows_up_a_mistake_that_the_crowd_shares():
    evidence, seeming = simulated([0.95] * 20, 3000, 3)
    truth = seeming ^ (np.random.default_rng(1).random(3000) < 0.15)
    told = replace(evidence, gold=np.where(np.arange(3000) < 300, truth, -1))
    blind, taught = (
        fitted(Auto(), each).infer(each).confidence[300:].mean() for each in (evidence, told)
    )
    assert blind > 0.95
    assert taught == pytest.approx(0.85, abs=0.04)


def test_a_workers_record_from_an_earlier_campaign_breaks_a_split(tmp_path):
    (tmp_path / "old.csv").write_text(
        'Worker,Responses,Skill\nada,200,"0,97"\nbob,200,0.51\nnew,0,\n'
    )
    split = [0, 0, 1, 1], ["ada", "bob", "ada", "bob"], ["no", "yes", "yes", "no"]
    assert all(each.tied for each in crowdpilot.aggregate(split).answers)
    for method in ("auto", "weighted-vote", "dawid-skene"):
        results = crowdpilot.aggregate(split, method=method, earlier_workers=tmp_path / "old.csv")
        assert [each.answer for each in results.answers] == ["no", "yes"]


def with_machine(predict, **more):
    """Two votes on each of 1,000 items, and none on 1,000 more."""
    evidence, asked = simulated([0.75] * 20, 1000, 2)
    rng = np.random.default_rng(1)
    truth = np.concatenate([asked, rng.integers(2, size=1000)])
    results = crowdpilot.aggregate(
        (evidence.rows, evidence.workers, evidence.labels),
        items={"item": range(2000), "guess": predict(truth, rng)},
        options=more or {"predictions": "guess"},
    )
    right = np.array([each.answer for each in results.answers]) == truth
    return right.reshape(2, -1).mean(axis=1), results.answers[1000:]


def test_a_good_machine_helps_and_answers_the_unasked_with_honest_confidence():
    (asked, unasked), answers = with_machine(lambda truth, rng: truth ^ (rng.random(2000) < 0.15))
    assert asked > 0.86
    assert unasked == pytest.approx(np.mean([each.confidence for each in answers]), abs=0.05)


def test_a_machine_that_is_sure_and_useless_is_not_trusted():
    options = {"predictions": {"1": "guess"}}
    (asked, _), answers = with_machine(
        lambda truth, rng: rng.choice([0.001, 0.999], 2000), **options
    )
    (alone, _), unanswered = with_machine(lambda truth, rng: truth, predictions=[])
    assert asked > alone - 0.02
    assert {each.answer for each in [*answers, *unanswered]} == {None}


def test_a_machines_probabilities_are_recalibrated():
    def timid(truth, rng):
        return 0.5 + 0.02 * (2 * truth - 1 + rng.normal(size=2000))

    (_, unasked), answers = with_machine(timid, predictions={"1": "guess"})
    assert unasked > 0.8
    assert np.mean([each.confidence for each in answers]) == pytest.approx(unasked, abs=0.07)


def test_predictions_that_cannot_be_read_are_named():
    with pytest.raises(InputError, match="No prediction in column 'guess'"):
        with_machine(lambda truth, rng: rng.random(2000))
    with pytest.raises(InputError, match="'7', which is no probability"):
        with_machine(lambda truth, rng: truth + 7 * (1 - truth), predictions={"1": "guess"})
