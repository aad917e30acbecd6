from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from crowdpilot import sdk
from crowdpilot_plugins.aggregators.dawid_skene import DawidSkene
from crowdpilot_plugins.aggregators.features.base import Lesson
from crowdpilot_plugins.aggregators.features.dekel_shamir import DekelShamir
from crowdpilot_plugins.aggregators.features.design import Items
from crowdpilot_plugins.aggregators.features.kajino import Kajino
from crowdpilot_plugins.aggregators.features.raykar import Raykar
from tests.aggregators.crowds import accuracy_of, fitted, simulated
from tests.support import evidence_of

pytestmark = pytest.mark.filterwarnings("error")

CROWD = [0.9, 0.8, 0.7, 0.6, 0.5] * 2
each_method = pytest.mark.parametrize("method", [Raykar, Kajino, DekelShamir])


def described(evidence, truth, signal):
    """With a number `x` that is `signal` deviations to its class's side, and random words."""
    rng = np.random.default_rng(1)
    cells = [
        {"x": str(x), "noise": " ".join(map(str, rng.integers(500, size=8)))}
        for x in rng.normal(signal * (2 * truth - 1))
    ]
    return replace(evidence, read_cells=lambda: cells)


def lesson_of(accuracies, questions):
    evidence, truth = simulated(accuracies, questions, 1)
    numbers = np.random.default_rng(1).normal(2 * truth[:, None] - 1, 1, (questions, 2))
    return Lesson(
        design=csr_array(np.column_stack([np.ones(questions), numbers])),
        beliefs=np.eye(2)[evidence.labels],
        rows=evidence.rows,
        workers=evidence.workers,
        labels=evidence.labels,
    )


def design_of(values):
    items = Items([{"x": it} for it in values], ["x"], [])
    return items.design(items.encoding()).toarray()[:, 1]


def test_numbers_are_standardised_and_an_empty_cell_is_the_mean():
    assert design_of(["1,5", " ", "2.5"]) == pytest.approx([-1, 0, 1])
    assert design_of(["1,000.5", "1000,5", "1,000,000"]) == pytest.approx(design_of("001"))
    assert not design_of(["0.1"] * 7).any()
    assert not design_of(["", ""]).any()


@pytest.mark.parametrize("cell", ["tall", "nan", "inf", "1,2,3"])
def test_a_cell_that_is_no_number_is_named(cell):
    evidence = replace(evidence_of([(0, 0, 0)]), read_cells=lambda: [{"height": cell}])
    with pytest.raises(sdk.InputError, match=f"'height'.*'{cell}'"):
        fitted(Raykar(features=["height"]), evidence)


def test_some_column_is_required():
    assert Raykar(features=["a"], text=["b", "a"]).columns == ["a", "b"]
    with pytest.raises(ValidationError, match="'features' or 'text'"):
        Raykar()


@each_method
@pytest.mark.parametrize("columns", [{"features": ["x"]}, {"features": ["?"]}, {"text": ["noise"]}])
def test_useless_or_constant_features_reproduce_dawid_skene(method, columns):
    evidence, truth = simulated(CROWD, 300, 3, yes_share=0.7)
    evidence = described(evidence, truth, 0)
    beliefs = fitted(method(**columns), evidence).infer(evidence)
    alone = fitted(DawidSkene(), evidence).infer(evidence)
    assert beliefs.probabilities == pytest.approx(alone.probabilities)
    assert beliefs.informed is None


@each_method
@pytest.mark.parametrize("votes", [1, 3])
def test_a_good_feature_improves_on_the_votes(method, votes):
    evidence, truth = simulated(CROWD, 800, votes)
    accuracy = accuracy_of(method(features=["x"]), described(evidence, truth, 1.5), truth)
    assert accuracy > accuracy_of(DawidSkene(), evidence, truth) + 0.08


@each_method
def test_a_few_cross_checks_keep_a_weak_feature_from_overruling_good_workers(method):
    evidence, truth = simulated([0.98] * 10, 800, 2)
    votes = np.stack([evidence.rows, evidence.workers, evidence.labels], axis=1)
    evidence = evidence_of(np.concatenate([votes[:100], votes[100::2]]))
    assert accuracy_of(method(features=["x"]), described(evidence, truth, 0.4), truth) > 0.96


@each_method
def test_words_and_gold_alone_answer_unasked_items_among_three_classes(method):
    words = ("Barks", "purrs", "鳴く")
    cells = [{"text": f"It {words[row % 3]}, {row}"} for row in range(90)] + [{"text": "zebra"}]
    gold = [row % 3 for row in range(60)] + [-1] * 31
    evidence = replace(evidence_of([], 3, 91, gold), read_cells=lambda: cells)
    beliefs = fitted(method(text=["text"]), evidence).infer(evidence)
    assert beliefs.answers[60:90] == [0, 1, 2] * 10
    assert beliefs.informed[60:].tolist() == [True] * 30 + [False]


@each_method
def test_confidence_in_new_items_is_honest_and_the_same_in_any_company(method):
    evidence, truth = simulated(CROWD, 800, 3)
    evidence = described(evidence, truth, 0.8)
    model, later = fitted(method(features=["x"]), evidence), np.arange(1000) % 2
    unasked = replace(evidence_of([], questions=1000), questions=np.arange(800, 1800))
    beliefs = model.infer(described(unasked, later, 0.8))
    assert beliefs.confidence.mean() == pytest.approx(np.mean(beliefs.answers == later), abs=0.05)
    own = evidence.rows == 7
    alone = evidence_of(np.stack([[0] * 3, evidence.workers[own], evidence.labels[own]], axis=1))
    alone = replace(alone, questions=np.array([7]), read_cells=lambda: evidence.cells[7:8])
    assert model.infer(alone).confidence[0] == pytest.approx(model.infer(evidence).confidence[7])


def test_raykars_classifier_is_logistic_regression():
    lesson = lesson_of([0.9], 200)
    weights = Raykar(features=["x"]).train(lesson)
    # Two columns of weights halve the penalty on their difference.
    oracle = LogisticRegression(C=2, fit_intercept=False).fit(lesson.design, lesson.labels)
    assert weights[:, 1] - weights[:, 0] == pytest.approx(oracle.coef_[0], abs=0.01)


def test_kajino_reaches_the_optimum_that_a_generic_solver_finds_from_any_start():
    lesson, method = lesson_of([0.9, 0.8, 0.5], 90), Kajino(features=["x"])
    design = lesson.design.toarray()

    def loss(point):
        shared, own = np.split(point.reshape(4, 3, 2), [1])
        chances = log_softmax(np.einsum("rd,rdk->rk", design, own[lesson.workers]), axis=1)
        pull = method.personal_penalty * ((own - shared) ** 2).sum()
        pull += method.penalty * (shared**2).sum()
        return pull / 2 - chances[lesson.rows, lesson.labels].sum()

    for start in np.random.default_rng(0).normal(size=(2, 24)):
        assert method.train(lesson).ravel() == pytest.approx(minimize(loss, start).x[:6], abs=0.01)


def test_with_endless_slack_dekel_shamir_is_an_svm():
    lesson = lesson_of([0.95, 0.9, 0.3], 400)
    weights = DekelShamir(features=["x"], slack=1e6, prune_above=1, penalty=5).train(lesson)
    oracle = LinearSVC(C=0.2, loss="hinge", fit_intercept=False, max_iter=10**5, random_state=0)
    assert weights[:, 1] == pytest.approx(
        oracle.fit(lesson.design.toarray(), lesson.labels).coef_[0], abs=0.03
    )


def test_planted_flippers_are_capped_and_pruned():
    lesson, method = lesson_of([0.95] * 7 + [0.05] * 3, 1000), DekelShamir(features=["x"])
    capped = method.capped_svm(lesson)
    assert set(lesson.workers[method.pruned(lesson, capped)]) == {7, 8, 9}
    plain = DekelShamir(features=["x"], slack=1e6).capped_svm(lesson)
    assert capped[1:, 1].sum() > plain[1:, 1].sum()


def test_it_runs_a_campaign(project):
    rows = [[f"i{n}", f"Text {n}", ("yes", "no")[n % 2], n % 2 + n / 100] for n in range(60)]
    project.items([["id", "text", "truth", "x"], *rows])
    campaign = project.run(
        aggregator={"name": "raykar", "features": ["x"]}, market={"truth": "truth"}
    )
    answers = project.export(campaign).answers
    assert sum(it["answer"] == ("yes", "no")[int(it["item"][1:]) % 2] for it in answers) >= 56
