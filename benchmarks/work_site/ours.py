"""`crowdpilot run` with volunteers, as it comes: default plugins, the loop running."""

import os
import re
import subprocess
import sys
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

from benchmarks.work_site.load import Browser, Load, PageError, item_text, measure
from crowdpilot import Workspace
from crowdpilot.settings import sqlite_url

CAMPAIGN = """
name = "site"
items = "items.csv"

[question]
prompt = "Is this review positive?"
show = ["text"]
options = ["yes", "no"]

[market]
adapter = "volunteer"
page_size = 1
"""
WARM_UP_SECONDS = 2
#: A volunteer leaves after this many pages, and a new one takes their seat.
PAGES_PER_VOLUNTEER = 2000
TICKET = re.compile(r'name="ticket" value="([^"]+)"')
QUESTION = re.compile(r'Review number (\d+) .*?type="radio" name="([^"]+)"', re.DOTALL)


class Volunteer:
    """A pair is one request: the reply to a submission is the next page."""

    def __init__(self, link: str, seed: int) -> None:
        self._link, self._rng = urlsplit(link), Random(seed)
        self._page, self._pages_left = "", 0
        self._come()

    def pair(self) -> None:
        if not self._pages_left:
            self.browser.close()
            self._come()
        question = QUESTION.search(self._page)
        if question is None:
            self._pages_left = 0
            raise PageError("There was no question on the page.")
        # Answers that are mostly right give the model and the controller real work.
        is_yes = int(question[1]) % 2 == (self._rng.random() < 0.85)
        self._send({question[2]: "yes" if is_yes else "no"})
        self._pages_left -= 1

    def _come(self) -> None:
        self.browser, self._pages_left = Browser(self._link.port or 0), PAGES_PER_VOLUNTEER
        self._page = self.browser.get(self._link.path)
        self._send({})

    def _send(self, fields: dict[str, str]) -> None:
        ticket = TICKET.findall(self._page)[0]
        self._page = self.browser.post(self._link.path, {"ticket": ticket, **fields})


def measure_ours(folder: Path, items: int, clients: int, seconds: float) -> Load:
    folder.mkdir(parents=True)
    rows = (f"{number},{item_text(number)}\n" for number in range(items))
    (folder / "items.csv").write_text("id,text\n" + "".join(rows))
    (folder / "campaign.toml").write_text(CAMPAIGN)
    url = sqlite_url(folder / "site.db")
    environment = os.environ | {"CROWDPILOT_DATABASE_URL": url, "CROWDPILOT_BROKER_URL": ""}
    command = [sys.executable, "-m", "crowdpilot", "run", "campaign.toml", "--port=0"]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as run:
        try:
            link = next(iter(run.stdout or ())).split()[-1]
            volunteers = [Volunteer(link, seed) for seed in range(clients)]
            load = measure(volunteers, seconds, WARM_UP_SECONDS)
        finally:
            run.terminate()
    with Workspace(url) as workspace:
        stored = workspace.campaign("site").status().responses
    if not load.pairs <= stored <= load.pairs + load.errors:
        raise SystemExit(f"Crowdpilot stored {stored:,} responses, which does not match {load}.")
    return load
