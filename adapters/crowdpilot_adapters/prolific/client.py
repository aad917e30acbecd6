"""The one boundary with HTTP: plain values out, and errors named for what they imply."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import httpx

from crowdpilot import sdk
from crowdpilot_adapters.prolific.adapter import API

TOKEN_VARIABLE = "PROLIFIC_API_TOKEN"
PAGE_SIZE = 100

Json = dict[str, Any]

_READ_SECONDS, _WRITE_SECONDS, _BRIEF_SECONDS = 20, 30, 60
_LONGEST_COMPLAINT = 400


class NotTakenError(sdk.MarketUnavailableError):
    """The call surely had no effect. Its base class means that it may have."""


class RefusedError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_about_request(self) -> bool:
        """And not about the account."""
        return self.status in (400, 404, 409, 422)


class NotYetError(Exception):
    """Nothing has failed, but a participant or Prolific must move first."""


@lru_cache(maxsize=8)
def _session(address: str) -> httpx.Client:
    # A fake speaks plain HTTP and is not behind a proxy. Loading certificates takes a while.
    is_real = address == API
    return httpx.Client(base_url=f"{address}/api/v1", verify=is_real, trust_env=is_real)


class Client:
    def __init__(self, address: str, clock: Callable[[], float]) -> None:
        self._address, self._clock = address, clock
        self._give_up_at = math.inf
        self._spare_reads = 0

    @contextmanager
    def persistently(self) -> Iterator[None]:
        """Give each read a few tries, or a long run of them would never get to its end."""
        self._spare_reads = 3
        try:
            yield
        finally:
            self._spare_reads = 0

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Start no call after a minute: by then Prolific is hanging, or this process has slept."""
        self._give_up_at = self._clock() + _BRIEF_SECONDS
        try:
            yield
        finally:
            self._give_up_at = math.inf

    def get(
        self, path: str, query: Mapping[str, str | int] | None = None, seconds: int = _READ_SECONDS
    ) -> Json:
        def read() -> Json:
            return _decoded(self._call("GET", path, seconds, params=query))

        for _ in range(self._spare_reads):
            with suppress(sdk.MarketUnavailableError):
                return read()
        with harmless():
            return read()

    def send(self, method: str, path: str, body: Json | None = None) -> None:
        self._call(method, path, _WRITE_SECONDS, json=body)

    def post(self, path: str, body: Json) -> Json:
        return _decoded(self._call("POST", path, _WRITE_SECONDS, json=body))

    def listing(self, path: str, **query: str) -> list[Json]:
        """The API's description has no links between pages, so any sign of the end will do."""
        rows: dict[str, Json] = {}
        page = 1
        while True:
            try:
                reply = self.get(path, {**query, "page": page, "page_size": PAGE_SIZE})
            except RefusedError as error:
                if page == 1 or error.status != 404:
                    raise
                break
            before = len(rows)
            rows |= {each["id"]: each for each in reply["results"]}
            following = reply.get("_links", {}).get("next", {"href": "unknown"})
            if len(rows) == before or not (following and following.get("href")):
                break
            page += 1
        return list(rows.values())

    def _call(self, method: str, path: str, seconds: float, **request: Any) -> httpx.Response:
        headers = {"Authorization": f"Token {self._token()}"}
        if self._clock() > self._give_up_at:
            raise NotTakenError("Prolific is answering too slowly.")
        try:
            reply = _session(self._address).request(
                method, path, headers=headers, timeout=seconds, **request
            )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
            raise NotTakenError(f"Cannot reach {self._address}: {error}") from None
        except httpx.HTTPError as error:
            name = type(error).__name__
            raise sdk.MarketUnavailableError(f"Prolific did not reply ({name}).") from None
        status = reply.status_code
        if reply.is_success:
            return reply
        if status == 429:
            raise NotTakenError("Prolific is throttling requests.")
        if not reply.is_client_error or status == 408:
            raise sdk.MarketUnavailableError(f"Prolific failed, with status {status}.")
        if status == 401:
            raise RefusedError(f"Prolific does not accept {TOKEN_VARIABLE}. Set a new one.", status)
        raise RefusedError(_complaint(reply), status)

    def _token(self) -> str:
        if self._address != API:
            return "fake"
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        # A header that cannot be sent would be quoted in the error.
        if not re.fullmatch(r"[!-~]+", token):
            raise RefusedError(f"Set {TOKEN_VARIABLE} to an API token of your Prolific account.")
        return token


@contextmanager
def harmless() -> Iterator[None]:
    """For calls that neither spend nor publish, so that an unknown fate is as good as none."""
    try:
        yield
    except sdk.MarketUnavailableError as error:
        raise NotTakenError(str(error)) from None


def _decoded(reply: httpx.Response) -> Json:
    try:
        value = reply.json()
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise sdk.MarketUnavailableError("Prolific's reply could not be read.")
    return value


def _complaint(reply: httpx.Response) -> str:
    """Some endpoints wrap the error, and some do not."""
    try:
        body = _decoded(reply)
    except sdk.MarketUnavailableError:
        body = {}
    error = body["error"] if isinstance(body.get("error"), dict) else body
    said = " ".join(str(error[part]) for part in ("title", "detail") if error.get(part))
    return f"{said[:_LONGEST_COMPLAINT] or reply.reason_phrase} (status {reply.status_code})"
