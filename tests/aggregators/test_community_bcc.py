import numpy as np
import pytest
from scipy.stats import dirichlet_multinomial

from crowdpilot_plugins.aggregators.community_bcc import Communities, CommunityBcc
from crowdpilot_plugins.aggregators.ebcc import Shortlist
from tests.aggregators.crowds import fitted
from tests.support import evidence_of

CAREFUL = np.array([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]])
BIASED = np.array([[0.9, 0.05, 0.05], [0.6, 0.35, 0.05], [0.6, 0.05, 0.35]])


def planted(questions, workers):
    """Five votes a question. The odd workers lean to the first class."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=questions)
    votes = [
        (row, worker, rng.choice(3, p=(CAREFUL, BIASED)[worker % 2][truth[row]]))
        for row in range(questions)
        for worker in rng.choice(workers, 5, replace=False)
    ]
    return votes, truth


def test_one_community_of_endless_strength_is_one_pooled_matrix():
    evidence = evidence_of(planted(300, 20)[0], 3)
    options = {"communities": 1, "strength": 1e9, "smoothing": 1e-9, "correlation": 0, "doubt": 0}
    model = fitted(CommunityBcc(**options, iterations=2000, tolerance=1e-8), evidence)
    beliefs = model.infer(evidence).probabilities
    pooled = beliefs.T @ evidence.vote_counts
    pooled /= pooled.sum(axis=1, keepdims=True)
    for worker in (0, 1, None):
        assert model.confusion(worker) == pytest.approx(pooled, abs=1e-4)
    joint = model.parameters["prior"] * np.prod(pooled ** evidence.vote_counts[:, None], axis=2)
    assert beliefs == pytest.approx(joint / joint.sum(axis=1, keepdims=True), abs=1e-3)


def test_membership_is_bayes_rule_on_dirichlet_multinomial_rows():
    votes, truth = planted(12, 6)
    shortlist = Shortlist(evidence_of(votes, 3, gold=truth))
    crowd = Communities(CommunityBcc(communities=2), shortlist, np.linspace(0.4, 0.9, 7), 3)
    counts, joint = np.zeros((6, 3, 3), int), np.ones((6, 2))
    for row, worker, label in votes:
        counts[worker, truth[row], label] += 1
    for worker, community, k in np.ndindex(6, 2, 3):
        line, lent = counts[worker, k], 15 * crowd.matrices[k, :, community]
        if line.any():
            joint[worker, community] *= dirichlet_multinomial.pmf(line, lent, line.sum())
    crowd.learn(shortlist.votes.T @ np.ones(12))
    assert crowd.membership[:6] == pytest.approx(joint / joint.sum(axis=1, keepdims=True))


def test_planted_communities_are_recovered_from_sparse_workers():
    model = fitted(CommunityBcc(communities=2), evidence_of(planted(1500, 400)[0], 3))
    assert model.parameters["matrices"] == pytest.approx(np.dstack([BIASED, CAREFUL]), abs=0.06)
    is_biased = model.parameters["membership"][:400, 0] > 0.5
    assert np.mean(is_biased == np.arange(400) % 2) > 0.9
    assert model.skill(np.arange(0, 400, 2)).mean() == pytest.approx(0.9, abs=0.04)
    assert model.confusion(9999) == pytest.approx((BIASED + CAREFUL) / 2, abs=0.06)


def test_many_classes_store_only_what_was_voted():
    evidence = evidence_of([(n // 3, n, n // 3 % 200) for n in range(1500)], classes=200)
    model = fitted(CommunityBcc(), evidence)
    assert len(model.parameters["cells"]) == 1500
    assert model.infer(evidence).answers == [row % 200 for row in range(500)]
