"""Hearing the bell on an event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from starlette.exceptions import HTTPException

from crowdpilot.store.bell import Bell


@contextmanager
def listening(bell: Bell, topic: str) -> Iterator[Callable[[float], Awaitable[str | None]]]:
    """Gives a way to await the next note for so many seconds. Enter before reading the store."""
    loop, notes = asyncio.get_running_loop(), asyncio.Queue[str]()

    async def next_note(seconds: float) -> str | None:
        with suppress(TimeoutError):
            return await asyncio.wait_for(notes.get(), seconds)
        return None

    with bell.heard_by(topic, lambda note: loop.call_soon_threadsafe(notes.put_nowait, note)):
        try:
            yield next_note
        except asyncio.CancelledError:
            # A held request is cancelled only when the server stops.
            raise HTTPException(503, "The server is stopping. Try again shortly.") from None
