"""Running a site: in a thread of this process, or in a process of its own."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from crowdpilot.loop.runtime import Engine

MAX_HEAD_BYTES = 64 * 1024
MAX_CONNECTIONS = 2000
_GRACE_SECONDS = 3


class SiteThread:
    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            # The quicker parser sets no limit on the size of headers.
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="crowdpilot-web", daemon=True
        )
        self._thread.start()

    def keep_up(self) -> None:
        if not self._thread.is_alive():
            raise RuntimeError("the web server has stopped")

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()


class WorkSiteProcess:
    """Keeps visitors from sharing an interpreter with refits and reports.

    The listener stays ours, so visitors queue on it while the process starts or restarts.
    """

    def __init__(self, engine: Engine, listener: socket.socket, only: int | None) -> None:
        self._descriptor = listener.fileno()
        self._arguments = [str(self._descriptor), *([] if only is None else [str(only)])]
        database_url = engine.database.engine.url.render_as_string(hide_password=False)
        self._environment = os.environ | {
            "CROWDPILOT_DATABASE_URL": database_url,
            "CROWDPILOT_BROKER_URL": engine.broker_url,
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        self._process = self._start()

    def keep_up(self) -> None:
        if self._process.poll() is not None:
            self.stop()
            self._process = self._start()

    def stop(self) -> None:
        with self._process as process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_GRACE_SECONDS + 5)
            process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        # It ends when its input closes, however we end. Ctrl-C is for us alone.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "crowdpilot.web.work", *self._arguments],
            stdin=subprocess.PIPE,
            pass_fds=[self._descriptor],
            env=self._environment,
            start_new_session=True,
        )
