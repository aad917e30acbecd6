"""The dashboard's JSON API, checked against the exports and the simulated crowd's truth."""

import csv
import io
import zipfile

import pytest
from scipy.stats import binomtest

from crowdpilot import InputError, Server
from tests.support import finish, item_rows, step_until
from tests.web.visitors import Site, api_client, draw_shapes


def served(project, campaign):
    project.plugins = [object()]
    server = project.enter_context(Server(project.workspace(), port=0))
    return project.enter_context(api_client(server.dashboard_link))


@pytest.fixture
def paid(project):
    """A finished campaign on the simulated crowd, with its API."""
    project.items(60)
    campaign = project.run(market={"truth": "truth"}, limits={"budget": "7.20"})
    return campaign, served(project, campaign)


def test_the_reports_agree_with_the_export(project, paid):
    campaign, api = paid
    files, overview = project.export(campaign), api.get("").json()
    assert (overview["status"]["spent_cents"], overview["share_complete"]) == (720, 1)
    costs = [each["cost_cents"] for each in overview["history"]]
    assert len(costs) > 3
    assert costs == sorted(costs)
    assert costs[-1] == 720
    assert overview["history"][-1]["answered_share"] == 1

    least_sure = sorted(float(row["confidence"]) for row in files.answers)[:5]
    cases = api.get("doubtful", params={"most": 5}).json()
    assert [case["answer"]["confidence"] for case in cases] == pytest.approx(least_sure, abs=1e-4)
    assert list(cases[0]["asked"]["shown"]) == ["text"]
    (story,) = api.get("explain", params={"item": cases[0]["answer"]["item"]}).json()
    assert sum("worker" in step for step in story["steps"]) == cases[0]["answer"]["responses"]
    page = api.get("answers", params={"start": 58}).json()
    assert (page["total"], [each["item"] for each in page["answers"]]) == (60, ["i58", "i59"])

    for worker in api.get("workers").json():
        seconds = worker["seconds_per_question"] * worker["responses"]
        assert worker["hourly_cents"] == pytest.approx(worker["paid_cents"] / seconds * 3600, abs=1)
    assert list(csv.DictReader(io.StringIO(api.get("export?table=ledger").text))) == files.ledger
    assert len(zipfile.ZipFile(io.BytesIO(api.get("export").content)).namelist()) == 8


def test_a_spot_check_is_blind_and_measures_the_answers_as_they_were(project, paid):
    campaign, api = paid
    truth = {row[0]: row[2] for row in item_rows(60)}
    before, claimed = project.export(campaign).answers, campaign.results().expected_accuracy
    check = api.post("spot-check", json={"size": 1000}).json()
    assert set(check["question"]) == {"key", "item", "template", "shown", "form", "media"}
    while question := check["question"]:
        answer = None if question["item"] == "i0" else truth[question["item"]]
        check = api.put(
            "spot-check/judgements", json={"key": question["key"], "answer": answer}
        ).json()
    right = sum(row["answer"] == truth[row["item"]] for row in before[1:])
    assert (check["right"], check["wrong"], check["passed"]) == (right, 59 - right, 1)
    assert check["interval"] == pytest.approx(tuple(binomtest(right, 59).proportion_ci()))
    assert check["claimed"] == pytest.approx(claimed)
    assert all(row["answer"] == truth[row["item"]] for row in project.export(campaign).answers[1:])
    assert campaign.status().state == "done"


def test_the_budget_can_be_raised_but_not_put_under_what_is_spent(paid):
    campaign, api = paid
    for limits in ({"budget": "1.00"}, {"budget": None}, {"self": 1}, {"budget": [1]}):
        assert api.patch("limits", json=limits).status_code == 400
    assert api.patch("limits", json={"budget": "7.68"}).json()["state"] == "paused"
    assert api.put("state", json={"state": "running"}).json()["state"] == "running"
    assert finish(campaign).spent_cents == 768


def test_gold_ends_the_asking_and_shows_up_whoever_contradicts_it(project):
    project.items(8)
    site = Site(project, votes=3, market={"page_size": 6})
    site.volunteer().answer("yes", stop="1")
    site.volunteer().answer("no", stop="1")
    site.campaign.step()
    for number in range(7):
        site.api.put("gold", json={"item": f"i{number}", "answer": "NO"}).raise_for_status()
    assert site.volunteer().shown == ["Text 7"]
    site.campaign.step()
    files = site.export()
    assert {(row["answer"], row["confidence"], row["gold"]) for row in files.answers[:7]} == {
        ("no", "1.0000", "1")
    }
    assert float(files.workers[0]["skill"]) + 0.1 < float(files.workers[1]["skill"])
    site.api.put("gold", json={"item": "i6", "answer": None}).raise_for_status()
    site.campaign.step()
    assert "Text 6" in site.volunteer().shown
    with pytest.raises(InputError, match="that option must stay"):
        project.load(question={"options": ["yes", "never"]})


def test_a_vandals_responses_can_be_discarded_and_asked_afresh(project):
    project.items(4)
    site = Site(project)
    vandal = site.volunteer().answer("no")
    step_until(site.campaign, lambda status: status.expected_accuracy)
    (name,) = (each["worker"] for each in site.api.get("workers").json())
    site.api.put("exclusions", json={"worker": name, "discard_responses": True}).raise_for_status()
    assert vandal.answer("no").keys == []
    site.campaign.step()
    site.volunteer().answer("yes").answer("yes")
    assert finish(site.campaign).state == "done"
    files = site.export()
    assert [(row["answer"], row["responses"]) for row in files.answers] == [("yes", "1")] * 4
    assert [row["reason"] for row in files.uncounted] == ["discarded by the requester"] * 4
    assert site.campaign.audit().ok
    site.api.put("exclusions", json={"worker": name, "excluded": False}).raise_for_status()
    assert site.export().workers[0]["excluded"] == ""


def test_added_items_are_asked_once_and_outlive_the_file(project):
    project.items(2)
    site = Site(project)
    worker = site.volunteer().answer()
    assert finish(site.campaign).state == "done"
    items = [{"id": 7, "text": 1.5}, {"text": "No id"}, {"id": "blank", "text": None}]
    ids = site.api.post("items", json=items).json()
    assert site.api.post("items", json=items).json() == ids
    project.load(instructions="Edited.")
    assert site.campaign.step().items == 5
    assert worker.open().start().shown == ["1.5", "No id"]
    assert [row["item"] for row in site.export().answers] == ["i0", "i1", "7", ids[1], "blank"]
    project.items([*item_rows(2), ["7", "Something else", ""]])
    with pytest.raises(InputError, match="added by a call"):
        project.load()


def test_a_bad_request_says_why_and_changes_nothing(project):
    site = Site(project)
    before = site.campaign.status()
    for method, path, body, message in [
        ("POST", "items", '[{"text": "Fine"}, {"txet": "a"}]', "Item 2 has no 'text'"),
        ("POST", "items", '[{"id": "i0", "text": "Other"}]', "belongs to another item"),
        ("POST", "items", r'[{"text": "a\u0000"}]', "null"),
        ("POST", "items", r'[{"text": "\ud83d"}]', "surrogate"),
        ("PUT", "gold", '{"item": "i0", "answer": "maybe"}', "not one of the options"),
        ("PUT", "gold", '{"item": "nothing", "answer": "no"}', "no item 'nothing'"),
        ("PUT", "gold", r'{"item": "\ud83d", "answer": "no"}', "body.item"),
        ("PUT", "exclusions", r'{"worker": "a\u0000"}', "null"),
        ("PUT", "exclusions", '{"worker": "nobody"}', "No worker"),
        ("PUT", "state", '{"state": "done"}', "body.state"),
        ("POST", "spot-check", "{}", "no answers with a confidence"),
        ("POST", "invitations", '["anon-1"]', "cannot be invited"),
        ("GET", "media?key=a&column=text", None, "no such file"),
        ("GET", "../tset/workers", None, "Did you mean 'test'"),
    ]:
        reply = site.api.request(
            method, path, content=body, headers={"content-type": "application/json"}
        )
        assert reply.is_client_error, path
        assert message in reply.json()["detail"]
    assert site.campaign.status() == before


def test_discarding_a_worker_reopens_what_their_skips_and_flags_closed(project):
    project.items(2)
    site = Site(project, limits={"flags_per_item": 1, "skips_per_item": 1})
    vandal = site.volunteer()
    vandal.answer("", **{f"{vandal.keys[0]}-flag": "on"})
    assert "stopped 2 question(s)" in finish(site.campaign).reason
    assert [case["stopped"] for case in site.api.get("flagged").json()] == [True, True]
    site.campaign.exclude(site.campaign.workers()[0].worker, discard_responses=True)
    site.campaign.resume()
    site.campaign.step()
    assert site.volunteer().shown == ["Text 0", "Text 1"]


def test_reviewing_a_finished_campaign_keeps_its_figures_true(paid):
    campaign, api = paid
    before, doubtful = campaign.status().expected_accuracy, campaign.doubtful(10)
    for case in doubtful:
        campaign.set_answer(case.answer.item, case.answer.answer)
    assert api.get("reviewed").json()[0]["answer"]["item"] == doubtful[-1].answer.item
    status = campaign.step()
    assert (status.state, status.busy) == ("done", False)
    assert before < status.expected_accuracy == pytest.approx(campaign.results().expected_accuracy)


def test_a_picture_added_by_a_call_is_not_added_again_by_its_folder(local):
    draw_shapes(local.folder / "pictures", 1)
    site = Site(local, items="pictures", question={"show": ["file"], "media": {"file": "image"}})
    draw_shapes(local.folder / "pictures", 2)
    assert site.campaign.add_items([{"id": 2, "file": "./square/001.png"}]) == ["square/001.png"]
    assert local.load().status().items == 2


def test_a_second_server_leaves_a_public_link_alone(local):
    site = Site(local)
    with Server(local.workspace(), port=0, public_url="https://crowd.example"):
        public = site.campaign.link()
    with Server(local.workspace(), port=0):
        assert site.campaign.link() == public
    assert public.startswith("https://crowd.example/w/")
