from dataclasses import replace

import numpy as np
import pytest

import crowdpilot
from crowdpilot_plugins.aggregators.ordinal import Ordinal, style_tables
from crowdpilot_plugins.questions.rating import Rating
from tests.aggregators.crowds import fitted
from tests.support import evidence_of


def crowd(shifts, noises, votes=5):
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=600)
    workers = rng.random((600, len(shifts))).argsort(axis=1)[:, :votes].ravel()
    rows = np.repeat(np.arange(600), votes)
    felt = rng.normal(truth[rows] + np.array(shifts)[workers], np.array(noises)[workers])
    return evidence_of(np.stack([rows, workers, felt.round().clip(0, 4)], axis=1), 5), truth


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["100", "20", "-5"], ["-5", "20", "100"]),
        (["4", "1"], list("1234")),
        (["3"], list("12345")),
    ],
)
def test_numeric_labels_make_a_scale_in_numeric_order(labels, options):
    assert Rating.options_for(labels) == {"options": options}


def test_error_is_counted_in_steps():
    assert Rating(prompt="?", show=(), options=("bad", "fair", "good")).error("good", "bad") == 2


def test_beliefs_match_enumeration_of_styles():
    rng, tables = np.random.default_rng(0), style_tables(4)
    styles, prior = rng.dirichlet(np.ones(len(tables)), 2), rng.dirichlet(np.ones(4))
    joint = sum(
        prior * styles[0, one] * tables[one, :, 1] * styles[1, other] * tables[other, :, 3]
        for one, other in np.ndindex(len(tables), len(tables))
    )
    model = Ordinal(answer="likeliest", correlation=0, doubt=0).model(
        {"styles": styles, "prior": prior}
    )
    beliefs = model.infer(evidence_of([(0, 0, 1), (0, 1, 3)], 4, questions=2))
    assert beliefs.probabilities[0] == pytest.approx(joint / joint.sum())
    assert beliefs.answers[1] is None
    assert model.confusion(0).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("answer", ["mean", "likeliest"])
def test_it_allows_for_lenient_harsh_and_careless_workers(answer):
    evidence, truth = crowd([-1, 0, 1] * 4, [0.5] * 9 + [5] * 3)
    model = fitted(Ordinal(answer=answer, correlation=0), evidence)
    beliefs, means = model.infer(evidence), evidence.labels.reshape(-1, 5).mean(axis=1)
    right = np.mean(beliefs.answers == truth)
    assert right > np.mean(means.round() == truth) + 0.1
    assert beliefs.confidence.mean() == pytest.approx(right, abs=0.1)
    assert model.skill(np.arange(12)).argmax() in (1, 4, 7)


def test_gold_reveals_a_lenient_crowd():
    evidence, truth = crowd([0.9] * 8, [0.5] * 8)
    told = replace(evidence, gold=np.where(np.arange(600) < 150, truth, -1))
    blind, taught = (fitted(Ordinal(), it).infer(evidence).answers for it in (evidence, told))
    assert np.mean(taught == truth) > np.mean(blind == truth) + 0.2


def test_it_objects_to_unordered_options():
    with pytest.raises(crowdpilot.sdk.InputError, match="rating"):
        crowdpilot.aggregate(([0], [0], ["a"]), method="ordinal", kind="choice")
