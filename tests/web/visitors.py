"""People at the work site and the dashboard, as HTTP clients that read the pages."""

import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urljoin

import httpx
import pytest
from bs4 import BeautifulSoup
from PIL import Image, ImageDraw

from crowdpilot import Server
from tests.support import command

VOLUNTEERS = {"adapter": "volunteer", "reward": None, "workers": None, "page_size": 2}
UNPAID = {"budget": None}


class Visitor:
    """One browser. Give it another's `cookies` to make it a second tab."""

    def __init__(self, link, cookies=None):
        self.link, self.cookies = link, httpx.Cookies(cookies)
        self.open()

    def request(self, method, url, **options):
        reply = httpx.request(
            method, url, headers=self._headers(options), verify=False, timeout=30, **options
        )
        self.cookies.update(reply.cookies)
        return reply

    def open(self, link=None):
        return self._show(self.request("GET", link or self.link))

    def send(self, fields=None, page=None, **options):
        """Post the form of `page`, by default the one on the screen."""
        hidden = {it["name"]: it["value"] for it in (page or self.page).select("[type=hidden]")}
        return self._show(self.request("POST", self.link, data=hidden | (fields or {}), **options))

    def start(self):
        return self.send({it["name"]: it["value"] for it in self.page.select("[name=agree]")})

    def answer(self, value="yes", **more):
        return self.send(dict.fromkeys(self.keys, value) | more)

    def fetch(self, selector):
        return self.request("GET", urljoin(self.link, self.page.select_one(selector)["src"]))

    @property
    def keys(self):
        return list(dict.fromkeys(it["name"] for it in self.page.select("[type=radio]")))

    @property
    def shown(self):
        return [it.text for it in self.page.select(".text")]

    @property
    def text(self):
        return " ".join(self.page.body.text.split())

    def _headers(self, options):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        return ({"cookie": cookie} if cookie else {}) | options.pop("headers", {})

    def _show(self, reply):
        self.reply, self.page = reply, BeautifulSoup(reply.text, "html.parser")
        return self


class Site:
    """A campaign that is served from this process. Its ticks are the test's to run."""

    def __init__(self, project, votes=1, **changes):
        project.plugins = project.plugins or [object()]
        project.write(
            market=VOLUNTEERS, limits=UNPAID, controller={"name": "fixed", "votes": votes}
        )
        self.project, workspace = project, project.workspace()
        self.campaign = workspace.load(project.write(**changes))
        self.server = project.enter_context(Server(workspace, port=0))
        self.campaign.start()
        self.campaign.step()
        self.link = self.campaign.link() or self.campaign.preview_link().partition("?")[0]
        self.api = project.enter_context(api_client(self.server.dashboard_link))

    def volunteer(self):
        return Visitor(self.link).start()

    def export(self):
        return self.project.export(self.campaign)


def api_client(dashboard_link, name="test"):
    address, _, token = dashboard_link.partition("/#token=")
    return httpx.Client(
        base_url=f"{address}/api/campaigns/{name}",
        headers={"authorization": f"Bearer {token}"},
        follow_redirects=True,
        verify=False,
        timeout=30,
    )


@contextmanager
def running(*arguments):
    """A command that serves, with `said` holding what it printed up to the dashboard's link."""
    with subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, text=True) as process:
        try:
            process.said = ""
            while not re.search("#token=|preview=", process.said):
                process.said += process.stdout.readline() or pytest.fail(process.said)
            *process.links, process.last_link = re.findall(r"http\S+", process.said)
            yield process
        finally:
            process.kill()


def draw_shapes(folder, count):
    """Pictures of circles and squares, in folders that give the answer away."""
    for number in range(count):
        shape = ("circle", "square")[number % 2]
        picture = Image.new("RGB", (480, 260), ("#fdf3dc", "#e1f5ea", "#ecf0fd")[number % 3])
        left, colour = (
            60 + 37 * number % 200,
            ("#d1495b", "#00798c", "#edae49", "#30638e")[number % 4],
        )
        radius = 80 if shape == "circle" else 3 * number % 50
        ImageDraw.Draw(picture).rounded_rectangle((left, 50, left + 160, 210), radius, colour)
        (folder / shape).mkdir(parents=True, exist_ok=True)
        picture.save(folder / shape / f"{number:03}.png")
