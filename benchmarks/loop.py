"""The loop's speed and memory: `crowdpilot run` on the mock market, as a whole process.

Default plugins, pages of 10, SQLite on disk with durable commits, and a budget of three votes
an item. The time includes start-up, reading the items and writing the exports.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.report import report
from crowdpilot import Campaign, Workspace, sdk
from crowdpilot.settings import sqlite_url

CAMPAIGN = """
name = "{name}"
items = "items.csv"

[question]
prompt = "Is this review positive?"
show = ["text"]
options = ["yes", "no"]

[market]
adapter = "{adapter}"
page_size = 10
reward = "0.20"

[limits]
budget = "{budget}"
"""
CENTS_PER_ITEM = 7.2
IDLE_TICKS = 300


@dataclass(frozen=True)
class Run:
    responses: int
    seconds: float
    mebibytes: float


def write_campaign(folder: Path, items: int, adapter: str) -> Path:
    rows = (
        f"{n},Review number {n} says what its buyer thought of the thing.\n" for n in range(items)
    )
    (folder / "items.csv").write_text("id,text\n" + "".join(rows))
    budget = sdk.format_money(round(items * CENTS_PER_ITEM))
    file = folder / f"{adapter}.toml"
    file.write_text(CAMPAIGN.format(name=adapter, adapter=adapter, budget=budget))
    return file


def time_run(folder: Path, items: int) -> Run:
    file, url = write_campaign(folder, items, "mock"), sqlite_url(folder / "run.db")
    environment = os.environ | {"CROWDPILOT_DATABASE_URL": url, "CROWDPILOT_BROKER_URL": ""}
    command = [sys.executable, "-m", "crowdpilot", "run", str(file), "--out", str(folder / "out")]
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment)
    _, exit_status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    with Workspace(url) as workspace:
        campaign = workspace.campaign("mock")
        if exit_status or not campaign.audit().ok:
            raise SystemExit("The campaign failed, or its audit did.")
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Run(campaign.status().responses, seconds, peak)


def waiting_campaign(workspace: Workspace, folder: Path, items: int) -> Campaign:
    """A running campaign with a wave on the market and no news."""
    campaign = workspace.load(write_campaign(folder, items, "stalled"))
    campaign.start()
    for _ in range(3):
        status = campaign.step()
    if not (status.state == "running" and status.pending):
        raise SystemExit(f"Expected a campaign that is waiting for work, not {status}.")
    return campaign


class Stalled:
    """Registers the mock with a crowd that never comes."""

    @sdk.hookimpl
    def register_adapters(self) -> list[sdk.Entry]:
        from crowdpilot_adapters.mock.adapter import Mock
        from crowdpilot_adapters.mock.market import MockMarket

        class EmptyMarket(MockMarket):
            def advance(self, site: sdk.Site) -> None:
                pass

        class EmptyMock(Mock):
            def connect(self, context: sdk.MarketContext) -> sdk.Market:
                return EmptyMarket(self, context, self)

        return [sdk.Entry("stalled", "Nobody comes.", EmptyMock)]


def time_idle_ticks(folders: dict[int, Path]) -> dict[int, float]:
    """Median milliseconds by size, taken in turns so that both sizes meet the same noise."""
    workspaces = {
        n: Workspace(sqlite_url(f / "run.db"), plugins=[Stalled()]) for n, f in folders.items()
    }
    campaigns = {n: waiting_campaign(workspaces[n], folder, n) for n, folder in folders.items()}
    samples: dict[int, list[float]] = {items: [] for items in folders}
    for _ in range(IDLE_TICKS):
        for items, campaign in campaigns.items():
            started = time.perf_counter()
            campaign.step()
            samples[items].append(time.perf_counter() - started)
    for workspace in workspaces.values():
        workspace.close()
    return {items: 1000 * statistics.median(each) for items, each in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, help="the larger size")
    large = parser.parse_args().items
    small = large // 10
    # Beside the checkout, since the system's temporary folder may be in memory.
    with TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:
        folders = {items: Path(scratch, str(items)) for items in (small, large)}
        for folder in folders.values():
            folder.mkdir()
        runs = {items: time_run(folder, items) for items, folder in folders.items()}
        idle = time_idle_ticks(folders)

    print()
    for items, run in runs.items():
        print(
            f"{items:>9,} items: {run.responses:,} responses in {run.seconds:.1f} s, "
            f"{run.mebibytes:.0f} MiB, idle tick {idle[items]:.2f} ms"
        )
    rate = runs[large].responses / runs[large].seconds
    growth, idle_growth = runs[large].seconds / runs[small].seconds, idle[large] / idle[small]
    figures = [
        ("responses a second", rate, "at least 3,000, aiming for 5,000", rate >= 3000),
        ("peak MiB", runs[large].mebibytes, "under 1,024", runs[large].mebibytes < 1024),
        ("time, large / small", growth, "at most 12", growth <= 12),
        ("idle tick, large / small", idle_growth, "at most 1.2", idle_growth <= 1.2),
    ]
    report(figures)


if __name__ == "__main__":
    main()
