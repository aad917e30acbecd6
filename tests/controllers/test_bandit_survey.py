"""The bandit survey against an exact recursion, and in campaigns."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest

from benchmarks.catalogue.ways import record, truth_of
from crowdpilot import sdk
from crowdpilot_plugins.controllers.survey.segments import NONE, Survey
from tests.support import PERFECT_CROWD

HALVES = [{"name": "low", "workers": "w00[0-4]"}, {"name": "high", "workers": ["w00?"], "cost": 4}]
HOSTED = {"mode": "hosted", "workers": 12}


def survey_of(*costs, **options):
    segments = [{"name": str(at), "workers": "*", "cost": it} for at, it in enumerate(costs)]
    return Survey(segments=segments, **options)


def tally_of(*segments):
    return np.array([[*segments, np.sum(segments, axis=0)]])


def test_one_segment_stops_as_an_exact_recursion_does():
    accuracy, threshold, most = 0.7, 1.5, 12

    @cache
    def error_and_votes(right, wrong):
        votes = right + wrong
        if (right - wrong) ** 2 > threshold**2 * votes or votes == most:
            return np.array([wrong > right, votes], float)
        ahead = error_and_votes(right + 1, wrong), error_and_votes(right, wrong + 1)
        return accuracy * ahead[0] + (1 - accuracy) * ahead[1]

    paths = np.array(list(product((1, 0), repeat=most)))
    chances = np.where(paths, accuracy, 1 - accuracy).prod(axis=1)
    counts = np.stack([paths.cumsum(axis=1), (1 - paths).cumsum(axis=1)], axis=-1)
    tally = np.repeat(counts.reshape(-1, 1, 2), 2, axis=1)
    stops = survey_of(1, threshold=threshold).settled_by(tally).reshape(-1, most) != NONE
    stops[:, -1] = True
    ends = counts[np.arange(len(paths)), stops.argmax(axis=1)]
    found = chances @ (ends[:, 1] > ends[:, 0]), chances @ ends.sum(axis=1)
    assert found == pytest.approx(error_and_votes(0, 0))


@pytest.mark.parametrize(
    ("counts", "settler"),
    [([(3, 0), (1, 4)], 0), ([(2, 0), (2, 0)], 2), ([(2, 0), (0, 2)], NONE)],
)
def test_one_segment_or_all_together_settle_a_question(counts, settler):
    assert survey_of(1, 1).settled_by(tally_of(*counts)).item() == settler


@pytest.mark.parametrize(
    ("costs", "counts", "wanted"),
    [
        ((4, 1), [(0, 0), (0, 0)], 1),
        ((4, 1), [(0, 0), (2, 0)], 0),
        # Hopes of 1/2 + 1/2 against 0 + 1/2, over the root of the cost.
        ((3.9, 1), [(3, 1), (2, 2)], 0),
        ((4.1, 1), [(3, 1), (2, 2)], 1),
    ],
)
def test_it_asks_the_segment_with_the_best_hope_for_its_cost(costs, counts, wanted):
    assert survey_of(*costs).next_segment(tally_of(*counts)).item() == wanted


def test_it_finds_the_segment_that_knows(local):
    rng, accuracies = np.random.default_rng(0), {"fans": 0.95, "rest": 0.5, "strangers": 0}
    crowds = [("answer", name, rng.random((15, 30)) < it) for name, it in accuracies.items()]
    recording = record(local.folder / "votes.csv", crowds)
    local.items([["id", "text"], *([item, "Text"] for item in range(30))])
    segments = [{"name": name, "workers": f"{name}-*"} for name in ("rest", "fans")]
    campaign = local.run(
        controller={"name": "bandit-survey", "segments": segments, "threshold": 2},
        market={"adapter": "replay", "responses": str(recording), "mode": "hosted"}
        | {"workers": None, "reward": None, "page_size": 10},
        limits={"budget": None, "responses": 1000},
        aggregator="majority",
    )
    bought = Counter(it["worker"].split("-")[0] for it in local.export(campaign).responses)
    assert bought["fans"] > 1.3 * bought["rest"] > bought["strangers"] == 0
    assert np.mean([it.answer == truth_of(int(it.item)) for it in campaign.results().answers]) > 0.9


@pytest.mark.parametrize("goal", [None, {"accuracy": 0.9}, {"error_cost": "0.50"}])
def test_it_ends_under_any_goal_and_says_why(local, goal):
    campaign = local.run(
        controller={"name": "bandit-survey", "segments": HALVES},
        market=HOSTED | PERFECT_CROWD,
        goal=goal,
    )
    summary = campaign.summary()
    assert (summary.status.state, summary.true_accuracy) == ("done", 1)
    assert summary.status.responses < 60 if goal else summary.status.responses == 60
    assert campaign.explain("i0")[0].steps[0].reason == "the segment 'low' is the one to hear next"


def test_a_segment_that_never_comes_does_not_hold_up_the_rest(local):
    segments = [{"name": "absent", "workers": "nobody"}, {"name": "all", "workers": "*"}]
    campaign = local.run(
        controller={"name": "bandit-survey", "segments": segments}, market=HOSTED | PERFECT_CROWD
    )
    assert {it.responses for it in campaign.results().answers} == {3}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"market": {"mode": "posted"}}, "hosted market"),
        ({"router": "most-valuable"}, "chooses the workers itself"),
        ({"controller": {"segments": HALVES[:1] * 2}}, "same name"),
        ({"question": {"kind": "number", "options": None}}, "among options"),
    ],
)
def test_it_refuses_what_it_cannot_serve(local, changes, complaint):
    local.write(controller={"name": "bandit-survey", "segments": HALVES}, market=HOSTED)
    with pytest.raises(sdk.InputError, match=complaint):
        local.load(**changes)
