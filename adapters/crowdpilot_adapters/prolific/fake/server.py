"""Serves the fake on loopback, behind a network that can be made to fail."""

import json
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from http.server import ThreadingHTTPServer
from random import Random
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from crowdpilot_adapters.prolific.fake import api, pages
from crowdpilot_adapters.prolific.fake.platform import Participant, Platform, RequestError
from crowdpilot_adapters.simulation.http import Handler

#: Turned away and told so; never arrives; takes effect unanswered; takes effect later.
Fault = Literal["throttle", "lose_request", "lose_reply", "delay"]

_HOST = "127.0.0.1"
_MOST_BODY_BYTES = 4 * 2**20
_COOKIE = "fake-prolific"


@dataclass
class Faults:
    """Gives each API request its fault, if any, at these rates."""

    rates: Mapping[Fault, float]
    random: Random = field(default_factory=Random)

    def __call__(self, request: api.Request) -> Fault | None:
        draw = self.random.random()
        for fault, rate in self.rates.items():
            if (draw := draw - rate) < 0:
                return fault
        return None


class Server(ThreadingHTTPServer):
    """Listens from the moment it is made. Port 0 picks a free one."""

    request_queue_size = 128

    def __init__(self, platform: Platform, port: int = 0) -> None:
        super().__init__((_HOST, port), _Handler)
        self.platform = platform
        self.url = f"http://{_HOST}:{self.server_port}"
        self.faults: Callable[[api.Request], Fault | None] = lambda _: None
        #: Hears each request that reaches the API, and its reply.
        self.observer: Callable[[api.Request, api.Reply], object] = lambda *_: None
        self._delayed: list[api.Request] = []

    def answer(self, request: api.Request) -> api.Reply | None:
        with self.platform.lock:
            match fault := self.faults(request):
                case "throttle":
                    return api.failure(429, "Too many requests.")
                case "delay":
                    self._delayed.append(request)
                case "lose_reply" | None:
                    reply = self._deliver(request)
                    return None if fault else reply
        return None

    def deliver_delayed(self) -> None:
        with self.platform.lock:
            while self._delayed:
                self._deliver(self._delayed.pop())

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def _deliver(self, request: api.Request) -> api.Reply:
        self.observer(request, reply := api.respond(self.platform, request))
        return reply


@contextmanager
def serving(platform: Platform | None = None, port: int = 0) -> Iterator[Server]:
    """A fake in a thread of this process."""
    with Server(platform or Platform(), port) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(Handler):
    server: Server

    def do_POST(self) -> None:
        if (body := self.read_body(_MOST_BODY_BYTES)) is None:
            return
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if not url.path.startswith(api.ROOT):
            self._show_page(url.path, query)
        elif reply := self._call_api(url.path, query, body):
            status, value = reply
            self._send(status, "application/json", "" if value is None else json.dumps(value))
        else:
            self.close_connection = True

    do_GET = do_PATCH = do_DELETE = do_POST

    def _call_api(self, path: str, query: Mapping[str, str], body: bytes) -> api.Reply | None:
        if not self.headers.get("Authorization", "").startswith("Token "):
            return api.failure(401, "Send any token, as 'Authorization: Token ...'.")
        try:
            value = json.loads(body or "{}")
        except ValueError:
            value = None
        if not isinstance(value, dict):
            return api.failure(400, "The body is not a JSON object.")
        return self.server.answer(api.Request(self.command, path, query, value))

    def _show_page(self, path: str, query: Mapping[str, str]) -> None:
        """Whoever takes a study here is a new participant, known by their submission."""
        platform, status, headers = self.server.platform, 200, {}
        held = re.search(f"{_COOKIE}=([0-9a-f]+)", self.headers.get("Cookie", ""))
        with platform.lock:
            platform.keep_time()
            visitor = Participant(platform.new_id())
            try:
                if path.startswith("/take/") and self.command == "POST":
                    taken = pages.take(platform, visitor, path.removeprefix("/take/"))
                    status, html = 303, ""
                    cookie = f"{_COOKIE}={taken.id}; Path=/"
                    headers = {"Location": platform.link(taken), "Set-Cookie": cookie}
                elif path == "/submissions/complete":
                    html = pages.complete(platform, held[1] if held else "", query.get("cc", ""))
                else:
                    html = pages.studies(platform, visitor)
            except RequestError as error:
                status, html = error.status, pages.page(f"<p>{escape(str(error))}</p>")
        self._send(status, "text/html; charset=utf-8", html, headers)

    def _send(
        self, status: int, kind: str, text: str, headers: Mapping[str, str] | None = None
    ) -> None:
        content = text.encode()
        self.send_response(status)
        usual = {"Content-Type": kind, "Content-Length": str(len(content))}
        for name, value in {**usual, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
