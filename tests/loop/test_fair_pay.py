from collections import Counter
from math import ceil
from statistics import median

import pytest

from crowdpilot import InputError
from tests.support import PERFECT_CROWD, cli, finish, runtime_of, statement_of

#: A page of five takes about 100 s, which at this floor is worth 0.33 and is offered at 0.20.
SLOW = {**PERFECT_CROWD, "seconds_per_question": 20, "hourly_floor": "12.00", "fee_percent": 0}
ONE_VOTE = {"name": "fixed", "votes": 1}


@pytest.mark.parametrize("mode", ["posted", "hosted"])
@pytest.mark.parametrize("budget", ["30.00", "6.00"])
def test_a_shortfall_is_topped_up_and_later_pages_meet_the_floor(local, mode, budget):
    local.items(200)
    campaign = local.run(
        market=SLOW | {"mode": mode}, controller=ONE_VOTE, limits={"budget": budget}
    )
    status, statement = campaign.status(), statement_of(campaign)
    assert (status.state, status.owed_cents, campaign.audit().problems) == ("done", 0, [])
    assert status.responses == 200 or status.spent_cents > 0.7 * status.budget_cents
    fair = ceil(1200 * median(it.seconds for it in statement.submissions) / 3600)
    paid, pages = Counter(), Counter(it.worker for it in statement.submissions)
    for charge in statement.charges:
        paid[charge.worker] += charge.cents
    assert [worker for worker, count in pages.items() if paid[worker] < count * fair] == []
    assert paid.total() < 1.25 * fair * pages.total()
    rewards = [
        int(it["spent_cents"]) for it in local.export(campaign).ledger if it["kind"] == "reward"
    ]
    assert rewards[0] == 20 < 0.9 * fair < rewards[-1]
    assert 1190 < status.hourly_cents < 1500


def test_generous_pay_needs_no_top_up_and_holds_nothing_back(local):
    local.items(200)
    campaign = local.run(market=SLOW | {"reward": "1.00"}, controller=ONE_VOTE)
    assert [it.cents for it in statement_of(campaign).charges] == [100] * 20


def test_a_reward_under_the_floor_by_the_requesters_own_estimate_is_refused(local):
    with pytest.raises(InputError, match=r'reward = "0\.34" or more'):
        local.load(market=SLOW | {"time_per_question": "20s"})


def test_a_bonus_and_a_message_take_effect_once_however_often_they_are_sent(local):
    campaign = local.run(
        controller=ONE_VOTE, market={"deduplicates": False, "faults": {"lose_replies": 0.3}}
    )
    spent, workers = (
        campaign.status().spent_cents,
        {it.worker for it in statement_of(campaign).submissions},
    )
    first = min(workers)
    assert "Queued for 1 " in cli("bonus", "test", "0.50", first, "--reason", "Well done").stdout
    receipt = campaign.bonus("0.50", " Well  done", None)
    assert (receipt.repeated, {*receipt.queued}) == ([first], workers - {first})
    assert campaign.message("Thank you 🙏", [first]).queued == [first]
    assert "1 had it already" in cli("message", "test", "Thank you 🙏", "--all").stdout
    assert finish(campaign).spent_cents == spent + 60 * len(workers)
    with runtime_of(campaign).market.desk(writing=False) as desk:
        effects = [one for each in desk.books.scan("effects/").values() for one in each]
    assert sorted(it["to"] for it in effects if it.get("text") == "Thank you 🙏") == sorted(workers)
    for arguments, complaint in [
        (("0.60", "Well done", [first]), "another amount"),
        (("0.004", "More", [first]), "whole number of cents"),
        (("19.00", "More", None), "the budget has"),
        (("0.50", "More", [first, "w99x"]), "No worker called 'w99x'"),
        (("0.50", " ", [first]), "The reason must be"),
    ]:
        with pytest.raises(InputError, match=complaint):
            campaign.bonus(*arguments)
    assert (campaign.status().reserved_cents, campaign.audit().problems) == (0, [])
