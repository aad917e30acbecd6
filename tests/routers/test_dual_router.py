import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from crowdpilot import InputError
from crowdpilot_plugins.routers.dual import solve_prices
from tests.routers.visiting import Hall


def offline_optimum(skill, tasks):
    table = np.repeat(skill, tasks, axis=1)
    return table[linear_sum_assignment(table, maximize=True)].sum()


def test_the_prices_close_the_gap_to_the_best_assignment():
    rng = np.random.default_rng(0)
    for _ in range(25):
        skill, arrivals, tasks = rng.random((7, 3)), rng.integers(1, 4, 7), rng.integers(1, 8, 3)
        prices = solve_prices(skill, arrivals.astype(float), tasks.astype(float))
        dual = tasks @ prices + arrivals @ (skill - prices).max(axis=1).clip(min=0)
        assert prices.min() >= -1e-9
        assert dual == pytest.approx(offline_optimum(np.repeat(skill, arrivals, axis=0), tasks))


def share_of_optimum(arrivals, seed):
    skill = np.random.default_rng(seed).random((arrivals, 3)) * [1, 0.8, 0.6]
    tasks, sample = np.full(3, arrivals // 5), skill[: arrivals // 10]
    prices, left, gained = solve_prices(sample, np.ones(len(sample)), tasks / 10), tasks.copy(), 0
    for row in skill:
        margins = np.where(left > 0, row - prices, -1)
        if margins.max() >= 0:
            left[margins.argmax()] -= 1
            gained += row[margins.argmax()]
    return gained / offline_optimum(skill, tasks)


def test_prices_from_the_first_tenth_near_the_offline_optimum_as_arrivals_grow():
    few, many = (np.mean([share_of_optimum(n, seed) for seed in range(5)]) for n in (50, 1000))
    assert few < many <= 1


def test_experts_take_the_type_that_only_they_can_do_though_the_file_is_sorted(local):
    is_hard = np.arange(800) >= 400
    columns = {"kind": np.where(is_hard, "hard", "easy")}
    hall = Hall(local, {"name": "dual", "column": "kind"}, 800, columns=columns)
    # Left to choose, the experts too would take the easy type.
    crowd = {f"expert {n}": np.where(is_hard, 0.97, 1) for n in range(3)}
    crowd |= {f"novice {n}": np.where(is_hard, 0.5, 1) for n in range(3)}
    hall.rounds(crowd, 6)
    hall.given.clear()
    hall.rounds(crowd, 4)
    assert np.mean([is_hard[item] == ("expert" in who) for who, item in hall.given]) > 0.75


def test_with_workers_to_spare_the_least_suited_are_turned_away(local):
    router = {"name": "dual", "supply": 2, "epsilon": 0.2}
    hall = Hall(local, router, 300, columns={"type": ["a", "b"] * 150})
    crowd = {"a": 1, "b": 1, "c": 1, "d": 1, "guesser": 0.5}
    hall.rounds(crowd, 5)
    loads = hall.rounds(crowd, 2)
    assert loads["guesser"] == 0 < loads.total()


def test_a_type_for_every_item_is_survived(local):
    hall = Hall(local, {"name": "dual", "trial": 0}, 40, columns={"type": range(40)})
    assert hall.rounds(dict.fromkeys("abc", 1), 4).total() == 120


def test_a_missing_column_is_named(local):
    with pytest.raises(InputError, match="'topic'"):
        Hall(local, {"name": "dual", "column": "topic"}, 5)
