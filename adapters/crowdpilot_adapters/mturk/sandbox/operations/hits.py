"""Operations on HITs and their types."""

import hashlib
import json

from ..books import Books
from ..errors import RequestError, Unsupported, invalid
from ..money import LARGE_HIT, to_cents
from ..questions import parse_question
from ..records import DAY_SECONDS, Hit, HitType, Json
from ..requirements import MASTERS, normalise
from .replies import describe_hit, page

_UNSUPPORTED = ("HITLayoutId", "HITLayoutParameters", "AssignmentReviewPolicy", "HITReviewPolicy")


def create_hit_type(books: Books, request: Json) -> Json:
    hit_type = _type_described(books, request)
    books.hit_types[hit_type.id] = hit_type
    return {"HITTypeId": hit_type.id}


def create_hit(books: Books, request: Json) -> Json:
    with books.once("HIT", request.get("UniqueRequestToken")) as hit_id:
        _check_content(request)
        if "HITTypeId" in request:
            hit_type = books.hit_type(request["HITTypeId"])
            _check_active(books, hit_type.requirements)
        else:
            hit_type = _type_described(books, request)
        hit = Hit(
            id=hit_id,
            serial=books.new_serial(),
            type=hit_type,
            question=parse_question(request["Question"]),
            annotation=request.get("RequesterAnnotation"),
            max_assignments=request.get("MaxAssignments", 1),
            created_at=books.now,
            expires_at=books.now + request["LifetimeInSeconds"],
        )
        books.require_funds(hit.max_assignments * hit.cost_cents)
        books.hit_types[hit_type.id] = hit_type
        books.post(hit)
    return {"HIT": describe_hit(hit)}


def extend_hit(books: Books, request: Json) -> None:
    with books.once("extension", request.get("UniqueRequestToken")):
        hit, added = _undeleted(books, request), request["NumberOfAdditionalAssignments"]
        if hit.max_assignments < LARGE_HIT <= hit.max_assignments + added:
            raise RequestError(
                "InvalidMaximumAssignmentsIncrease",
                f"A HIT created with fewer than {LARGE_HIT} assignments cannot be extended "
                f"to {LARGE_HIT} or more.",
            )
        books.require_funds(added * hit.cost_cents)
        hit.max_assignments += added
        books.announce("HITExtended", hit)
        books.refresh(hit)


def update_expiration(books: Books, request: Json) -> None:
    hit, expires_at = _undeleted(books, request), request["ExpireAt"]
    if expires_at <= books.now:
        books.set_expiry(hit, min(hit.expires_at, books.now))
        return
    # boto3 sends whole seconds, so a HIT's own Expiration comes back a fraction earlier.
    if expires_at < int(hit.expires_at):
        raise invalid("ExpireAt can end a HIT at once or prolong it, but cannot shorten it.")
    if expires_at > books.now + 365 * DAY_SECONDS:
        raise invalid("ExpireAt must be within 365 days.")
    if expires_at > hit.expires_at:
        books.require_funds((hit.untaken - hit.available) * hit.cost_cents)
        books.announce("HITExtended", hit)
        books.set_expiry(hit, expires_at)


def change_hit_type(books: Books, request: Json) -> None:
    hit, hit_type = _undeleted(books, request), books.hit_type(request["HITTypeId"])
    books.require_funds(hit.available * (hit_type.cost_cents(hit.max_assignments) - hit.cost_cents))
    hit.type = hit_type
    books.refresh(hit)


def update_review_status(books: Books, request: Json) -> None:
    hit, revert = books.hit(request["HITId"]), request.get("Revert")
    _require_status(hit, "Reviewing" if revert else "Reviewable")
    hit.status = "Reviewable" if revert else "Reviewing"


def delete_hit(books: Books, request: Json) -> None:
    hit = books.hit(request["HITId"])
    _require_status(hit, "Reviewable")
    if hit.decided < len(hit.submitted):
        message = f"HIT {hit.id} has assignments that are neither approved nor rejected."
        raise RequestError("InvalidHITState", message)
    books.dispose(hit)


def get_hit(books: Books, request: Json) -> Json:
    return {"HIT": describe_hit(books.hit(request["HITId"]))}


def list_hits(books: Books, request: Json) -> Json:
    return page(request, "HITs", books.listed_hits(), describe_hit)


def list_reviewable_hits(books: Books, request: Json) -> Json:
    status = request.get("Status", "Reviewable")
    hits = (hit for hit in books.hits.values() if hit.status == status)
    if "HITTypeId" in request:
        type_id = books.hit_type(request["HITTypeId"]).id
        hits = (hit for hit in hits if hit.type.id == type_id)
    return page(request, "HITs", hits, describe_hit)


def list_hits_requiring(books: Books, request: Json) -> Json:
    type_id = books.qualification_type(request["QualificationTypeId"]).id
    hits = (hit for hit in books.listed_hits() if hit.type.requires(type_id))
    return page(request, "HITs", hits, describe_hit)


def _type_described(books: Books, request: Json) -> HitType:
    """The type with these values: the existing one, or else one that is not yet in the books."""
    requirements = [normalise(each) for each in request.get("QualificationRequirements", ())]
    _check_active(books, requirements)
    values: Json = {
        "title": request["Title"],
        "description": request["Description"],
        "keywords": request.get("Keywords"),
        "reward_cents": to_cents(request["Reward"]),
        "duration_seconds": request["AssignmentDurationInSeconds"],
        "auto_approval_seconds": request.get("AutoApprovalDelayInSeconds", 30 * DAY_SECONDS),
        "requirements": requirements,
    }
    digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    type_id = f"3{digest[:29].upper()}"
    masters = any(
        each["QualificationTypeId"] in MASTERS and each["Comparator"] != "DoesNotExist"
        for each in requirements
    )
    return books.hit_types.get(type_id) or HitType(type_id, masters=masters, **values)


def _check_active(books: Books, requirements: list[Json]) -> None:
    for each in requirements:
        required = books.qualification_type(each["QualificationTypeId"])
        if required.fields["QualificationTypeStatus"] != "Active":
            message = f"QualificationType {required.id} is inactive."
            raise RequestError("InvalidQualificationTypeState", message)


def _check_content(request: Json) -> None:
    for parameter in _UNSUPPORTED:
        if parameter in request:
            raise Unsupported(f"the parameter {parameter}")
    if "Question" not in request:
        raise invalid("Either Question or HITLayoutId is required.")
    if not request.get("RequesterAnnotation", "").isascii():
        raise invalid("RequesterAnnotation must be ASCII.")


def _undeleted(books: Books, request: Json) -> Hit:
    hit = books.hit(request["HITId"])
    _require_status(hit, "Assignable", "Unassignable", "Reviewable", "Reviewing")
    return hit


def _require_status(hit: Hit, *allowed: str) -> None:
    if hit.status not in allowed:
        message = f"HIT {hit.id} is {hit.status}, and this needs it {' or '.join(allowed)}."
        raise RequestError("InvalidHITState", message)
