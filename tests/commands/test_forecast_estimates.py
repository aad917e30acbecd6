"""What a forecast reads from a pilot, against crowds whose traits are known."""

import numpy as np
import pytest

from crowdpilot.forecasting import choices, pace
from crowdpilot.forecasting.pilot import Pilot, TimedPage, Vote
from crowdpilot.forecasting.result import Interval


def votes_of(rng, questions, options, skill, first_share=None):
    """Three votes each, from 40 workers who are all as skilled."""
    truths = rng.integers(options, size=questions)
    if first_share:
        truths = (rng.random(questions) > first_share).astype(int)
    rows = np.repeat(np.arange(questions), 3)
    workers = np.concatenate([rng.choice(40, 3, replace=False) for _ in range(questions)])
    slips = (rng.random(len(rows)) > skill) * rng.integers(1, options, len(rows))
    return rows, workers, (truths[rows] + slips) % options


def vote_accuracy(votes, options, rng):
    return Interval.of(choices.estimate(*votes, options, False, rng).vote_accuracy())


@pytest.mark.parametrize(("options", "skill"), [(2, 0.75), (2, 0.93), (6, 0.6)])
def test_accuracy_is_found_without_the_truth(options, skill):
    rng = np.random.default_rng(0)
    found = vote_accuracy(votes_of(rng, 300, options, skill), options, rng)
    assert found.low - 0.02 < skill < found.high + 0.02
    assert found.high - found.low < 0.15


def test_a_smaller_pilot_leaves_more_doubt():
    rng = np.random.default_rng(1)
    small, large = (vote_accuracy(votes_of(rng, size, 2, 0.8), 2, rng) for size in (20, 400))
    assert small.high - small.low > 1.5 * (large.high - large.low)


def test_buying_votes_only_where_workers_disagree_does_not_make_them_look_worse():
    rng = np.random.default_rng(2)
    rows, workers, labels = votes_of(rng, 500, 2, 0.85)
    by_question = labels.reshape(-1, 3)
    bought = np.ones(by_question.shape, bool)
    bought[:, 2] = by_question[:, 0] != by_question[:, 1]
    kept = [each[bought.ravel()] for each in (rows, workers, labels)]
    assert vote_accuracy(kept, 2, rng).middle == pytest.approx(0.85, abs=0.03)


def test_a_lopsided_truth_is_seen():
    rng = np.random.default_rng(3)
    traits = choices.estimate(*votes_of(rng, 300, 2, 0.85, first_share=0.85), 2, False, rng)
    assert traits.shares[0] == pytest.approx(0.85, abs=0.07)


def test_arrivals_are_counted_only_while_work_was_on_offer():
    rng = np.random.default_rng(4)
    pages = [
        TimedPage(f"w{rng.integers(30)}", 50, wave * 9000 + start + 50, wave * 9000, 10)
        for wave in range(1, 13)
        for start in rng.exponential(60, 5).cumsum()
    ]
    rate = Interval.of(pace.visits_per_hour(pages, rng))
    assert rate.low < 60 < rate.high
    assert Interval.of(pace.seconds_per_question(pages, rng)).middle == pytest.approx(5, rel=0.05)
    assert pace.visits_per_hour(pages[:3], rng) is None


def test_workers_who_keep_coming_back_mean_a_small_crowd():
    rng = np.random.default_rng(5)

    def size(workers):
        votes = [Vote(str(n), "answer", str(n % workers), "yes") for n in range(600)]
        return np.median(pace.workers(Pilot(votes), 10, 200, rng))

    assert 6 <= size(6) < 30 < 200 < size(60)
