"""The learning policies and the drifting crowd, against hand calculations and other libraries."""

import math
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from crowdpilot import sdk
from crowdpilot_adapters.mock.drift import Drift, Mood, Walk
from crowdpilot_plugins.policies.bandit import Round
from crowdpilot_plugins.policies.celis import EpsilonGreedy, EpsilonSmart, Exp3
from crowdpilot_plugins.policies.crowdcontrol import GpUcb, Thompson
from crowdpilot_plugins.policies.trials import Arm, Trial, Weights, as_trials, noise, note_of

HOUR = 3600
A, B, C = ARMS = [Arm(name, 1.0, 10) for name in ("", "b", "c")]
OFFER = sdk.Offer(20, 10, 72 * HOUR, HOUR)
ALL = Thompson, GpUcb, EpsilonSmart, EpsilonGreedy, Exp3


def batch(arm=A, number=0, at=0, accuracy=0.9, delay=600, cents=100, filled=5, note=None):
    return sdk.Batch(
        offer=OFFER,
        note=note or note_of(arm, number, 0.5),
        opened_at=at,
        places=5,
        filled=filled,
        responses=10 * filled,
        cost_cents=cents if filled else 0,
        waited_seconds=5 * delay,
        is_over=True,
        given_up=filled < 5,
        accuracy=accuracy if filled else None,
        checked=1e9 * filled,
        chance=0.5,
    )


def turn_after(plays, arms=ARMS):
    trials = [Trial(arm, n, 0.5, batch(), score) for n, (arm, score) in enumerate(plays)]
    return Round(arms, trials, trials, 0, np.random.default_rng(0))


def outlook(history=(), markets=("",), now=0, **more):
    given = {
        "offers": {name: replace(OFFER, market=name) for name in markets},
        "lift": lambda offer: offer,
        "quote": lambda offer: offer.reward_cents,
        "read_history": lambda most: history[-most:],
        "rng": np.random.default_rng(len(history)),
    }
    return sdk.Outlook(questions=1000, in_flight=0, state=None, now=now, **given | more)


def test_a_score_is_the_slope_of_the_aim_towards_that_batch():
    def log_aim(accuracy, cents, delay):
        return math.log((2 * accuracy - 1) ** 2 / cents / math.sqrt(delay))

    kinds = np.array([[0.9, 100, 600], [0.8, 150, 300], [0.85, 60, 1500]])
    usual, step = kinds.mean(axis=0), 1e-7
    slopes = [(log_aim(*usual + step * (it - usual)) - log_aim(*usual)) / step for it in kinds]
    batches = [batch(accuracy=right, cents=cents, delay=delay) for right, cents, delay in kinds]
    scores = [it.score for it in as_trials(batches, Weights())]
    assert scores == pytest.approx([0.5 + it / 3.5 for it in slopes], abs=1e-5)


def test_an_untaken_batch_scores_nothing_unless_a_pause_cut_it_short():
    untaken = batch(filled=0)
    batches = [untaken, replace(untaken, given_up=False), batch(note="another policy's")]
    assert [it.score for it in as_trials(batches, Weights())] == [0]


def test_epsilon_smart_benches_an_arm_until_it_could_have_caught_up():
    def chances(policy, rest):
        return policy.chances(turn_after([(A, 0.0), (C, 0.75), (B, 0.45), *[(A, 0.8)] * rest]))

    smart, greedy = EpsilonSmart(epsilon=0.3, gamma=0.1), EpsilonGreedy(epsilon=0.3)
    # 0.45 + 0.1 * sqrt(rounds) reaches 0.8 in the 13th round.
    assert chances(smart, 11) == pytest.approx([0.85, 0, 0.15])
    assert chances(smart, 12) == pytest.approx([0.8, 0.1, 0.1])
    assert chances(EpsilonSmart(epsilon=0.3, gamma=1e9), 3) == pytest.approx([0.8, 0.1, 0.1])
    assert chances(greedy, 3) == pytest.approx([0.8, 0.1, 0.1])
    assert chances(greedy, 2) == pytest.approx([0.1, 0.1, 0.8])


def test_exp3_multiplies_the_played_weight_and_restarts():
    policy, plays = Exp3(gamma=0.3, restart=4), [(A, 1.0), (B, 0.5), (A, 0.5)]
    weights = np.array([math.exp(0.2) * math.exp(0.1), math.exp(0.1), 1])
    assert policy.chances(turn_after(plays)) == pytest.approx(0.7 * weights / weights.sum() + 0.1)
    assert policy.chances(turn_after([*plays, (A, 1.0)])) == pytest.approx([1 / 3] * 3)


def test_thompson_plays_one_success_against_no_evidence_two_times_in_three(monkeypatch):
    # With the variance of a coin, a batch is one toss: Beta(2, 1) against Beta(1, 1).
    monkeypatch.setattr("crowdpilot_plugins.policies.crowdcontrol.noise", lambda _: 0.25)
    turn = turn_after([(B, None), (A, 1.0)], [A, B])
    assert fmean(Thompson(boldness=1).chances(turn)[0] for _ in range(50)) == pytest.approx(
        2 / 3, abs=0.01
    )


def test_the_gaussian_process_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    arms = [Arm("", pay, size) for pay in (1, 1.5, 3) for size in (2, 5, 10)]
    plays = [(arms[at], rng.random()) for at in rng.integers(7, size=30)]
    turn, scores = turn_after(plays, arms), np.array([score for _, score in plays])
    theirs = GaussianProcessRegressor(0.15**2 * RBF(1), alpha=noise(turn.trials), optimizer=None)
    theirs.fit(np.log2([arm[1:] for arm, _ in plays]), scores - scores.mean())
    mean, deviation = theirs.predict(np.log2([arm[1:] for arm in arms]), return_std=True)
    policy = GpUcb(half_life=1e12, exploration=1)
    assert np.array(policy.posterior(turn)) == pytest.approx(
        np.array([mean + scores.mean(), deviation])
    )
    root_beta = math.sqrt(2 * math.log(9 * 31**2 * math.pi**2 / 0.6))
    assert policy.chances(turn).argmax() == (mean + root_beta * deviation).argmax()


@pytest.mark.parametrize("kind", ALL)
def test_each_policy_follows_the_better_market_when_the_two_change_places(kind):
    policy, history, played = kind(**{"restart": 50} if kind is Exp3 else {}), [], []
    for number in range(200):
        plan = policy.plan(outlook(history, ("", "b")))
        played.append(is_best := (plan.offer.market == "b") == (number >= 100))
        history.append(batch(accuracy=0.9 if is_best else 0.7, note=plan.note))
    assert fmean(played[20:100]) > (0.6 if kind is Exp3 else 0.8) < fmean(played[150:])


@pytest.mark.parametrize("kind", [Thompson, GpUcb])
def test_each_part_of_the_day_has_its_own_best_market(kind):
    policy, history, played = kind(day_parts=2), [], []
    for hour in range(120):
        plan = policy.plan(outlook(history, ("", "b"), now=hour * HOUR))
        played.append(is_best := (plan.offer.market == "b") == (hour % 24 >= 12))
        history.append(batch(at=hour * HOUR, accuracy=0.9 if is_best else 0.7, note=plan.note))
    assert fmean(played[48:]) > 0.75


def test_work_is_held_for_a_better_hour_but_not_beyond_the_wait_or_a_deadline():
    history = [batch(at=at * HOUR, accuracy=0.7 if at % 24 < 12 else 0.9) for at in range(26)]

    def is_held(wait="12h", now=26, **limits):
        policy = Thompson(day_parts=2, wait=wait)
        plan = policy.plan(outlook(history, now=now * HOUR, **limits))
        assert ("12:00 UTC" in plan.advice) == (plan.responses == 0)
        return plan.responses == 0

    assert is_held()
    assert not is_held(now=36)
    assert not is_held(wait="10h")
    # Six more batches take an hour, and three times that is left for them.
    assert is_held(deadline=39.1 * HOUR, cents_left=600)
    assert not is_held(deadline=38.9 * HOUR, cents_left=600)
    assert not is_held(deadline=1000 * HOUR)
    with pytest.raises(ValueError, match="raise 'day_parts'"):
        Thompson(day_parts=1, wait="1h")


def test_arms_are_paid_pro_rata_within_the_page_and_what_is_left():
    def offered(**given):
        policy, history = Thompson(pay=[0.5, 1, 2], page_sizes=[3, 50]), []
        for _ in range(6):
            plan = policy.plan(outlook(history, **given))
            history.append(batch(note=plan.note))
            yield plan.offer.page_size, plan.offer.reward_cents

    assert set(offered()) == {(3, 3), (3, 6), (3, 12), (10, 10), (10, 20), (10, 40)}
    assert set(offered(cents_left=9)) == {(3, 3), (3, 6)}


def test_patience_follows_the_usual_delay_and_doubles_while_no_arm_is_taken():
    def patience(untaken):
        history = [batch(), *[batch(filled=0)] * untaken]
        return Thompson().plan(outlook(history, ("", "b"))).patience_seconds

    assert [patience(it) for it in range(4)] == [2400, 2400, 4800, 9600]


def test_the_walk_is_lazy_stays_within_bounds_and_averages_the_midpoint():
    walk = Walk("seed", 0.2)
    path = np.array([walk.after(steps) for steps in range(40_000)])
    assert 0 <= path.min() < path.max() <= 1
    assert path.mean() == pytest.approx(0.5, abs=0.02)
    assert np.mean(np.diff(path) == 0) == pytest.approx(0.5, abs=0.02)


def test_the_crowd_answers_to_hour_pay_and_page():
    drift = Drift(going_rate="2.00", tiring=0.1, turnout_at_night=0.8, best_hour=6)
    mood = Mood(drift, seed=0, started_at=0)
    turnouts = [mood.turnout(hour * HOUR, cents) for hour, cents in ((6, 2), (6, 4), (18, 2))]
    assert turnouts == pytest.approx([0.5, 0.8, 0.1])
    assert mood.care(0, 2, position=2) == pytest.approx(0.95 * 0.81)
