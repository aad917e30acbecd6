from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import betaln, digamma

from crowdpilot_plugins.aggregators import liu
from crowdpilot_plugins.aggregators.liu import BeliefPropagation, MeanField
from crowdpilot_plugins.aggregators.majority import Majority
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of

pytestmark = pytest.mark.filterwarnings("error")

EXACT = {"correlation": 0, "doubt": 0, "tolerance": 1e-12, "iterations": 200}
TREE = [(0, 0, 1), (1, 0, 0), (2, 0, 1), (0, 1, 1), (1, 2, 1), (3, 2, 0), (4, 2, 1), (2, 3, 0)]
TREE += [(3, 4, 0), (5, 4, 1), (3, 5, 0)]
both = pytest.mark.parametrize("method", [BeliefPropagation, MeanField])


def enumerated(evidence, right, wrong):
    classes, counts = len(evidence.classes), np.bincount(evidence.workers)
    marginals = np.zeros((len(evidence.questions), classes))
    for truth in map(np.array, product(range(classes), repeat=len(marginals))):
        if np.all((evidence.gold < 0) | (evidence.gold == truth)):
            hits = np.bincount(evidence.workers, truth[evidence.rows] == evidence.labels)
            misses = counts - hits
            logs = betaln(right + hits, wrong + misses) - misses * np.log(classes - 1)
            marginals[evidence.questions, truth] += np.exp(logs.sum())
    return marginals / marginals.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("classes", "right", "wrong", "gold"), [(2, 2, 1, -1), (2, 3, 0.5, 0), (3, 2, 1.5, 2)]
)
def test_on_a_tree_propagation_equals_enumeration(classes, right, wrong, gold):
    evidence = evidence_of(TREE, classes, gold=[-1, -1, -1, -1, gold, -1])
    model = fitted(BeliefPropagation(prior_right=right, prior_wrong=wrong, **EXACT), evidence)
    assert model.infer(evidence).probabilities == pytest.approx(enumerated(evidence, right, wrong))


def test_the_approximation_for_busy_workers_is_close_to_the_integral(monkeypatch):
    evidence, _ = simulated([0.9, 0.8, 0.7, 0.6, 0.75] * 2, 120, 5)
    near = fitted(BeliefPropagation(), evidence).infer(evidence).probabilities
    monkeypatch.setattr(liu, "_NODES", 64)
    monkeypatch.setattr(liu, "_EXACT_DEGREE", 127)
    exact = fitted(BeliefPropagation(), evidence).infer(evidence).probabilities
    assert 0 < np.abs(near - exact).mean() < 0.01


def test_mean_field_rests_at_the_papers_fixed_point():
    evidence, _ = simulated([0.9, 0.8, 0.7, 0.6], 50, 3)
    model = fitted(MeanField(**EXACT), evidence)
    chances = model.infer(evidence).probabilities[evidence.rows, evidence.labels]
    right, wrong = (np.bincount(evidence.workers, each) for each in (chances, 1 - chances))
    assert model.parameters["weights"][:4] == pytest.approx(digamma(2 + right) - digamma(1 + wrong))


@both
def test_workers_with_thousands_of_responses_are_measured(method):
    accuracies = [0.95, 0.8, 0.7, 0.5, 0.3, 0.7]
    evidence, truth = simulated(accuracies, 5000, 5)
    assert fitted(method(), evidence).skill(np.arange(6)) == pytest.approx(accuracies, abs=0.03)
    assert accuracy_of(method(), evidence, truth) > accuracy_of(Majority(), evidence, truth) + 0.1


@both
def test_gold_exposes_a_lying_majority(method):
    evidence, truth = simulated([0.9, 0.9, 0.2, 0.2, 0.2], 300, 5)
    gold = np.where(np.arange(300) < 150, truth, -1)
    assert accuracy_of(method(), replace(evidence, gold=gold), truth) > 0.9


def test_a_vote_newer_than_the_fit_gets_its_workers_weight():
    model = fitted(BeliefPropagation(), simulated([0.95, 0.6, 0.8, 0.8], 200, 3)[0])
    later = replace(evidence_of([(0, 0, 1), (0, 1, 0), (0, 9, 0)]), questions=np.array([500]))
    assert model.infer(later).answers == [1]


@pytest.mark.parametrize("name", ["belief-propagation", "kos"])
def test_it_runs_a_campaign(project, name):
    answers = project.export(
        project.run(aggregator={"name": name}, market={"truth": "truth"})
    ).answers
    assert sum(it["answer"] == ("yes", "no")[int(it["item"][1:]) % 2] for it in answers) >= 16
