"""The routes. moto derives this module's name from that of `models`."""

from collections.abc import Mapping

from botocore.exceptions import ConnectionClosedError
from werkzeug import Request

from ..errors import ReplyDropped
from ..protocol import answer
from .models import marketplace


def dispatch(
    request: Request, url: str, headers: Mapping[str, str]
) -> tuple[int, dict[str, str], str]:
    try:
        return answer(marketplace(), headers.get("X-Amz-Target", ""), request.get_data())
    except ReplyDropped:
        raise ConnectionClosedError(endpoint_url=url) from None


url_bases = [r"https?://mturk-requester(?:-sandbox)?\.[a-z0-9-]+\.amazonaws\.com"]
url_paths = {"{0}/?$": dispatch}
