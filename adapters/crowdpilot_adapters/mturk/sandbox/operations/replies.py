"""Records in the shapes of the service model, singly and in pages."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Protocol, TypeVar

from ..errors import invalid
from ..money import to_dollars
from ..records import Assignment, Bonus, Hit, Json

_DEFAULT_PAGE_SIZE = 10


class _Numbered(Protocol):
    @property
    def serial(self) -> int: ...


_Record = TypeVar("_Record", bound=_Numbered)


def page(
    request: Json, key: str, records: Iterable[_Record], describe: Callable[[_Record], Json]
) -> Json:
    """One page of `records`, which are in order of serial."""
    # The token names the last record seen, so that a deletion between pages skips nothing.
    if not (token := re.fullmatch(r"p1:([0-9]+)", request.get("NextToken", "p1:0"))):
        raise invalid("NextToken is not one that this service gave out.")
    last_seen = int(token[1])
    unseen = (each for each in records if each.serial > last_seen)
    found = list(islice(unseen, request.get("MaxResults", _DEFAULT_PAGE_SIZE)))
    reply = {"NumResults": len(found), key: [describe(each) for each in found]}
    if found:
        reply["NextToken"] = f"p1:{found[-1].serial}"
    return reply


def describe_hit(hit: Hit) -> Json:
    return _present(
        HITId=hit.id,
        HITTypeId=hit.type.id,
        HITGroupId=hit.type.id,
        CreationTime=hit.created_at,
        Title=hit.type.title,
        Description=hit.type.description,
        Question=hit.question.xml,
        Keywords=hit.type.keywords,
        HITStatus=hit.status,
        MaxAssignments=hit.max_assignments,
        Reward=to_dollars(hit.type.reward_cents),
        AutoApprovalDelayInSeconds=hit.type.auto_approval_seconds,
        Expiration=hit.expires_at,
        AssignmentDurationInSeconds=hit.type.duration_seconds,
        RequesterAnnotation=hit.annotation,
        QualificationRequirements=hit.type.requirements,
        HITReviewStatus="NotReviewed",
        NumberOfAssignmentsPending=len(hit.pending),
        NumberOfAssignmentsAvailable=hit.untaken,
        NumberOfAssignmentsCompleted=hit.decided,
    )


def describe_assignment(assignment: Assignment) -> Json:
    return _present(
        AssignmentId=assignment.id,
        WorkerId=assignment.worker.id,
        HITId=assignment.hit.id,
        AssignmentStatus=assignment.status,
        AutoApprovalTime=assignment.submitted_at + assignment.auto_approval_seconds,
        AcceptTime=assignment.accepted_at,
        SubmitTime=assignment.submitted_at,
        ApprovalTime=assignment.decided_at if assignment.status == "Approved" else None,
        RejectionTime=assignment.decided_at if assignment.status == "Rejected" else None,
        Deadline=assignment.deadline,
        Answer=assignment.answer,
        RequesterFeedback=assignment.feedback,
    )


def describe_bonus(bonus: Bonus) -> Json:
    return {
        "WorkerId": bonus.assignment.worker.id,
        "BonusAmount": to_dollars(bonus.amount_cents),
        "AssignmentId": bonus.assignment.id,
        "Reason": bonus.reason,
        "GrantTime": bonus.granted_at,
    }


def _present(**members: object) -> Json:
    return {name: value for name, value in members.items() if value is not None}
