"""Workflows on the sandbox: HITs of several sorts, each at its own reward."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from crowdpilot import Server, sdk
from crowdpilot.loop.asks import build_questions
from crowdpilot.store.keys import question_key
from crowdpilot_adapters.mturk import listing
from crowdpilot_adapters.mturk.adapter import MTurk
from crowdpilot_adapters.mturk.sandbox.marketplace import Marketplace
from crowdpilot_adapters.mturk.sandbox.server import Server as Sandbox
from tests.mturk.account import TERMS, Account
from tests.mturk.test_mturk_campaigns import World
from tests.servers import wait_until
from tests.web.sides import DRAFT, responses, sampler
from tests.web.test_widgets import objection
from tests.web.visitors import Visitor


def test_texts_are_improved_and_judged_in_hits_of_their_own(local, mturk_sandbox):
    world = World(local, mturk_sandbox)
    local.items(3)
    question = {"kind": "transcript", "prompt": "Describe it.", "options": None}
    status = world.run(
        question=question | {"reward": "0.30", "page_size": 1},
        controller={
            "name": "turkit",
            "rounds": 2,
            "improve": {"reward": "0.25"},
            "ballot": {"reward": "0.05"},
        },
    )
    assert status.state == "done"
    assert {(hit["Title"].split()[0], hit["Reward"]) for hit in world.account.hits()} == {
        ("Describe", "0.30"),
        ("Improve", "0.25"),
        ("Which", "0.05"),
    }
    files, writers = local.export(world.campaign), {}
    assert files.uncounted == []
    for row in files.responses:
        writers.setdefault((row["item"], row["label"]), row["worker"])
    ballots = [it for it in files.responses if it["question"].startswith("ballot")]
    assert len(ballots) >= 3 * 2 * 2
    with world.campaign.reading() as (view, runtime):
        for row in ballots:
            key = question_key(row["item"], *row["question"].split("/", 1))
            sides = build_questions(view, runtime, [key])[key].form.sides
            texts = [text for side in sides for text in side.shown.values()]
            assert row["worker"] not in {writers[row["item"], it] for it in texts}
    world.account.check_against(status)
    assert world.campaign.audit().ok


def test_the_sandboxs_crowd_edits_chooses_and_orders(local, mturk_sandbox):
    world, changes = World(local, mturk_sandbox), sampler(local, "http://127.0.0.1")
    world.run(**changes)
    given = responses(local, world.campaign)
    assert given.keys() == {"edit/0", "ballot/1", "ballot/2", "order/0"}
    assert all(it.startswith(f"{DRAFT} ") for it in given["edit/0"])


@pytest.mark.parametrize(("length", "fits"), [(29_000, True), (33_000, False)])
def test_a_page_fits_by_its_size_in_bytes(length, fits):
    sides = tuple(sdk.Side(it, "", {"text": "x" * length}) for it in "ab")
    question = sdk.PageQuestion("q", "i", "t", {}, sdk.Form("ballot", "?", sides=sides))
    assert MTurk().fits(sdk.Page("", "", (question,))) == fits


def test_a_requesters_own_title_is_followed_by_the_sort_of_hit():
    def described(template, title):
        question = sdk.PageQuestion("q", "i", template, {}, sdk.Form("ballot", "Which? 🙂"))
        post = sdk.Post("", sdk.Offer(5, 3, 60, 60), 1, sdk.Page("", "", (question,)))
        return listing.describe(post, MTurk(title=title), {"answer": question.form})

    assert described("answer", "Captions")[0] == "Captions"
    assert described("ballot", "Captions") == (
        "Captions: Which?",
        "Up to 3 short questions. Compare a few things and choose one. Which?",
    )
    assert described("ballot", "x" * 128)[0] == "x" * 120 + ": Which?"


def serve(project, server):
    project.enter_context(server)
    Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    project.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_address[1]}"


def hits_by_reward(project, *, external):
    """Edits pay 0.20, ballots 0.05 and orders 0.07."""
    url = serve(project, Sandbox(Marketplace(), 0))
    files = partial(SimpleHTTPRequestHandler, directory=project.folder)
    changes = sampler(project, serve(project, ThreadingHTTPServer(("127.0.0.1", 0), files)))
    changes["controller"] |= {"rewards": {"ballot": "0.05", "order": "0.07"}}
    workspace = project.workspace()
    market = TERMS | {"endpoint_url": url, "external": external}
    campaign = workspace.load(project.write(**changes, market=market))
    project.enter_context(Server(workspace, port=0))
    campaign.start()
    account = Account(url)
    wait_until(lambda: campaign.step() and len(account.hits()) == 3)
    pages = {it["Reward"]: f"{url}/worker/hits/{it['HITId']}" for it in account.hits()}
    return campaign, pages


def test_external_hits_preview_and_serve_the_sort_that_they_pay_for(local):
    campaign, pages = hits_by_reward(local, external=True)
    for reward, prompt in ("0.20", "Improve"), ("0.05", "Which is"), ("0.07", "Put the"):
        page = Visitor(pages[reward])
        assert prompt in Visitor(page.page.iframe["src"]).text
        page.request("POST", f"{pages[reward]}/accept")
        worker = Visitor(page.open().page.iframe["src"])
        worker = worker if worker.page.select(".question") else worker.start()
        assert {prompt in it.text for it in worker.page.select(".question legend")} == {True}
    fields = {it["name"]: it["value"] for it in worker.page.select("[type=hidden]")}
    fields[worker.page.select_one("select")["name"]] = [f"side%20{it}" for it in range(4)]
    worker.request("POST", worker.page.form["action"], data=fields)
    assert wait_until(lambda: campaign.step().spent_cents) == 7 + 1
    assert responses(local, campaign).keys() == {"order/0"}


def test_a_hit_is_edited_shuffled_and_ordered_in_a_browser(local, person):
    campaign, pages = hits_by_reward(local, external=False)
    worker = person(pages["0.20"])

    def accept(reward):
        Visitor(pages[reward]).request("POST", f"{pages[reward]}/accept")
        source = Visitor(pages[reward]).page.iframe["src"]
        worker.browser.get(pages[reward].partition("/worker")[0] + source)
        # The sandbox has no icon, which the browser logs.
        worker.browser.get_log("browser")

    def submit():
        worker.leaves_page_by(lambda: worker.click("Submit"))

    accept("0.20")
    worker.all("textarea")[0].send_keys(" More.")
    worker.click("Submit")
    assert objection(worker).startswith("Please edit the text")
    worker.click("It needs no change", within="fieldset:nth-of-type(2)")
    worker.looks_right("hit-edit")
    submit()

    accept("0.05")
    worker.click("A red disc")
    worker.click("A shape")
    worker.looks_right("hit-ballot")
    submit()

    accept("0.07")
    orders = set()
    while len(orders) < 2:
        worker.leaves_page_by(worker.browser.refresh)
        orders.add(names := tuple(it.get_attribute("src") for it in worker.all("img")))
    for at in 0, 2, 3, 0:
        worker.all("img")[at].click()
    worker.click("Submit")
    assert objection(worker) == "Please give each a place."
    for at in 1, 0:
        worker.all("img")[at].click()
    worker.looks_right("hit-order")
    submit()

    wait_until(lambda: campaign.step().responses == 5)
    given = responses(local, campaign)
    assert sorted(given.pop("edit/0")) == [DRAFT, f"{DRAFT} More."]
    assert given.pop("order/0") == ["|".join(names[at].split("/", 3)[3] for at in (2, 3, 1, 0))]
    assert [it[0][:7] for _, it in sorted(given.items())] == ["A red d", "A shape"]
