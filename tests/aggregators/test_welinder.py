from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import ndtr
from scipy.stats import spearmanr

from crowdpilot_plugins.aggregators.majority import Majority
from crowdpilot_plugins.aggregators.welinder import Objective, Welinder
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of

pytestmark = pytest.mark.filterwarnings("error")


def planted(directions, thresholds, questions=600):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=questions)
    traits = rng.normal(2 * truth[:, None] - 1, 0.6, (questions, directions.shape[1]))
    labels = rng.random((questions, len(thresholds))) < ndtr(traits @ directions.T - thresholds)
    rows, workers = np.indices(labels.shape).reshape(2, -1)
    return evidence_of(np.stack([rows, workers, labels.ravel()], axis=1)), truth


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_gradient_matches_finite_differences(dimensions):
    evidence, truth = simulated([0.9, 0.7, 0.6, 0.8], 20, 3)
    evidence = replace(evidence, gold=np.where(np.arange(20) < 4, truth, -1))
    objective = Objective(Welinder(dimensions=dimensions), evidence)
    point = np.random.default_rng(0).normal(size=len(objective.units))
    slopes = approx_fprime(point, lambda it: objective(it)[0], 1e-6)
    assert objective(point)[1] == pytest.approx(slopes, abs=1e-4)


def test_planted_thresholds_are_recovered_in_rank_order():
    thresholds = np.linspace(-0.6, 2.2, 8)
    evidence, truth = planted(np.full((8, 1), 1.2), thresholds)
    model = fitted(Welinder(), evidence)
    assert spearmanr(model.parameters["workers"][:8, -1], thresholds)[0] == pytest.approx(1)
    assert accuracy_of(Welinder(), evidence, truth) > accuracy_of(Majority(), evidence, truth)
    for worker in (0, 7):
        said = evidence.labels[evidence.workers == worker]
        rates = [said[truth == side].mean() for side in (0, 1)]
        assert model.confusion(worker)[:, 1] == pytest.approx(rates, abs=0.07)
        assert model.skill(np.array([worker])) == pytest.approx(np.mean(said == truth), abs=0.05)


def test_two_dimensions_tell_two_schools_of_thought_apart():
    evidence, _ = planted(np.repeat(2 * np.eye(2), 5, axis=0), np.zeros(10))
    directions = fitted(Welinder(dimensions=2), evidence).parameters["workers"][:10, :2]
    schools = directions.argmax(axis=1)
    assert schools.tolist() == [schools[0]] * 5 + [1 - schools[0]] * 5


def test_gold_exposes_a_lying_majority():
    evidence, truth = simulated([0.9, 0.9, 0.2, 0.2, 0.2], 300, 5)
    gold = np.where(np.arange(300) < 150, truth, -1)
    assert accuracy_of(Welinder(), replace(evidence, gold=gold), truth) > 0.9
