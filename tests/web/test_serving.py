"""`run`, `serve` and `preview` as processes: links, kills, and several servers at once."""

import csv
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil

from tests.mturk.account import TERMS, Account, sandbox_process
from tests.servers import free_port, wait_until
from tests.support import cli, read_csv
from tests.web.visitors import UNPAID, VOLUNTEERS, Visitor, api_client, running


def test_killing_the_server_loses_no_acknowledged_response(local):
    local.items(150)
    file = local.write(market=VOLUNTEERS, limits=UNPAID, controller={"name": "fixed", "votes": 2})
    arguments = "run", file, "--port", free_port(), "--dashboard-port=0"
    acknowledged, enough = [], threading.Event()

    def work(visitor):
        while not enough.is_set():
            shown = visitor.shown
            try:
                visitor.answer()
            except httpx.TransportError:
                time.sleep(0.1)
            else:
                acknowledged.extend(shown)
                time.sleep(0.1)

    def let_them_work():
        goal = len(acknowledged) + 20
        wait_until(lambda: len(acknowledged) > goal)

    with ThreadPoolExecutor(4) as pool:
        try:
            for life in range(3):
                with running(*arguments) as run:
                    if not life:
                        working = [
                            pool.submit(work, Visitor(run.links[0]).start()) for _ in range(4)
                        ]
                    (site,) = psutil.Process(run.pid).children()
                    let_them_work()
                    # The site alone, then the loop alone, then both.
                    if life != 1:
                        site.kill()
                    if not life:
                        let_them_work()
                wait_until(lambda site=site: not site.is_running() or site.status() == "zombie")
                cli("export", "test")
                stored = [
                    f"Text {row['item'][1:]}"
                    for row in read_csv(local.folder / "out/responses.csv")
                ]
                assert all(stored.count(text) >= acknowledged.count(text) for text in acknowledged)
            with running(*arguments) as run:
                assert run.wait(90) == 0
        finally:
            enough.set()
    assert [each.result() for each in working] == [None] * 4
    assert len(read_csv(local.folder / "out/responses.csv")) == len(acknowledged) == 300
    assert read_csv(local.folder / "out/uncounted.csv") == []


def test_caps_are_exact_across_two_servers(project, monkeypatch):
    monkeypatch.setenv("CROWDPILOT_DATABASE_URL", project.database_url)
    limits = UNPAID | {"responses_per_worker": 5, "responses_per_item": 2, "responses": 31}
    with running("serve", "--port=0") as first:
        file = project.write(
            market=VOLUNTEERS, limits=limits, controller={"name": "fixed", "votes": 2}
        )
        cli("submit", file)
        campaign = project.workspace().campaign("test")
        link = wait_until(campaign.link)
        with running("serve", "--port=0", "--detach") as second, api_client(first.last_link) as api:
            assert api.get("").json()["status"]["name"] == "test"

            def work(tab):
                while campaign.status().state == "running":
                    tab.answer()

            people = [Visitor(link) for _ in range(8)]
            tabs = people + [Visitor(second.links[0], each.cookies) for each in people]
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(work, tabs))
    files = project.export(campaign)
    assert (len(files.responses), files.uncounted) == (31, [])
    assert max(int(row["responses"]) for row in files.workers) <= 5
    assert max(int(row["responses"]) for row in files.answers) == 2


def test_run_says_when_its_link_is_local_and_keeps_it_across_restarts(local):
    file, port = local.write(market=VOLUNTEERS, limits=UNPAID), free_port()
    with running("run", file, "--port", port, "--dashboard-port=0") as run:
        assert "this machine only. Add --host" in run.said
        assert f"Port {port} is in use" in cli("serve", "--port", port, expect=2).stderr
        cli("pause", "test")
        assert "paused" in Visitor(run.links[0]).text
        cli("resume", "test")
        assert Visitor(run.links[0]).start().keys
        run.send_signal(signal.SIGINT)
        assert run.wait(20) == 130
    with running("run", file, "--port=0", "--public-url=https://crowd.example/x/") as again:
        assert "Add --host" not in again.said
        assert again.links == [
            run.links[0].replace(f"http://127.0.0.1:{port}", "https://crowd.example/x")
        ]
        assert again.last_link.partition("#")[2] == run.last_link.partition("#")[2]
    (row,) = csv.DictReader(cli("invite", "test", "=ada").stdout.splitlines())
    assert row["person"] == "'=ada"
    assert row["link"].startswith(f"{again.links[0]}?me=")


def test_a_preview_needs_no_stored_campaign(local):
    with running("preview", local.write()) as preview:
        assert Visitor(preview.last_link).start().shown[0] == "Text 0"
    assert not (local.folder / ".crowdpilot").exists()


def test_no_external_hit_leads_to_a_site_that_has_moved_or_stopped(local):
    local.items(5)
    with sandbox_process() as url:
        account = Account(url)
        file = local.write(market=TERMS | {"endpoint_url": url, "external": True})

        def on_offer():
            return [hit["Question"] for hit in account.hits() if hit["HITStatus"] == "Assignable"]

        with running("run", file, "--port=0"):
            (stale,) = wait_until(on_offer)
        with running("run", file, "--port=0") as run:
            (fresh,) = wait_until(lambda: stale not in (found := on_offer()) and found)
            link = fresh.partition("<ExternalURL>")[2].partition("<")[0]
            query = "&assignmentId=X1&workerId=AX&turkSubmitTo="
            assert Visitor(f"{link}{query}https://elsewhere.example").reply.status_code == 400
            # Without an assignment, a page can be looked at but never counted.
            assert Visitor(f"{link}{query}{url}").start().answer().reply.status_code == 403
            run.terminate()
            assert run.wait(20) == 130
        assert on_offer() == []
    assert local.workspace().campaign("test").status().responses == 0
