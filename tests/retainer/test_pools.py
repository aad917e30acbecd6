from math import factorial

import numpy as np
import pytest

from crowdpilot import InputError, sdk
from crowdpilot.sdk import NoPage
from crowdpilot_plugins.policies.erlang import Erlang, loss_chances
from tests.retainer.pools import DESERTED, Played, Pools, pass_time
from tests.support import statement_of


@pytest.fixture
def world(local):
    return Pools(local)


def erlang_b(size, load):
    return load**size / factorial(size) / sum(load**k / factorial(k) for k in range(size + 1))


def plan_for(load, **options):
    traffic = sdk.Traffic(
        items_per_second=load / 100,
        workers_per_item=1,
        refill_seconds=100,
        idle_cents_per_second=0.25,
        ready_seconds=10,
    )
    outlook = sdk.Outlook(
        offers={"": sdk.Offer(20, 1, 60, 60)},
        lift=lambda offer: offer,
        quote=lambda offer: 24,
        questions=0,
        in_flight=0,
        read_history=lambda _: [],
        traffic=traffic,
        state=None,
        now=0,
        rng=np.random.default_rng(0),
    )
    return Erlang(most=100, **options).plan(outlook)


def test_pools_are_sized_by_erlangs_formula():
    published = {(2, 1): 0.2, (5, 3): 0.110054, (10, 5): 0.018385}
    for (size, load), chance in published.items():
        assert list(loss_chances(load, size))[-1] == pytest.approx(chance, abs=1e-6)
    assert [plan_for(load, miss_rate=0.01).pool for load in (0, 1, 5, 10, 50)] == [0, 5, 11, 18, 64]

    def cost(size):
        chance = erlang_b(size, 5)
        return 0.25 * (size - 5 * (1 - chance)) + 300 * 0.05 * chance

    assert plan_for(5, miss_cost="3.00").pool == min(range(40), key=cost)
    assert plan_for(40, precruit=1.5).ready == 4 + 3


def test_items_are_answered_in_seconds_and_every_shift_is_paid(project):
    world = Pools(project)
    campaign = world.own({"controller": {"votes": 2}})
    world.wait(120)
    assert campaign.status().pool.waiting == 3
    asked_at, reply = world.now, world.answer(campaign, "One")
    assert (reply.settled, reply.answers[0].responses) == (True, 2)
    assert world.now - asked_at < 30
    assert world.answer(campaign, "One").answers == reply.answers
    world.wait(400)
    campaign.cancel()
    world.wait(600)
    status, statement = campaign.status(), statement_of(campaign)
    assert (status.state, status.reserved_cents, status.responses) == ("cancelled", 0, 2)
    assert len(statement.charges) == 2 * len(statement.submissions) > 12
    assert status.spent_cents == sum(it.cents for it in statement.charges)
    assert campaign.audit().problems == []


def test_closing_a_pool_pays_each_worker_for_the_time_held(world):
    campaign, crowd = world.own(DESERTED), []
    for name in "abc":
        crowd.append(Played(world, campaign, name))
        pass_time(world, 20, crowd)
    assert campaign.status().reserved_cents == 3 * (20 + 300)
    campaign.cancel()
    world.wait(0)
    assert [it.beat() for it in crowd] == [NoPage.RELEASED] * 3
    assert world.owed(campaign, "Waiting") == {"a": 60, "b": 40, "c": 20}


def test_waiting_pay_stops_at_the_shifts_end_or_the_last_heartbeat(world):
    campaign = world.own(DESERTED)
    stayer, leaver = (Played(world, campaign, name) for name in ("stayer", "leaver"))
    pass_time(world, 30, [stayer, leaver])
    pass_time(world, 400, [stayer])
    assert world.owed(campaign, "Waiting") == {"stayer": 300, "leaver": 30}


def test_an_outage_of_ours_costs_a_worker_no_pay(world):
    campaign = world.own(DESERTED)
    worker = Played(world, campaign, "a")
    pass_time(world, 20, [worker])
    world.now += 200
    world.wait(0)
    assert worker.beat() is NoPage.WAITING
    campaign.pause()
    world.wait(0)
    assert world.owed(campaign, "Waiting") == {"a": 220}


def test_a_missed_alert_and_a_straggler_pass_the_question_on(world):
    campaign = world.own(DESERTED)
    deaf, slow, quick = crowd = [Played(world, campaign, name) for name in ("a", "b", "c")]
    for each in crowd:
        each.beat()
    inquiry = campaign.inquire({"text": "One"}, "5m")
    deaf, slow, quick = sorted(crowd, key=lambda it: it.beat() is not NoPage.ALERTED)
    assert [it.sees for it in (deaf, slow, quick)] == ["alerted", "waiting", "waiting"]
    pass_time(world, 10, crowd)
    assert deaf.come_back() is NoPage.RELEASED
    slow, quick = sorted([slow, quick], key=lambda it: it.sees is not NoPage.ALERTED)
    assert slow.come_back().questions[0].shown == {"text": "One"}
    pass_time(world, 35, [quick])
    assert quick.sees is NoPage.WAITING
    pass_time(world, 5, [quick])
    quick.come_back()
    quick.hand_in("yes")
    world.wait(0)
    assert inquiry.is_over()
    assert inquiry.reply().answers[0].answer == "yes"
    for _ in range(2):
        slow.hand_in("yes")
    assert campaign.status().responses == 2
    assert world.owed(campaign, None) == {slow.who["worker"]: 20, quick.who["worker"]: 20}


def test_the_deadline_brings_the_best_belief_and_ends_the_buying(world):
    campaign = world.own(DESERTED, {"controller": {"votes": 3}})
    first = Played(world, campaign, "first")
    inquiry = campaign.inquire({"text": "One"}, "20s")
    first.come_back()
    first.hand_in("no")
    world.wait(20)
    reply = inquiry.reply()
    assert (reply.settled, reply.answers[0].answer, reply.answers[0].responses) == (False, "no", 1)
    second = Played(world, campaign, "second")
    assert second.sees is NoPage.WAITING
    campaign.inquire({"text": "One"}, "20s")
    assert second.beat() is NoPage.ALERTED


def test_a_precruited_worker_gets_the_page_with_no_alert_and_is_paid_if_none_comes(world):
    campaign = world.own(DESERTED, {"policy": {"precruit": 0}})
    for name in "used", "unused":
        worker = Played(world, campaign, name)
        world.wait(0)
        assert (worker.beat(), worker.come_back()) == (NoPage.ALERTED, NoPage.READY)
        if name == "used":
            campaign.inquire({"text": "One"}, "20s")
            assert isinstance(worker.beat(), sdk.Page)
            worker.hand_in("yes")
    pass_time(world, 15, [worker])
    assert (worker.sees, world.owed(campaign, "Waiting")) == (NoPage.RELEASED, {"unused": 10})


def test_a_pool_follows_its_load_and_costs_nothing_once_items_stop(world):
    terms = {"window": "10m", "items_per_hour": 0, "refill_time": "20s", "heartbeat": "30s"}
    campaign = world.own({"policy": {"size": None}, "retainer": terms | {"wage": "9.00"}})
    assert campaign.status().reserved_cents == 0
    sizes = []
    for number in range(25):
        campaign.inquire({"text": str(number)}, "30s")
        world.wait(10)
        sizes.append(campaign.status().pool.size)
    assert 0 < sizes[0] < sizes[-1]
    world.wait(800)
    idle = campaign.status()
    world.wait(3000)
    assert (idle.state, idle.pool.size, idle.reserved_cents) == ("running", 0, 0)
    assert campaign.status().spent_cents == idle.spent_cents


def test_a_straggler_is_replaced_while_there_is_time_to_answer(world):
    campaign = world.own(DESERTED)
    slow = Played(world, campaign, "slow")
    campaign.inquire({"text": "One"}, "30s")
    slow.come_back()
    second = Played(world, campaign, "second")
    pass_time(world, 15, [second])
    assert second.sees is NoPage.ALERTED


def test_recruiting_stops_for_work_that_nobody_can_be_given(world):
    changes = {"market": {"workers": 4}, "retainer": {"wage": "9.00", "heartbeat": "60s"}}
    pool = world.shared(changes | {"policy": {"size": None}})
    member = world.member("capped", items="items.csv", limits={"responses_per_worker": 1})
    world.wait(4000)
    assert "no more are recruited" in member.status().advice
    assert (member.status().responses, pool.status().reserved_cents) == (4, 0)
    assert pool.status().spent_cents < 2000


def test_a_pool_ends_within_its_budget(world):
    campaign = world.own({"limits": {"budget": "10.00"}, "retainer": {"heartbeat": "60s"}})
    world.wait(3000)
    status = campaign.status()
    assert (status.state, status.spent_cents, status.reserved_cents) == ("done", 960, 0)
    with pytest.raises(InputError, match=r"is done.* The budget"):
        campaign.ask({"text": "One"})


def test_a_files_items_go_only_to_workers_beyond_the_pools_size(world):
    campaign = world.own({"items": "items.csv", "retainer": {"heartbeat": "30s"}})
    world.wait(250)
    status = campaign.status()
    assert (status.responses, status.pool.waiting >= 3) == (20, True)


def test_campaigns_pay_a_shared_pool_for_their_pages_and_it_pays_for_the_waiting(project):
    world = Pools(project)
    pool = world.shared()
    first, poor = world.member("first"), world.member("poor", limits={"budget": "0.30"})
    world.wait(120)
    assert [world.answer(first, text).settled for text in "ab"] == [True, True]
    assert world.answer(poor, "a").settled
    assert poor.status().state == "done"
    pool.cancel()
    world.wait(600)
    assert [it.status().spent_cents for it in (first, poor)] == [40, 20]
    charged = sum(it.cents for it in statement_of(pool).charges)
    assert pool.status().spent_cents == charged - 60
    for each in pool, first, poor:
        assert (each.status().reserved_cents, each.audit().problems) == (0, [])
        each.export(world.folder / each.status().name)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"market": {"mode": "posted", "timing": None}}, "cannot wait on the work site"),
        ({"retainer": {"wage": None}}, 'Add wage = "9.00"'),
        ({"market": {"hourly_floor": "40.00"}}, "under the floor of 40.00"),
        ({"limits": {"budget": "3.00"}}, "one shift costs 3.20"),
        ({"question": {"reward": "0.50"}}, "one sort of page"),
        ({"retainer": {"pool": "pool.toml"}}, "the shared pool sets"),
        ({"policy": {"miss_rate": 0.1}}, "give one of"),
    ],
)
def test_a_pool_that_cannot_work_is_refused(world, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        world.own(changes)


def test_bad_requests_are_refused_with_their_cause(world):
    pool = world.shared(DESERTED)
    campaign = world.member("first")
    for target, item, within, complaint in [
        (pool, {"text": "One"}, 5, "is a pool"),
        (campaign, {"words": "One"}, 5, "has no 'text'"),
        (campaign, {"text": " "}, 5, "nothing to show"),
        (campaign, {"text": "One"}, "soon", "not a duration"),
        (campaign, {"text": "One"}, "2h", "longest wait"),
    ]:
        with pytest.raises(InputError, match=complaint):
            target.ask(item, within)
    campaign.pause()
    with pytest.raises(InputError, match="paused"):
        campaign.ask({"text": "One"})
    assert campaign.status().items == 0
