"""Operations on submitted work and the money paid for it."""

from ..books import Books
from ..errors import RequestError, invalid
from ..money import to_cents, to_dollars, with_fee_cents
from ..records import DAY_SECONDS, Assignment, Bonus, Json
from .replies import describe_assignment, describe_bonus, describe_hit, page

_OVERRIDE_SECONDS = 30 * DAY_SECONDS
_BONUS_SECONDS = 180 * DAY_SECONDS


def get_balance(books: Books, request: Json) -> Json:
    # Auto-approval can overdraw a balance that a test lowered, and the model allows no sign.
    return {"AvailableBalance": to_dollars(max(0, books.balance_cents))}


def get_assignment(books: Books, request: Json) -> Json:
    assignment = books.submission(request["AssignmentId"])
    hit = books.hit(assignment.hit.id)
    return {"Assignment": describe_assignment(assignment), "HIT": describe_hit(hit)}


def list_assignments(books: Books, request: Json) -> Json:
    submitted = books.hit(request["HITId"]).submitted.values()
    statuses = request.get("AssignmentStatuses")
    wanted = (each for each in submitted if not statuses or each.status in statuses)
    return page(request, "Assignments", wanted, describe_assignment)


def approve_assignment(books: Books, request: Json) -> None:
    assignment = books.submission(request["AssignmentId"])
    if assignment.status != "Rejected" or not request.get("OverrideRejection"):
        _require_undecided(assignment)
    elif assignment.hit.status == "Disposed":
        raise RequestError("InvalidHITState", f"HIT {assignment.hit.id} has been deleted.")
    elif books.now > assignment.submitted_at + _OVERRIDE_SECONDS:
        message = "A rejection can be overridden only within 30 days of the submission."
        raise RequestError("InvalidAssignmentState", message)
    books.require_balance(assignment.cost_cents)
    books.decide(assignment, approve=True, feedback=request.get("RequesterFeedback"))


def reject_assignment(books: Books, request: Json) -> None:
    assignment = books.submission(request["AssignmentId"])
    if not request["RequesterFeedback"].strip():
        raise invalid("RequesterFeedback is required.")
    _require_undecided(assignment)
    books.decide(assignment, approve=False, feedback=request["RequesterFeedback"])


def send_bonus(books: Books, request: Json) -> None:
    with books.once("bonus", request.get("UniqueRequestToken")):
        assignment = books.submission(request["AssignmentId"])
        amount_cents = to_cents(request["BonusAmount"])
        if assignment.worker.id != request["WorkerId"]:
            raise invalid(f"Assignment {assignment.id} is not the work of {request['WorkerId']}.")
        if not amount_cents:
            raise invalid("BonusAmount must be at least 0.01.")
        if not request["Reason"].strip():
            raise invalid("Reason is required.")
        if books.now > assignment.submitted_at + _BONUS_SECONDS:
            message = "A bonus needs an assignment from the last six months."
            raise RequestError("InvalidAssignmentState", message)
        cost_cents = with_fee_cents(amount_cents)
        books.require_funds(cost_cents)
        books.balance_cents -= cost_cents
        bonus = Bonus(books.new_serial(), assignment, amount_cents, request["Reason"], books.now)
        books.bonuses.setdefault(assignment.hit.id, []).append(bonus)


def list_bonuses(books: Books, request: Json) -> Json:
    if ("HITId" in request) == ("AssignmentId" in request):
        raise invalid("Exactly one of HITId and AssignmentId is required.")
    if "HITId" in request:
        bonuses = books.bonuses.get(books.hit(request["HITId"]).id, [])
    else:
        assignment = books.submission(request["AssignmentId"])
        on_its_hit = books.bonuses.get(assignment.hit.id, [])
        bonuses = [each for each in on_its_hit if each.assignment is assignment]
    return page(request, "BonusPayments", bonuses, describe_bonus)


def _require_undecided(assignment: Assignment) -> None:
    if assignment.status != "Submitted":
        message = f"Assignment {assignment.id} is {assignment.status}, and this needs it Submitted."
        raise RequestError("InvalidAssignmentState", message)
