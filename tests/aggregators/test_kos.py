from dataclasses import replace

import numpy as np
import pytest

from crowdpilot_plugins.aggregators.kos import Kos
from crowdpilot_plugins.aggregators.majority import Majority
from crowdpilot_plugins.questions.choice import Choice
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of

pytestmark = pytest.mark.filterwarnings("error")


def spammers_and_hammers(degree, seed, size=1000):
    rng = np.random.default_rng(seed)
    truth, rows = rng.integers(2, size=size), np.repeat(np.arange(size), degree)
    workers = rng.permutation(rows)
    labels = np.where(workers < 0.3 * size, truth[rows], rng.integers(2, size=len(rows)))
    return evidence_of(np.stack([rows, workers, labels], axis=1)), truth


def mean_error(aggregator, degree):
    crowds = (spammers_and_hammers(degree, seed) for seed in range(8))
    return 1 - np.mean([accuracy_of(aggregator, *each) for each in crowds])


@pytest.mark.parametrize(
    ("degree", "error", "within"), [(5, 0.33, 0.06), (10, 0.053, 0.012), (15, 0.011, 0.005)]
)
def test_unsmoothed_it_errs_as_the_papers_algorithm_does(degree, error, within):
    assert mean_error(Kos(smoothing=0), degree) == pytest.approx(error, abs=within)


def test_smoothing_saves_it_on_a_sparse_graph():
    assert mean_error(Kos(), 5) <= mean_error(Majority(), 5) < mean_error(Kos(smoothing=0), 5)


def test_skill_and_confidence_are_chances():
    accuracies = [0.9, 0.8, 0.7, 0.6, 0.5] * 3
    evidence, truth = simulated(accuracies, 2000, 5)
    model = fitted(Kos(correlation=0, doubt=0), evidence)
    beliefs = model.infer(evidence)
    assert model.skill(np.arange(15)) == pytest.approx(accuracies, abs=0.06)
    assert beliefs.confidence.mean() == pytest.approx(np.mean(beliefs.answers == truth), abs=0.03)


def test_gold_exposes_a_lying_majority():
    evidence, truth = simulated([0.9, 0.9, 0.2, 0.2, 0.2], 300, 5)
    assert accuracy_of(Kos(), evidence, truth) < 0.5
    gold = np.where(np.arange(300) < 100, truth, -1)
    assert accuracy_of(Kos(), replace(evidence, gold=gold), truth) > 0.9


def test_it_objects_to_more_than_two_options():
    two, three = (Choice(prompt="?", show=[], options=list(it)) for it in ("ab", "abc"))
    assert Kos().objection(two) is None
    assert Kos().objection(three) == "it needs exactly two options"
