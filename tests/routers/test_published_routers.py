"""What must hold for every router from the literature."""

from collections import Counter

import pytest

from crowdpilot import InputError
from tests.routers.visiting import Hall
from tests.support import item_rows

NAMES = ["regular", "iethresh", "dual", "epsilon-first", "parallel"]
each_router = pytest.mark.parametrize("name", NAMES)


def typed_items(count):
    return [[*row, str(n % 3) if n else "type"] for n, row in enumerate(item_rows(count))]


def hall_of(local, name, items, **tables):
    tables.setdefault("limits", {"responses": 3 * items})
    columns = {"type": [n % 3 for n in range(items)]}
    return Hall(local, {"name": name}, items, columns=columns, **tables)


@each_router
@pytest.mark.parametrize("controller", [{"name": "fixed", "votes": 3}, {"name": "threshold"}])
def test_it_runs_a_paid_campaign_to_the_end(local, name, controller):
    local.items(typed_items(40))
    market = {"mode": "hosted", "truth": "truth", "workers": 12, "activity": 0.8, "page_size": 10}
    campaign = local.run(
        market=market,
        controller=controller,
        aggregator={"name": "weighted-vote"},
        router={"name": name},
        limits={"responses_per_item": 5},
    )
    summary = campaign.summary()
    assert (summary.status.state, summary.answered) == ("done", 40)
    assert "no more workers" not in summary.status.reason
    assert summary.true_accuracy >= 0.75


@each_router
def test_it_refuses_a_posted_market(local, name):
    local.items(typed_items(5))
    with pytest.raises(InputError, match="needs a hosted market"):
        local.load(controller={"name": "fixed"}, router={"name": name})


@each_router
def test_the_worst_workers_can_finish_alone(local, name):
    hall = hall_of(local, name, 60)
    poor = dict.fromkeys("xyz", 0.5)
    hall.rounds(dict.fromkeys("abcd", 1) | poor, 1)
    for _ in range(9):
        hall.rounds(poor, 1)
        hall.now += 1800
    assert hall.campaign.status().responses == 180


@each_router
def test_pages_stay_full_when_an_edit_closes_the_started_questions(local, name):
    hall = hall_of(local, name, 400)
    hall.rounds(dict.fromkeys("ab", 1), 1)
    local.load(controller={"name": "fixed", "votes": 1})
    assert hall.rounds({"c": 1}, 2).total() == 20


@each_router
def test_with_one_vote_each_to_spend_no_question_is_left_without(local, name):
    hall = hall_of(local, name, 60, limits={"responses": 60}, controller={"votes": 2})
    hall.rounds({"a": 1}, 7)
    assert Counter(item for _, item in hall.given) == dict.fromkeys(range(60), 1)


@pytest.mark.parametrize("name", ["regular", "iethresh", "dual", "epsilon-first"])
def test_it_serves_questions_whose_answers_are_numbers(local, name):
    local.items(typed_items(20))
    campaign = local.run(
        question={"kind": "number", "options": None},
        market={"mode": "hosted", "workers": 8, "activity": 0.8, "page_size": 10},
        controller={"name": "fixed", "votes": 3},
        router={"name": name},
    )
    assert campaign.status().responses == 60


def test_each_takes_over_from_the_notes_of_another(local):
    hall = hall_of(local, NAMES[-1], 100, limits={"responses": 3000})
    for name in NAMES:
        local.load(router={"name": name})
        assert hall.rounds({f"new to {name}": 1}, 2).total() == 20
        assert hall.campaign.status().state == "running"


def test_items_are_read_during_a_visit_on_each_database(project):
    assert hall_of(project, "dual", 20).rounds(dict.fromkeys("abc", 1), 2).total() == 60
