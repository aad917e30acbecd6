import numpy as np
import pytest
from scipy.special import digamma

from crowdpilot_plugins.aggregators.ebcc import Ebcc, Shortlist
from tests.aggregators.crowds import accuracy_of, fitted
from tests.support import evidence_of


def evidence_from(table, classes, gold=None):
    return evidence_of([(*at, label) for at, label in np.ndenumerate(table)], classes, gold=gold)


def expected_log(counts):
    return digamma(counts) - digamma(counts.sum(axis=-1, keepdims=True))


def naive_beliefs(table, gold, beliefs, rounds):
    """The paper's updates with whole matrices. `beliefs` are by question, class and subtype."""
    _, classes, subtypes = beliefs.shape
    class_prior = beliefs.sum(axis=(0, 2)) + 1
    for _ in range(rounds):
        counts = np.ones((table.shape[1], classes, subtypes, classes))
        counts += 3 * np.eye(classes)[:, None]
        for (row, worker), label in np.ndenumerate(table):
            counts[worker, :, :, label] += beliefs[row]
        shares = expected_log(class_prior + beliefs.sum(axis=(0, 2)))
        prior = shares[:, None] + expected_log(0.1 + beliefs.sum(axis=0))
        beliefs = np.tile(np.exp(prior), (len(table), 1, 1))
        for (row, worker), label in np.ndenumerate(table):
            beliefs[row] *= np.exp(expected_log(counts[worker])[:, :, label])
        beliefs[(gold[:, None] >= 0) & (gold[:, None] != np.arange(classes))] = 0
        beliefs /= beliefs.sum(axis=(1, 2), keepdims=True)
    return beliefs.sum(axis=2)


@pytest.mark.parametrize(("subtypes", "rounds"), [(1, 3), (4, 1), (4, 6)])
def test_it_matches_a_naive_loop_with_gold(subtypes, rounds):
    table, gold = np.random.default_rng(0).integers(3, size=(20, 4)), np.array([2, 0] + [-1] * 18)
    evidence = evidence_from(table, 3, gold)
    aggregator = Ebcc(subtypes=subtypes, iterations=rounds, tolerance=0, correlation=0, doubt=0)
    shortlist, start = Shortlist(evidence), np.zeros((20, 3, subtypes))
    start[shortlist.rows, shortlist.truths] = aggregator.first_beliefs(evidence, shortlist)
    beliefs = fitted(aggregator, evidence).infer(evidence).probabilities
    assert beliefs == pytest.approx(naive_beliefs(table, gold, start, rounds))


def test_subtypes_see_through_workers_who_err_together():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=1500)
    is_wrong = rng.random((1500, 9)) < 0.1
    is_wrong[:, :4] = rng.random((1500, 1)) < 0.3
    evidence = evidence_from(truth[:, None] ^ is_wrong, 2)
    assert accuracy_of(Ebcc(), evidence, truth) > 0.9
    assert accuracy_of(Ebcc(), evidence, truth) > accuracy_of(Ebcc(subtypes=1), evidence, truth)


def test_many_classes_store_only_what_was_voted_and_are_still_believed():
    evidence = evidence_of([(n // 3, n, n // 3 % 200) for n in range(1500)], classes=200)
    model = fitted(Ebcc(), evidence)
    beliefs = model.infer(evidence)
    assert len(model.parameters["cells"]) == 1500
    assert beliefs.answers == [row % 200 for row in range(500)]
    assert beliefs.confidence.min() > 0.9
    assert model.confusion(0).sum(axis=1) == pytest.approx(1)
    assert model.confusion(9999) == pytest.approx(model.confusion())


def test_subtypes_are_cut_when_beliefs_would_be_too_many():
    evidence = evidence_of([(0, 0, 0), (0, 1, 0)], classes=200, questions=20_000)
    assert fitted(Ebcc(), evidence).parameters["log_mix"].shape == (200, 2)
