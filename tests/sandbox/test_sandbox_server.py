import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
import requests
import typer
from botocore.exceptions import ClientError
from bs4 import BeautifulSoup
from typer.testing import CliRunner

from crowdpilot_adapters.mturk.sandbox.command import sandbox
from tests.sandbox.requester import answers, client, external_question, html_question, post
from tests.servers import free_port, wait_until


@pytest.fixture
def remote(server):
    return client("mturk", server.url)


@pytest.fixture
def visit(server):
    """Fetch a page, or post a form to it."""
    with requests.Session() as session:
        session.trust_env = False

        def fetch(path, form=None):
            method = "GET" if form is None else "POST"
            reply = session.request(method, urljoin(server.url, path), data=form, timeout=10)
            return BeautifulSoup(reply.text, "html.parser")

        yield fetch


def frame_query(page):
    return dict(parse_qsl(urlsplit(page.iframe["src"]).query))


def run(*arguments):
    app = typer.Typer()
    app.command()(sandbox)
    return CliRunner().invoke(app, [str(each) for each in arguments])


def test_a_person_previews_accepts_and_submits(server, remote, visit):
    form = '<form action="https://www.mturk.com/mturk/externalSubmit">é</form>'
    title = "<script>alert(1)</script>"
    hit = post(remote, Title=title, Description=title, Question=html_question(form))
    listing = visit("/worker?workerId=AME")
    preview = visit(listing.find("a", string=title)["href"])
    assert (listing.script, preview.script, preview.button.text) == (None, None, "Accept")
    assert frame_query(preview)["assignmentId"] == "ASSIGNMENT_ID_NOT_AVAILABLE"
    assert "Accept the HIT first" in visit("/mturk/externalSubmit", frame_query(preview)).text
    accepted = visit(preview.form["action"], {})
    given = frame_query(accepted)
    assert (given["hitId"], given["workerId"], given["turkSubmitTo"]) == (hit, "AME", server.url)
    frame = visit(accepted.iframe["src"])
    assert (frame.form["action"], frame.text) == ("/mturk/externalSubmit", "é")
    filled = {"assignmentId": given["assignmentId"], "q": ["\U0001f600", "b"]}
    assert visit(frame.form["action"], filled).h1.text == "Submitted"
    assert visit(frame.form["action"], filled).h1.text == "Refused"
    assert answers(remote, hit) == [{"q": "\U0001f600|b"}]


def test_an_external_question_keeps_its_query_and_can_be_returned(remote, visit):
    hit = post(remote, Question=external_question("https://example.invalid/t?item=7#top"))
    accepted = visit(f"/worker/hits/{hit}/accept?workerId=AME", {})
    assert accepted.iframe["src"].startswith("https://example.invalid/t?item=7&assignmentId=3")
    assert "In progress" in visit("/worker?workerId=AME").text
    assert "Available: 1" in visit(accepted.form["action"], {}).text


def test_mistakes_get_a_page_that_explains(visit):
    assert "does not exist" in visit("/worker/hits/NONE").text
    assert "capital letters" in visit("/worker?workerId=me").text
    assert "missing or unknown" in visit("/mturk/externalSubmit", {"q": "a"}).text
    assert visit("/elsewhere").h1.text == "Not Found"


def test_racing_clients_make_each_hit_once(server, remote):
    def post_all(_):
        for token in range(30):
            with suppress(ClientError):
                post(remote, UniqueRequestToken=str(token))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post_all, range(4)))
    assert remote.list_hits(MaxResults=100)["NumResults"] == 30
    assert server.socket.getsockname()[0] == "127.0.0.1"


def test_the_command_serves_a_crowd_quietly():
    port = free_port()
    options = f"--port {port} --crowd 20 --balance 5.00 --pace 200".split()
    command = [sys.executable, "-m", "crowdpilot_adapters.mturk.sandbox", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as it:
        try:
            url = it.stdout.readline().split()[-1]
            assert url == f"http://127.0.0.1:{port}"
            mturk = client("mturk", url)
            post(mturk, MaxAssignments=5, AutoApprovalDelayInSeconds=0)
            wait_until(lambda: mturk.get_account_balance()["AvailableBalance"] == "4.40", 20)
        finally:
            it.terminate()
        assert it.stderr.read() == ""


def test_the_command_explains_why_it_cannot_start(server, monkeypatch):
    taken = ["--port", server.server_port]
    for arguments, reason in [
        (taken, "Cannot listen"),
        ([*taken, "--balance", "lots"], "dollars and cents"),
        ([*taken, "--throttle", 0.6, "--drop", 0.6], "add up"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, reason in result.stderr) == (2, True)
    monkeypatch.setitem(sys.modules, "moto", None)
    result = run(*taken)
    assert (result.exit_code, "needs moto" in result.stderr) == (2, True)
