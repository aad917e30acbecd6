"""Campaigns on the sandbox under `mock_aws`, with its clock in the tests' hands."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from botocore.exceptions import ConnectionClosedError

from crowdpilot import sdk
from crowdpilot_adapters.mturk import pages
from crowdpilot_adapters.mturk.sandbox.crowd import Crowd
from crowdpilot_plugins.controllers.fixed import Fixed
from tests.loop.test_contracts import Review
from tests.mturk.account import TERMS, Account, client
from tests.support import runtime_of

ONE_VOTE = {"name": "fixed", "votes": 1}


class Tipping(Fixed):
    def decide(self, review):
        return replace(
            super().decide(review),
            bonuses=[sdk.Bonus(each, 13, "thanks") for each in review.workers[:1]],
        )


class World:
    def __init__(self, project, sandbox):
        self.project, self.sandbox, self.account = project, sandbox, Account()
        self.crowd = Crowd(sandbox, workers=15)
        project.install(tipping=Tipping)
        project.write(market=TERMS)

    def start(self, **changes):
        self.campaign = self.project.start(**changes)
        runtime_of(self.campaign).engine.wall = self.sandbox.now
        return self.campaign

    def tick(self, arrivals=6, seconds=20):
        self.sandbox.advance(seconds)
        self.crowd.step(arrivals)
        return self.campaign.step()

    def finish(self, **pace):
        for _ in range(1500):
            if not (status := self.tick(**pace)).busy:
                return status
        raise AssertionError(status)

    def run(self, **changes):
        self.start(**changes)
        return self.finish()

    @property
    def events(self):
        return runtime_of(self.campaign).market._client._client.meta.events

    def lose_next_reply(self, operation, *, taking_effect=True):
        def lose(**_):
            self.events.unregister(event, lose)
            raise ConnectionClosedError(endpoint_url="sandbox")

        self.events.register(
            event := f"{'after' if taking_effect else 'before'}-call.mturk.{operation}", lose
        )


@pytest.fixture
def world(local, mturk_sandbox):
    return World(local, mturk_sandbox)


def test_follow_up_hits_bring_no_repeats_and_leave_one_qualification(project, mturk_sandbox):
    world = World(project, mturk_sandbox)
    status = world.run(limits={"responses_per_item": 4})
    assert status.state == "done"
    assert len(world.account.hits()) > 4
    assert project.export(world.campaign).uncounted == []
    world.account.check_against(status)
    assert world.campaign.audit().ok
    owned = {"MustBeRequestable": False, "MustBeOwnedByCaller": True}
    assert (
        len(world.account.listing("list_qualification_types", "QualificationTypes", **owned)) == 1
    )
    assert (mturk_sandbox.calls["CreateWorkerBlock"], mturk_sandbox.emails) == (0, [])


def test_without_bars_a_repeat_is_paid_counted_once_and_reported(world):
    status = world.run(
        market={"bar_repeats": False, "extend_hits": False}, limits={"budget": "6.00"}
    )
    assert world.campaign.summary().uncounted["repeat"] > 0
    pairs = Counter(
        (row["item"], row["worker"]) for row in world.project.export(world.campaign).responses
    )
    assert set(pairs.values()) == {1}
    world.account.check_against(status)


class OneAtATime(Fixed):
    def decide(self, review):
        ruling = super().decide(review)
        return replace(
            ruling, verdicts=[replace(each, asks=each.asks.clip(max=1)) for each in ruling.verdicts]
        )


class Both(OneAtATime, Tipping):
    """Makes every kind of request: a HIT, an extension, an approval and a bonus."""


def test_the_same_page_extends_its_hit_until_the_tenth_vote_needs_a_new_one(world):
    world.project.items(5)
    world.project.install(slowly=OneAtATime)
    status = world.run(controller={"name": "slowly", "votes": 11})
    assert [hit["MaxAssignments"] for hit in world.account.hits()] == [9, 2]
    assert (status.responses, status.spent_cents) == (55, 11 * 24)
    world.account.check_against(status)
    assert world.campaign.audit().ok


def test_ten_votes_never_pay_the_fee_for_ten_assignments(world):
    world.project.items(5)
    status = world.run(controller={"name": "fixed", "votes": 10})
    assert (status.responses, world.account.spent_cents()) == (50, 10 * 24)


def test_a_worker_at_their_cap_is_kept_out_by_qualification(world):
    status = world.run(controller={"name": "fixed", "votes": 2}, limits={"responses_per_worker": 5})
    files = world.project.export(world.campaign)
    assert (status.responses, {row["responses"] for row in files.workers}) == (40, {"5"})
    assert {row["reason"] for row in files.uncounted} <= {"past the worker's cap"}
    world.account.check_against(status)


def test_requirements_decide_who_may_work(world):
    custom = world.account.client.create_qualification_type(
        Name="Trained", Description="-", QualificationTypeStatus="Active"
    )
    trained = custom["QualificationType"]["QualificationTypeId"]
    profiles = {
        "AGOOD": {},
        "AABROAD": {"country": "FR"},
        "ASLOPPY": {"approval_rate": 80},
        "ANEW": {"number_approved": 1},
        "ALOW": {},
    }
    for worker, profile in profiles.items():
        world.sandbox.add_worker(worker, **profile)
        score = 50 if worker == "ALOW" else 90
        world.account.client.associate_qualification_with_worker(
            QualificationTypeId=trained, WorkerId=worker, IntegerValue=score
        )
    requirement = {"qualification": trained, "comparator": "GreaterThan", "values": [80]}
    market = {
        "locales": ["US", "CA-QC"],
        "approval_rate": 95,
        "approved_hits": 100,
        "requirements": [requirement],
    }
    world.start(market=market).step()
    assert [worker for worker in profiles if world.sandbox.available_hits(worker)] == ["AGOOD"]


@pytest.mark.parametrize("hours", [0.01, 25])
@pytest.mark.parametrize(
    "operation",
    ["CreateHITWithHITType", "CreateAdditionalAssignmentsForHIT", "ApproveAssignment", "SendBonus"],
)
def test_a_lost_reply_and_an_outage_neither_repost_nor_repay(world, operation, hours):
    world.project.items(5)
    world.project.install(both=Both)
    world.start(controller={"name": "both", "votes": 2})
    world.lose_next_reply(operation)
    while not world.sandbox.calls[operation]:
        world.tick()
    world.crowd.step(0)
    world.sandbox.advance(hours * 3600)
    status = world.finish()
    assert (status.state, status.responses, status.spent_cents) == ("done", 10, 2 * 24 + 16)
    assert [hit["MaxAssignments"] for hit in world.account.hits()] == [2]
    world.account.check_against(status)
    assert world.campaign.audit().ok


def test_a_request_that_never_arrived_is_not_risked_after_its_token_lapses(world):
    world.start(limits={"budget": "0.24"})
    world.lose_next_reply("CreateHITWithHITType", taking_effect=False)
    world.tick()
    world.sandbox.advance(25 * 3600)
    status = world.finish()
    assert (status.stuck[0].state, status.reserved_cents, world.account.hits()) == (
        "in doubt",
        24,
        [],
    )


def test_throttling_and_dropped_replies_make_exactly_the_hits_that_were_meant(world):
    world.project.items(150 * 5)
    world.sandbox.throttle, world.sandbox.drop = 0.2, 0.1
    world.start(controller=ONE_VOTE, limits={"budget": "100.00"}, policy={"share": 1})
    status = world.finish(arrivals=30)
    assert (status.state, status.responses, len(world.account.hits())) == ("done", 750, 150)
    world.account.check_against(status)


def test_work_approved_by_time_while_nothing_ran_is_booked_once(world):
    world.start(controller=ONE_VOTE).step()
    world.crowd.step(50)
    world.crowd.step(0)
    world.sandbox.advance(4 * 86400)
    assert world.account.spent_cents() > 0
    assert world.campaign.audit().unsettled == 0
    world.campaign.cancel()
    world.account.check_against(world.finish())


def test_cancelling_keeps_work_in_flight_and_touches_no_other_hit(world):
    other = world.start(name="other")
    other.step()
    before = world.account.hits()
    world.start(name="mine").step()
    mine = [hit for hit in world.account.hits() if hit not in before]
    assignment = world.sandbox.accept("ASLOW", mine[0]["HITId"])
    world.campaign.cancel()
    assert [world.tick(arrivals=0).reserved_cents for _ in range(4)][-1] == 24

    page = world.sandbox.hit(mine[0]["HITId"]).question.html
    world.sandbox.submit(assignment, {page.split('type="radio" name="')[1].split('"')[0]: "no"})
    status = world.finish(arrivals=0)
    assert (status.state, status.responses, status.spent_cents) == ("cancelled", 1, 24)
    assert world.account.hits()[: len(before)] == before


def test_too_small_a_balance_pauses_with_the_amounts(world):
    world.sandbox.balance_cents = 10
    status = world.run()
    assert (status.state, status.reserved_cents) == ("paused", 0)
    assert "The account has 0.10, and the next HIT needs 0.24" in status.reason


def test_a_page_that_bars_the_whole_crowd_is_split_and_then_given_up(world):
    world.project.items(5)
    world.crowd = Crowd(world.sandbox, workers=2)
    world.project.install(slowly=OneAtATime)
    world.start(controller={"name": "slowly", "votes": 3}, market={"lifetime": "10m"})
    status = world.finish()
    assert (status.state, status.responses) == ("done", 10)
    world.account.check_against(status)


def test_deleted_hits_still_pass_the_audit(world):
    status = world.run(controller=ONE_VOTE, market={"delete_hits": True})
    assert (world.account.hits(), world.account.spent_cents()) == ([], status.spent_cents)
    assert world.campaign.audit().problems == []


def test_an_idle_poll_costs_the_same_however_many_hits_are_open(world):
    costs = []
    for name, items in [("small", 25), ("large", 1000)]:
        world.project.items(items)
        world.start(
            name=name, controller=ONE_VOTE, policy={"share": 1}, limits={"budget": "100.00"}
        ).step()
        before = world.sandbox.calls.total()
        world.tick(arrivals=0)
        costs.append(world.sandbox.calls.total() - before)
    assert costs[0] == costs[1] <= 4


def test_a_notification_brings_in_a_partly_filled_hit_at_once(world):
    queue = client(service="sqs").create_queue(QueueName="events")["QueueUrl"]
    world.project.items(200)
    market = {"queue_url": queue}
    world.start(
        controller="fixed", market=market, policy={"share": 3}, limits={"budget": "100.00"}
    ).step()
    world.crowd.return_rate = 0
    accepted = world.crowd.step(10)
    assert world.tick(arrivals=0).responses == 5 * accepted > 10
    assert "Messages" not in client(service="sqs").receive_message(QueueUrl=queue)


def test_a_ballot_on_a_workers_response_goes_to_someone_else(world):
    world.project.items(5)
    world.project.install(review=Review)
    world.account.check_against(world.run(controller="review"))
    voter = {
        (r["item"], r["question"]): r["worker"]
        for r in world.project.export(world.campaign).responses
    }
    assert all(voter[f"i{n}", "answer"] != voter[f"i{n}", "check/first"] for n in range(5))


def test_a_lost_hit_is_found_behind_250_foreign_ones_which_stay_untouched(world):
    question = pages.html_question(sdk.Page("", "Someone else's", ()))
    terms = {"Title": "-", "Description": "-", "Reward": "0.01", "AssignmentDurationInSeconds": 60}
    for _ in range(250):
        world.account.client.create_hit(Question=question, LifetimeInSeconds=30, **terms)
    world.start(controller=ONE_VOTE)
    world.lose_next_reply("CreateHITWithHITType")
    world.tick(arrivals=0, seconds=60)
    foreign = world.account.hits()[:250]
    world.sandbox.advance(25 * 3600)
    assert world.finish().responses == 20
    hits = world.account.hits()
    assert (hits[:250], len(hits)) == (foreign, 254)


def test_eight_runners_excluding_at_once_make_one_qualification(world):
    world.start()
    markets = [runtime_of(world.project.workspace().campaign("test")).market for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        outcomes = pool.map(
            lambda n: markets[n].perform([sdk.Exclude("k", f"A{n}", True)]), range(8)
        )
    assert list(outcomes) == [{"k": sdk.Done()}] * 8
    owned = {"MustBeRequestable": False, "MustBeOwnedByCaller": True}
    (made,) = world.account.listing("list_qualification_types", "QualificationTypes", **owned)
    holders = {"QualificationTypeId": made["QualificationTypeId"]}
    assert (
        len(
            world.account.listing(
                "list_workers_with_qualification_type", "Qualifications", **holders
            )
        )
        == 8
    )


def test_a_new_qualification_that_searches_do_not_show_yet_is_waited_for(world):
    def hide(parsed, **_):
        if world.sandbox.now() < visible_at:
            parsed["QualificationTypes"] = []

    world.start(controller=ONE_VOTE)
    visible_at = world.sandbox.now() + 30
    world.events.register("after-call.mturk.ListQualificationTypes", hide)
    world.lose_next_reply("CreateQualificationType")
    assert (world.finish(seconds=5).responses, len(world.account.hits())) == (20, 4)


@pytest.mark.parametrize("asleep_before", ["GetAccountBalance", "CreateHITType"])
def test_a_runner_that_sleeps_a_day_in_mid_tick_does_not_repost(world, asleep_before):
    def sleep(**_):
        world.events.unregister(event, sleep)
        world.sandbox.advance(25 * 3600)

    world.start(limits={"budget": "0.24"})
    world.lose_next_reply("CreateHITWithHITType")
    world.tick(arrivals=0)
    runtime_of(world.campaign).market._poster._types.clear()
    world.events.register(event := f"after-call.mturk.{asleep_before}", sleep)
    world.account.check_against(world.finish())


def test_a_runner_that_wakes_after_another_has_finished_repeats_nothing(world, monkeypatch):
    world.project.items(5)
    world.project.install(both=Both)
    world.start(controller={"name": "both", "votes": 2})
    market, sent = runtime_of(world.campaign).market, []
    perform = market.perform
    monkeypatch.setattr(market, "perform", lambda batch: sent.extend(batch) or perform(batch))
    status = world.finish()
    world.sandbox.advance(25 * 3600)
    assert set(perform(sent).values()) == {sdk.Done()}
    assert [hit["MaxAssignments"] for hit in world.account.hits()] == [2]
    world.account.check_against(status)


def test_an_outage_shows_puts_little_in_doubt_and_needs_no_resume(world):
    def fail_after_one_hit(**_):
        if down and world.sandbox.calls["CreateHITWithHITType"]:
            raise ConnectionClosedError(endpoint_url="sandbox")

    down = True
    world.project.items(200)
    world.start(controller=ONE_VOTE, policy={"share": 1})
    world.events.register("before-call.mturk", fail_after_one_hit)
    status = [world.tick(arrivals=0, seconds=600) for _ in range(20)][-1]
    assert (status.state, bool(status.market_trouble), status.stuck) == ("running", True, ())
    down = False
    assert world.finish().responses == 200


def test_hits_that_mturk_has_dropped_are_presumed_spent_and_a_cancel_still_ends(world):
    world.start(controller=ONE_VOTE).step()
    world.sandbox.advance(130 * 86400)
    world.campaign.cancel()
    status = world.finish(arrivals=0)
    assert (status.state, status.spent_cents, status.reserved_cents) == ("cancelled", 96, 0)


def test_assignments_added_on_the_site_are_stopped_and_what_they_brought_is_paid(world):
    world.project.items(5)
    world.start(controller=ONE_VOTE).step()
    (hit,) = world.account.hits()
    world.account.client.create_additional_assignments_for_hit(
        HITId=hit["HITId"], NumberOfAdditionalAssignments=5
    )
    world.crowd.step(3)
    status = world.finish(arrivals=0)
    assert 24 < status.spent_cents < 6 * 24
    world.account.check_against(status)


def test_a_rejection_made_on_the_site_pauses_until_its_payment_is_given_up(world):
    world.start(limits={"budget": "0.24"}).step()
    (hit,) = world.account.hits()
    world.sandbox.submit(assignment := world.sandbox.accept("A1", hit["HITId"]), {})
    world.account.client.reject_assignment(AssignmentId=assignment, RequesterFeedback="Empty.")
    status = world.finish(arrivals=0)
    assert (status.state, status.owed_cents) == ("paused", 24)
    world.campaign.settle(status.stuck[0].key, "drop")
    world.campaign.cancel()
    status = world.finish(arrivals=0)
    assert (status.state, status.spent_cents, world.campaign.audit().problems) == (
        "cancelled",
        0,
        [],
    )


def test_a_finished_campaign_runs_again_without_its_market(world):
    world.run(limits={"budget": "0.24"})
    world.sandbox.throttle = 1
    assert not world.start().step().busy
