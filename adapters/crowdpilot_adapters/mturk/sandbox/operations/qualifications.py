"""Operations that decide who may work: qualifications and blocks."""

from functools import partial

from ..books import Books
from ..errors import RequestError, invalid
from ..records import Block, Email, Grant, Json, QualificationType
from .replies import page


def create_type(books: Books, request: Json) -> Json:
    _check_test(request)
    if _name_is_taken(books, request["Name"]):
        message = "You have already created a QualificationType with this name."
        raise RequestError("QualificationTypeAlreadyExists", message)
    type_id = books.new_id()
    fields = {
        "QualificationTypeId": type_id,
        "CreationTime": books.now,
        "IsRequestable": True,
        "AutoGranted": False,
        **({"AutoGrantedValue": 1} if request.get("AutoGranted") else {}),
        **request,
    }
    created = QualificationType(type_id, books.new_serial(), fields)
    books.qualification_types[type_id] = books.qualification_names[request["Name"]] = created
    return {"QualificationType": fields}


def update_type(books: Books, request: Json) -> Json:
    owned = _owned(books, request)
    kept = dict(owned.fields)
    if "Test" in request:
        # A new test replaces the old one whole, answer key and duration included.
        kept.pop("AnswerKey", None)
        kept.pop("TestDurationInSeconds", None)
    _check_test(kept | request)
    owned.fields = kept | request
    return {"QualificationType": owned.fields}


def delete_type(books: Books, request: Json) -> None:
    owned = _owned(books, request)
    owned.deleted = True
    for hit_type in [each for each in books.hit_types.values() if each.requires(owned.id)]:
        del books.hit_types[hit_type.id]


def get_type(books: Books, request: Json) -> Json:
    return {"QualificationType": books.qualification_type(request["QualificationTypeId"]).fields}


def list_types(books: Books, request: Json) -> Json:
    query = request.get("Query", "").casefold()

    def is_wanted(each: QualificationType) -> bool:
        searched = (each.fields.get(name, "") for name in ("Name", "Description", "Keywords"))
        return (
            not each.deleted
            and (each.owned or not request.get("MustBeOwnedByCaller"))
            and (each.fields["IsRequestable"] or not request["MustBeRequestable"])
            and any(query in text.casefold() for text in searched)
        )

    wanted = filter(is_wanted, books.qualification_types.values())
    return page(request, "QualificationTypes", wanted, lambda each: each.fields)


def grant(books: Books, request: Json) -> None:
    owned, worker = _owned(books, request), books.worker(request["WorkerId"])
    value = worker.scores[owned.id] = request.get("IntegerValue", 1)
    earlier = owned.grants.get(worker.id)
    serial = earlier.serial if earlier else books.new_serial()
    owned.grants[worker.id] = Grant(serial, worker.id, value, books.now)
    if request.get("SendNotification", True):
        books.emails.append(Email(worker.id, "Qualification granted", owned.fields["Name"]))


def revoke(books: Books, request: Json) -> None:
    owned = _owned(books, request)
    held = _grant_of(owned, request["WorkerId"])
    if held.status == "Revoked":
        raise RequestError("InvalidQualificationState", "The Qualification is already revoked.")
    held.status = "Revoked"
    del books.worker(held.worker_id).scores[owned.id]


def get_score(books: Books, request: Json) -> Json:
    owned = _owned(books, request)
    return {"Qualification": _describe_grant(owned, _grant_of(owned, request["WorkerId"]))}


def list_holders(books: Books, request: Json) -> Json:
    owned, status = _owned(books, request), request.get("Status", "Granted")
    grants = (each for each in owned.grants.values() if each.status == status)
    return page(request, "Qualifications", grants, partial(_describe_grant, owned))


def block_worker(books: Books, request: Json) -> None:
    worker_id = request["WorkerId"]
    earlier = books.blocks.get(worker_id)
    serial = earlier.serial if earlier else books.new_serial()
    books.blocks[worker_id] = Block(serial, worker_id, request["Reason"])


def unblock_worker(books: Books, request: Json) -> None:
    books.blocks.pop(request["WorkerId"], None)


def list_blocks(books: Books, request: Json) -> Json:
    return page(request, "WorkerBlocks", books.blocks.values(), _describe_block)


def _owned(books: Books, request: Json) -> QualificationType:
    found = books.qualification_type(request["QualificationTypeId"])
    if not found.owned:
        raise RequestError("PermissionDenied", f"QualificationType {found.id} is not yours.")
    return found


def _name_is_taken(books: Books, name: str) -> bool:
    holder = books.qualification_names.get(name)
    if holder is None:
        return False
    # A deletion completes only once the HITs that require the type are gone.
    return not holder.deleted or any(hit.type.requires(holder.id) for hit in books.listed_hits())


def _check_test(fields: Json) -> None:
    if "Test" not in fields:
        if "AnswerKey" in fields:
            raise invalid("AnswerKey needs a Test.")
    elif "TestDurationInSeconds" not in fields:
        raise invalid("Test needs TestDurationInSeconds.")
    elif fields.get("AutoGranted"):
        raise invalid("A QualificationType with a Test cannot be AutoGranted.")


def _grant_of(owned: QualificationType, worker_id: str) -> Grant:
    if worker_id not in owned.grants:
        message = f"Worker {worker_id} has no Qualification of type {owned.id}."
        raise RequestError("QualificationDoesNotExist", message)
    return owned.grants[worker_id]


def _describe_grant(owned: QualificationType, held: Grant) -> Json:
    return {
        "QualificationTypeId": owned.id,
        "WorkerId": held.worker_id,
        "GrantTime": held.granted_at,
        "IntegerValue": held.value,
        "Status": held.status,
    }


def _describe_block(block: Block) -> Json:
    return {"WorkerId": block.worker_id, "Reason": block.reason}
