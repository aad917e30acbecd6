"""The ranking methods against oracles, with no campaign."""

import math
from collections import Counter
from itertools import combinations, permutations, product
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from crowdpilot_plugins.workflows.ranking import pairings, scores, strengths, windows
from crowdpilot_plugins.workflows.ranking.base import places_by
from crowdpilot_plugins.workflows.ranking.pools import Elimination, Generations
from crowdpilot_plugins.workflows.ranking.purse import Purse
from crowdpilot_plugins.workflows.ranking.schedule import Planner, cost_of, plurality


def inversions(order):
    return sum(one > other for one, other in combinations(order, 2))


@given(st.permutations(range(17)), st.integers(2, 6), st.integers(0, 9))
def test_noiseless_windows_never_add_inversions(order, size, seed):
    rng = np.random.default_rng(seed)
    for chosen in (
        windows.sliding(17, size, seed),
        windows.at_random(17, size, rng),
        windows.by_overlap(np.sort(rng.random(17)), rng.random(17), size, lambda _: False),
    ):
        assert set(Counter(at for window in chosen for at in window).values()) == {1}
        after = windows.reorder(order, [sorted(order[at] for at in it) for it in chosen])
        assert inversions(after) <= inversions(order)


@pytest.mark.parametrize("size", [2, 4, 5])
def test_sliding_windows_sort_completely(size):
    order = list(range(20))[::-1]
    for number in range(20):
        chosen = windows.sliding(20, size, number * (size // 2))
        order = windows.reorder(order, [sorted(order[at] for at in it) for it in chosen])
    assert order == list(range(20))


def test_overlap_takes_the_most_doubtful_window_that_is_new():
    mean, spread = np.array([9, 5.2, 5.1, 5, 1]), np.full(5, 0.5)
    assert windows.by_overlap(mean, spread, 3, lambda _: False) == [[1, 2, 3]]
    assert windows.by_overlap(mean, spread, 3, lambda it: it == [1, 2, 3]) != [[1, 2, 3]]


def test_orders_overturn_ratings_and_a_contrary_worker_is_outweighed():
    prior = strengths.from_ratings(np.repeat(range(5), 2), np.tile([3.0, 5.0], 5), 5)
    right = list(combinations([3, 1, 4, 0, 2], 2))
    said = [(*it, worker) for worker in (0, 1) for it in right] + [(*it[::-1], 2) for it in right]
    columns = np.array(said).T
    fit = strengths.with_orders(prior, columns[:2], columns[2])
    assert np.argsort(-fit.mean).tolist() == [3, 1, 4, 0, 2]
    assert (fit.variance < prior.variance).all()


@pytest.mark.parametrize(("size", "votes"), [(2, 1), (2, 4), (3, 5), (4, 6), (5, 3)])
def test_the_chance_of_a_plurality_matches_enumeration(size, votes):
    weights = np.array([0.7, *[0.3] * (size - 1)])
    expected = 0.0
    for cast in product(range(size), repeat=votes):
        counts = np.bincount(cast, minlength=size)
        tied = counts == counts.max()
        expected += (weights / weights.sum())[list(cast)].prod() * tied[0] / tied.sum()
    assert plurality(0.7, size, votes) == pytest.approx(expected)


def test_pairs_succeed_as_often_as_a_majority_does_at_every_step():
    planner = Planner(0.7, range(2, 3), range(5, 6), Purse(responses=1000))
    steps = planner.tournament(16, math.inf)
    assert [it.heats for it in steps] == [8, 4, 2, 1]
    assert math.exp(planner.log_success(steps)) == pytest.approx(binom.sf(2, 5, 0.7) ** 4)


@pytest.mark.parametrize(
    "purse", [Purse(responses=200), Purse(pages=25, page_size=10)], ids=["cap", "budget"]
)
def test_the_climb_fits_the_purse_and_beats_every_constant_plan(purse):
    planner = Planner(0.8, range(2, 6), range(1, 26), purse)
    climbed = planner.tournament(64, math.inf)
    assert purse.share(*cost_of(climbed, purse)) <= 1
    for size, votes in product(range(2, 6), range(1, 10)):
        fixed = Planner(0.8, range(size, size + 1), range(votes, votes + 1), purse)
        if purse.share(*cost_of(steps := fixed.tournament(64, math.inf), purse)) <= 1:
            assert planner.log_success(climbed) >= planner.log_success(steps)
    assert len(planner.tournament(64, 3)) == 3
    bubble = planner.bubble(64, 64, math.inf)
    assert sum(it.size - 1 for it in bubble) == 63
    assert planner.log_success(bubble) < planner.log_success(climbed)


@pytest.mark.parametrize("count", [2, 3, 5, 7])
def test_the_exact_score_matches_all_orderings(count):
    rng = np.random.default_rng(count)
    votes = np.array([rng.choice(count, 2, replace=False) for _ in range(12)]).T
    weight = np.zeros(count)
    for order in permutations(range(count)):
        place = np.argsort(order)
        agreeing = (place[votes[0]] < place[votes[1]]).sum()
        weight[order[0]] += 0.75**agreeing * 0.25 ** (12 - agreeing)
    assert scores.exact(votes, count, 0.75) == pytest.approx(weight / weight.sum())


def test_beating_a_strong_item_counts_for_more_than_beating_many_weak_ones():
    votes = np.array([(0, 1), *((1, weak) for weak in range(2, 20))]).T
    assert scores.net_wins(votes, 20).argmax() == 1
    for found in scores.pagerank(votes, 20), scores.halving(votes, 20):
        assert found.argmax() == 0
    assert scores.exact(votes, 20, 0.99).argmax() == 0
    assert scores.pagerank(votes, 20).sum() == pytest.approx(1)


def test_every_score_leaves_a_draw_as_a_tie():
    votes = np.array([(0, 1), (1, 0), (0, 2), (1, 2)]).T
    for found in scores.pagerank(votes, 3), scores.halving(votes, 3), scores.exact(votes, 3, 0.8):
        assert found[0] == pytest.approx(found[1])
        assert found[1] > found[2]


def test_the_rules_for_the_next_votes():
    worth = [10, 4, 3, 2.6, 1]
    taken = {name: list(rule(worth))[:4] for name, rule in pairings.RULES.items()}
    assert taken == {
        "paired": [(0, 1), (2, 3)],
        "max": [(0, 1), (0, 2), (0, 3), (0, 4)],
        "greedy": [(0, 1), (0, 2), (0, 3), (1, 2)],
        "round-robin": [(0, 1), (0, 2), (1, 2), (0, 3)],
    }
    for count in 2, 5, 6:
        assert sorted(map(sorted, pairings.in_rings(count))) == list(
            map(list, combinations(range(count), 2))
        )


def test_a_rounds_expected_share_is_suns():
    contest, rng, share, accuracy = Generations(20_000, 1, 1), Random(0), 0.3, 0.8
    drawn = contest.draw([3, 7], 0, rng)
    picks = {(0, 1): [int(rng.random() > accuracy) for _ in range(drawn[0, 1])]}
    expected = share**2 + 2 * share * (1 - share) * accuracy
    assert contest.after([3, 7], drawn, picks)[0] / 20_000 == pytest.approx(expected, abs=0.01)


def test_elimination_ends_with_the_commonest_if_nobody_votes():
    contest, rng = Elimination(2), Random(0)
    lives = contest.opening([3, 2, 1, 1, 1])
    while drawn := contest.draw(lives, 0, rng):
        lives = contest.after(lives, drawn, {})
    assert lives == [2, 0, 0, 0, 0]


def test_ties_share_a_place():
    assert places_by({7: 1, 8: 5, 9: 3, 10: 3}) == {8: 1, 9: 2, 10: 2, 7: 4}
