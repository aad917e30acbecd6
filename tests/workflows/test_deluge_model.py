"""Deluge's model against enumeration, and on votes from a known crowd."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy

from crowdpilot_plugins.workflows.taxonomy import model as module
from crowdpilot_plugins.workflows.taxonomy.learning import Fit
from crowdpilot_plugins.workflows.taxonomy.model import DIFFICULTIES, Model, Votes, believe

RATES = np.array([[0.1, 0.8], [0.3, 0.95]])
EASY = np.array([1, 1e-300, 1e-300])
#: Label, worker, and whether they said yes.
CAST = [(0, 0, True), (1, 1, True), (1, 0, False), (0, 1, True)]


def votes_of(rows, items):
    rows, labels, workers, said = np.array(rows, np.int64).reshape(-1, 4).T
    return Votes(rows, labels, workers, said == 1, items)


def enumerated(prior, difficulties):
    """The posterior of each set of labels."""
    joint = {}
    for labels, chance in prior.items():
        yes = [
            (1 - DIFFICULTIES) * RATES[who, labels[at]] + DIFFICULTIES / 2 for at, who, _ in CAST
        ]
        each = [it if said else 1 - it for it, (_, _, said) in zip(yes, CAST, strict=True)]
        joint[labels] = chance * np.prod(each, axis=0) @ difficulties
    return {labels: it / sum(joint.values()) for labels, it in joint.items()}


def assert_equals_enumeration(model, prior):
    beliefs = believe(model, votes_of([(0, *it) for it in CAST], 1))
    exact = enumerated(prior, model.difficulties)
    chances = np.array(list(exact.values())) @ np.array(list(exact))
    assert beliefs.chances[0] == pytest.approx(chances)
    assert beliefs.confidence[0] == pytest.approx(exact[tuple(chances > 0.5)])


def test_two_labels_from_one_joint_table_equal_enumeration():
    joint = {(0, 0): 0.5, (0, 1): 0.05, (1, 0): 0.15, (1, 1): 0.3}
    never, always = 1e-12, 1 - 1e-12
    table = np.array([[never, never], [always, 0.3 / 0.45], [never, always]])
    model = Model(np.array([0.5, 0.45, 0.05]), table, RATES, RATES[0], EASY)
    assert_equals_enumeration(model, joint)


@pytest.mark.parametrize("leads", [1, 5])
def test_any_table_with_hard_items_and_unasked_labels_equals_enumeration(leads):
    rng = np.random.default_rng(leads)
    table, shares = rng.random((leads, 4)), rng.dirichlet(np.ones(leads))
    prior = {
        it: shares @ np.where(it, table, 1 - table).prod(1) for it in product((0, 1), repeat=4)
    }
    assert_equals_enumeration(
        Model(shares, table, RATES, RATES[0], np.array([0.5, 0.3, 0.2])), prior
    )


def test_the_gain_is_what_a_vote_tells_of_its_label():
    model = Model(np.ones(1), np.array([[0.2, 0.5]]), RATES, RATES[0], EASY)
    for share, gain in zip(model.table[0], believe(model, votes_of([], 1)).gains[0], strict=True):
        joint = np.array([1 - share, share]) * np.array([1 - RATES[0], RATES[0]])
        told = entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint.ravel())
        assert gain == pytest.approx(told / np.log(2))


@pytest.fixture(scope="module")
def nested():
    """Label 1 implies label 0, which excludes label 2. Worker 3 always says yes."""
    rng = np.random.default_rng(0)
    truth = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]])[rng.integers(3, size=400)]
    rates = np.array([[0.05, 0.8]] * 3 + [[1, 1]])
    rows = [
        (item, label, worker, rng.random() < rates[worker, truth[item, label]])
        for item, label, worker in product(range(400), range(3), range(4))
    ]
    return votes_of(rows, 400)


def learned(votes, has_leads):
    fit = Fit()
    for _ in range(3):
        fit = fit.refitted(votes, "abc", "wxyz", has_leads=has_leads)
    return fit


@pytest.mark.parametrize("has_leads", [True, False])
def test_em_learns_the_workers_and_what_goes_together(nested, has_leads):
    fit = learned(nested, has_leads)
    assert fit.rates["w"] == pytest.approx([0.05, 0.8], abs=0.06)
    assert min(fit.rates["z"]) > 0.95
    one_label = votes_of([(0, 1, worker, True) for worker in range(3)], 1)
    (chances,) = believe(fit.model("abc", "wxyz", has_leads=has_leads), one_label).chances
    assert chances == pytest.approx([1, 1, 0] if has_leads else [2 / 3, 1, 1 / 3], abs=0.1)


def test_a_new_label_leaves_what_was_learned_of_the_others(nested):
    fit = learned(nested, True)
    grown = fit.model("cnab", "w", has_leads=True)
    assert grown.table[np.ix_([0, 3, 4, 1], [2, 3, 0])] == pytest.approx(np.array(fit.table))


def test_working_in_blocks_changes_nothing(nested, monkeypatch):
    votes = replace(nested, items=403)
    whole = Fit().refitted(votes, "abc", "wxyz", has_leads=True)
    model = whole.model("abc", "wxyz", has_leads=True)
    chances = believe(model, votes).chances
    monkeypatch.setattr(module, "_BLOCK", 5000)
    assert believe(model, votes).chances == pytest.approx(chances)
    assert Fit().refitted(votes, "abc", "wxyz", has_leads=True).leads == pytest.approx(whole.leads)
