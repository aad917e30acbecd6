import numpy as np
import pytest

from crowdpilot_plugins.aggregators.glad import EASES, IMAGINED_QUESTIONS, Glad, Posterior
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of

ABILITY = np.array([1.5, 0.3, -0.6, 0.9, 1.0])
SHARES = np.arange(1, 8) / 28
POINT = np.append(ABILITY, np.log(SHARES))
# Gold that was voted for, gold that was not, a repeated vote, and a question with no votes.
VOTES = [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 2, 1), (1, 3, 0), (2, 1, 0), (3, 2, 0), (3, 2, 0)]
GOLD = [1, -1, 1, -1, -1]


def enumerated(question, truth, classes):
    total = 0
    for ease, chance in zip(EASES, SHARES, strict=True):
        for row, worker, label in VOTES:
            if row == question:
                odds = np.exp(ABILITY[worker] * ease)
                chance *= (odds if label == truth else 1) / (odds + classes - 1)
        total += chance
    return total


@pytest.mark.parametrize("classes", [2, 5])
def test_the_posterior_sums_over_every_truth_and_ease(classes):
    marginals = [
        sum(enumerated(row, truth, classes) for truth in range(classes) if gold in (-1, truth))
        for row, gold in enumerate(GOLD)
    ]
    value, _ = Posterior(evidence_of(VOTES, classes, 5, GOLD)).at(POINT)
    prior = IMAGINED_QUESTIONS @ np.log(SHARES) - ((ABILITY - 1) ** 2).sum() / 2
    assert value == pytest.approx(np.log(marginals).sum() + prior)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_gradient_matches_finite_differences(classes):
    at = Posterior(evidence_of(VOTES, classes, 5, GOLD)).at
    slopes = [(at(POINT + step)[0] - at(POINT - step)[0]) / 2e-6 for step in np.eye(12) * 1e-6]
    assert at(POINT)[1] == pytest.approx(slopes, abs=1e-6)


def test_beliefs_are_bayes_rule():
    parameters = {"ability": ABILITY, "log_shares": np.log(SHARES), "accuracy": np.zeros(5)}
    model = Glad(correlation=0, doubt=0).model(parameters)
    joint = np.array([[enumerated(row, truth, 4) for truth in range(4)] for row in range(5)])
    beliefs = model.infer(evidence_of(VOTES, 4, 5))
    assert beliefs.probabilities == pytest.approx(joint / joint.sum(axis=1, keepdims=True))


def test_planted_abilities_are_recovered_with_an_adversary_among_them():
    rng, ability = np.random.default_rng(0), np.array([-0.5, 0, 0.3, 0.6, 1, 1.5])
    truth, ease = rng.integers(2, size=3000), np.exp(rng.normal(1, 1, 3000))
    is_right = rng.random((3000, 6)) < 1 / (1 + np.exp(-np.outer(ease, ability)))
    votes = [(q, w, truth[q] ^ (not is_right[q, w])) for q, w in np.ndindex(3000, 6)]
    model = fitted(Glad(), evidence_of(votes))
    # Only the product with ease shows, so abilities are known up to a factor.
    found = model.parameters["ability"][:6]
    assert found / found.std() == pytest.approx(ability / ability.std(), rel=0.15, abs=0.05)
    assert model.skill(np.arange(6)) == pytest.approx(is_right.mean(axis=0), abs=0.03)


def test_gold_exposes_a_lying_majority():
    evidence, truth = simulated([0.15] * 3 + [0.85] * 2, 300, 5)
    votes = np.stack([evidence.rows, evidence.workers, evidence.labels], axis=1)
    taught = evidence_of(votes, gold=np.where(np.arange(300) < 150, truth, -1))
    assert accuracy_of(Glad(), evidence, truth) < 0.2
    assert accuracy_of(Glad(), taught, truth) > 0.95
