import numpy as np
import pytest
from scipy import stats

from crowdpilot_plugins.routers.iethresh import upper_bounds
from tests.routers.visiting import OPTIONS, Hall

CROWD = {"good": 0.97, "fine": 0.97, "able": 0.97, "sound": 0.97, "guesser": 0.5}


def test_the_bound_of_a_known_history():
    # The history 1, 1, 1, 0 includes the 1 and the 0 that everyone starts with.
    assert upper_bounds(np.array([2.0]), np.array([2]), 0.95) == pytest.approx(1.5456, abs=1e-4)


@pytest.mark.parametrize(("ones", "zeros"), [(0, 0), (0, 9), (40, 7)])
def test_the_bound_ends_a_student_interval(ones, zeros):
    history = [1] * (ones + 1) + [0] * (zeros + 1)
    high = stats.ttest_1samp(history, 0).confidence_interval(0.9).high
    assert upper_bounds(np.array([ones]), np.array([ones + zeros]), 0.9) == pytest.approx(high)


def test_a_guesser_is_dropped_and_a_stranger_tried_on_answered_questions(local):
    hall = Hall(local, {"name": "iethresh"}, 800, aggregator={"name": "majority"})
    hall.rounds(CROWD, 9)
    assert hall.rounds(CROWD, 2).keys() == CROWD.keys() - {"guesser"}
    answered = {item for _, item in hall.given}
    hall.work("good")
    assert len(answered.intersection(hall.work("stranger"))) == 7


def test_gold_overrules_a_majority_that_is_wrong(local):
    gold = [OPTIONS[n % 2] if n < 100 else "" for n in range(400)]
    trust = {"gold": "gold", "gold_share": 0.5}
    hall = Hall(local, {"name": "iethresh", "trial": 5}, 400, 1, {"gold": gold}, trust=trust)
    crowd = {"honest": 1, "liar": 0, "cheat": 0}
    hall.rounds(crowd, 4)
    assert hall.rounds(crowd, 1).keys() == {"honest"}


def test_the_door_opens_when_the_chosen_stay_away_and_shuts_when_they_return(local):
    hall = Hall(local, {"name": "iethresh", "patience": "20m"}, 400)
    hall.rounds(CROWD, 9)
    assert hall.work("guesser", 0.5) == []
    hall.now += 1200
    assert hall.rounds({"guesser": 0.5}, 2) == {"guesser": 20}
    assert hall.rounds(CROWD, 1).keys() == CROWD.keys() - {"guesser"}
