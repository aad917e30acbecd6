"""Operations that send things: emails to workers, and events to the requester."""

from ..books import Books
from ..errors import invalid
from ..notifications import check_settings, notice
from ..records import Email, Json


def notify_workers(books: Books, request: Json) -> Json:
    failures = []
    for worker_id in dict.fromkeys(request["WorkerIds"]):
        if worker_id in books.workers and books.workers[worker_id].reviewed:
            books.emails.append(Email(worker_id, request["Subject"], request["MessageText"]))
        else:
            failure = {
                "NotifyWorkersFailureCode": "HardFailure",
                "NotifyWorkersFailureMessage": "You have not reviewed any of this Worker's work.",
                "WorkerId": worker_id,
            }
            failures.append(failure)
    return {"NotifyWorkersFailureStatuses": failures}


def update_notification_settings(books: Books, request: Json) -> None:
    hit_type = books.hit_type(request["HITTypeId"])
    if settings := request.get("Notification"):
        check_settings(settings)
        if "Ping" in settings["EventTypes"]:
            raise invalid("Ping is valid only for SendTestEventNotification.")
        hit_type.notification = settings
    elif "Active" not in request:
        raise invalid("Either Notification or Active is required.")
    elif hit_type.notification is None:
        raise invalid(f"HITType {hit_type.id} has no Notification to turn on or off.")
    hit_type.notifying = request.get("Active", True)


def send_test_event(books: Books, request: Json) -> None:
    settings, event = request["Notification"], request["TestEventType"]
    check_settings(settings)
    names = [] if event == "Ping" else ["HITTypeId", "HITId"]
    if event.startswith("Assignment"):
        names.append("AssignmentId")
    subjects = {name: books.new_id() for name in names}
    books.outbox.append(notice(settings, books.new_id(), event, books.now, subjects))
