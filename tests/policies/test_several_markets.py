"""Several markets and the record of batches, through the real loop."""

import shutil
from collections import Counter
from dataclasses import replace

import pytest

from crowdpilot import Server, sdk
from crowdpilot_adapters.mock.faults import FaultyMarket
from crowdpilot_adapters.mturk.sandbox.crowd import Crowd
from crowdpilot_plugins.policies.waves import Waves
from tests.commands.test_docs import ROOT, blocks
from tests.mturk.account import TERMS, Account
from tests.support import CAMPAIGN, PERFECT_CROWD, cli, finish, read_csv, runtime_of, step_until
from tests.web.visitors import Visitor

MOCK = {**CAMPAIGN["market"], "truth": "truth"}
FAULTS = dict.fromkeys(["throttle", "lose_requests", "lose_replies", "delay", "repeat"], 0.1)
both_modes = pytest.mark.parametrize("mode", ["posted", "hosted"])


def votes(count):
    return {"name": "fixed", "votes": count}


def market_of(row):
    return row["worker"].partition(" (")[2].rstrip(")")


def total(rows, column):
    return sum(int(row[column]) for row in rows)


def test_a_posted_and_a_hosted_market_share_one_budget_through_faults(project):
    project.items(60)
    campaign = project.run(
        market={"truth": "truth", "faults": FAULTS},
        markets={"b": {**MOCK, "mode": "hosted", "reward": "0.25", "faults": FAULTS}},
        limits={"budget": "5.00"},
    )
    status, out = campaign.status(), project.export(campaign)
    charges = {
        name: [it.cents for it in runtime_of(campaign).market_named(name).statement().charges]
        for name in ("", "b")
    }
    assert (set(charges[""]), set(charges["b"])) == ({24}, {30})
    assert 500 - 24 < sum(charges[""] + charges["b"]) == status.spent_cents <= 500
    assert (status.state, status.reserved_cents, campaign.audit().ok) == ("done", 0, True)
    assert total(out.batches, "cost_cents") == status.spent_cents
    assert total(out.batches, "responses") == total(out.policy, "responses") == status.responses


def test_one_id_on_two_markets_is_two_workers_and_each_market_gets_its_chance(local):
    few = {**PERFECT_CROWD, "workers": 2, "truth": "truth"}
    local.items(10)
    # Left to itself, this policy would stay with the first market after it ran out of workers.
    campaign = local.run(market=few, markets={"b": MOCK | few}, controller=votes(5), policy="waves")
    out = local.export(campaign)
    everyone = ["w000", "w001", "w000 (b)", "w001 (b)"]
    assert Counter(row["worker"] for row in out.responses) == dict.fromkeys(everyone, 10)
    assert (out.uncounted, campaign.status().spent_cents) == ([], 8 * 24)
    assert campaign.audit().ok


@both_modes
def test_an_outage_of_one_market_does_not_stop_the_other(local, monkeypatch, mode):
    local.items(100)
    campaign = local.start(markets={"b": MOCK | {"mode": mode}}, controller=votes(1))
    runtime = runtime_of(campaign)
    step_until(campaign, lambda _: runtime.market_named("b").statement().open_postings)
    poll, before = FaultyMarket.poll, campaign.status().responses

    def failing(market, cursor):
        if market.context.campaign_uuid != runtime.uuid:
            raise sdk.MarketUnavailableError("It is down.")
        return poll(market, cursor)

    with monkeypatch.context() as patch:
        patch.setattr(FaultyMarket, "poll", failing)
        status = step_until(campaign, lambda it: it.responses >= max(before + 25, 75))
        assert (status.state, status.market_trouble) == ("running", "b: It is down.")
    assert (finish(campaign).state, campaign.audit().ok) == ("done", True)
    assert {row["responses"] for row in local.export(campaign).answers} == {"1"}


@both_modes
def test_a_market_that_nobody_takes_is_soon_given_up(local, mode):
    local.items(200)
    deserted = {"mode": mode, "drift": {"going_rate": "1000.00", "elasticity": 20}}
    campaign = local.run(market=deserted, markets={"b": MOCK | PERFECT_CROWD}, controller=votes(1))
    runtime, out = runtime_of(campaign), local.export(campaign)
    assert Counter(map(market_of, out.responses)) == {"b": 200}
    assert runtime.now() - runtime.started_at < 4 * 3600
    assert [row["score"] for row in out.policy if not row["market"]] == ["0.0"]
    assert campaign.audit().ok


@both_modes
def test_the_more_accurate_market_is_found_without_the_truth(local, mode):
    local.items(300)
    crowd = {"mode": mode, "truth": "truth", "page_size": 10, "difficulty": 0, "spammers": 0}
    campaign = local.run(
        market={**crowd, "drift": {"tiring": 0.5}},
        markets={"b": MOCK | crowd},
        controller=votes(3),
        trust={"screen": False},
    )
    out = local.export(campaign)
    poor, good = out.policy
    assert float(poor["accuracy"]) < float(good["accuracy"]) - 0.15
    assert [row["market"] for row in out.batches[-10:]].count("b") >= 9


@both_modes
def test_short_pages_are_worth_their_smaller_price(local, mode):
    # One first vote avoids 12 cents of error: more than its own 2 cents, less than a page's 24.
    campaign = local.run(
        market={"mode": mode, "page_size": 10, **PERFECT_CROWD},
        goal={"error_cost": "0.30"},
        policy={"name": "thompson", "page_sizes": [1]},
    )
    out = local.export(campaign)
    assert {(row["page_size"], row["reward_cents"]) for row in out.batches} == {("1", "2")}
    assert len({row["item"] for row in out.responses}) == 20


@both_modes
def test_no_policy_posts_under_the_floor_or_lengthens_the_page(local, mode):
    class Miser(Waves):
        page_size: int = 5

        def plan(self, outlook):
            offer = replace(outlook.offers["b"], reward_cents=1, page_size=self.page_size)
            return replace(super().plan(outlook), offer=offer)

    local.install(miser=Miser)
    # Five questions of 20 s at 7.20 an hour are 20 cents.
    fair = MOCK | {"mode": mode, "hourly_floor": "7.20", "time_per_question": "20s"}
    campaign = local.run(markets={"b": fair}, policy={"name": "miser"}, controller=votes(1))
    charges = runtime_of(campaign).market_named("b").statement().charges
    assert {it.cents for it in charges} == {24}
    status = local.run(name="longer", policy={"page_size": 6}).status()
    assert (status.state, status.spent_cents) == ("paused", 0)
    assert "no longer than the campaign's" in status.reason


def test_a_market_can_be_added_to_a_running_campaign_but_not_removed(local):
    local.items(150)
    step_until(local.start(controller=votes(1)), lambda status: status.responses >= 25)
    cli("run", local.write(markets={"b": MOCK}), "--out", "results")
    responses = read_csv(local.folder / "results/responses.csv")
    assert (len(responses), set(map(market_of, responses))) == (150, {"", "b"})
    assert local.load().audit().ok
    with pytest.raises(sdk.InputError, match=r"books with \[markets.b\], so it must stay"):
        local.load(markets=None)


def test_volunteers_work_unpaid_beside_a_paid_market(local, mturk_sandbox):
    local.items(40)
    # Another plugin keeps the site in this process.
    local.plugins = [object()]
    workspace, friends = local.workspace(), {"adapter": "volunteer", "page_size": 3}
    campaign = workspace.load(
        local.write(market=TERMS, markets={"friends": friends}, controller=votes(1))
    )
    local.enter_context(Server(workspace, port=0))
    campaign.start()
    campaign.step()
    assert campaign.link().endswith("-friends")
    Visitor(campaign.link()).start().answer()
    crowd, workspace.engine.wall = Crowd(mturk_sandbox, workers=15), mturk_sandbox.now

    def is_over(status):
        mturk_sandbox.advance(60)
        crowd.step(6)
        return not status.busy

    status = step_until(campaign, is_over)
    by_market = Counter(map(market_of, local.export(campaign).responses))
    assert (status.state, by_market) == ("done", {"": 37, "friends": 3})
    Account().check_against(status)
    assert campaign.audit().ok


def test_the_manuals_policy_runs_on_the_example(local):
    exec(blocks("docs/policies.md", "python")[0], defined := {})
    local.install(quickest=defined["Quickest"])
    shutil.copytree(ROOT / "examples/markets", local.folder, dirs_exist_ok=True)
    local.file.write_text(
        local.file.read_text().replace("page_sizes = [5, 10]", 'name = "quickest"')
    )
    campaign = local.workspace().load(local.file)
    campaign.start()
    assert finish(campaign).responses == 1000
    assert {row["market"] for row in local.export(campaign).batches} == {"", "panel"}


@both_modes
def test_held_work_is_explained_and_does_not_keep_a_finished_campaign_open(local, mode):
    class Idler(Waves):
        def plan(self, outlook):
            turn = (outlook.state or 0) + 1
            responses = 100 if turn == 3 else 0
            return sdk.Plan(offer=outlook.offer, responses=responses, state=turn, advice="Not yet.")

    local.install(idler=Idler)
    campaign = local.start(
        policy="idler", market={"mode": mode, **PERFECT_CROWD}, controller=votes(1)
    )
    status = campaign.step()
    assert (status.advice, status.reserved_cents, status.busy) == ("Not yet.", 0, True)
    assert (finish(campaign).state, campaign.status().responses) == ("done", 20)
