"""Turkle 3.1.0, unchanged, in the fastest configuration found for it on two cores.

- One synchronous gunicorn worker. Accepting a task lists every open task in a transaction that
  then writes, and SQLite fails such a transaction if another writer came in between, whatever
  the busy timeout. Two workers fail most pairs. With `BEGIN IMMEDIATE` they fail none, but are
  no faster than one and have a longer tail. Threads are slower, even with their keep-alive.
- Anonymous workers and one assignment a task. Logging in costs a little, and three assignments
  a task halve the rate.
- SQLite in WAL mode with `synchronous=FULL`, analysed, on a persistent connection.
- DEBUG off, sessions in cookies, only the middleware that the pages need, and auto-accept on.
"""

import os
import re
import secrets
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from benchmarks.peers import ROOT, install
from benchmarks.work_site.load import (
    HOST,
    Browser,
    Load,
    PageError,
    free_port,
    item_text,
    measure,
    wait_for_port,
)

REQUIREMENTS = ("turkle==3.1.0", "gunicorn~=27.0")
SERVER_OPTIONS = ("--workers=1", "--log-level=warning", "--no-control-socket")
WARM_UP_SECONDS = 2
ACCEPT_PATH = "/batch/1/accept_next_task/"
FRAME = re.compile(r'<iframe src="([^"]+)"')
FORM = re.compile(r'action="([^"]+)".*?name="csrfmiddlewaretoken" value="([^"]+)"', re.DOTALL)


class TurkleClient:
    """A pair is four requests: submit, accept the next task, its page, and that page's frame."""

    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._form: re.Match[str] | None = self._open(browser.get(ACCEPT_PATH))

    def pair(self) -> None:
        # After an error there is no page in hand, and a worker would accept another task.
        form, self._form = self._form or self._open(self._browser.get(ACCEPT_PATH)), None
        page = self._browser.post(form[1], {"csrfmiddlewaretoken": form[2], "answer": "yes"})
        self._form = self._open(page)

    def _open(self, page: str) -> re.Match[str]:
        # Turkle reports a busy database or an empty batch on its index page, with status 200.
        frame = FRAME.search(page)
        form = frame and FORM.search(self._browser.get(frame[1].replace("&amp;", "&")))
        if not form:
            raise PageError(f"Turkle showed {self._browser.path} instead of a task.")
        return form


def check_saved(database: Path, load: Load) -> None:
    with closing(sqlite3.connect(database)) as connection:
        query = "SELECT count(*) FROM turkle_taskassignment WHERE completed AND answers LIKE ?"
        (saved,) = connection.execute(query, ['%"yes"%']).fetchone()
    # A pair that failed may have done so after its answer was saved.
    if not load.pairs <= saved <= load.pairs + load.errors:
        raise SystemExit(f"Turkle saved {saved:,} answers, which does not match {load}.")


def measure_turkle(folder: Path, items: int, clients: int, seconds: float) -> Load:
    """Sets Turkle up in `folder`, which must not hold an earlier run, and measures it."""
    python, database = install("turkle", REQUIREMENTS), folder.resolve() / "turkle.db"
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "benchmarks.work_site.turkle_settings",
        "TURKLE_DATABASE": str(database),
        "TURKLE_SECRET_KEY": secrets.token_hex(),
    }
    rows = "text\n" + "".join(f"{item_text(number)}\n" for number in range(items))
    set_up = [str(python), "-m", "benchmarks.work_site.turkle_site"]
    subprocess.run(set_up, input=rows, text=True, cwd=ROOT, env=environment, check=True)

    port = free_port()
    serve = [str(python), "-m", "gunicorn", f"--bind={HOST}:{port}", *SERVER_OPTIONS]
    serve.append("django.core.wsgi:get_wsgi_application()")
    browsers = [Browser(port) for _ in range(clients)]
    with subprocess.Popen(serve, cwd=ROOT, env=environment) as server:
        try:
            wait_for_port(port)
            load = measure([TurkleClient(each) for each in browsers], seconds, WARM_UP_SECONDS)
        finally:
            for browser in browsers:
                browser.close()
            server.terminate()
    check_saved(database, load)
    return load
