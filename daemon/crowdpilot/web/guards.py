"""What both sites do to every request."""

import time
from collections import Counter
from collections.abc import Mapping

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: For a file that an item names: an SVG can hold scripts.
MEDIA_HEADERS = {
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "cache-control": "private, max-age=3600",
}
_EVERY_REPLY = {
    "x-content-type-options": "nosniff",
    # Our links are secrets, and items may load media from any host.
    "referrer-policy": "no-referrer",
    "x-robots-tag": "noindex",
    "cache-control": "no-cache, private",
}


class DefaultHeaders:
    """Adds the headers that a reply has not set for itself."""

    def __init__(self, app: ASGIApp, headers: Mapping[str, str]) -> None:
        self._app = app
        self._headers = _EVERY_REPLY | dict(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in self._headers.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)


class RateLimit:
    """So many a minute for each key. Forgetting everything each minute keeps it small."""

    def __init__(self, per_minute: int) -> None:
        self._most = per_minute
        self._counts: Counter[str] = Counter()
        self._minute_ends = 0.0

    def allows(self, key: str) -> bool:
        if (now := time.monotonic()) >= self._minute_ends:
            self._counts, self._minute_ends = Counter(), now + 60
        self._counts[key] += 1
        return self._counts[key] <= self._most
