import numpy as np
import pytest
from scipy.integrate import quad

import crowdpilot
from crowdpilot import sdk
from crowdpilot_plugins.aggregators.numbers import WeightedMean
from crowdpilot_plugins.questions.number import Number

KIND = Number(prompt="How many?", show=())


def run(votes, **more):
    return crowdpilot.aggregate(tuple(zip(*votes, strict=True)), **{"kind": "number", **more})


def answers(results):
    return np.array([it.answer for it in results.answers])


def crowd(truth, respond, votes=5):
    rng = np.random.default_rng(0)
    return [
        (item, worker, respond(value, worker, rng))
        for item, value in enumerate(truth)
        for worker in rng.permutation(12)[:votes].tolist()
    ]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *[(" 12.0 ", 12), ("-.5", -0.5), ("3,5", 3.5), ("0,125", 0.125), ("1e3", 1000)],
        *[("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234 567", 1234567), ("1,234,567", 1234567)],
        *[("-$4", -4), ("12 %", 12), ("\N{MINUS SIGN}7", -7), (1e-7, 1e-7)],
    ],
)
def test_numbers_are_read_as_people_type_them(typed, value):
    assert KIND.parse(typed, {}) == KIND.parse(value, {}) == value


@pytest.mark.parametrize("typed", ["nan", "inf", "1e400", "1e16", "", "1 2", "2²", "1_0", True])
def test_what_is_not_a_usable_number_is_refused(typed):
    with pytest.raises(sdk.InvalidResponseError):
        KIND.parse(typed, {})


def test_an_ambiguous_comma_is_refused_with_both_readings():
    with pytest.raises(sdk.InvalidResponseError, match=r"1234 or 1\.234"):
        KIND.parse("1,234", {})


@pytest.mark.parametrize(
    ("options", "reach"),
    [({}, 5), ({"minimum": 0, "maximum": 60}, 3), ({"tolerance": 1}, 1), ({"tolerance": "4%"}, 2)],
)
def test_an_answer_is_right_within_the_tolerance(options, reach):
    kind = Number(prompt="How many?", show=(), **options)
    assert kind.is_right(50 + reach, 50)
    assert not kind.is_right(50.01 + reach, 50)


def test_confidence_matches_quadrature_over_truth_and_spread():
    values, bias, noise = np.array([9.0, 12.0, 10.5]), np.array([-0.5, 1, 0]), np.array([1, 2, 0.5])
    found = run([(0, at, it) for at, it in enumerate(values)], options={"tolerance": 0.5})
    evidence, aggregator = found.findings["answer"].evidence, WeightedMean(correlation=0, doubt=0)
    planted = {"bias": bias, "noise": noise, "unit": np.array([1, 0]), "blunders": np.array([1e-9])}
    beliefs = aggregator.model(aggregator.fit(evidence, None, None) | planted).infer(evidence)

    def density(truth):
        squares = 4 + (((values - bias - truth) / noise) ** 2).sum()
        return quad(lambda precision: precision**2.5 * np.exp(-precision * squares / 2), 0, 50)[0]

    answer = beliefs.answers[0]
    assert answer == pytest.approx(np.average(values - bias, weights=noise**-2.0), abs=0.01)
    expected = quad(density, answer - 0.5, answer + 0.5)[0] / quad(density, 0, 20)[0]
    assert beliefs.confidence[0] == pytest.approx(expected, abs=1e-4)


def test_it_corrects_biases_and_typos_across_items_of_every_size():
    truth = np.geomspace(1, 1e6, 500)

    def respond(value, worker, rng):
        slip = 100 if rng.random() < 0.03 else 1
        return slip * value * rng.normal(1 + (worker % 3 - 1) * 0.15, 0.03 + 0.02 * worker)

    votes = crowd(truth, respond)
    results = run(votes, options={"correlation": 0})
    errors = np.abs(answers(results) / truth - 1)
    medians = np.median(np.array(votes)[:, 2].reshape(-1, 5), axis=1)
    assert errors.mean() < 0.7 * np.abs(medians / truth - 1).mean()
    assert results.expected_accuracy == pytest.approx(np.mean(errors <= 0.1), abs=0.08)


def test_numbers_that_are_read_off_come_back_exactly():
    truth = np.arange(200) * 1.25
    votes = crowd(truth, lambda value, _, rng: value if rng.random() < 0.9 else value * 100 + 7)
    assert np.mean(answers(run(votes)) == truth) > 0.97


def test_gold_reveals_a_bias_that_everybody_shares():
    truth = np.linspace(100, 200, 200)
    votes = crowd(truth, lambda value, _, rng: value + rng.normal(10, 5))
    found = answers(run(votes, gold={item: truth[item] for item in range(0, 200, 4)}))
    assert abs(np.mean((found - truth)[1::4])) < 2


def test_confidence_rises_as_workers_agree():
    votes = crowd(np.linspace(50, 90, 100), lambda value, _, rng: rng.normal(value, 12))
    votes += [(100 + n, 20 + at, 70 + at % 2) for n in (1, 2, 4, 8) for at in range(n)]
    assert np.all(np.diff([it.confidence for it in run(votes).answers[100:]]) > 0)


def test_the_mean_is_plain_for_numbers_and_rounded_for_ratings():
    votes = [(0, 0, 1), (0, 1, 1), (0, 2, 5), (1, 0, 2), (1, 1, 3)]
    assert answers(run(votes, method="mean")) == pytest.approx([7 / 3, 2.5])
    first, second = run(votes, method="mean", kind="rating").answers
    assert (first.answer, first.tied, second.tied) == (2, False, True)
