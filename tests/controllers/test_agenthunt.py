"""AgentHunt against the ballot POMDP and a plain recursion, and in campaigns."""

from itertools import product

import numpy as np
import pytest

from benchmarks.catalogue.ways import OTHER_WAY, ballots, record, truth_of
from crowdpilot import sdk
from crowdpilot_plugins.controllers.agenthunt.model import WayModel
from tests.support import PERFECT_CROWD, evidence_of, finish, step_until

GRID = np.linspace(0, 1, 11)
ITEMS = 60


def model_of(*errors, options=2):
    shares = np.full((len(errors), 11), 1 / 11)
    return WayModel(options=options, shares=shares, errors=np.array([errors], float))


def tree_of(model, depth, votes=()):
    """`votes` are (way, label), each by a new worker."""
    rows = [(0, worker * model.ways + way, label) for worker, (way, label) in enumerate(votes)]
    posterior = model.posterior(evidence_of(rows, questions=1))
    allowed = np.ones((1, model.ways), bool)
    return model.tree(posterior, np.array([0]), depth, allowed, np.array([depth]))


def best_loss(model, depth, price):
    policy = tree_of(model, depth).solve(np.array([price]))
    return (policy.errors + price * policy.responses).min()


def joint(errors, votes, truth):
    """Summed over every combination of difficulties."""
    grids = np.array(list(product(GRID, repeat=len(errors)))).T
    right = (1 + (1 - grids) ** np.array(errors)[:, None]) / 2
    chances = [right[way] if label == truth else 1 - right[way] for way, label in votes]
    return np.prod(chances, axis=0).mean() / 2


def ask_loss(errors, votes, way, depth, price):
    total = price * sum(joint(errors, votes, truth) for truth in (0, 1))
    for label in 0, 1:
        more = [*votes, (way, label)]
        further = range(len(errors)) if depth > 1 else ()
        asking = [ask_loss(errors, more, each, depth - 1, price) for each in further]
        total += min(joint(errors, more, 0), joint(errors, more, 1), *asking)
    return total


def test_one_way_is_the_ballot_pomdp():
    policy = tree_of(model_of(1), 20).solve(np.array([0.01]))
    assert 100 * best_loss(model_of(1), 20, 0.01) == pytest.approx(18.174, abs=1e-3)
    assert 1 - policy.errors.item() == pytest.approx(0.8745, abs=1e-4)
    assert policy.responses.item() == pytest.approx(5.628, abs=1e-3)


@pytest.mark.parametrize("added", [0.5, 1, 3, 20])
def test_an_added_way_never_lowers_the_value(added):
    alone, both = best_loss(model_of(1), 8, 0.01), best_loss(model_of(1, added), 8, 0.01)
    assert both <= alone + 1e-12
    assert added > 1 or both < alone - 0.01


@pytest.mark.parametrize("votes", [[(0, 0)], [(0, 0), (0, 1)], [(1, 1), (0, 0), (1, 1)]])
def test_at_its_value_the_best_way_is_as_good_as_submitting(votes):
    errors = 0.7, 1.5
    values = tree_of(model_of(*errors), 3, votes).break_even()[:, 0]
    losses = [ask_loss(errors, votes, way, 3, values.max()) for way in (0, 1)]
    stop = min(joint(errors, votes, truth) for truth in (0, 1))
    assert min(losses) == pytest.approx(stop, abs=1e-6)
    assert np.argmin(losses) == values.argmax()


def test_a_split_vote_sends_the_item_another_way():
    first, second = tree_of(model_of(1, 1.2), 4, [(0, 0), (0, 1)]).break_even()
    assert second > first


@pytest.mark.parametrize("options", [2, 4])
def test_em_finds_the_better_way_and_the_poor_worker(options):
    rng, items = np.random.default_rng(0), 400
    errors = np.tile([0.4, 2.0], (6, 1))
    errors[0, 0] = 6
    knows = rng.random((items, 6, 2)) < (1 - rng.random((items, 1, 2))) ** errors
    truth = rng.integers(options, size=(items, 1, 1))
    labels = np.where(knows, truth, rng.integers(options, size=knows.shape))
    votes = [(item, 2 * worker + way, it) for (item, worker, way), it in np.ndenumerate(labels)]
    start = model_of(1, 1, options=options)
    skill = start.fitted(evidence_of(votes, options), start).skill(np.arange(12))
    assert skill == pytest.approx((labels == truth).mean(axis=0).ravel(), abs=0.05)


@pytest.fixture
def hunt(local):
    """The second way is worded backwards. Its crowd is good, and the first way's only guesses."""
    rng = np.random.default_rng(0)
    crowds = [
        ("answer", "w", rng.random((25, ITEMS)) < 0.5),
        ("other", "w", rng.random((25, ITEMS)) > 0.93),
    ]
    local.items([["id", "text"], *([item, "Text"] for item in range(ITEMS))])
    market = {"adapter": "replay", "responses": str(record(local.folder / "votes.csv", crowds))}
    local.write(
        market={**market, "workers": None, "reward": None},
        limits=None,
        aggregator="majority",
        policy={"name": "waves", "least_pages": 20},
        goal={"error_cost": "100.00"},
        controller={"name": "agenthunt", "ways": [{**OTHER_WAY, "means": ["no", "yes"]}]},
    )
    return local


def accuracy_of(campaign):
    answers = campaign.results().answers
    assert len(answers) == ITEMS
    return np.mean([it.answer == truth_of(int(it.item)) for it in answers])


def share_by_other_way(project, campaign, first_item=0):
    rows = [it for it in project.export(campaign).responses if int(it["item"]) >= first_item]
    return np.mean([it["question"] == "other" for it in rows])


def test_online_it_learns_which_way_works_and_reports_the_pooled_answer(hunt):
    campaign = hunt.start()
    for responses in 70, 110, 150:
        # Another workspace has only what was stored.
        other = hunt.workspace().campaign("test")
        status = step_until(other, lambda status, least=responses: status.responses >= least)
        confidence = [it.confidence for it in campaign.results().answers if it.confidence]
        assert status.expected_accuracy == pytest.approx(np.mean(confidence), abs=1e-6)
    assert finish(campaign).state == "done"
    assert accuracy_of(campaign) > 0.85
    assert share_by_other_way(hunt, campaign) > 0.55
    pairs = [(it["item"], it["worker"]) for it in hunt.export(campaign).responses]
    assert len(pairs) == len(set(pairs))
    reasons = {getattr(step, "reason", "") for it in campaign.explain("40") for step in it.steps}
    assert "another way goes first" in reasons


def test_the_mock_crowd_knows_the_truth_whichever_way_it_is_asked(local):
    way = {**OTHER_WAY, "means": ["no", "yes"]}
    campaign = local.run(
        market={**PERFECT_CROWD, "truth": "truth"}, controller={"name": "agenthunt", "ways": [way]}
    )
    said = {
        (it["question"], int(it["item"][1:]) % 2, it["label"])
        for it in local.export(campaign).responses
    }
    first, second = OTHER_WAY["options"]
    assert said == {
        ("answer", 0, "yes"),
        ("answer", 1, "no"),
        ("other", 0, second),
        ("other", 1, first),
    }


def test_offline_it_goes_by_the_given_parameters(hunt):
    campaign = hunt.run(controller={"learning": "offline", "difficulties": [0] * 10 + [1]})
    assert (share_by_other_way(hunt, campaign), accuracy_of(campaign) > 0.95) == (1, True)


def test_offline_it_trains_on_the_first_items(hunt):
    campaign = hunt.run(controller={"learning": "offline", "training_items": 25})
    rows = hunt.export(campaign).responses
    for item, way in product(range(25), ("answer", "other")):
        assert sum((it["item"], it["question"]) == (str(item), way) for it in rows) >= 3
    assert share_by_other_way(hunt, campaign, first_item=25) > 0.6


def test_a_target_and_the_cap_on_an_item_count_all_ways_together(hunt):
    rng = np.random.default_rng(1)
    record(
        hunt.folder / "votes.csv",
        [("answer", "a", ballots(rng, 9, ITEMS)), ("other", "b", ~ballots(rng, 9, ITEMS))],
    )
    campaign = hunt.run(
        goal={"error_cost": None, "accuracy": 0.8}, limits={"responses_per_item": 4}
    )
    assert "target of 80.0%" in campaign.status().reason
    assert np.bincount([int(it["item"]) for it in hunt.export(campaign).responses]).max() <= 4


def test_a_pilot_keeps_to_its_share_of_the_limit(hunt):
    tables = {"limits": {"responses": 4 * ITEMS}, "goal": None, "policy": {"least_pages": 2}}
    status = hunt.run(pilot=10, **tables).status()
    assert (status.state, status.responses // 5) == ("paused", 8)


def test_gold_stands_and_added_items_get_every_way(hunt):
    hunt.items([["id", "text"], *([item, "Text"] for item in range(20))])
    campaign = hunt.start()
    step_until(campaign, lambda status: status.responses > 10)
    campaign.set_answer("0", "no")
    campaign.add_items([{"id": "20", "text": "Text"}])
    assert finish(campaign).state == "done"
    answers = campaign.results().answers
    assert (answers[0].answer, answers[0].gold, len(campaign.explain("20"))) == ("no", True, 2)
    assert answers[20].confidence > 0.5


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"controller": {"ways": [{**OTHER_WAY, "options": ["a", "b"]}]}}, "in 'means'"),
        ({"controller": {"ways": [OTHER_WAY, OTHER_WAY]}}, "same name"),
        ({"controller": {"ways": [{**OTHER_WAY, "show": ["absent"]}]}}, "absent"),
        ({"controller": {"ways": [{**OTHER_WAY, "promt": "Is it?"}]}}, "promt"),
        ({"controller": {"depth": 30}}, "lower 'depth'"),
        ({"question": {"kind": "text", "options": None}, "aggregator": None}, "among options"),
    ],
)
def test_it_refuses_what_it_cannot_serve(hunt, changes, complaint):
    with pytest.raises(sdk.InputError, match=complaint):
        hunt.load(**changes)
