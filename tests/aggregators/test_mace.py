import numpy as np
import pytest
from scipy.special import digamma

from crowdpilot_plugins.aggregators.mace import Mace
from tests.aggregators.crowds import fitted
from tests.support import evidence_of

KNOWING = np.array([0.9, 0.7, 0.6, 0.4, 0.0])
HABITS = np.array([[1, 1, 1], [1, 1, 4], [4, 1, 1], [1, 1, 1], [1, 8, 1]])
HABITS = HABITS / HABITS.sum(axis=1, keepdims=True)


def planted(questions):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=questions)
    return [
        (q, w, truth[q] if rng.random() < KNOWING[w] else rng.choice(3, p=HABITS[w]))
        for q, w in np.ndindex(questions, 5)
    ]


def naive_beliefs(votes, gold, rounds):
    """Variational Bayes as the paper gives it, one response and truth at a time."""
    knew, guesses = np.zeros(5), np.zeros((5, 3))
    for _, worker, label in votes:
        knew[worker] += 0.5
        guesses[worker, label] += 0.5
    for _ in range(rounds + 1):
        guessed = guesses.sum(axis=1)
        total = digamma(knew + guessed + 1)
        knows = np.exp(digamma(knew + 0.5) - total)
        habit = np.exp(digamma(guesses + 10) - digamma(guessed + 30)[:, None])
        guess = np.exp(digamma(guessed + 0.5) - total)[:, None] * habit
        beliefs = np.array([np.ones(3) if it < 0 else np.eye(3)[it] for it in gold])
        for row, worker, label in votes:
            for truth in range(3):
                beliefs[row, truth] *= knows[worker] * (label == truth) + guess[worker, label]
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        knew, guesses = np.zeros(5), np.zeros((5, 3))
        for row, worker, label in votes:
            known = beliefs[row, label] * knows[worker] / (knows[worker] + guess[worker, label])
            knew[worker] += known
            guesses[worker, label] += 1 - known
    return beliefs


@pytest.mark.parametrize("rounds", [1, 6])
def test_it_matches_a_naive_loop_with_gold(rounds):
    votes, gold = planted(30), [2, 0, 1] + [-1] * 27
    evidence = evidence_of(votes, 3, gold=gold)
    model = fitted(Mace(iterations=rounds, tolerance=0, correlation=0, doubt=0), evidence)
    assert model.infer(evidence).probabilities == pytest.approx(naive_beliefs(votes, gold, rounds))


def test_planted_knowledge_and_habits_are_recovered():
    model = fitted(Mace(), evidence_of(planted(2000), 3))
    assert model.skill(np.arange(5)) == pytest.approx(KNOWING + (1 - KNOWING) / 3, abs=0.04)
    for worker, knowing in enumerate(KNOWING):
        expected = knowing * np.eye(3) + (1 - knowing) * HABITS[worker]
        assert model.confusion(worker) == pytest.approx(expected, abs=0.06)
    assert model.confusion(999) == pytest.approx(model.confusion())
