"""The load generator that both sides of the benchmark share.

It competes with the server for the processor, so it does no more than HTTP requires.
"""

import math
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Protocol
from urllib.parse import urlencode, urljoin

HOST = "127.0.0.1"
REDIRECTS = (301, 302, 303)
MAX_REDIRECTS = 10
TIMEOUT_SECONDS = 60


class PageError(Exception):
    """The server refused a request, or sent another page than the one expected."""


class Browser:
    """One worker's connection and cookies. `path` is where the last request ended up."""

    def __init__(self, port: int) -> None:
        self.path = "/"
        self._origin = f"http://{HOST}:{port}"
        self._connection = HTTPConnection(HOST, port, timeout=TIMEOUT_SECONDS)
        self._cookies: dict[str, str] = {}

    def get(self, path: str) -> str:
        return self._visit(path, None)

    def post(self, path: str, fields: Mapping[str, str]) -> str:
        return self._visit(path, urlencode(fields).encode())

    def close(self) -> None:
        """Drops the connection and keeps the cookies. The next request connects again."""
        self._connection.close()

    def _visit(self, path: str, form: bytes | None) -> str:
        for _ in range(MAX_REDIRECTS):
            status, location, page = self._request(path, form)
            if status >= 400:
                raise PageError(f"{path} answered {status}.")
            if status not in REDIRECTS:
                self.path = path
                return page
            path, form = urljoin(self._origin + path, location).removeprefix(self._origin), None
        raise PageError(f"Too many redirects, the last to {path}.")

    def _request(self, path: str, form: bytes | None) -> tuple[int, str, str]:
        headers = {}
        if self._cookies:
            headers["Cookie"] = "; ".join(map("=".join, self._cookies.items()))
        if form is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            headers["Origin"] = self._origin
        try:
            self._connection.request("GET" if form is None else "POST", path, form, headers)
            response = self._connection.getresponse()
            page = response.read().decode()
        except (OSError, HTTPException):
            self.close()  # Or the broken exchange would fail every later one.
            raise
        for cookie in response.headers.get_all("Set-Cookie", ()):
            name, _, value = cookie.partition(";")[0].partition("=")
            self._cookies[name] = value
            if "max-age=0" in cookie.lower():
                del self._cookies[name]
        return response.status, response.headers.get("Location", ""), page


class Client(Protocol):
    def pair(self) -> None:
        """Submits the page in hand and obtains the next, or raises `PageError`."""


@dataclass(frozen=True)
class Load:
    """`pairs` and `errors` include the warm-up, so they can be checked against a database."""

    pairs: int
    pairs_per_second: float
    errors: int
    p50_ms: float
    p99_ms: float


def measure(clients: Sequence[Client], seconds: float, warm_up: float) -> Load:
    """Runs each client in a thread, without pauses, for `warm_up` and then `seconds`."""
    start = time.perf_counter() + warm_up
    end = start + seconds
    pairs: list[tuple[float, float]] = []
    errors: list[str] = []

    def work(client: Client) -> None:
        while (began := time.perf_counter()) < end:
            try:
                client.pair()
            except (PageError, OSError, HTTPException) as error:
                errors.append(repr(error))
            else:
                pairs.append((began, time.perf_counter()))

    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(work, clients))
    if errors:
        print(f"The first of {len(errors):,} errors: {errors[0]}", file=sys.stderr)
    # A pair that outlasts the window is no part of the rate, but its wait must not be hidden.
    rate = sum(start <= ended < end for _, ended in pairs) / seconds
    waits_ms = sorted(1000 * (ended - began) for began, ended in pairs if ended >= start)
    return Load(len(pairs), rate, len(errors), _percentile(waits_ms, 50), _percentile(waits_ms, 99))


def _percentile(ordered: Sequence[float], percent: int) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else math.nan


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for_port(port: int, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            socket.create_connection((HOST, port), timeout=1).close()
        except OSError:
            time.sleep(0.05)
        else:
            return
    raise TimeoutError(f"Nothing listened on port {port} within {seconds:g} s.")


def item_text(number: int) -> str:
    return f"Review number {number} says what its buyer thought of the thing."
