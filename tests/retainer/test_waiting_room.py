"""Pools on the real site: in a browser, through the commands, and across processes."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from selenium.webdriver import Keys

from crowdpilot import Server
from tests.retainer.pools import ASKING
from tests.servers import wait_until
from tests.support import Project, cli, finish
from tests.web.visitors import UNPAID, VOLUNTEERS, Site, Visitor, api_client, running

LIVE = {"items": None, "market": VOLUNTEERS, "limits": UNPAID, "retainer": {}, **ASKING}


def hear(visitor, state="waiting"):
    ticket = visitor.page.select_one("[name=ticket]")["value"]
    return visitor.request("POST", f"{visitor.link}/beat", data={"ticket": ticket, "state": state})


def test_a_waiting_volunteer_is_alerted_in_a_browser_and_the_command_prints_the_answer(
    local, person
):
    local.write(**LIVE)
    with running("run", local.file, "--port=0") as server, ThreadPoolExecutor() as aside:
        worker = person(server.links[0])
        worker.click("Start")
        worker.sees("It will alert you")
        worker.looks_right("waiting")
        asked = aside.submit(cli, "ask", "test", "<b>Fine</b> = good", "--within=60s", "--json")
        worker.sees("There is work for you!")
        worker.looks_right("alerted")
        worker.leaves_page_by(lambda: worker.press(Keys.ENTER))
        worker.sees("<b>Fine</b> = good")
        worker.click("no")
        worker.click("Submit")
        reply = json.loads(asked.result().stdout)
        assert (reply["settled"], reply["answers"][0]["answer"]) == (True, "no")
        worker.click("Stop waiting")
        worker.sees("Your wait is over.")
        requester = person(server.last_link)
        requester.sees("0.0% of items found nobody")
        requester.looks_right("dashboard-pool")


def test_an_alert_and_its_answer_cross_processes_on_redis(
    postgres_url, redis_url, tmp_path, monkeypatch
):
    """With heartbeats an hour apart and no schedule, only a push can move anything."""
    monkeypatch.setenv("CROWDPILOT_DATABASE_URL", postgres_url)
    monkeypatch.setenv("CROWDPILOT_BROKER_URL", redis_url)
    celery = [sys.executable, "-m", "celery", "--app=crowdpilot.tasks", "worker", "--pool=solo"]
    with Project(tmp_path, postgres_url) as project, ExitStack() as stack:
        project.start(**LIVE | {"retainer": {"heartbeat": "1h"}}).step()
        stack.callback(stack.enter_context(subprocess.Popen(celery)).kill)
        server = stack.enter_context(running("serve", "--port=0", "--detach"))
        api, aside = (
            stack.enter_context(api_client(server.last_link)),
            stack.enter_context(ThreadPoolExecutor()),
        )
        worker = Visitor(server.links[0]).start()
        heard = aside.submit(hear, worker)
        asked = aside.submit(api.post, "/ask?within=25", json={"text": "One"})
        assert heard.result().text == "alerted"
        worker.send({"back": "yes"}).answer("yes")
        reply = asked.result().json()
        assert (reply["settled"], reply["answers"][0]["answer"]) == (True, "yes")


def test_a_shared_pool_shows_each_campaigns_page_and_refuses_strangers(local):
    pool_file = local.folder / "pool.toml"
    pool_file.write_text('name = "pool"\n[market]\nadapter = "volunteer"\n[retainer]\n')
    local.plugins = [object()]
    workspace = local.workspace()
    pool = workspace.load(pool_file)
    member = workspace.load(
        local.write(
            **LIVE | {"market": None, "retainer": {"pool": "pool.toml"}, "instructions": "Be kind."}
        )
    )
    with Server(workspace, port=0) as server, api_client(server.dashboard_link, "pool") as api:
        pool.start()
        member.start()
        worker = Visitor(pool.link()).start()
        inquiry = member.inquire({"text": "One"}, 60)
        assert hear(worker).text == "alerted"
        assert (worker.send({"back": "yes"}).shown, "Be kind." in worker.text) == (["One"], True)
        assert hear(worker).status_code == 403
        assert "It will alert you" in worker.answer("yes").text
        member.step()
        assert (inquiry.is_over(), inquiry.reply().answers[0].answer) == (True, "yes")
        assert member.link() is None
        assert Visitor(pool.preview_link()).start().reply.status_code == 200
        for report in "", "/answers", "/workers", "/doubtful", "/flagged", "/spot-check", "/export":
            assert api.get(report).status_code == 200
        pool.cancel()
        assert finish(pool).state == "cancelled"
        assert hear(worker).text == "over"
    assert "served together" in cli("run", local.file, expect=2).stderr


def test_ask_works_without_a_pool(local):
    site = Site(local, items="items.csv")
    inquiry = site.campaign.inquire({"text": "Pressing"}, 60)
    worker = site.volunteer()
    assert "Pressing" in worker.shown
    worker.answer("no")
    site.campaign.step()
    assert wait_until(inquiry.is_over)
    assert inquiry.reply().answers[0].answer == "no"
