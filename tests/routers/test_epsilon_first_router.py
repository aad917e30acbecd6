import numpy as np
import pytest

from crowdpilot import InputError
from crowdpilot_plugins.routers.epsilon_first import hire
from tests.routers.visiting import Hall

CROWD = {"a": 1, "b": 1, "c": 1, "d": 1, "poor": 0.5, "worse": 0.4}


def best_knapsack(values, costs, caps, budget):
    best = [0.0] * (budget + 1)
    for value, cost, cap in zip(values, costs, caps, strict=True):
        for _ in range(cap):
            for spent in range(budget, cost - 1, -1):
                best[spent] = max(best[spent], best[spent - cost] + value)
    return best[budget]


def test_hiring_is_within_one_task_of_the_best_knapsack():
    rng = np.random.default_rng(0)
    for _ in range(100):
        quality, costs, caps = rng.random(6), rng.integers(1, 9, 6), rng.integers(0, 7, 6)
        budget = int(rng.integers(1, 80))
        tasks = hire(quality, costs.astype(float), caps, budget)
        assert tasks @ costs <= budget
        assert (tasks <= caps).all()
        assert tasks @ quality >= best_knapsack(quality, costs, caps, budget) - quality.max()


def hall_of(local, **options):
    router = {"name": "epsilon-first", "epsilon": 0.3, "cap": 200, **options}
    return Hall(local, router, 200, limits={"responses": 600})


def test_everyone_is_tried_evenly_and_then_only_the_good_are_hired(local):
    hall = hall_of(local, cap=140)
    assert hall.rounds(CROWD, 3) == dict.fromkeys(CROWD, 30)
    assert hall.rounds(CROWD, 3).keys() == set("abcd")


def test_an_eager_worker_cannot_use_up_the_exploring(local):
    hall = hall_of(local)
    hall.rounds(CROWD, 1)
    assert hall.rounds({"a": 1}, 4) == {"a": 20}


def test_a_dear_worker_is_passed_over_and_a_cap_is_kept(local):
    hall = hall_of(local, costs={"a": 5}, caps={"b": 45})
    hall.rounds(CROWD, 3)
    loads = hall.rounds(CROWD, 3)
    assert (loads["a"], loads["b"], loads["c"]) == (0, 15, 30)


def test_the_next_best_are_let_in_before_the_worst(local):
    hall = hall_of(local, costs={"d": 1.1, "worse": 10})
    hall.rounds(CROWD, 3)
    assert hall.work("d") == hall.work("worse") == []
    hall.now += 1500
    assert (len(hall.work("d")), len(hall.work("worse"))) == (10, 0)


def test_it_needs_a_limit(local):
    with pytest.raises(InputError, match="divides up a budget"):
        Hall(local, {"name": "epsilon-first"}, 5)
