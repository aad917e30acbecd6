"""The documents that tell a requester of events, and the settings that ask for them."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from .errors import invalid
from .records import Json

#: The service model names the first, and AWS's guide the second.
_VERSIONS = ("2006-05-05", "2014-08-15")
_CUSTOMER_ID = "ASANDBOXREQUESTER"
_DESTINATIONS = {
    "SQS": ("a queue URL", r"https?://[^/]+/\d+/[\w.-]+"),
    "SNS": ("a topic ARN", r"arn:aws[\w-]*:sns:[\w-]+:\d+:[\w.-]+"),
    "Email": ("an email address", r"[^@\s]+@[^@\s]+"),
}


@dataclass(frozen=True, slots=True)
class Notice:
    transport: str
    destination: str
    body: str


def check_settings(settings: Json) -> None:
    if settings["Version"] not in _VERSIONS:
        raise invalid(f"Version must be {' or '.join(_VERSIONS)}.")
    kind, pattern = _DESTINATIONS[settings["Transport"]]
    if not re.fullmatch(pattern, settings["Destination"]):
        raise invalid(f"Destination must be {kind}.")


def notice(settings: Json, document_id: str, event: str, at: float, subjects: Json) -> Notice:
    timestamp = datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    document = {
        "EventDocId": document_id,
        "EventDocVersion": settings["Version"],
        "CustomerId": _CUSTOMER_ID,
        "Events": [{"EventType": event, "EventTimestamp": timestamp, **subjects}],
    }
    return Notice(settings["Transport"], settings["Destination"], json.dumps(document))
