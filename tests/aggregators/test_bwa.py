import numpy as np
import pytest

from crowdpilot_plugins.aggregators.bwa import Bwa
from crowdpilot_plugins.aggregators.majority import Majority
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of


def naive_scores(table, gold, classes, rounds):
    """The paper's updates, one class at a time, on a full table of questions by workers."""
    questions, workers = table.shape
    ticks = [table == label for label in range(classes)]
    error = np.mean([each.var(axis=1) for each in ticks]) * 4 * (1 - 1 / classes)
    columns = []
    for label, votes in enumerate(ticks):
        scores = votes.mean(axis=1)
        for _ in range(rounds):
            scores = np.where(gold < 0, scores, gold == label)
            precision = [
                (15 + questions) / (15 * error + ((votes[:, worker] - scores) ** 2).sum())
                for worker in range(workers)
            ]
            mean = (scores.sum() + 1 / classes) / (questions + 1)
            scores = (mean + votes @ precision) / (1 + sum(precision))
        columns.append(scores)
    return np.transpose(columns)


@pytest.mark.parametrize(("classes", "rounds"), [(2, 1), (4, 7)])
def test_it_matches_a_naive_loop_with_gold(classes, rounds):
    table = np.random.default_rng(0).integers(classes, size=(25, 4))
    gold = np.array([1, 0, 1] + [-1] * 22)
    votes = [(*at, label) for at, label in np.ndenumerate(table)]
    evidence = evidence_of(votes, classes, gold=gold)
    model = fitted(Bwa(iterations=rounds, tolerance=0), evidence)
    assert model.scores(evidence) == pytest.approx(naive_scores(table, gold, classes, rounds))


def test_it_beats_counting_heads_and_answers_by_the_top_score():
    evidence, truth = simulated([0.95] * 8 + [0.5] * 12, 2000, 5)
    model = fitted(Bwa(), evidence)
    assert model.infer(evidence).answers == model.scores(evidence).argmax(axis=1).tolist()
    assert accuracy_of(Bwa(), evidence, truth) > accuracy_of(Majority(), evidence, truth) + 0.05
    assert model.skill(np.arange(8)).min() > model.skill(np.arange(8, 20)).max() + 0.15


def test_confidence_is_true_where_workers_are_alike():
    evidence, truth = simulated([0.75] * 20, 6000, 3)
    aggregator = Bwa(correlation=0, doubt=0)
    confidence = fitted(aggregator, evidence).infer(evidence).confidence
    assert confidence.mean() == pytest.approx(accuracy_of(aggregator, evidence, truth), abs=0.03)
