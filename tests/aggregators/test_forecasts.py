from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from crowdpilot import sdk
from crowdpilot_plugins.aggregators.forecasts import (
    Poll,
    SurprisinglyPopular,
    TruthSerum,
    serum_scores,
)
from crowdpilot_plugins.questions.forecast import Forecast
from tests.aggregators.crowds import fitted
from tests.support import evidence_of

pytestmark = pytest.mark.filterwarnings("error")

KIND = Forecast(prompt="?", show=[], options=["yes", "no"])
both = pytest.mark.parametrize("method", [SurprisinglyPopular, TruthSerum])


def polled(questions):
    """Each question is a list of what its workers submitted."""
    given = [(row, *each) for row, texts in enumerate(questions) for each in enumerate(texts)]
    evidence = evidence_of([(row, worker, at) for at, (row, worker, _) in enumerate(given)])
    return replace(evidence, kind=KIND, classes=[KIND.parse(text, {}) for *_, text in given])


def bayesian_crowd(questions, votes):
    """Each worker picks by a private signal, and forecasts others' signals by Bayes' rule."""
    rng, texts, truths = np.random.default_rng(0), [], []
    for _ in range(questions):
        signals = rng.dirichlet([1.5, 1.5]) * np.exp(np.eye(2) * rng.uniform(0.5, 2.5))
        signals /= signals.sum(axis=1, keepdims=True)
        prior = rng.dirichlet([4, 4])
        truth = rng.choice(2, p=prior)
        forecasts = (prior * signals.T) @ signals / (prior @ signals)[:, None]
        said = [f"{it}|{a}|{b}" for it, (a, b) in zip(KIND.options, forecasts, strict=True)]
        texts.append([said[it] for it in rng.choice(2, votes, p=signals[truth])])
        truths.append(KIND.options[truth])
    return texts, np.array(truths)


def inferred(aggregator, evidence):
    return fitted(aggregator, evidence).infer(evidence)


@pytest.mark.parametrize(
    "text", ["yes|60|40", "YES| 60% |40 %", "yes|0.6|0.4", "yes|0,6|0,4", "yes|57|38"]
)
def test_a_forecast_is_read_however_it_is_written(text):
    assert KIND.parse(text, {}) == {"answer": "yes", "forecast": [60, 40]}
    assert KIND.describe(KIND.parse(text, {}), {}) == "yes|60|40"


@pytest.mark.parametrize(
    "given",
    [
        *("yes", "yes|60", "yes||", "maybe|60|40", "yes|60|30|10", "yes|20|20", "yes|0|0"),
        *("yes|-5|105", "yes|nan|50", "yes|0.5%|0.5%", {"answer": "yes", "forecast": 3}, None),
    ],
)
def test_a_broken_forecast_is_refused(given):
    with pytest.raises(sdk.InvalidResponseError):
        KIND.parse(given, {})


def test_parsing_a_response_again_changes_nothing():
    kind, rng = Forecast(prompt="?", show=[], options=list("abcdefg")), np.random.default_rng(0)
    for shares in rng.dirichlet(np.ones(7), 100):
        response = kind.parse("|".join(["a", *map(str, shares)]), {})
        assert kind.parse(response, {}) == response


def test_options_from_cells_are_forecast_only_where_offered():
    kind = Forecast(prompt="?", show=list("abc"), options=["${a}", "${b}", "${c}"])
    cells = {"a": "this", "b": "", "c": "that|one"}
    response = kind.parse("that|one|30|70", cells)
    assert response == {"answer": "${c}", "forecast": [30, 0, 70]} == kind.parse(response, cells)
    assert kind.describe(response, cells) == "that|one|30|70"
    assert kind.parse_answer("that|one", cells) == "${c}"


def test_an_answer_needs_no_forecast():
    assert KIND.parse_answer("No", {}) == KIND.parse_answer("no|1|99", {}) == "no"


def test_options_come_from_a_table_and_may_not_hold_the_separator():
    with pytest.raises(ValidationError, match="reword"):
        Forecast(prompt="?", show=[], options=["a|b", "c"])


@both
def test_a_minority_wins_when_it_is_larger_than_forecast(method):
    evidence = polled([["yes|90|10"] * 6 + ["no|70|30"] * 4])
    assert inferred(method(), evidence).answers == ["no"]


@both
def test_one_eccentric_forecast_does_not_overturn_the_rest(method):
    evidence = polled([["yes|60|40"] * 4 + ["no|100|0"], ["yes|100|0"], ["yes|100|0"] * 3])
    beliefs = inferred(method(), evidence)
    assert beliefs.answers == ["yes"] * 3
    assert beliefs.confidence.max() < 0.9


def test_a_questions_scores_sum_to_zero_and_pick_the_unsmoothed_answer():
    evidence = polled(bayesian_crowd(40, 9)[0])
    poll = Poll.of(evidence)
    scores = sum(serum_scores(poll)).reshape(40, 9)
    assert scores.sum(axis=1) == pytest.approx(0, abs=1e-9)
    picks, answers = poll.picks.labels.reshape(40, 9), inferred(TruthSerum(smoothing=0), evidence)
    for own, picked, answer in zip(scores, picks, answers.answers, strict=True):
        assert answer == KIND.options[max(set(picked), key=lambda it: own[picked == it].mean())]


def test_the_exported_scores_favour_the_candid():
    texts, _ = bayesian_crowd(100, 12)
    evidence = polled([[*each, "yes|50|50"] for each in texts])
    rows = fitted(TruthSerum(), evidence).tables(evidence)["truth_serum"]
    assert min(rows, key=lambda it: it["score"])["worker"] == 12


@pytest.mark.parametrize("votes", [3, 15])
def test_on_a_bayesian_crowd_they_beat_the_majority_and_know_how_often(votes):
    texts, truth = bayesian_crowd(600, votes)
    evidence = polled(texts)
    majority = np.array(KIND.options)[Poll.of(evidence).picks.vote_counts.argmax(axis=1)]
    for method in (SurprisinglyPopular, TruthSerum):
        beliefs = inferred(method(), evidence)
        accuracy = np.mean(beliefs.answers == truth)
        assert accuracy >= np.mean(majority == truth) + (0.05 if votes > 3 else 0)
        assert beliefs.confidence.mean() == pytest.approx(accuracy, abs=0.08)


@both
def test_gold_shows_when_forecasts_mislead(method):
    evidence = polled([["yes|95|5"] * 7 + ["no|95|5"] * 3] * 21)
    assert inferred(method(), evidence).answers[20] == "no"
    gold = np.array([len(evidence.classes)] * 20 + [-1])
    evidence = replace(evidence, classes=[*evidence.classes, "yes"], gold=gold)
    assert inferred(method(), evidence).answers[20] == "yes"


def test_it_runs_a_campaign(project):
    campaign = project.run(
        question={"kind": "forecast"},
        aggregator={"name": "truth-serum"},
        controller={"name": "fixed"},
        market={"truth": "truth"},
    )
    exported = project.export(campaign)
    right = [it["answer"] == ("yes", "no")[int(it["item"][1:]) % 2] for it in exported.answers]
    assert sum(right) >= 15
    assert exported.truth_serum
