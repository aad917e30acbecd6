"""Serves a marketplace on loopback: the MTurk API, SQS, SNS and the workers' pages.

moto's own server opens a connection per call and cannot drop a reply, so this is a plain one.
"""

import re
import sys
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any

from werkzeug import Request

from crowdpilot_adapters.simulation.http import Handler

from . import pages
from .crowd import Crowd
from .errors import ReplyDropped
from .marketplace import Marketplace
from .moto import messaging
from .protocol import TARGET_PREFIX, answer

_HOST = "127.0.0.1"
_TICK_SECONDS = 0.1
_MOST_BODY_BYTES = 16 * 2**20
_SIGNED_SERVICE = re.compile(r"/([\w-]+)/aws4_request")
_OWN_HEADERS = ("content-length", "status", "connection")


class Server(ThreadingHTTPServer):
    """Listens from the moment it is made. Port 0 picks a free one."""

    request_queue_size = 128

    def __init__(self, market: Marketplace, port: int = 0) -> None:
        super().__init__((_HOST, port), _Handler)
        self.market = market
        self.url = f"http://{_HOST}:{self.server_port}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Killing clients in mid-call is one of the things that a sandbox is for.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


def keep_time(market: Marketplace, crowd: Crowd | None, pace: float, stop: threading.Event) -> None:
    """Until `stop`, send `pace` workers a second, and fire deadlines even if nobody calls."""
    due, last_tick = 0.0, time.monotonic()
    while not stop.wait(_TICK_SECONDS):
        market.advance(0)
        now = time.monotonic()
        # A suspended process does not make up for more than a second.
        arrivals, due = divmod(due + pace * min(now - last_tick, 1), 1)
        last_tick = now
        if crowd and arrivals:
            crowd.step(int(arrivals))


class _Handler(Handler):
    server: Server

    def do_POST(self) -> None:
        if (body := self.read_body(_MOST_BODY_BYTES)) is None:
            return
        try:
            self._send(*self._route(body))
        except ReplyDropped:
            self.close_connection = True

    do_GET = do_POST

    def _route(self, body: bytes) -> tuple[int, Mapping[str, str], str | bytes]:
        target = self.headers.get("X-Amz-Target", "")
        if target.startswith(TARGET_PREFIX):
            return answer(self.server.market, target, body)
        if signed := _SIGNED_SERVICE.search(self.headers.get("Authorization", "")):
            if signed[1] not in messaging.SERVICES:
                return 404, {}, "The sandbox serves only MTurk, SQS and SNS."
            url = self.server.url + self.path
            return messaging.relay(signed[1], url, dict(self.headers.items()), body)
        request = Request.from_values(
            self.path,
            base_url=f"http://{self.headers.get('Host') or self.server.url.split('/')[-1]}",
            method=self.command,
            content_type=self.headers.get("Content-Type"),
            data=body,
        )
        response = pages.respond(self.server.market, request)
        return response.status_code, dict(response.headers), response.get_data()

    def _send(self, status: int, headers: Mapping[str, str], body: str | bytes) -> None:
        content = body.encode() if isinstance(body, str) else body
        lines = [
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
            *(f"{name}: {it}" for name, it in headers.items() if name.lower() not in _OWN_HEADERS),
            f"Content-Length: {len(content)}",
            "Cache-Control: no-store",
        ]
        # One write, so that the client wakes once.
        self.wfile.write("\r\n".join([*lines, "", ""]).encode("latin-1") + content)
