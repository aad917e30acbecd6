"""The requester API. Each operation takes the books and a checked request, and returns its reply.

An operation makes all its checks before its first change, so a refusal leaves nothing behind.
"""

from collections.abc import Callable

from ..books import Books
from ..records import Json
from . import hits, messages, payments, qualifications

OPERATIONS: dict[str, Callable[[Books, Json], Json | None]] = {
    "ApproveAssignment": payments.approve_assignment,
    "AssociateQualificationWithWorker": qualifications.grant,
    "CreateAdditionalAssignmentsForHIT": hits.extend_hit,
    "CreateHIT": hits.create_hit,
    "CreateHITType": hits.create_hit_type,
    "CreateHITWithHITType": hits.create_hit,
    "CreateQualificationType": qualifications.create_type,
    "CreateWorkerBlock": qualifications.block_worker,
    "DeleteHIT": hits.delete_hit,
    "DeleteQualificationType": qualifications.delete_type,
    "DeleteWorkerBlock": qualifications.unblock_worker,
    "DisassociateQualificationFromWorker": qualifications.revoke,
    "GetAccountBalance": payments.get_balance,
    "GetAssignment": payments.get_assignment,
    "GetHIT": hits.get_hit,
    "GetQualificationScore": qualifications.get_score,
    "GetQualificationType": qualifications.get_type,
    "ListAssignmentsForHIT": payments.list_assignments,
    "ListBonusPayments": payments.list_bonuses,
    "ListHITs": hits.list_hits,
    "ListHITsForQualificationType": hits.list_hits_requiring,
    "ListQualificationTypes": qualifications.list_types,
    "ListReviewableHITs": hits.list_reviewable_hits,
    "ListWorkerBlocks": qualifications.list_blocks,
    "ListWorkersWithQualificationType": qualifications.list_holders,
    "NotifyWorkers": messages.notify_workers,
    "RejectAssignment": payments.reject_assignment,
    "SendBonus": payments.send_bonus,
    "SendTestEventNotification": messages.send_test_event,
    "UpdateExpirationForHIT": hits.update_expiration,
    "UpdateHITReviewStatus": hits.update_review_status,
    "UpdateHITTypeOfHIT": hits.change_hit_type,
    "UpdateNotificationSettings": messages.update_notification_settings,
    "UpdateQualificationType": qualifications.update_type,
}
