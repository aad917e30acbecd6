from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdpilot_plugins.aggregators.auto.aggregator import Auto
from crowdpilot_plugins.aggregators.dawid_skene import DawidSkene
from crowdpilot_plugins.aggregators.majority import Majority
from crowdpilot_plugins.aggregators.one_coin import OneCoin
from crowdpilot_plugins.aggregators.weighted_vote import WeightedVote
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of

every_aggregator = pytest.mark.parametrize(
    "aggregator",
    [Auto(), Majority(), WeightedVote(), OneCoin(), DawidSkene()],
    ids=lambda it: type(it).__name__,
)

# Dawid and Skene's 45 patients: three readings by the first observer, then one by each of four.
PATIENTS = """
1111111 3334334 1122122 2223121 2223222 2223322 1222111 3333433 2222223 2322223 4444444 2223343
1111111 2223212 1211111 1112111 1111111 1111111 2222221 2221322 2222222 2222221 2223222 2212222
1111111 1111111 2322222 1111111 1111111 1121121 1111111 3333233 1111111 2222222 2223232 4334343
2212232 2323233 3333432 1111111 1111111 1212111 2322222 1211111 2222222
"""
ANAESTHETISTS = evidence_of(
    [
        (patient, max(reading - 2, 0), int(digit) - 1)
        for patient, digits in enumerate(PATIENTS.split())
        for reading, digit in enumerate(digits)
    ],
    classes=4,
)


def unsmoothed(iterations):
    model = fitted(
        DawidSkene(smoothing=0, correlation=0, doubt=0, iterations=iterations, tolerance=0),
        ANAESTHETISTS,
    )
    by_truth = np.tile(model.parameters["prior"], (45, 1))
    for row, worker, label in zip(
        *(getattr(ANAESTHETISTS, it) for it in ("rows", "workers", "labels")), strict=True
    ):
        by_truth[row] *= model.confusion(worker)[:, label]
    return model, np.log(by_truth.sum(axis=1)).sum()


def test_unsmoothed_dawid_skene_reproduces_the_papers_patients():
    model, log_likelihood = unsmoothed(500)
    labels = "".join(str(each + 1) for each in model.infer(ANAESTHETISTS).answers)
    assert labels == "142222132243121111222222112111131224233111212"
    assert model.parameters["prior"] == pytest.approx([0.400, 0.422, 0.112, 0.067], abs=1e-3)
    assert log_likelihood == pytest.approx(-192.891, abs=1e-3)


def test_the_likelihood_never_falls():
    assert np.diff([unsmoothed(iterations)[1] for iterations in range(1, 15)]).min() > -1e-9


@pytest.mark.parametrize(("votes", "expected"), [(3, 0.84375), (5, 0.896484), (9, 0.951073)])
def test_majority_is_right_as_often_as_the_binomial_says(votes, expected):
    evidence = evidence_of(
        [(right, w, int(w < right)) for right in range(votes + 1) for w in range(votes)]
    )
    answers = fitted(Majority(), evidence).infer(evidence).answers
    chances = [
        comb(votes, right) * 0.75**right * 0.25 ** (votes - right) for right in range(votes + 1)
    ]
    assert np.dot(chances, answers) == pytest.approx(expected, abs=1e-6)


def test_weighted_vote_is_bayes_rule_for_known_accuracies():
    accuracies, labels = [0.9, 0.6, 0.55], [0, 1, 1]
    model = WeightedVote(correlation=0, doubt=0).model(
        {"accuracy": np.array([*accuracies, 0.7]), "classes": np.array(3)}
    )
    joint = [
        np.prod(
            [
                p if label == truth else (1 - p) / 2
                for p, label in zip(accuracies, labels, strict=True)
            ]
        )
        for truth in range(3)
    ]
    beliefs = model.infer(evidence_of([(0, w, label) for w, label in enumerate(labels)], classes=3))
    assert beliefs.probabilities[0] == pytest.approx(joint / np.sum(joint))


@pytest.mark.parametrize("aggregator", [Auto(), WeightedVote(), OneCoin(), DawidSkene()])
def test_learning_who_is_good_beats_counting_heads(aggregator):
    accuracies = [0.95] * 8 + [0.5] * 12
    evidence, truth = simulated(accuracies, 2000, 5)
    assert (
        accuracy_of(aggregator, evidence, truth) > accuracy_of(Majority(), evidence, truth) + 0.07
    )
    assert fitted(aggregator, evidence).skill(np.arange(20)) == pytest.approx(accuracies, abs=0.08)


@pytest.mark.parametrize("aggregator", [Majority, WeightedVote, DawidSkene])
def test_confidence_is_true_where_the_models_assumptions_hold(aggregator):
    evidence, truth = simulated([0.75] * 20, 6000, 3)
    beliefs = fitted(aggregator(correlation=0, doubt=0), evidence).infer(evidence)
    assert beliefs.confidence.mean() == pytest.approx(
        np.mean(np.array(beliefs.answers) == truth), abs=0.02
    )


@every_aggregator
def test_single_votes_are_taken_at_their_word_even_when_one_class_dominates(aggregator):
    evidence, _ = simulated([0.9] * 10, 1000, 1, yes_share=0.95)
    assert fitted(aggregator, evidence).infer(evidence).answers == evidence.labels.tolist()


@every_aggregator
def test_no_responses_give_an_even_belief_and_a_tie(aggregator):
    evidence = evidence_of([], classes=4, questions=3)
    beliefs = fitted(aggregator, evidence).infer(evidence)
    assert beliefs.probabilities == pytest.approx(np.full((3, 4), 0.25))
    assert beliefs.tied.all()


@every_aggregator
def test_ties_are_reported_and_do_not_favour_the_first_option(aggregator):
    evidence = evidence_of([(n, 2 * n + side, side) for n in range(400) for side in (0, 1)])
    beliefs = fitted(aggregator, evidence).infer(evidence)
    assert beliefs.tied.all()
    assert np.mean(beliefs.answers) == pytest.approx(0.5, abs=0.1)


@every_aggregator
def test_thousands_of_unanimous_votes_are_sure_but_not_certain(aggregator):
    evidence = evidence_of([(0, worker, 1) for worker in range(5000)])
    beliefs = fitted(aggregator, evidence).infer(evidence)
    assert beliefs.answers == [1]
    assert 0.95 < beliefs.confidence[0] < 1


@every_aggregator
def test_gold_is_never_outvoted(aggregator):
    evidence = evidence_of([(0, worker, 1) for worker in range(5)], gold=[0])
    assert fitted(aggregator, evidence).infer(evidence).answers == [0]


@every_aggregator
def test_a_worker_newer_than_the_fit_counts_as_a_newcomer(aggregator):
    model = fitted(aggregator, simulated([0.8] * 5, 200, 3)[0])
    assert model.infer(evidence_of([(0, 999, 0), (1, 999, 1)])).answers == [0, 1]
    assert model.confusion(999) == pytest.approx(model.confusion())
    assert model.confusion(2).sum(axis=1) == pytest.approx(1)


@every_aggregator
@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 4), st.integers(0, 2)), max_size=40),
    st.permutations(range(3)),
)
def test_renaming_classes_only_renames_the_beliefs(aggregator, votes, names):
    plain = evidence_of(votes, 3, 6)
    renamed = evidence_of([(row, worker, names[label]) for row, worker, label in votes], 3, 6)
    before, after = (
        fitted(aggregator, each).infer(each).probabilities for each in (plain, renamed)
    )
    assert after[:, names] == pytest.approx(before, abs=1e-6)
    assert before.sum(axis=1) == pytest.approx(1)


def test_dawid_skene_stores_only_the_columns_that_workers_used():
    votes = [(n // 3, n, n // 3 % 200) for n in range(3000)]
    parameters = DawidSkene().fit(evidence_of(votes, classes=200), None, np.random.default_rng(0))
    assert sum(each.size for each in parameters.values()) < 3000 * 200 * 3
