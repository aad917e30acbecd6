import pytest

from crowdpilot_adapters.mturk.sandbox.requirements import MASTERS
from tests.sandbox.requester import DAY, everything, post, refused, work

FOR_MASTERS = [{"QualificationTypeId": MASTERS[0], "Comparator": "Exists"}]


def bonus(mturk, assignment_id, amount="0.50", **changes):
    request = {"WorkerId": "AW1", "BonusAmount": amount, "Reason": "Thanks"}
    mturk.send_bonus(AssignmentId=assignment_id, **request | changes)


@pytest.mark.parametrize(
    ("reward", "slots", "requirements", "cost_cents"),
    [
        ("0.01", 1, [], 2),
        ("0.07", 9, [], 8),
        ("0.08", 9, [], 10),
        ("0.10", 10, [], 14),
        ("0.10", 1, FOR_MASTERS, 13),
        ("1.00", 10, FOR_MASTERS, 145),
    ],
)
def test_approval_charges_reward_and_fee(market, mturk, reward, slots, requirements, cost_cents):
    market.balance_cents = 10_000
    market.add_worker("AW1", masters=True)
    hit = post(mturk, Reward=reward, MaxAssignments=slots, QualificationRequirements=requirements)
    done = work(market, hit)
    assert mturk.get_account_balance()["AvailableBalance"] == "100.00"
    mturk.approve_assignment(AssignmentId=done)
    with refused("InvalidAssignmentState"):
        mturk.approve_assignment(AssignmentId=done)
    assert market.balance_cents == 10_000 - cost_cents


def test_the_balance_must_cover_all_that_is_outstanding(market, mturk):
    market.balance_cents = 36
    hit = post(mturk, MaxAssignments=3)
    done = work(market, hit)
    with refused("InsufficientFunds"):
        post(mturk, UniqueRequestToken="t")
    with refused("InsufficientFunds"):
        mturk.create_additional_assignments_for_hit(HITId=hit, NumberOfAdditionalAssignments=1)
    with refused("InsufficientFunds"):
        bonus(mturk, done, "0.01")
    market.advance(3601)
    post(mturk, MaxAssignments=2, UniqueRequestToken="t")
    with refused("InsufficientFunds"):
        mturk.update_expiration_for_hit(HITId=hit, ExpireAt=market.now() + 60)
    market.balance_cents = 11
    with refused("InsufficientFunds"):
        mturk.approve_assignment(AssignmentId=done)


def test_unreviewed_work_is_approved_at_its_time(market, mturk):
    market.balance_cents = 100
    done = work(market, post(mturk, AutoApprovalDelayInSeconds=DAY))
    market.advance(DAY - 60)
    assert market.balance_cents == 100
    market.advance(5 * DAY)
    found = mturk.get_assignment(AssignmentId=done)["Assignment"]
    assert found["ApprovalTime"] == found["AutoApprovalTime"]
    assert mturk.get_account_balance()["AvailableBalance"] == "0.88"


def test_a_rejection_is_free_and_reversible_for_thirty_days(market, mturk):
    market.balance_cents = 100
    hit = post(mturk, MaxAssignments=2)
    first, second = work(market, hit), work(market, hit, "AW2")
    for feedback in ("", "x" * 1025):
        with refused("InvalidParameterValue"):
            mturk.reject_assignment(AssignmentId=first, RequesterFeedback=feedback)
    for each in (first, second):
        mturk.reject_assignment(AssignmentId=each, RequesterFeedback="Blank")
    with refused("InvalidAssignmentState"):
        mturk.approve_assignment(AssignmentId=first)
    mturk.approve_assignment(AssignmentId=first, OverrideRejection=True)
    market.advance(31 * DAY)
    with refused("InvalidAssignmentState"):
        mturk.approve_assignment(AssignmentId=second, OverrideRejection=True)
    listed = mturk.list_assignments_for_hit(HITId=hit, AssignmentStatuses=["Rejected"])
    assert [it["AssignmentId"] for it in listed["Assignments"]] == [second]
    assert market.balance_cents == 88


def test_bonuses(market, mturk):
    market.balance_cents = 1000
    hit = post(mturk, MaxAssignments=10, AutoApprovalDelayInSeconds=0)
    done, other = work(market, hit), work(market, hit, "AW2")
    bonus(mturk, done, UniqueRequestToken="t")
    bonus(mturk, other, "0.01", WorkerId="AW2")
    with refused("DuplicateRequest"):
        bonus(mturk, done, UniqueRequestToken="t")
    for bad in ({"amount": "0.9752"}, {"amount": "0"}, {"WorkerId": "AW2"}, {"Reason": ""}):
        with refused("InvalidParameterValue"):
            bonus(mturk, done, **bad)
    assert market.balance_cents == 1000 - 2 * 14 - 60 - 2
    paid = everything(mturk, "list_bonus_payments", "BonusPayments", HITId=hit)
    assert [it["BonusAmount"] for it in paid] == ["0.50", "0.01"]
    assert mturk.list_bonus_payments(AssignmentId=other)["BonusPayments"] == paid[1:]
    market.advance(179 * DAY)
    bonus(mturk, done, UniqueRequestToken="t")
    market.advance(2 * DAY)
    with refused("InvalidAssignmentState", "six months"):
        bonus(mturk, done)
