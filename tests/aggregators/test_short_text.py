from dataclasses import replace

import numpy as np
import pytest

import crowdpilot
from crowdpilot import sdk
from crowdpilot_plugins.aggregators.short_text import ChineseRestaurant, Tables
from crowdpilot_plugins.questions.text import Text
from tests.aggregators.crowds import fitted

KIND = Text(prompt="What?", show=(), max_length=20)


def run(votes, **more):
    return crowdpilot.aggregate(tuple(zip(*votes, strict=True)), kind="text", **more)


def evidence_for(said):
    return run([(0, at, it) for at, it in enumerate(said)]).findings["answer"].evidence


def test_only_case_spacing_and_end_punctuation_are_ignored():
    assert KIND.is_right("Ice cream!", "icecream")
    assert not any(KIND.is_right(*it) for it in [("C#", "C"), ("1 1/2", "11/2"), ("?", "!")])


@pytest.mark.parametrize("submitted", [" \n", "x" * 21, ["a"], None])
def test_what_is_not_a_short_text_is_refused(submitted):
    with pytest.raises(sdk.InvalidResponseError):
        KIND.parse(submitted, {})


@pytest.mark.parametrize("method", ["chinese-restaurant", "commonest"])
def test_spellings_vote_together_and_the_commonest_is_exported(method):
    said = ["Oslo.", "Oslo.", "oslo", "Bergen", "Bergen"]
    (answer,) = run([(0, at, it) for at, it in enumerate(said)], method=method).answers
    assert (answer.answer, answer.tied) == ("Oslo.", False)


def test_likelihoods_match_the_worked_example():
    parameters = {"difficulties": np.array([0.25]), "exponents": np.ones(1), "theta": np.array(1)}
    seen, unseen = Tables(evidence_for("AAB")).log_likelihood(parameters)
    assert np.exp([*seen[:, 0], unseen[0, 0]]) == pytest.approx([0.140625, 0.0234375, 1 / 384])


def test_it_recovers_a_planted_crowd_and_is_calibrated():
    rng, exponents, votes = np.random.default_rng(0), np.geomspace(0.3, 4, 12), []
    for item in range(800):
        difficulty, wrong = rng.beta(1, 2), []
        for worker in rng.permutation(12)[:4].tolist():
            label = "truth"
            if rng.random() > (1 - difficulty) ** exponents[worker]:
                at = rng.integers(len(wrong) + 2)
                wrong.append(label := wrong[at] if at < len(wrong) else f"slip {worker}")
            votes.append((item, worker, label))
    ours, plain = run(votes), run(votes, method="commonest")
    right, plain_right = (
        np.mean([a.answer == "truth" for a in it.answers]) for it in (ours, plain)
    )
    assert right > plain_right + 0.02
    assert ours.expected_accuracy == pytest.approx(right, abs=0.05)
    assert np.corrcoef([it.skill for it in sorted(ours.workers)], np.log(exponents))[0, 1] < -0.95


def test_confidence_rises_with_agreement_and_allows_for_an_unseen_truth():
    model = fitted(ChineseRestaurant(), evidence_for("A"))
    rising = [model.infer(evidence_for("A" * n)).confidence[0] for n in range(1, 7)]
    assert np.all(np.diff(rising) > 0)
    assert model.infer(evidence_for("ABCD")).confidence[0] < 0.2


def test_gold_that_nobody_gave_counts_against_everybody():
    votes = [(item, worker, "same") for item in range(30) for worker in range(3)]
    assert run(votes, gold=dict.fromkeys(range(30), "other")).workers[0].skill < 0.3


def test_inference_reads_only_the_values_that_it_meets():
    evidence = evidence_for("AAB")
    sparse = replace(evidence, classes=range(10**12), labels=evidence.labels + 10**11)
    assert fitted(ChineseRestaurant(), evidence).infer(sparse).answers == [str(10**11)]
