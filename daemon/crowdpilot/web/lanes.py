"""Running the store's blocking calls beside the event loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
Q = TypeVar("Q")
T = TypeVar("T")

_LARGEST_BATCH = 64


class Lane:
    """A few lasting threads. The engine's caches are per thread, so they must not come and go."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self._pool = ThreadPoolExecutor(threads, f"crowdpilot-{name}")

    async def __call__(self, call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._pool, partial(call, *args, **kwargs))


class Batches(Generic[Q, T]):
    """Gathers the requests that come while a call is under way into the next call."""

    def __init__(self, lane: Lane, answer_all: Callable[[Sequence[Q]], Sequence[T]]) -> None:
        self._lane = lane
        self._answer_all = answer_all
        self._waiting: deque[tuple[Q, asyncio.Future[T]]] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def __call__(self, request: Q) -> T:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(answer)

    async def _work(self) -> None:
        while size := min(len(self._waiting), _LARGEST_BATCH):
            await self._answer([self._waiting.popleft() for _ in range(size)])

    async def _answer(self, batch: Sequence[tuple[Q, asyncio.Future[T]]]) -> None:
        try:
            answers = await self._lane(self._answer_all, [request for request, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            # One bad request must not fail the others.
            for each in batch:
                await self._answer([each])
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)
