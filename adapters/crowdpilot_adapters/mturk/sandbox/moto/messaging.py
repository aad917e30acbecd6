"""moto's own SQS and SNS, which carry the notifications."""

import logging
from collections.abc import Mapping

from botocore.awsrequest import AWSRequest
from moto.core.request import normalize_request
from moto.sns.models import sns_backends
from moto.sns.responses import SNSResponse
from moto.sqs.models import sqs_backends
from moto.sqs.responses import SQSResponse
from werkzeug.exceptions import HTTPException

from ..notifications import Notice

SERVICES = {"sqs": SQSResponse, "sns": SNSResponse}

_log = logging.getLogger(__name__)


def deliver(notice: Notice) -> None:
    try:
        if notice.transport == "SQS":
            _send_to_queue(notice)
        else:
            region, account_id = notice.destination.split(":")[3:5]
            sns_backends[account_id][region].publish(notice.body, arn=notice.destination)
    except Exception as error:
        # moto's errors share no base class, and a bad destination must not fail a worker's submit.
        _log.warning("A notification to %s was lost: %r", notice.destination, error)


def relay(
    service: str, url: str, headers: Mapping[str, str], body: bytes
) -> tuple[int, dict[str, str], str | bytes]:
    """Answer an SQS or SNS call that came over HTTP, without moto's Flask server."""
    request = normalize_request(AWSRequest("POST", url, dict(headers), body).prepare())
    try:
        status, reply_headers, reply = SERVICES[service].dispatch(request, url, request.headers)
    except HTTPException as error:
        return error.code or 400, dict(error.get_headers()), error.get_body()
    return status, {name: str(value) for name, value in reply_headers.items()}, reply


def _send_to_queue(notice: Notice) -> None:
    account_id, name = notice.destination.split("/")[-2:]
    # The URL of a queue on a local server names no region.
    regions = sqs_backends[account_id]
    holders = [each for each in list(regions.values()) if name in each.queues]
    named = [each for each in holders if each.region_name in notice.destination]
    (named or holders or [regions["us-east-1"]])[0].send_message(name, notice.body)
