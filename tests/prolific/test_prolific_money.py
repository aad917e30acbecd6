"""Rewards and bonuses, checked against the fake's own books."""

import pytest

from crowdpilot import sdk
from crowdpilot.loop.pool.lobby import Lobby
from crowdpilot.loop.site import WorkSite
from crowdpilot_adapters.prolific.bonuses import LANDING_SECONDS

REWARD, AS_BONUS = ("reward", 70), ("bonus", 70)
#: 0.70, a fee of three sevenths, and a fifth of that in tax.
PLACE_CENTS = 106


def without_top_ups(payments):
    """So slow a submission is also brought up to the hourly minimum."""
    return [each for each in payments if each[1] == 70]


def test_a_participant_who_never_goes_back_to_prolific_is_approved(scene):
    scene.start()
    submission = scene.work()
    status = scene.finish()
    assert (status.state, status.responses, status.spent_cents) == ("done", 5, PLACE_CENTS)
    assert scene.paid(submission) == [REWARD]
    scene.check_books()


@pytest.mark.parametrize(("comes_back", "payment"), [(True, REWARD), (False, AS_BONUS)])
def test_waiting_for_a_participant_is_no_failure(scene, comes_back, payment):
    scene.platform.takes_researchers_codes = False
    scene.start()
    submission = scene.work()
    status = scene.tick(20, seconds=150)
    assert (status.state, list(status.stuck), scene.paid(submission)) == ("running", [], [])
    if comes_back:
        scene.platform.complete(submission, "CROWDPILOT")
    assert scene.finish().state == "done"
    assert without_top_ups(scene.paid(submission)) == [payment]
    scene.check_books()


def test_a_returned_place_is_paid_by_bonus_and_not_sold_again(scene):
    scene.start(items=10)
    first_study, submission = scene.study, scene.work()
    scene.platform.give_back(submission)
    scene.tick(5)
    assert (scene.paid(submission), first_study.status) == ([AS_BONUS], "COMPLETED")
    scene.work()
    assert (scene.finish().responses, len(scene.platform.payments)) == (10, 2)
    scene.check_books()


def test_a_late_page_is_not_paid_by_bonus_while_its_participant_can_still_complete(scene):
    scene.start(items=10)
    late, hand_in = scene.arrive()
    scene.tick(seconds=3700)
    _, other = scene.arrive()
    hand_in()
    scene.tick(3)
    assert (late.status, scene.study.status, scene.paid(late)) == ("TIMED-OUT", "PAUSED", [])
    scene.platform.complete(late, "CROWDPILOT")
    other()
    scene.finish()
    assert without_top_ups(scene.paid(late)) == [REWARD]
    scene.check_books()


def test_an_arrival_with_no_work_is_paid_and_a_cancel_waits_for_it(scene):
    scene.start()
    submission = scene.platform.start(scene.newcomer(), scene.study)
    scene.campaign.cancel()
    assert scene.tick(3).reserved_cents >= PLACE_CENTS
    scene.platform.complete(submission, "CROWDPILOT")
    assert (scene.finish().state, scene.paid(submission)) == ("cancelled", [REWARD])
    scene.check_books()


def test_a_submission_approved_by_hand_is_booked_and_one_rejected_is_reported(scene):
    scene.start(items=10)
    approved, rejected = scene.platform.start(scene.newcomer(), scene.study), scene.work()
    for each in approved, rejected:
        scene.platform.complete(each, "CROWDPILOT")
    scene.platform.approve(approved)
    rejected.become("REJECTED")
    status = scene.finish()
    assert status.spent_cents == PLACE_CENTS
    assert f"{rejected.id} is REJECTED" in status.reason


def test_waiting_in_a_pool_is_paid_though_the_submission_times_out(scene):
    scene.start(retainer={"wage": "9.00", "heartbeat": "20s"})
    submission = scene.platform.start(scene.newcomer(), scene.study)
    lobby = Lobby(scene.engine, scene.campaign.id)
    place, worker, posting = (
        submission.id,
        submission.participant,
        scene.study.terms["internal_name"],
    )
    for _ in range(3):
        visit = sdk.Visit(place=place, worker=worker, posting=posting, arrived_at=scene.now)
        assert lobby.next_page(visit) is sdk.NoPage.WAITING
        scene.tick(seconds=20)
    scene.campaign.cancel()
    scene.tick(seconds=20)
    scene.now += 7200
    scene.finish()
    assert (submission.status, scene.paid(submission)) == (
        "TIMED-OUT",
        [("bonus", 900 * 80 / 3600)],
    )
    scene.check_books()


@pytest.fixture
def worked(scene):
    scene.start()
    submission = scene.work()
    scene.finish()
    scene.platform.bonus_seconds = 120
    return submission


def test_a_bonus_whose_reply_is_lost_is_found_once_it_shows(scene, worked):
    scene.fail_once("lose_reply", "POST", "/pay/")
    scene.campaign.bonus("0.35", "Thanks", None)
    assert scene.tick(2).owed_cents > 0
    assert not scene.finish().stuck
    assert scene.paid(worked) == [REWARD, ("bonus", 35)]
    scene.check_books()


def test_a_lost_bonus_is_held_until_settled_though_an_equal_one_shows(scene, worked):
    scene.fail_once("lose_request", "POST", "/pay/")
    scene.campaign.bonus("0.35", "Lost", None)
    scene.tick()
    scene.campaign.bonus("0.35", "Paid", None)
    (stuck,) = (status := scene.finish()).stuck
    assert (stuck.state, status.reserved_cents) == ("in doubt", 55)
    assert scene.paid(worked) == [REWARD, ("bonus", 35)]

    scene.campaign.settle(stuck.key, "resend")
    scene.finish()
    assert scene.paid(worked) == [REWARD, ("bonus", 35), ("bonus", 35)]
    scene.check_books()


def test_a_hasty_resend_does_not_double_a_slow_bonus(scene, worked):
    scene.platform.bonus_seconds = LANDING_SECONDS - 100
    scene.fail_once("lose_reply", "POST", "/pay/")
    scene.campaign.bonus("0.35", "Slow", None)
    scene.campaign.settle(scene.finish().stuck[0].key, "resend")
    assert not scene.finish().stuck
    assert scene.paid(worked) == [REWARD, ("bonus", 35)]
    scene.check_books()


@pytest.mark.parametrize(("how", "bonuses"), [("paid", 1), ("resend", 2)])
def test_an_equal_bonus_that_the_books_lack_is_put_to_the_requester(scene, worked, how, bonuses):
    scene.platform.pay_bonuses([(worked, 35)])
    scene.now += 200
    assert "lacks a charge of 35" in scene.campaign.audit().problems[0]
    scene.campaign.bonus("0.35", "Paid before a restore, or not", None)
    scene.finish()
    scene.campaign.resume()
    scene.campaign.settle(scene.finish().stuck[0].key, how)
    assert not scene.finish().stuck
    assert how == "resend" or scene.campaign.audit().problems == []
    assert scene.paid(worked) == [REWARD, *[("bonus", 35)] * bonuses]


def test_the_audit_notices_a_bonus_that_was_accepted_and_never_paid(scene, worked):
    scene.platform.bonus_seconds = 10**6
    scene.campaign.bonus("0.35", "Thanks", None)
    scene.finish()
    scene.fail_once("lose_reply", "GET", "/cost/")
    assert scene.campaign.audit().ok
    scene.now += LANDING_SECONDS
    assert "0 on the market" in scene.campaign.audit().problems[0]


def test_a_message_whose_reply_is_lost_is_found_though_its_text_was_changed(scene, worked):
    scene.fail_once("lose_reply", "POST", "/messages/")
    scene.campaign.message("Q&A <b>today</b>", None)
    assert not scene.finish().stuck
    assert [each["channel_id"] for each in scene.platform.messages] == [worked.participant]


def test_a_payment_for_another_participants_submission_is_refused(scene, worked):
    outcome = scene.market.perform([sdk.Pay("key", "d" * 24, worked.id, 5, "Thanks")])["key"]
    assert isinstance(outcome, sdk.Refused)
    assert scene.paid(worked) == [REWARD]


def test_volunteers_leave_work_for_those_who_are_paid_to_come(scene):
    scene.project.write(markets={"friends": {"adapter": "volunteer", "page_size": 5}})
    scene.start(items=30)
    site, visit = (
        WorkSite(scene.engine, scene.campaign.id),
        {"place": None, "arrived_at": scene.now},
    )
    pages = [site.next_page(sdk.Visit(worker=f"anon-{n} (friends)", **visit)) for n in range(2)]
    assert (scene.study.places, len(pages[0].questions), pages[1]) == (
        5,
        5,
        sdk.NoPage.NOTHING_LEFT,
    )


def test_another_study_opens_as_soon_as_one_must_end(scene):
    scene.start(items=50)
    scene.arrive()
    scene.platform.give_back(scene.work())
    scene.tick(3)
    assert scene.platform.open_to(scene.newcomer()) == [scene.study]
    assert len(scene.platform.studies) == 2
