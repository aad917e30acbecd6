"""From posting an item to the API until a waiting client hears its alert, over real HTTP."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

import numpy as np

from benchmarks import servers
from benchmarks.report import Figure
from benchmarks.work_site.load import HOST, Browser, PageError
from benchmarks.work_site.ours import TICKET
from crowdpilot.settings import sqlite_url

CLIENTS, ITEMS, WARM_UP_ITEMS, ITEMS_PER_SECOND = 50, 200, 10, 3
THINKING_SECONDS = 0.3
CAMPAIGN = """
name = "live"

[question]
prompt = "Is this review positive?"
show = ["text"]
options = ["yes", "no"]

[market]
adapter = "volunteer"
page_size = 1

[retainer]
"""
QUESTION = re.compile(r'Review (\d+)\..*?type="radio" name="([^"]+)"', re.DOTALL)
#: A plugin that is handed over as an object keeps the work site in this process.
ONE_PROCESS = """
import crowdpilot
workspace = crowdpilot.Workspace(plugins=[object()])
with crowdpilot.Server(workspace, port=0) as server:
    print(workspace.campaign("live").link(), server.dashboard_link, flush=True)
    server.follow()
"""


@dataclass
class Times:
    """By item."""

    posted: dict[int, float] = field(default_factory=dict)
    alerted: dict[int, float] = field(default_factory=dict)
    handed_in: dict[int, float] = field(default_factory=dict)
    replied: dict[int, float] = field(default_factory=dict)


def _wait_and_work(link: str, times: Times, rng: Random) -> None:
    """Does what the waiting page's script does, until the site goes."""
    browser, path = Browser(urlsplit(link).port or 0), urlsplit(link).path

    def send(page: str, **fields: str) -> str:
        return browser.post(path, {"ticket": TICKET.findall(page)[0], **fields})

    with suppress(OSError, HTTPException, PageError):
        page = send(browser.get(path))
        while True:
            beat = {"ticket": TICKET.findall(page)[0], "state": "waiting"}
            while browser.post(f"{path}/beat", beat) == "waiting":
                pass
            heard_at = time.perf_counter()
            page = send(page, back="yes")
            ((number, name),) = QUESTION.findall(page)
            times.alerted.setdefault(int(number), heard_at)
            time.sleep(THINKING_SECONDS)
            is_yes = int(number) % 2 == (rng.random() < 0.9)
            times.handed_in[int(number)] = time.perf_counter()
            page = send(page, **{name: "yes" if is_yes else "no"})


def _call(dashboard: str, path: str, item: object = None) -> dict[str, dict[str, int]]:
    address, _, token = dashboard.partition("/#token=")
    connection = HTTPConnection(HOST, urlsplit(address).port)
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    body = json.dumps(item) if item else None
    connection.request("POST" if item else "GET", f"/api/campaigns/live{path}", body, headers)
    with connection.getresponse() as reply:
        found = json.load(reply)
    connection.close()
    return dict(found.get("status", found))


def _ask(dashboard: str, number: int, times: Times) -> None:
    times.posted[number] = time.perf_counter()
    if _call(dashboard, "/ask?within=20s", {"text": f"Review {number}."})["settled"]:
        times.replied[number] = time.perf_counter()


@contextmanager
def _process(
    arguments: Sequence[str], folder: Path, urls: Sequence[str]
) -> Iterator["subprocess.Popen[str]"]:
    environment = os.environ | {
        "CROWDPILOT_DATABASE_URL": urls[0],
        "CROWDPILOT_BROKER_URL": urls[1],
    }
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _trial(name: str, folder: Path, urls: Sequence[str], *commands: Sequence[str]) -> list[Figure]:
    """The first command serves."""
    (folder / "live.toml").write_text(CAMPAIGN)
    with _process(["-m", "crowdpilot", "submit", "live.toml"], folder, urls) as submitting:
        submitting.communicate()
    times, rng, said = Times(), Random(0), ""
    with ExitStack() as stack:
        server, *_ = (stack.enter_context(_process(each, folder, urls)) for each in commands)
        while "#token=" not in said:
            said += next(iter(server.stdout or ()))
        link, dashboard = re.findall(r"http\S+", said)
        for seed in range(CLIENTS):
            threading.Thread(
                target=_wait_and_work, args=(link, times, Random(seed)), daemon=True
            ).start()
        servers.wait_until(lambda: _call(dashboard, "")["pool"]["waiting"] == CLIENTS)
        for number in range(WARM_UP_ITEMS):
            _ask(dashboard, ITEMS + number, times)
        with ThreadPoolExecutor(CLIENTS) as asking:
            for number in range(ITEMS):
                time.sleep(rng.expovariate(ITEMS_PER_SECOND))
                asking.submit(_ask, dashboard, number, times)
    alerts = [1000 * (times.alerted.get(n, np.inf) - times.posted[n]) for n in range(ITEMS)]
    replies = [
        1000 * (times.replied.get(n, np.inf) - times.handed_in.get(n, 0)) for n in range(ITEMS)
    ]
    median, worst = map(float, np.percentile(alerts, [50, 99], method="higher"))
    return [
        (f"{name}: ms to the alert, median", median, "under 100", median < 100),
        (f"{name}: ms to the alert, p99", worst, "under 250", worst < 250),
        (
            f"{name}: ms from the last vote to the reply, median",
            float(np.median(replies)),
            "none",
            True,
        ),
    ]


def measure(folder: Path) -> list[Figure]:
    serve = ["-m", "crowdpilot", "serve", "--port=0"]
    figures = _trial(
        "One process", folder, [sqlite_url(folder / "one.db"), ""], ["-c", ONE_PROCESS]
    )
    figures += _trial("`serve` on SQLite", folder, [sqlite_url(folder / "two.db"), ""], serve)
    programs, redis_server = servers.postgres_folder(), shutil.which("redis-server")
    if not (programs and redis_server):
        raise SystemExit("Install PostgreSQL and Redis first.")
    worker = [
        "-m",
        "celery",
        "--quiet",
        "--app=crowdpilot.tasks",
        "worker",
        "--beat",
        "--concurrency=1",
    ]
    with servers.postgres(programs) as database, servers.redis(redis_server) as broker:
        urls = [f"{database}/postgres", broker]
        return figures + _trial("Redis and PostgreSQL", folder, urls, [*serve, "--detach"], worker)
