import pytest

from crowdpilot_adapters.mturk.sandbox.errors import RequestError
from crowdpilot_adapters.mturk.sandbox.requirements import APPROVAL_RATE, LOCALE, NUMBER_APPROVED
from tests.sandbox.requester import everything, new_qualification, post, refused


def requirement(type_id, comparator, *values, **more):
    kind = "LocaleValues" if values and isinstance(values[0], dict) else "IntegerValues"
    compared = {kind: list(values)} if values else {}
    return {"QualificationTypeId": type_id, "Comparator": comparator, **compared, **more}


def admitted(market, mturk, workers, *requirements):
    hit = post(mturk, QualificationRequirements=list(requirements))
    return [each for each in workers if hit in [it.id for it in market.available_hits(each)]]


def test_every_comparator(market, mturk):
    score = new_qualification(mturk)
    for value in (1, 2, 3):
        mturk.associate_qualification_with_worker(
            QualificationTypeId=score, WorkerId=f"A{value}", IntegerValue=value
        )
    for comparison, expected in {
        ("LessThan", 2): "A1",
        ("LessThanOrEqualTo", 2): "A1 A2",
        ("GreaterThan", 2): "A3",
        ("GreaterThanOrEqualTo", 2): "A2 A3",
        ("EqualTo", 2): "A2",
        ("NotEqualTo", 2): "A1 A3",
        ("In", 1, 3): "A1 A3",
        ("NotIn", 1, 3): "A2",
        ("Exists",): "A1 A2 A3",
        ("DoesNotExist",): "ANONE",
    }.items():
        workers = ["A1", "A2", "A3", "ANONE"]
        assert admitted(market, mturk, workers, requirement(score, *comparison)) == expected.split()


def test_system_qualifications(market, mturk):
    market.add_worker("AWA", subdivision="WA", approval_rate=94)
    market.add_worker("ANY", subdivision="NY", number_approved=5)
    market.add_worker("AIN", country="IN")
    american = requirement(LOCALE, "EqualTo", {"Country": "US"})
    for requirements, expected in [
        ([american], "AWA ANY"),
        ([requirement(LOCALE, "NotIn", {"Country": "US", "Subdivision": "NY"})], "AWA AIN"),
        ([requirement(NUMBER_APPROVED, "GreaterThan", 100)], "AWA AIN"),
        ([american, requirement(APPROVAL_RATE, "GreaterThanOrEqualTo", 95)], "ANY"),
    ]:
        assert admitted(market, mturk, ["AWA", "ANY", "AIN"], *requirements) == expected.split()
    with refused("PermissionDenied"):
        mturk.associate_qualification_with_worker(QualificationTypeId=LOCALE, WorkerId="AIN")


def test_guards_hide_more_and_more(market, mturk):
    needed = new_qualification(mturk)
    hits = [
        post(mturk, QualificationRequirements=[requirement(needed, "Exists", ActionsGuarded=each)])
        for each in ("Accept", "PreviewAndAccept", "DiscoverPreviewAndAccept")
    ]
    assert [hit.id for hit in market.visible_hits("AW1")] == hits[:2]
    market.preview("AW1", hits[0])
    with pytest.raises(RequestError, match="do not meet"):
        market.preview("AW1", hits[1])
    with pytest.raises(RequestError, match="do not meet"):
        market.accept("AW1", hits[0])


def test_malformed_requirements_are_refused(mturk):
    for requirements in (
        [requirement(APPROVAL_RATE, "Exists", 1)],
        [requirement(APPROVAL_RATE, "EqualTo")],
        [requirement(APPROVAL_RATE, "In", *range(16))],
        [requirement(APPROVAL_RATE, "EqualTo", {"Country": "US"})],
        [requirement(LOCALE, "LessThan", {"Country": "US"})],
        [requirement(LOCALE, "Near")],
        [requirement(LOCALE, "Exists", RequiredToPreview=True, ActionsGuarded="Accept")],
        [requirement(LOCALE, "Exists")] * 11,
    ):
        with refused("InvalidParameterValue"):
            post(mturk, QualificationRequirements=requirements)
    with refused("QualificationTypeDoesNotExist"):
        post(mturk, QualificationRequirements=[requirement("NONE", "Exists")])


def test_a_grant_bars_new_work_but_not_work_in_hand(market, mturk):
    capped = new_qualification(mturk)
    holder = {"QualificationTypeId": capped, "WorkerId": "AW1"}
    gated = {"QualificationRequirements": [requirement(capped, "DoesNotExist")]}
    held, later = market.accept("AW1", post(mturk, **gated)), post(mturk, **gated)
    with refused("QualificationDoesNotExist"):
        mturk.get_qualification_score(**holder)
    mturk.associate_qualification_with_worker(**holder, SendNotification=False)
    market.submit(held, {})
    assert (market.available_hits("AW1"), market.emails) == ([], [])
    score = mturk.get_qualification_score(**holder)["Qualification"]
    holders = mturk.list_workers_with_qualification_type
    assert holders(QualificationTypeId=capped)["Qualifications"] == [score]
    mturk.disassociate_qualification_from_worker(**holder)
    assert [hit.id for hit in market.available_hits("AW1")] == [later]
    assert holders(QualificationTypeId=capped)["NumResults"] == 0
    assert holders(QualificationTypeId=capped, Status="Revoked")["NumResults"] == 1
    mturk.associate_qualification_with_worker(**holder)
    assert [each.recipient for each in market.emails] == ["AW1"]


def test_types_are_searched_and_updated(mturk):
    cats, _ = new_qualification(mturk, "Cats"), new_qualification(mturk, "Dogs")

    def names(**request):
        found = everything(mturk, "list_qualification_types", "QualificationTypes", **request)
        return [each["Name"] for each in found]

    assert names(MustBeRequestable=False, MustBeOwnedByCaller=True) == ["Cats", "Dogs"]
    assert names(MustBeRequestable=True, Query="cat") == ["Cats"]
    assert "Worker_Locale" in names(MustBeRequestable=False)
    mturk.update_qualification_type(QualificationTypeId=cats, QualificationTypeStatus="Inactive")
    assert mturk.get_qualification_type(QualificationTypeId=cats)["QualificationType"]["Name"]
    with refused("InvalidQualificationTypeState"):
        post(mturk, QualificationRequirements=[requirement(cats, "Exists")])
    with refused("InvalidParameterValue", "TestDurationInSeconds"):
        mturk.update_qualification_type(QualificationTypeId=cats, Test="<QuestionForm/>")


def test_a_deleted_type_keeps_its_name_until_its_hits_are_gone(market, mturk):
    seen = new_qualification(mturk)
    post(mturk)
    hit = post(mturk, QualificationRequirements=[requirement(seen, "DoesNotExist")])
    (using,) = mturk.list_hits_for_qualification_type(QualificationTypeId=seen)["HITs"]
    mturk.delete_qualification_type(QualificationTypeId=seen)
    with refused("HITTypeDoesNotExist"):
        mturk.update_hit_type_of_hit(HITId=hit, HITTypeId=using["HITTypeId"])
    with refused("QualificationTypeAlreadyExists"):
        new_qualification(mturk)
    market.advance(3601)
    mturk.delete_hit(HITId=hit)
    assert new_qualification(mturk) != seen


def test_blocks(market, mturk):
    mturk.create_worker_block(WorkerId="AW1", Reason="Spam")
    assert mturk.list_worker_blocks()["WorkerBlocks"] == [{"WorkerId": "AW1", "Reason": "Spam"}]
    assert admitted(market, mturk, ["AW1", "AW2"]) == ["AW2"]
    for _ in range(2):
        mturk.delete_worker_block(WorkerId="AW1")
    assert admitted(market, mturk, ["AW1"]) == ["AW1"]
