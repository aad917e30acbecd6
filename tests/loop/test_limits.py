from collections import Counter

import pytest

from crowdpilot import InputError, sdk
from crowdpilot_adapters.mock.adapter import Mock
from crowdpilot_adapters.mock.faults import FaultyMarket
from tests.support import PERFECT_CROWD, finish, runtime_of, statement_of, step_until

both_markets = pytest.mark.parametrize("mode", ["posted", "hosted"])
MANY_VOTES = {"name": "fixed", "votes": 12}


def most_by(column, rows):
    return max(Counter(row[column] for row in rows).values())


@both_markets
def test_the_budget_counts_fees_and_is_used_to_the_last_page(project, mode):
    campaign = project.run(market={"mode": mode}, controller=MANY_VOTES, limits={"budget": "2.50"})
    status, files = campaign.status(), project.export(campaign)
    assert (status.state, status.spent_cents, status.reserved_cents) == ("done", 240, 0)
    assert "budget" in status.reason
    assert sum(charge.cents for charge in statement_of(campaign).charges) == 240
    totals = [
        sum(int(row[name]) for row in files.ledger)
        for name in ("spent_cents", "fee_cents", "reserved_cents")
    ]
    assert totals == [240, 40, 0]
    assert sum(int(row["paid_cents"]) for row in files.workers) == 200


@pytest.mark.parametrize(
    ("reward", "percent", "cost"), [(1, 20, 2), (10, 25, 13), (10, 24, 12), (20, 0, 20), (0, 20, 0)]
)
def test_fees_round_half_up_to_at_least_a_cent(reward, percent, cost):
    assert Mock(fee_percent=percent).quote_place(sdk.Offer(reward, 1, 1, 1), 1) == cost


@both_markets
def test_caps_bound_what_is_bought_and_counts_equal_the_export(project, mode):
    limits = {"responses_per_item": 4, "responses_per_worker": 7}
    campaign = project.run(market={"mode": mode}, controller=MANY_VOTES, limits=limits)
    files = project.export(campaign)
    assert most_by("item", files.responses) == 4
    assert most_by("worker", files.responses) <= 7
    assert len(files.responses) == campaign.status().responses == 80
    assert sum(int(row["responses"]) for row in files.answers) == 80
    assert [row for row in files.uncounted if row["reason"] != "past the item's cap"] == []


@both_markets
def test_the_total_cap_is_met_exactly(project, mode):
    campaign = project.run(market={"mode": mode}, controller=MANY_VOTES, limits={"responses": 33})
    assert campaign.status().responses == 33
    assert "cap" in campaign.status().reason


@both_markets
def test_a_worker_cap_below_the_page_size_shortens_the_page(project, mode):
    campaign = project.run(market={"mode": mode}, limits={"responses_per_worker": 2})
    assert campaign.status().state == "done"
    assert most_by("worker", project.export(campaign).responses) == 2


@both_markets
def test_a_crowd_too_small_for_the_work_ends_the_campaign_with_all_it_could_give(project, mode):
    campaign = project.run(
        market={"mode": mode, "workers": 3, "activity": 1}, controller=MANY_VOTES
    )
    status = campaign.status()
    assert (status.state, status.responses, status.reserved_cents) == ("done", 60, 0)


def test_a_repeat_that_slips_through_is_stored_and_paid_but_not_counted(project):
    market = {"workers": 3, "activity": 1, "faults": {"ignore_bars": 0.9}}
    campaign = project.run(market=market, controller="threshold", limits={"budget": "5.00"})
    files, statement = project.export(campaign), statement_of(campaign)
    assert {row["reason"] for row in files.uncounted} == {"repeat"}
    assert len({(row["item"], row["worker"]) for row in files.responses}) == len(files.responses)
    assert len(statement.charges) == len(statement.submissions)


@both_markets
def test_the_deadline_withdraws_open_work_and_pays_for_the_rest(project, mode):
    project.items(300)
    campaign = project.run(market={"mode": mode}, limits={"deadline": "20m"})
    status, statement = campaign.status(), statement_of(campaign)
    assert (status.state, status.reason) == ("done", "The deadline has passed.")
    assert 0 < status.responses < 300
    assert not statement.open_postings
    assert len(statement.charges) == len(statement.submissions)
    assert len(project.export(campaign).answers) == 300


def test_the_budget_can_move_while_running_but_not_below_what_is_committed(project):
    campaign = project.start(controller=MANY_VOTES)
    status = step_until(campaign, lambda it: it.spent_cents and it.reserved_cents)
    committed, other = (
        status.spent_cents + status.reserved_cents,
        project.workspace().campaign("test"),
    )
    with pytest.raises(InputError, match="cannot go below"):
        other.set_limits(budget=sdk.format_money(committed - 1))
    with pytest.raises(InputError, match="must keep a budget"):
        other.set_limits(budget=None)
    other.set_limits(budget=sdk.format_money(committed))
    assert finish(campaign).spent_cents == committed

    other.set_limits(budget=sdk.format_money(committed + 48))
    other.resume()
    assert finish(campaign).spent_cents == committed + 48


def test_a_limit_set_by_command_survives_running_the_same_file_again(project):
    project.load(controller=MANY_VOTES).set_limits(budget="0.48")
    assert project.run(question={"prompt": "Reworded?"}).status().spent_cents == 48
    assert project.run(limits={"budget": "0.72"}).status().spent_cents == 72


def test_a_cap_lowered_while_running_withdraws_what_it_forbids(project):
    campaign = project.start(controller=MANY_VOTES, market={"activity": 0.05})
    campaign.step()
    campaign.set_limits(responses_per_item=3)
    assert finish(campaign).responses == 60
    assert len(statement_of(campaign).submissions) < 20


@both_markets
def test_raising_the_worker_cap_lets_workers_back_in(project, mode):
    market = {"mode": mode, "workers": 2, **PERFECT_CROWD}
    campaign = project.run(
        market=market, controller={"name": "fixed", "votes": 2}, limits={"responses_per_worker": 5}
    )
    assert (campaign.status().responses, campaign.status().reason) == (
        10,
        "The market has no more workers for this campaign.",
    )
    campaign.set_limits(responses_per_worker=None)
    campaign.resume()
    assert finish(campaign).responses == 40


def test_a_skip_is_not_a_vote_and_endless_skips_stop_costing_money(project):
    campaign = project.run(market={"skips": 1, "spammers": 0}, limits={"skips_per_item": 2})
    files = project.export(campaign)
    assert (campaign.status().responses, campaign.status().spent_cents) == (0, 8 * 24)
    assert {(row["answer"], row["confidence"]) for row in files.answers} == {("", "")}
    assert Counter(row["reason"] for row in files.uncounted) == {"skip": 40}


@both_markets
def test_funds_that_end_midway_pause_the_campaign_and_what_is_owed_is_paid(project, mode):
    campaign = project.run(market={"mode": mode, "funds": "1.50"})
    status, statement = campaign.status(), statement_of(campaign)
    assert (status.state, status.reserved_cents, status.stuck) == ("paused", 0, ())
    assert "too little money" in status.reason
    assert len(statement.charges) == len(statement.submissions) > 0
    assert project.run(market={"funds": "50.00"}).status().state == "done"


def test_a_market_that_overcharges_is_booked_truly_and_pauses_the_campaign(project):
    class Greedy(Mock):
        def connect(self, context):
            return FaultyMarket(Mock(fee_percent=100), context, self, self.faults)

    project.install(greedy=Greedy)
    campaign = project.run(market={"adapter": "greedy"}, limits={"budget": "0.96"})
    status = campaign.status()
    assert status.spent_cents == sum(charge.cents for charge in statement_of(campaign).charges) > 96
    assert (status.state, "charged more than it quoted" in status.reason) == ("paused", True)
    assert not campaign.audit().ok


@both_markets
def test_cancelling_from_another_process_leaves_nothing_open_and_other_campaigns_alone(
    project, mode
):
    market = {"mode": mode, "seconds_per_question": 300}
    bystander, campaign = project.start(name="other", market=market), project.start(name="test")
    bystander.step()
    before = bystander.status(), statement_of(bystander)
    answered_before = campaign.step().responses

    newcomer = project.workspace().campaign("test")
    newcomer.cancel()
    status, statement = finish(newcomer), statement_of(newcomer)
    assert (status.state, status.reserved_cents, statement.open_postings) == ("cancelled", 0, [])
    assert status.responses == 5 * len(statement.charges) > answered_before
    assert (bystander.status(), statement_of(bystander)) == before
    with pytest.raises(InputError, match="was cancelled"):
        project.start()


def test_a_payment_in_doubt_is_held_until_it_is_settled_by_hand(project, monkeypatch):
    campaign = project.start(market={"deduplicates": False}, limits={"budget": "0.24"})
    market = runtime_of(campaign).market
    perform = market.perform
    monkeypatch.setattr(
        market,
        "perform",
        lambda batch: perform([each for each in batch if not isinstance(each, sdk.Pay)]),
    )
    status = finish(campaign)
    assert (status.state, status.reserved_cents, status.owed_cents) == ("paused", 24, 24)
    assert [each.state for each in status.stuck] == ["in doubt"]

    monkeypatch.setattr(market, "perform", perform)
    campaign.resume()
    assert finish(campaign).spent_cents == 0
    with pytest.raises(InputError, match="Cannot settle by 'Paid'"):
        campaign.settle(status.stuck[0].key, "Paid")
    campaign.settle(status.stuck[0].key, "resend")
    assert finish(campaign).spent_cents == 24
    assert campaign.audit().ok


def test_the_audit_notices_a_charge_that_only_the_market_knows(project):
    campaign = project.run(limits={"budget": "0.48"})
    assert campaign.audit().ok
    work = statement_of(campaign).submissions[0]
    runtime_of(campaign).market.perform([sdk.Pay("stray", work.worker, work.place, 20)])
    assert campaign.audit().problems == [
        f"The ledger lacks a charge of 24 cents for {work.worker}."
    ]


def test_setting_a_limit_to_what_it_is_changes_nothing(project):
    campaign = project.run(limits={"budget": "0.48"})
    campaign.set_limits(budget="0.48")
    assert campaign.status().state == "done"


@pytest.mark.parametrize("controller", ["fixed", "j-of-k"])
def test_a_short_budget_answers_every_item_before_any_twice(local, controller):
    campaign = local.run(controller=controller, limits={"budget": "0.96"})
    assert {each.responses for each in campaign.results().answers} == {1}


def test_postings_that_nobody_finishes_pause_the_campaign(local):
    status = local.run(market={"time_allowed": "1s", "lifetime": "1h", "spammers": 0}).status()
    assert (status.state, status.reserved_cents) == ("paused", 0)
    assert "whole lifetime" in status.reason


def test_pages_that_bring_nothing_pause_the_campaign_early(local):
    local.items(500)
    status = local.run(market={"skips": 1, "spammers": 0}, limits={"budget": "500.00"}).status()
    assert (status.state, "no usable response" in status.reason) == ("paused", True)
    assert status.spent_cents < 40 * 24
