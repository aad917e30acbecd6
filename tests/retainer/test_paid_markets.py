"""Pools on the stand-ins for the real markets, through the work site."""

import pytest

from crowdpilot import Server
from crowdpilot_adapters.prolific.fake.platform import Participant
from tests.mturk.account import Account, sandbox_process
from tests.prolific.fakes import TERMS, checked_fake
from tests.retainer.pools import ASKING
from tests.servers import wait_until
from tests.web.visitors import Visitor

PAID = {
    "items": None,
    "retainer": {"wage": "36.00", "shift": "5m"},
    "policy": {"size": 2},
    **ASKING,
}


@pytest.fixture
def served(local):
    local.plugins = [object()]

    def serve(market, clock=None):
        workspace = local.workspace()
        workspace.engine.wall = clock or workspace.engine.wall
        campaign = workspace.load(local.write(**PAID, market=market))
        local.enter_context(Server(workspace, port=0))
        campaign.start()
        campaign.step()
        return campaign

    return serve


def test_on_prolific_a_shift_pays_its_wait_and_stopping_earns_no_code(served, monkeypatch):
    monkeypatch.delenv("PROLIFIC_API_TOKEN", raising=False)
    now = [1_800_000_000.0]
    with checked_fake() as fake:
        platform = fake.platform
        platform.clock = lambda: now[0]
        campaign = served({**TERMS, "endpoint_url": fake.url}, platform.clock)

        def tick(times, seconds=10):
            for _ in range(times):
                now[0] += seconds
                campaign.step()

        tick(2)
        (study,) = platform.studies.values()
        working, quitting = (platform.start(Participant(platform.new_id()), study) for _ in "ab")
        worker, quitter = (Visitor(platform.link(it)).start() for it in (working, quitting))
        assert "You are paid 36.00 an hour" in worker.text
        tick(1)
        assert not quitter.send({"stop": "yes"}).page.select(".code")
        platform.give_back(quitting)
        tick(1)
        worker.send()
        campaign.inquire({"text": "One"}, 60)
        worker.send({"back": "yes"})
        tick(1)
        assert "earned 0.90, which comes to 108.00 an hour" in worker.answer("yes").text
        platform.complete(working, worker.page.select_one(".code").text)
        campaign.cancel()
        tick(10, 60)
        assert campaign.status().hourly_cents == 10800
        assert sorted(it.cents for it in platform.payments) == [10, 20, 70]
        assert (campaign.status().state, campaign.audit().problems) == ("cancelled", [])


def test_on_mturk_a_page_counts_at_once_and_is_paid_when_the_assignment_is_submitted(served, local):
    url = local.enter_context(sandbox_process())
    campaign = served({"adapter": "mturk", "workers": None, "endpoint_url": url, "external": True})
    hit = f"{url}/worker/hits/{Account(url).hits()[0]['HITId']}"
    outer = Visitor(f"{hit}?workerId=AONE")
    outer.request("POST", f"{hit}/accept?workerId=AONE")
    worker = Visitor(outer.open().page.iframe["src"]).start()
    campaign.inquire({"text": "One"}, 60)
    worker.send({"back": "yes"}).answer("yes")
    status = [campaign.step() for _ in range(2)][-1]
    assert (status.state, status.responses, status.spent_cents) == ("running", 1, 0)
    fields = {it["name"]: it["value"] for it in worker.page.select("[type=hidden]")}
    worker.request("POST", worker.page.form["action"], data=fields)
    campaign.cancel()
    wait_until(lambda: campaign.step().state == "cancelled", 30)
    assert (campaign.audit().payments, campaign.audit().problems) == (2, [])
    assert campaign.message("Thank you", None).queued == ["AONE"]
    assert wait_until(lambda: not campaign.step().busy, 30)
    assert campaign.audit().unsettled == 0
