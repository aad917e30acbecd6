"""Small simulated crowds, and fitting a model to them."""

import numpy as np

from tests.support import evidence_of


def fitted(aggregator, evidence):
    return aggregator.model(aggregator.fit(evidence, None, np.random.default_rng(0)))


def simulated(accuracies, questions, votes, seed=0, yes_share=0.5):
    """Binary evidence from workers of these accuracies, and its truth."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(questions) < yes_share).astype(int)
    workers = rng.random((questions, len(accuracies))).argsort(axis=1)[:, :votes].ravel()
    rows = np.repeat(np.arange(questions), votes)
    is_right = rng.random(len(rows)) < np.array(accuracies)[workers]
    labels = np.where(is_right, truth[rows], 1 - truth[rows])
    return evidence_of(np.stack([rows, workers, labels], axis=1)), truth


def accuracy_of(aggregator, evidence, truth):
    return np.mean(np.array(fitted(aggregator, evidence).infer(evidence).answers) == truth)
