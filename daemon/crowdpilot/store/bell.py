"""Waking other threads and processes at once. A ring may be lost, so listeners also have timers.

On Redis it is a channel. Without Redis all processes are on one machine, and each listens on a
named pipe in one folder.
"""

import errno
import logging
import os
import select
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from crowdpilot import settings
from crowdpilot.store.database import Database

log = logging.getLogger(__name__)

#: Some campaign has become due.
DUE = "due"

_CHANNEL = "crowdpilot.bell"
#: How soon a listener notices that it should stop, or that Redis is back.
_PATIENCE_SECONDS = 0.5


class Bell(ABC):
    def __init__(self) -> None:
        self._callbacks: defaultdict[str, list[Callable[[str], object]]] = defaultdict(list)
        self._lock = threading.Lock()
        self._listener: threading.Thread | None = None
        self._listening = threading.Event()
        self._closed = False

    def ring(self, notes_by_topic: Mapping[str, str]) -> None:
        if notes_by_topic:
            self._send([f"{topic} {note}\n".encode() for topic, note in notes_by_topic.items()])

    @contextmanager
    def heard_by(self, topic: str, callback: Callable[[str], object]) -> Iterator[None]:
        """`callback` gets each note, in another thread."""
        self.start()
        with self._lock:
            self._callbacks[topic].append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks[topic].remove(callback)
                if not self._callbacks[topic]:
                    del self._callbacks[topic]

    @contextmanager
    def alarm(self, topic: str) -> Iterator[Callable[[float], bool]]:
        """Gives a way to sleep that a ring cuts short, as does one since the last sleep."""
        rung = threading.Event()

        def sleep(seconds: float) -> bool:
            was_rung = rung.wait(seconds)
            rung.clear()
            return was_rung

        with self.heard_by(topic, lambda _: rung.set()):
            yield sleep

    def start(self) -> None:
        with self._lock:
            if self._listener is None:
                self._listener = threading.Thread(
                    target=self._hear, name="crowdpilot-bell", daemon=True
                )
                self._listener.start()
                self._listening.wait(_PATIENCE_SECONDS)

    def close(self) -> None:
        self._closed = True

    def _hear(self) -> None:
        for line in self._listen():
            topic, _, note = line.decode().strip().partition(" ")
            with self._lock:
                callbacks = list(self._callbacks.get(topic, ()))
            for callback in callbacks:
                # Its event loop may have closed.
                with suppress(RuntimeError):
                    callback(note)

    @abstractmethod
    def _send(self, lines: list[bytes]) -> None: ...

    @abstractmethod
    def _listen(self) -> Iterator[bytes]: ...


class PipeBell(Bell):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._own = folder / f"{uuid.uuid4().hex}.pipe"

    def close(self) -> None:
        super().close()
        self._own.unlink(missing_ok=True)

    def _send(self, lines: list[bytes]) -> None:
        for path in self._folder.glob("*.pipe"):
            try:
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
                    # One short write is never mixed with another process's.
                    for line in lines:
                        pipe.write(line)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    # Its listener was killed.
                    path.unlink(missing_ok=True)

    def _listen(self) -> Iterator[bytes]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # It gets its name only once open, or a ringer would take it for abandoned.
        os.mkfifo(unnamed := self._own.with_suffix(".new"), 0o600)
        with os.fdopen(os.open(unnamed, os.O_RDWR), "rb", 0) as pipe:
            unnamed.rename(self._own)
            self._listening.set()
            poller = select.poll()
            poller.register(pipe, select.POLLIN)
            while not self._closed:
                if poller.poll(1000 * _PATIENCE_SECONDS):
                    yield from pipe.read(1 << 20).splitlines()


class RedisBell(Bell):
    def __init__(self, url: str) -> None:
        import redis

        super().__init__()
        self._failure = redis.RedisError
        self._redis = redis.Redis.from_url(
            url, socket_timeout=_PATIENCE_SECONDS, socket_connect_timeout=_PATIENCE_SECONDS
        )

    def _send(self, lines: list[bytes]) -> None:
        with suppress(self._failure):
            self._redis.publish(_CHANNEL, b"".join(lines))

    def _listen(self) -> Iterator[bytes]:
        while not self._closed:
            try:
                with self._redis.pubsub() as channel:
                    channel.subscribe(_CHANNEL)
                    while not self._closed:
                        message = channel.get_message(timeout=_PATIENCE_SECONDS)
                        self._listening.set()
                        if message and message["type"] == "message":
                            yield from message["data"].splitlines()
            except self._failure as error:
                log.debug("the bell lost Redis: %s", error)
                time.sleep(_PATIENCE_SECONDS)


def bell_for(database: Database, broker_url: str) -> Bell:
    if broker_url.startswith(("redis:", "rediss:")):
        return RedisBell(broker_url)
    file = database.engine.url.database if database.is_sqlite else settings.default_database()
    return PipeBell(Path(f"{file}-bell"))
