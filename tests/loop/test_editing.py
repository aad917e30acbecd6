"""Pilots, edited files and imported responses."""

from collections import Counter

import pytest

from crowdpilot import InputError
from tests.support import PERFECT_CROWD, finish, item_rows, write_csv

TWO_VOTES = {"name": "fixed", "votes": 2}
ASKED = {"show": ["text"], "options": ["yes", "no"]}


def test_a_pilot_stops_after_its_items_and_the_rest_records_the_new_wording(project):
    pilot = project.run(pilot=5, controller=TWO_VOTES)
    assert (pilot.status().state, pilot.summary().succeeded) == ("paused", True)
    assert Counter(row["item"] for row in project.export(pilot).responses) == {
        f"i{n}": 2 for n in range(5)
    }

    campaign = project.run(question={"prompt": "Is it really so?"})
    assert campaign.changes == [
        'question.prompt: "Is it so?" -> "Is it really so?"',
        "New responses will be recorded under wording 2.",
    ]
    wordings = {(row["item"], row["wording"]) for row in project.export(campaign).responses}
    assert wordings == {(f"i{n}", "1" if n < 5 else "2") for n in range(20)}


def test_a_page_keeps_the_wording_it_was_posted_with(project):
    project.start(controller=TWO_VOTES, market={"seconds_per_question": 100}).step()
    campaign = project.run(instructions="Take care.")
    assert {row["wording"] for row in project.export(campaign).responses} == {"1", "2"}


def test_a_pilot_leaves_the_budget_for_the_rest(project):
    project.items(400)
    pilot = project.run(pilot=40, limits={"budget": "48.00"}, market={"skill": 0.7})
    assert 2 * 40 <= pilot.status().responses <= 3 * 40 + 25


def test_running_a_finished_campaign_again_spends_nothing(project):
    before = project.run().status()
    again = project.run()
    assert (again.changes, again.status()) == ([], before)


def test_items_options_and_questions_can_be_added_and_unseen_items_changed(project):
    project.run(pilot=5, controller=TWO_VOTES)
    header, *rows = item_rows(22)
    rows[10][1] = "Corrected"
    project.items([header, rows[21], *rows[:19], rows[20]])
    questions = [
        {**ASKED, "name": "answer", "prompt": "Is it so?", "options": ["unsure", "yes", "no"]},
        {**ASKED, "name": "extra", "prompt": "And this?"},
    ]
    campaign = project.run(question=None, questions=questions)
    assert {"items added: 2", "items edited: 1", "items removed: 1"} < set(campaign.changes)
    expected = [(f"i{n}", name, "2") for n in (21, *range(19), 20) for name in ("answer", "extra")]
    assert [
        (r["item"], r["question"], r["responses"]) for r in project.export(campaign).answers
    ] == expected
    assert campaign.status().items == 21

    project.items([header, *rows])
    assert project.run().status().responses == 22 * 2 * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question": {"options": ["yes", "never"]}}, '"no" has been given as an answer'),
        ({"question": {"name": "renamed"}}, 'must keep name = "answer"'),
        ({"market": {"mode": "hosted"}}, "mode cannot change"),
        (
            {"market": {"adapter": "replay", "responses": "old.csv", "workers": None}},
            "'adapter' cannot change",
        ),
        ({"limits": {"budget": "0.01"}}, "cannot go below"),
    ],
)
def test_an_unsafe_edit_is_refused_and_changes_nothing(project, changes, message):
    write_csv(project.folder / "old.csv", [["item", "worker", "label"], ["i0", "a", "yes"]])
    before, document = project.run(pilot=10).status(), project.document
    with pytest.raises(InputError, match=message):
        project.load(**changes)
    project.document = document
    unchanged = project.load()
    assert (unchanged.changes, unchanged.status()) == ([], before)


def test_an_item_that_workers_saw_must_stay_as_it_was(project):
    project.run(pilot=5)
    header, first, *rest = item_rows(20)
    project.items([header, ["i0", "Another text", "yes"], *rest])
    with pytest.raises(InputError, match="column 'text' of item 'i0' has changed"):
        project.load()
    project.items([header, *rest])
    with pytest.raises(InputError, match="item 'i0' is gone"):
        project.load()
    project.items([header, [*first[:2], "a column that nobody sees"], *rest])
    assert project.load().changes == ["items edited: 1"]


def test_unnamed_questions_cannot_swap_their_responses(project):
    questions = [{**ASKED, "prompt": "First?"}, {**ASKED, "prompt": "Second?"}]
    project.run(pilot=3, question=None, questions=questions)
    with pytest.raises(InputError, match="would move to another prompt"):
        project.load(questions=questions[::-1])


def test_check_shows_the_changes_and_stores_none(project):
    project.run(pilot=5)
    workspace = project.workspace()
    assert workspace.check(project.write(limits={"budget": "9.00"})).changes == [
        'limits.budget: "20.00" -> "9.00"'
    ]
    assert workspace.campaign("test").status().budget_cents == 2000


def test_imported_responses_leave_only_the_doubtful_items_to_pay_for(project):
    project.items(60)
    earlier = [["item", "worker", "label"]]
    for n, (item, _, truth) in enumerate(item_rows(60)[1:]):
        votes = ["yes", "no"] if n < 10 else [truth.upper()] * 5
        earlier += [[item, f"old{(n // 2 + k) % 9}", vote] for k, vote in enumerate(votes)]
    write_csv(project.folder / "earlier.csv", earlier)
    campaign = project.run(
        earlier_responses="earlier.csv", market={"truth": "truth", **PERFECT_CROWD}
    )
    assert campaign.changes == ["270 earlier responses imported."]
    bought = {row["item"] for row in project.export(campaign).responses if row["wording"]}
    assert bought == {f"i{n}" for n in range(10)}
    assert campaign.summary().true_accuracy == 1

    again = project.start()
    assert (again.changes, finish(again)) == ([], campaign.status())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["nope", "a", "yes"], "line 2: item 'nope' is not in items.csv"),
        (["i0", "a", "yess"], "line 2: 'yess' is not one of the options"),
    ],
)
def test_a_bad_earlier_response_is_named(local, row, message):
    write_csv(local.folder / "earlier.csv", [["item", "worker", "label"], row])
    with pytest.raises(InputError, match=message):
        local.load(earlier_responses="earlier.csv")


def test_an_item_with_nothing_to_show_is_not_asked_until_it_is_filled_in(project):
    project.items([["text", "note"], ["A", ""], [" ", "only a note"]])
    campaign = project.run(controller=TWO_VOTES)
    assert [each.responses for each in campaign.results().answers] == [2, 0]
    assert "nothing to show" in campaign.explain("2")[0].outcome
    project.items([["text", "note"], ["A", ""], ["B", "only a note"]])
    assert [each.responses for each in project.run().results().answers] == [2, 2]


def test_an_imported_response_cannot_quietly_change(project):
    write_csv(project.folder / "earlier.csv", [["item", "worker", "label"], ["i0", "a", "yes"]])
    project.load(earlier_responses="earlier.csv")
    write_csv(project.folder / "earlier.csv", [["item", "worker", "label"], ["i0", "a", "no"]])
    with pytest.raises(InputError, match='line 2: this response was imported as "yes"'):
        project.load()
