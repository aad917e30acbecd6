"""Celery drives the tick. A task is only a nudge: losing or repeating one is harmless.

To add workers on Redis: `celery --app crowdpilot.tasks worker --beat`.
"""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache

from celery import Celery
from celery.exceptions import WorkerShutdown
from celery.worker import WorkController
from kombu.exceptions import OperationalError

from crowdpilot import settings
from crowdpilot.host import Host
from crowdpilot.loop.runtime import Engine
from crowdpilot.loop.tick import tick
from crowdpilot.sdk import InputError
from crowdpilot.store import lease
from crowdpilot.store.database import Database

SHARED_QUEUE = "crowdpilot"
#: The sweep sends another for as long as one is needed.
_TASK_LIFE_SECONDS = 60


def create_app(
    broker_url: str,
    engine: Callable[[], Engine],
    queue: str = SHARED_QUEUE,
    around_tick: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Celery:
    app = Celery("crowdpilot", broker=broker_url, set_as_current=False)
    app.conf.update(
        task_default_queue=queue,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        beat_schedule={"sweep": {"task": "sweep", "schedule": 1.0, "options": {"expires": 5}}},
    )
    # Celery lets CELERY_BROKER_URL overrule the argument, but not these.
    app.conf.update(broker_read_url=broker_url, broker_write_url=broker_url)
    if broker_url.startswith("memory:"):
        app.conf.broker_transport_options = {"polling_interval": 0.01}

    @app.task(name="sweep", shared=False, lazy=False)
    def sweep(only: str | None = None) -> None:
        for campaign_uuid, fence in lease.due(engine().database, engine().wall(), only):
            tick_campaign.apply_async((campaign_uuid, fence), expires=_TASK_LIFE_SECONDS)

    # The fence makes all but one of the tasks that were sent for a given tick do nothing.
    @app.task(name="tick", shared=False, lazy=False)
    def tick_campaign(campaign_uuid: str, fence: int) -> None:
        with around_tick():
            campaign_id = engine().campaign_id(campaign_uuid)
            if campaign_id is not None and tick(engine(), campaign_id, fence):
                sweep(campaign_uuid)

    return app


class EmbeddedWorker:
    """A Celery worker in a thread of this process. It serves only the campaigns that it sweeps."""

    def __init__(self, engine: Engine, broker_url: str) -> None:
        queue = f"{SHARED_QUEUE}.{uuid.uuid4().hex}"
        self._app = create_app(broker_url, lambda: engine, queue, self._one_tick)
        self._ticking = threading.Lock()
        self._stopping = False
        self._error: Exception | None = None

    def __enter__(self) -> "EmbeddedWorker":
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=1, interval_start=1)
        except (OperationalError, KeyError, ValueError) as error:
            raise InputError(
                f"Cannot reach the broker: {error}. Check CROWDPILOT_BROKER_URL."
            ) from None
        self._thread = threading.Thread(target=self._work, name="crowdpilot-worker", daemon=True)
        self._thread.start()
        return self

    def check(self) -> None:
        """Raise what any tick has raised."""
        if self._error:
            raise self._error
        if not self._thread.is_alive():
            raise RuntimeError("the Celery worker has stopped")

    def sweep(self, campaign_uuid: str) -> None:
        """Send a task if the campaign is due."""
        # While the broker is away, the campaign stays due.
        with suppress(OperationalError):
            self._app.tasks["sweep"](campaign_uuid)

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        with self._ticking, suppress(OperationalError):
            # Any task wakes the worker, which then sees that it should stop.
            self._app.tasks["tick"].apply_async(("", 0), expires=_TASK_LIFE_SECONDS, retry=False)
        self._thread.join(timeout=2)
        self._app.close()

    def _work(self) -> None:
        # Celery finds tasks through the thread's current app.
        self._app.set_current()
        WorkController(app=self._app, pool_cls="solo", concurrency=1).start()

    @contextmanager
    def _one_tick(self) -> Iterator[None]:
        with self._ticking:
            if self._stopping or self._error:
                raise WorkerShutdown
            try:
                yield
            except OperationalError:
                pass
            except Exception as error:
                self._error = error


class SharedQueue:
    """Sends tasks to the Celery workers of other processes, if there is a broker between them."""

    def __init__(self, engine: Engine) -> None:
        self._is_reachable = not engine.broker_url.startswith("memory:")
        self._app = create_app(engine.broker_url, lambda: engine)

    def __enter__(self) -> "SharedQueue":
        return self

    def sweep(self) -> None:
        with suppress(OperationalError):
            if self._is_reachable:
                self._app.tasks["sweep"]()

    def __exit__(self, *_: object) -> None:
        self._app.close()


@cache
def _configured_engine() -> Engine:
    return Engine(Database(settings.database_url()), Host(), broker_url=settings.broker_url())


app = create_app(settings.broker_url(), _configured_engine)
