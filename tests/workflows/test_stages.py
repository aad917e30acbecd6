"""Chained stages. The first asks whether an item is odd, and the next its remainder by three."""

import time

import pytest

from crowdpilot import InputError, sdk
from crowdpilot.loop.site import WorkSite
from tests.support import PERFECT_CROWD, cli, finish, merged, runtime_of, step_until

ODD = {
    "name": "odd",
    "question": {"prompt": "Is it odd?", "show": ["text"], "options": ["yes", "no"]},
    "market": {"truth": "is_odd"},
    "controller": {"name": "fixed", "votes": 1},
}
REST = {
    "name": "rest",
    "only": {"odd": "Yes"},
    "question": {"prompt": "What is left?", "show": ["text", "odd"], "options": [0, 1, 2]},
    "market": {"truth": "by_three", "reward": "0.50"},
    "controller": {"name": "fixed", "votes": 2},
}
GREEDY = {"controller": {"votes": 20}}


def row(number):
    return {
        "id": f"i{number}",
        "text": str(number),
        "is_odd": ("no", "yes")[number % 2],
        "by_three": str(number % 3),
    }


def numbers(project, count=20):
    project.items([list(row(0)), *(row(n).values() for n in range(count))])
    project.write(question=None, stages=[ODD, REST], market={**PERFECT_CROWD, "fee_percent": 0})
    return project


def answers_to(campaign, question):
    return {it.item: it.answer for it in campaign.results().answers if it.question == question}


def remainders(among):
    return {f"i{n}": str(n % 3) for n in among}


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_the_filtered_answers_of_one_stage_are_the_items_of_the_next(project, mode):
    campaign = numbers(project).run(market={"mode": mode})
    assert answers_to(campaign, "rest") == remainders(range(1, 20, 2))
    status, files = campaign.status(), project.export(campaign)
    assert (status.state, status.items, status.responses) == ("done", 20, 40)
    assert [(it.name, it.items, it.responses, it.spent_cents) for it in status.stages] == [
        ("odd", 20, 20, 4 * 20),
        ("rest", 10, 20, 4 * 50),
    ]
    assert [it["question"] for it in files.responses] == ["odd"] * 20 + ["rest"] * 20
    assert sum(int(it["responses"]) for it in files.workers) == 40
    assert [(it.question, it.shown) for it in campaign.explain("i5")] == [
        ("odd", {"text": "5"}),
        ("rest", {"text": "5", "odd": "yes"}),
    ]
    assert len(campaign.explain("i4")) == 1
    assert {it.answer.question for it in campaign.doubtful(30)} == {"odd", "rest"}
    assert campaign.summary().true_accuracy == 1
    assert campaign.audit().ok


def test_a_stage_keeps_to_its_share_and_a_raise_reaches_every_stage(local):
    stages = [merged(ODD, GREEDY), merged(REST, {**GREEDY, "share": 3})]
    campaign = numbers(local).run(stages=stages, limits={"budget": "8.00"})
    first, second = campaign.status().stages
    assert (first.spent_cents, second.spent_cents) == (200, 600)
    assert first.reason == "This stage has used its share."
    assert "Stage 'odd' stopped at its share." in campaign.status().reason
    campaign.set_limits(budget="16.00")
    campaign.resume()
    assert [it.spent_cents for it in finish(campaign).stages] == [400, 1200]


def test_what_a_stage_leaves_goes_to_the_next(local):
    campaign = numbers(local).run(stages=[ODD, merged(REST, GREEDY)], limits={"budget": "3.80"})
    assert [it.spent_cents for it in campaign.status().stages] == [80, 300]


def test_the_cap_on_responses_is_shared_too(local):
    stages = [merged(ODD, GREEDY), merged(REST, GREEDY)]
    campaign = numbers(local).run(stages=stages, limits={"responses": 90})
    assert [it.responses for it in campaign.status().stages] == [45, 45]


def test_a_pilot_goes_through_every_stage_and_leaves_the_budget_for_the_rest(local):
    stages = [merged(it, {"controller": None}) for it in (ODD, REST)]
    noisy = {"skill": 0.75}
    campaign = numbers(local, 100).run(
        pilot=10, stages=stages, market=noisy, limits={"budget": "30.00"}
    )
    status = campaign.status()
    assert status.reason.startswith("The pilot is complete.")
    assert 2 < status.stages[1].items < 8
    assert all(0 < it.spent_cents < 300 for it in status.stages)
    campaign.start()
    assert 35 < finish(campaign).stages[1].items < 65
    assert None not in answers_to(campaign, "rest").values()


def test_items_that_are_added_later_come_round(local):
    campaign = numbers(local).start()
    step_until(campaign, lambda status: status.stages[1].responses)
    campaign.add_items([row(21)])
    finish(campaign)
    campaign.add_items([row(23), row(24)])
    assert finish(campaign).state == "done"
    assert answers_to(campaign, "rest") == remainders(range(1, 24, 2))


def test_a_corrected_answer_changes_what_is_passed_on(project):
    campaign = numbers(project).run()
    campaign.set_answer("i1", "no", "odd")
    campaign.set_answer("i2", "yes", "odd")
    campaign.set_answer("i3", 2, "rest")
    assert campaign.status().state == "done"
    campaign.start()
    finish(campaign)
    assert answers_to(campaign, "rest") == remainders([2, *range(5, 20, 2)]) | {"i3": "2"}
    assert sum(it["item"] == "i1" for it in project.export(campaign).responses) == 3
    assert campaign.audit().ok


def test_answers_about_an_earlier_answer_that_has_changed_are_pointed_out(local):
    campaign = numbers(local, 4).run(stages=[ODD, merged(REST, {"only": None})])
    assert not campaign.summary().outdated
    campaign.set_answer("i1", "no", "odd")
    assert campaign.summary().outdated == {"rest": 1}


@pytest.mark.parametrize("mode", ["posted", "hosted"])
def test_authors_can_be_kept_from_judging_their_text(local, mode):
    write = merged(ODD, {"question": {"kind": "text", "options": None}})
    judge = merged(REST, {"only": None, "bar_authors": True, "controller": {"votes": 3}})
    campaign = numbers(local, 3).run(stages=[write, judge], market={"mode": mode, "workers": 4})
    rows = local.export(campaign).responses
    assert len({(it["item"], it["worker"]) for it in rows}) == len(rows) == 12


def test_stages_that_fill_one_table_keep_their_columns_and_leave_no_stale_rows(local):
    def contest(name, column, **keys):
        question = {"kind": "ballot", "prompt": "Which?", "compare": [column]}
        controller = {"name": "tournament", "votes": 1}
        return {"name": name, "question": question, "controller": controller, **keys}

    stages = [ODD, contest("first", "text"), contest("second", "by_three")]
    rows = local.export(numbers(local, 2).run(stages=stages)).standings
    assert sorted(it["by_three"] for it in rows if it["question"] == "second") == ["0", "1"]
    stages[1] |= {"only": {"text": "none"}}
    assert local.export(local.run(stages=stages)).standings == []


def test_a_discarded_worker_is_replaced_in_every_stage(local):
    campaign = numbers(local).run(market={"workers": 3})
    rows = local.export(campaign).responses
    worker = ({it["worker"] for it in rows[:20]} & {it["worker"] for it in rows[20:]}).pop()
    campaign.exclude(worker, discard_responses=True)
    campaign.resume()
    assert [it.responses for it in finish(campaign).stages] == [20, 20]
    assert worker not in {it["worker"] for it in local.export(campaign).responses}
    assert campaign.audit().ok


def test_a_stage_can_be_added_to_a_finished_campaign_but_not_dropped(local):
    assert numbers(local).run(stages=[ODD]).status().responses == 20
    campaign = local.run(stages=[ODD, REST])
    assert answers_to(campaign, "rest") == remainders(range(1, 20, 2))
    with pytest.raises(InputError, match="stage 'rest' has begun, so it must stay"):
        local.load(stages=[ODD])


@pytest.mark.parametrize(
    ("condition", "passed"),
    [
        ({"only": {"text": {"at_least": 4, "at_most": 8}}}, [5, 7]),
        ({"only": {"odd": ["yes", "no"], "text": [2, 3]}}, [2, 3]),
        ({"least_confidence": 0.9999}, []),
        ({"most_confidence": 0.1}, []),
    ],
)
def test_filters(local, condition, passed):
    campaign = numbers(local).run(stages=[ODD, merged(REST, condition)])
    assert answers_to(campaign, "rest") == remainders(passed)
    assert passed or campaign.status().reason == "No item was passed on to this stage."
    assert len(local.export(campaign).answers) == 20 + len(passed)


def test_a_late_page_of_an_earlier_stage_is_kept(project):
    stages = [merged(it, {"market": None}) for it in (ODD, REST)]
    market = {"adapter": "volunteer", "time_allowed": "0.2s"}
    numbers(project, 1).write(stages=stages, market=None, limits=None)
    campaign = project.start(market=market)
    site = WorkSite(runtime_of(campaign).engine, campaign.id)

    def visit(worker):
        campaign.step()
        page = site.next_page(sdk.Visit(place="p", worker=worker, arrived_at=time.time()))
        answers = {it.key: "yes" for it in page.questions}
        return sdk.Submission(place="p", worker=worker, answers=answers, submitted_at=time.time())

    slow = visit("slow")
    time.sleep(0.25)
    site.record(visit("quick"))
    step_until(campaign, lambda status: status.stages[1].items)
    site.record(slow)
    assert [it.responses for it in campaign.status().stages] == [2, 0]
    assert campaign.audit().ok


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        ({}, {"only": {"odd": "yse"}}, r"stage 'rest', only.odd: 'yse' is not one of the options"),
        ({}, {"only": {"od": "yes"}}, "'od'"),
        ({}, {"bar_authors": True}, "needs an earlier stage in which workers write"),
        ({}, {"only": {"odd": {"at_least": 1}}}, "none of that question's options is a number"),
        ({}, {"only": {"text": {"at_least": 2, "at_most": 1}}}, "no item could pass"),
        ({}, {"least_confidence": 0.9, "most_confidence": 0.5}, "no item could pass"),
        (
            {"question": {"kind": "text", "options": None}, "controller": "selection"},
            {"least_confidence": 0.5},
            "gives no confidences",
        ),
        ({}, {"name": "odd"}, "another stage has that name"),
        ({}, {"question": {"name": "odd"}}, "an earlier stage has a question called 'odd'"),
        ({}, {"question": None}, r"stage 'rest'.*give one \[question\]"),
        ({}, {"limits": {}}, "unknown option 'stages.1.limits'"),
        ({}, {"market": {"mode": "hosted"}}, "all stages share one market"),
        ({}, {"controller": "fixd"}, "stage 'rest'.*Did you mean 'fixed'"),
        ({"only": {"text": "1"}}, {}, "the first stage gets every item"),
        ({"question": {"show": ["by_three"]}}, {}, "'by_three' holds right answers"),
        ({"name": "text"}, {"only": None, "question": {"show": []}}, "would replace the column"),
    ],
)
def test_a_chain_that_cannot_work_is_refused(local, first, second, complaint):
    with pytest.raises(InputError, match=complaint):
        numbers(local).load(stages=[merged(ODD, first), merged(REST, second)])


def test_the_commands_show_each_stage(local):
    assert "(from earlier responses)" in cli("check", numbers(local).file).stdout
    lines = cli("run", local.file).stdout.splitlines()
    assert ["rest", "10", "20", "2.00"] in [line.split()[:4] for line in lines]
    assert "covers one stage" in cli("forecast", local.file, expect=2).stderr
