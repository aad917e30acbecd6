from datetime import UTC, datetime

import pytest
from botocore.exceptions import ClientError

from crowdpilot_adapters.mturk.sandbox.errors import RequestError
from tests.sandbox.requester import (
    DAY,
    TERMS,
    answers,
    everything,
    external_question,
    html_question,
    post,
    refused,
    work,
)

LONG_AGO = datetime(2015, 1, 1, tzinfo=UTC)


def state(mturk, hit_id):
    hit = mturk.get_hit(HITId=hit_id)["HIT"]
    counts = (hit[f"NumberOfAssignments{name}"] for name in ("Available", "Pending", "Completed"))
    return hit["HITStatus"], *counts


def test_a_hit_passes_through_its_states(market, mturk):
    hit = post(mturk)
    assert state(mturk, hit) == ("Assignable", 1, 0, 0)
    market.return_assignment(market.accept("AW1", hit))
    held = market.accept("AW1", hit)
    assert state(mturk, hit) == ("Unassignable", 0, 1, 0)
    with refused("AssignmentDoesNotExist"):
        mturk.get_assignment(AssignmentId=held)
    with refused("InvalidHITState"):
        mturk.delete_hit(HITId=hit)
    market.submit(held, {})
    assert state(mturk, hit) == ("Reviewable", 0, 0, 0)
    with refused("InvalidHITState", "neither approved"):
        mturk.delete_hit(HITId=hit)
    mturk.approve_assignment(AssignmentId=held)
    mturk.delete_hit(HITId=hit)
    assert state(mturk, hit) == ("Disposed", 0, 0, 1)
    assert mturk.list_hits()["HITs"] == []
    with refused("InvalidHITState"):
        mturk.create_additional_assignments_for_hit(HITId=hit, NumberOfAdditionalAssignments=1)
    market.advance(120 * DAY)
    with refused("HITDoesNotExist"):
        mturk.get_hit(HITId=hit)


def test_reviewing_is_a_flag_on_reviewable_hits(market, mturk):
    hit, other = post(mturk), post(mturk, Title="Other")
    with refused("InvalidHITState"):
        mturk.update_hit_review_status(HITId=hit)
    work(market, hit)
    work(market, other)
    mturk.update_hit_review_status(HITId=hit)
    assert [it["HITId"] for it in mturk.list_reviewable_hits()["HITs"]] == [other]
    (flagged,) = mturk.list_reviewable_hits(Status="Reviewing")["HITs"]
    mturk.update_hit_review_status(HITId=hit, Revert=True)
    of_type = mturk.list_reviewable_hits(HITTypeId=flagged["HITTypeId"])["HITs"]
    assert [it["HITId"] for it in of_type] == [hit]


def test_expiry_leaves_accepted_work_alive(market, mturk):
    hit = post(mturk, MaxAssignments=3)
    held = market.accept("AW1", hit)
    mturk.update_expiration_for_hit(HITId=hit, ExpireAt=LONG_AGO)
    assert state(mturk, hit) == ("Unassignable", 2, 1, 0)
    assert market.available_hits("AW2") == []
    market.submit(held, {})
    assert state(mturk, hit)[0] == "Reviewable"


def test_slots_do_not_move_the_expiry_and_a_later_date_does(market, mturk):
    hit = post(mturk)
    with refused("InvalidParameterValue", "shorten"):
        mturk.update_expiration_for_hit(HITId=hit, ExpireAt=market.now() + 60)
    market.advance(3601)
    mturk.create_additional_assignments_for_hit(HITId=hit, NumberOfAdditionalAssignments=1)
    assert state(mturk, hit)[0] == "Reviewable"
    mturk.update_expiration_for_hit(HITId=hit, ExpireAt=market.now() + 60)
    assert state(mturk, hit) == ("Assignable", 2, 0, 0)


def test_abandoned_work_reopens_its_slot(market, mturk):
    hit = post(mturk)
    held = market.accept("AW1", hit)
    market.advance(601)
    assert state(mturk, hit) == ("Assignable", 1, 0, 0)
    with pytest.raises(RequestError, match="abandoned"):
        market.submit(held, {})


def test_the_clock_can_be_replaced(market, mturk):
    market.clock = LONG_AGO.timestamp
    market.advance(DAY)
    assert mturk.get_hit(HITId=post(mturk))["HIT"]["CreationTime"].timestamp() == market.now()
    assert market.now() == LONG_AGO.timestamp() + DAY


def test_a_worker_submits_once_however_the_hit_is_extended(market, mturk):
    hit = post(mturk)
    work(market, hit)
    mturk.create_additional_assignments_for_hit(HITId=hit, NumberOfAdditionalAssignments=8)
    with pytest.raises(RequestError, match="already"):
        market.accept("AW1", hit)
    assert [each.id for each in market.available_hits("AW2")] == [hit]


def test_a_small_hit_never_reaches_ten(mturk):
    small, large = post(mturk, MaxAssignments=9), post(mturk, MaxAssignments=10)
    mturk.create_additional_assignments_for_hit(HITId=large, NumberOfAdditionalAssignments=1)
    with refused("InvalidMaximumAssignmentsIncrease"):
        mturk.create_additional_assignments_for_hit(HITId=small, NumberOfAdditionalAssignments=1)


def test_equal_values_give_the_same_type(mturk):
    first, same, other = (
        mturk.create_hit_type(**TERMS, Reward=reward)["HITTypeId"] for reward in ("1", "1.00", "2")
    )
    assert first == same != other
    request = {"LifetimeInSeconds": 30, "Question": html_question()}
    hit = mturk.create_hit_with_hit_type(HITTypeId=first, **request)["HIT"]["HITId"]
    mturk.update_hit_type_of_hit(HITId=hit, HITTypeId=other)
    assert mturk.get_hit(HITId=hit)["HIT"]["Reward"] == "2.00"
    with refused("HITTypeDoesNotExist"):
        mturk.create_hit_with_hit_type(HITTypeId="NONE", **request)


def test_a_repeated_token_is_an_error_for_a_day(market, mturk):
    hit = post(mturk, UniqueRequestToken="t", LifetimeInSeconds=9 * DAY)
    extension = {"HITId": hit, "NumberOfAdditionalAssignments": 1, "UniqueRequestToken": "t"}
    mturk.create_additional_assignments_for_hit(**extension)
    market.advance(DAY - 60)
    with refused("HitAlreadyExists", hit):
        post(mturk, UniqueRequestToken="t")
    with refused("DuplicateRequest"):
        mturk.create_additional_assignments_for_hit(**extension)
    market.advance(61)
    assert post(mturk, UniqueRequestToken="t") != hit
    mturk.create_additional_assignments_for_hit(**extension)
    assert state(mturk, hit) == ("Assignable", 3, 0, 0)


def test_limits_that_boto3_does_not_check(mturk):
    room = 65_535 - len(html_question(""))
    cases = {
        "Title": ("x" * 128, "x" * 129, ""),
        "Description": ("x" * 2000, "x" * 2001),
        "Keywords": ("x" * 1000, "x" * 1001),
        "Reward": ("0", "0.975", "$1", "1\n"),
        "LifetimeInSeconds": (30, 29, 365 * DAY + 1),
        "AssignmentDurationInSeconds": (365 * DAY, 29),
        "AutoApprovalDelayInSeconds": (0, 30 * DAY + 1),
        "MaxAssignments": (1, 0),
        "RequesterAnnotation": ("x" * 255, "x" * 256, "é"),
        "UniqueRequestToken": ("x" * 64, "x" * 65),
        "Question": (html_question("x" * room), html_question("é" + "x" * (room - 1))),
    }
    for name, (allowed, *forbidden) in cases.items():
        post(mturk, **{name: allowed})
        for value in forbidden:
            with refused("InvalidParameterValue", name):
                post(mturk, **{name: value})
    assert len(everything(mturk, "list_hits", "HITs")) == len(cases)


def test_questions_are_checked(mturk):
    post(mturk, Question=html_question("日本 &#128512;"))
    post(mturk, Question=external_question("https://example.invalid/task"))
    with refused("InvalidParameterValue", "U\\+1F600"):
        post(mturk, Question=html_question("\U0001f600"))
    with refused("InvalidParameterValue", "HTTPS"):
        post(mturk, Question=external_question("http://example.invalid/task"))
    for broken in ("<p>", "<HTMLQuestion/>", html_question("]]>"), html_question("\x01")):
        with refused("XMLParseError"):
            post(mturk, Question=broken)


def test_any_answer_survives(market, mturk):
    hit, text = post(mturk), "<b>&amp; ]]> \U0001f600 é\r\n"
    work(market, hit, fields={"assignmentId": "X", "a<b": text, "ticks": ["x", "y"], "none": ""})
    assert answers(mturk, hit) == [{"a<b": text, "ticks": "x|y", "none": ""}]


def test_paging_skips_nothing_when_hits_are_deleted_meanwhile(market, mturk):
    hits = [post(mturk) for _ in range(12)]
    first = mturk.list_hits()
    market.advance(3601)
    mturk.delete_hit(HITId=hits[0])
    second = mturk.list_hits(NextToken=first["NextToken"])
    assert [it["HITId"] for it in first["HITs"] + second["HITs"]] == hits
    assert (first["NumResults"], second["NumResults"]) == (10, 2)
    assert "NextToken" not in mturk.list_hits(NextToken=second["NextToken"])
    for bad in ({"MaxResults": 101}, {"NextToken": "made up"}):
        with refused("InvalidParameterValue"):
            mturk.list_hits(**bad)


def test_what_is_not_implemented_says_so(mturk):
    with pytest.raises(ClientError, match="does not implement the operation ListQualificationReq"):
        mturk.list_qualification_requests()
    with pytest.raises(ClientError, match="does not implement the parameter HITLayoutId"):
        post(mturk, HITLayoutId="LAYOUT")
