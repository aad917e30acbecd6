"""AWS's JSON protocol, shared by the moto backend and the server."""

import json
import uuid

from .errors import ApiError, invalid
from .marketplace import Marketplace

TARGET_PREFIX = "MTurkRequesterServiceV20170117."


def answer(market: Marketplace, target: str, body: bytes) -> tuple[int, dict[str, str], str]:
    """The status, headers and body for a call with this X-Amz-Target. Raises `ReplyDropped`."""
    try:
        try:
            request = json.loads(body or b"{}")
        except ValueError:
            raise invalid("The request is not JSON.") from None
        status, reply = 200, market.call(target.removeprefix(TARGET_PREFIX), request)
    except ApiError as error:
        status, reply = 400, error.body()
    headers = {"Content-Type": "application/x-amz-json-1.1", "x-amzn-RequestId": str(uuid.uuid4())}
    return status, headers, json.dumps(reply)
