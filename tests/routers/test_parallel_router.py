from itertools import product
from math import log, prod

import numpy as np
import pytest
from scipy.stats import spearmanr

from crowdpilot import InputError
from crowdpilot_plugins.routers.parallel import after_turns
from crowdpilot_plugins.routers.skill_and_difficulty import (
    DIFFICULTIES,
    Prospects,
    difficulty_prior,
    fit_skills,
)
from tests.routers.visiting import Hall
from tests.support import evidence_of


def chance_right(difficulty, skill):
    return (1 + (1 - difficulty) ** (1 / skill)) / 2


def information(belief, difficulties, skills):
    """Between the truth and all the votes, by listing every way that they can fall."""
    nats = 0.0
    for votes in product([True, False], repeat=len(skills)):
        likelihoods = [
            np.mean(
                [
                    prod(
                        chance_right(d, skill) if vote == truth else 1 - chance_right(d, skill)
                        for vote, skill in zip(votes, skills, strict=True)
                    )
                    for d in difficulties
                ]
            )
            for truth in (True, False)
        ]
        overall = belief * likelihoods[0] + (1 - belief) * likelihoods[1]
        for prior, each in zip([belief, 1 - belief], likelihoods, strict=True):
            nats += prior * each * log(each / overall)
    return nats


def prospects_of(beliefs, known, pending, skill=1.0):
    truths = np.column_stack([beliefs, 1 - np.array(beliefs)])
    joint = truths[:, :, None] * difficulty_prior(np.array(known))[:, None]
    return Prospects.of(joint, np.array(pending), skill)


@pytest.mark.parametrize("pending", [0, 1, 3])
def test_a_gain_is_what_a_vote_adds_to_the_pending_ones(pending):
    gains = prospects_of([0.3, 0.8, 0.5], [0.25, np.nan, 0.65], [pending, pending, 0], 0.7).gains(2)
    others = [0.7] * pending
    cases = (0.3, [0.25], others), (0.8, DIFFICULTIES, others), (0.5, [0.65], [])
    assert gains == pytest.approx(
        [information(b, d, [*rest, 2]) - information(b, d, rest) for b, d, rest in cases]
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_a_greedy_round_gains_at_least_half_of_the_best(direction):
    rng = np.random.default_rng(0)
    for _ in range(8):
        beliefs, known = rng.uniform(0.1, 0.9, 3), rng.choice(DIFFICULTIES, 3)
        skills = np.sort(rng.uniform(0.2, 3, 4))[::direction]

        def gain(choices, beliefs=beliefs, known=known, skills=skills):
            return sum(
                information(beliefs[n], [known[n]], skills[np.equal(choices, n)]) for n in range(3)
            )

        start = prospects_of(beliefs, known, [0] * 3)
        gains = [after_turns(start, skills[:n], 1).gains(skills[n]) for n in range(4)]
        greedy = gain(np.argmax(gains, axis=1))
        assert greedy == pytest.approx(np.max(gains, axis=1).sum())
        assert greedy >= max(map(gain, product(range(3), repeat=4))) / 2


def test_planted_skills_are_recovered_with_difficulty_unknown():
    rng, skills = np.random.default_rng(0), np.geomspace(0.25, 4, 8)
    is_right = rng.random((600, 8)) < chance_right(rng.random((600, 1)), skills)
    votes = [(row, worker, (row + it) % 2) for (row, worker), it in np.ndenumerate(is_right)]
    fitted = fit_skills([(evidence_of(votes), difficulty_prior(np.full(600, np.nan)))], 8)[:-1]
    assert spearmanr(fitted, skills).statistic > 0.95
    assert np.abs(np.log(fitted / skills)).mean() < 0.3


def test_everyone_gets_work_and_the_skilled_get_the_harder(local):
    difficulty = np.linspace(0.9, 0, 600)
    router = {"name": "parallel", "difficulty": "hardness"}
    hall = Hall(local, router, 600, columns={"hardness": difficulty})
    skills = {"low": 0.2, "poor": 0.2, "high": 8, "top": 8}
    crowd = {name: chance_right(difficulty, skill) for name, skill in skills.items()}
    assert hall.rounds(crowd, 14) == dict.fromkeys(crowd, 140)
    late = hall.given[-200:]
    weak, strong = (
        np.mean([difficulty[item] for who, item in late if skills[who] == each])
        for each in (0.2, 8)
    )
    assert strong > weak + 0.15


def test_a_question_in_someones_hands_yields_to_a_fresh_one(local):
    hall = Hall(local, {"name": "parallel", "trial": 0}, 40)
    hall.rounds({"a": 1, "b": 1}, 1)
    assert set(hall.look("a")).isdisjoint(hall.look("b"))


def test_a_difficulty_that_is_no_number_pauses_before_any_work(local):
    router = {"name": "parallel", "difficulty": "hardness"}
    status = Hall(local, router, 3, columns={"hardness": [0.5, "", "tough"]}).campaign.status()
    assert status.state == "paused"
    assert "'tough'; make it a number from 0 to 1" in status.reason


def test_it_refuses_questions_with_no_options(local):
    with pytest.raises(InputError, match="a choice among options"):
        local.load(question={"kind": "number", "options": None}, router={"name": "parallel"})
