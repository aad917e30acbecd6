from itertools import product

import numpy as np
import pytest
from pydantic import ValidationError

import crowdpilot
from crowdpilot import sdk
from crowdpilot_plugins.aggregators.labels import LabelModel
from crowdpilot_plugins.questions.multi_label import MultiLabel

KIND = MultiLabel(prompt="Which?", show=(), options=("red", "green", "blue"))


def run(votes, **more):
    columns = tuple(zip(*votes, strict=True))
    return crowdpilot.aggregate(columns, kind="multi-label", **more)


@pytest.mark.parametrize(
    ("submitted", "response"),
    [("Blue| red|red", ["red", "blue"]), (["green"], ["green"]), ("", []), ("(none)", [])],
)
def test_ticks_are_listed_in_the_options_order(submitted, response):
    assert KIND.parse(submitted, {}) == KIND.parse(response, {}) == response


@pytest.mark.parametrize("submitted", ["red|(none)", "pink", None])
def test_contradictions_and_strange_options_are_refused(submitted):
    with pytest.raises(sdk.InvalidResponseError):
        KIND.parse(submitted, {})


@pytest.mark.parametrize("option", ["a|b", "none of these"])
def test_options_must_be_told_apart_from_the_markup(option):
    with pytest.raises(ValidationError):
        MultiLabel(prompt="Which?", show=(), options=("red", option))


def test_the_answer_and_its_chance_match_enumeration_of_all_sets():
    said = [["red"], ["red", "blue"], [], ["green", "blue"]]
    evidence = run([(0, at, it) for at, it in enumerate(said)], options={"options": KIND.options})
    evidence, rng = evidence.findings["answer"].evidence, np.random.default_rng(0)
    hits, alarms, prior = rng.uniform(0.5, 0.9, (4, 3)), rng.uniform(0, 0.3, (4, 3)), rng.random(3)
    ticks, joint = np.array([[it in each for it in KIND.options] for each in said]), {}
    for truth in product([False, True], repeat=3):
        rates = np.where(truth, hits, alarms)
        joint[truth] = (
            np.where(truth, prior, 1 - prior).prod() * np.where(ticks, rates, 1 - rates).prod()
        )
    best, aggregator = max(joint, key=joint.get), LabelModel(correlation=0, doubt=0)
    planted = {"hits": hits, "alarms": alarms, "prior": prior}
    beliefs = aggregator.model(aggregator.fit(evidence, None, rng) | planted).infer(evidence)
    assert beliefs.answers[0] == [it for it, has in zip(KIND.options, best, strict=True) if has]
    assert beliefs.confidence[0] == pytest.approx(joint[best] / sum(joint.values()))


@pytest.mark.parametrize(("method", "slack"), [("label-model", 0.06), ("label-auto", 0.1)])
def test_it_finds_the_options_that_hasty_workers_miss(method, slack):
    rng, options = np.random.default_rng(0), np.array(list("abcde"))
    truth, hits = rng.random((500, 5)) < 0.3, np.linspace(0.25, 0.9, 12)
    votes = [
        (item, worker, "|".join(options[rng.random(5) < np.where(has, hits[worker], 0.03)]))
        for item, has in enumerate(truth)
        for worker in rng.permutation(12)[:6].tolist()
    ]
    ours = run(votes, method=method, options={"correlation": 0})
    plain = run(votes, method="label-majority")
    right, plain_right = (
        np.mean([it.answer == list(options[truth[it.item]]) for it in each.answers])
        for each in (ours, plain)
    )
    assert right > plain_right + 0.2
    assert ours.expected_accuracy == pytest.approx(right, abs=slack)


def test_gold_shows_who_ticks_rightly():
    votes = [(item, who, "ab"[(item + (who > 0)) % 2]) for item in range(40) for who in range(3)]
    results = run(votes, gold={item: "ab"[item % 2] for item in range(38)})
    assert [it.answer for it in results.answers[38:]] == [["a"], ["b"]]
