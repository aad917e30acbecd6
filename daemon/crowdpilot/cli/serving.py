"""Commands that put the work site and the dashboard up."""

import math
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import (
    DashboardHost,
    DashboardPort,
    Detach,
    File,
    Host,
    Live,
    Name,
    Port,
    PublicUrl,
)
from crowdpilot.settings import LOOPBACK, WORK_PORT, sqlite_url

app = typer.Typer()

#: Long enough for an open dashboard to see how the campaign ended.
_LINGER_SECONDS = 2.5


@app.command()
def serve(
    host: Host = LOOPBACK,
    port: Port = WORK_PORT,
    public_url: PublicUrl = None,
    dashboard_host: DashboardHost = LOOPBACK,
    dashboard_port: DashboardPort = None,
    live: Live = False,
    detach: Detach = False,
) -> None:
    """Serve the work site and the dashboard for all campaigns, and work on those running."""
    _stop_on_sigterm()
    with suppress(KeyboardInterrupt), crowdpilot.Workspace() as workspace:
        server = crowdpilot.Server(
            workspace,
            host=host,
            port=port,
            public_url=public_url,
            dashboard_host=dashboard_host,
            dashboard_port=dashboard_port,
        )
        with server:
            _show_links(server, workspace.campaigns())
            if detach:
                server.relay()
            server.follow(live=live)


@app.command()
def preview(file: File, host: Host = LOOPBACK, port: Port = 0) -> None:
    """Show a campaign file as workers would see it. Records and stores nothing."""
    from crowdpilot.campaign.draft import read_draft

    _stop_on_sigterm()
    with (
        suppress(KeyboardInterrupt),
        TemporaryDirectory() as folder,
        crowdpilot.Workspace(sqlite_url(Path(folder, "preview.db"))) as workspace,
    ):
        draft = read_draft(workspace.plugins, file)
        campaign = workspace.load(draft, live=draft.lineup.live_venue is not None)
        with crowdpilot.Server(
            workspace, campaign, host=host, port=port, dashboard_port=0
        ) as server:
            display.say(f"Preview: {campaign.preview_link()}")
            display.say("Ctrl-C stops it.")
            server.wait(math.inf)


@app.command()
def invite(
    name: Name,
    people: Annotated[list[str], typer.Argument(metavar="PERSON...", help="Names or addresses.")],
) -> None:
    """Print a personal link for each person, as CSV."""
    from crowdpilot.sdk.tables import write_rows

    with crowdpilot.Workspace() as workspace:
        links = workspace.campaign(name).invite(people)
    write_rows(sys.stdout, ["person", "link"], list(links.items()))
    if _is_local(next(iter(links.values()))):
        print(
            "These links work on this machine only. See --host and --public-url.", file=sys.stderr
        )


def run_with_site(
    server: "crowdpilot.Server", campaign: "crowdpilot.Campaign", pilot: int | None
) -> None:
    _stop_on_sigterm()
    with server:
        campaign.start(pilot=pilot)
        # The first tick makes the asks, without which a visitor would be told that none are left.
        if not campaign.step().busy:
            return
        _show_links(server, [campaign])
        with display.progress() as watch:
            server.follow(watch)
            server.wait(_LINGER_SECONDS)


def _show_links(server: "crowdpilot.Server", campaigns: "list[crowdpilot.Campaign]") -> None:
    hosted = [each for each in campaigns if each.needs_site]
    for campaign in hosted:
        name = campaign.status().name
        if link := campaign.link():
            display.say(f"Link to share for {name}: {link}")
        elif campaign.can_invite:
            display.say(
                f"Personal links for {name}: crowdpilot invite {shlex.quote(name)} PERSON..."
            )
    if hosted and _is_local(server.address):
        display.say(
            "The work site can be reached from this machine only. Add --host 0.0.0.0 for your "
            "network, or --public-url behind a tunnel.",
            "yellow",
        )
    scope = "this machine only" if _is_local(server.dashboard_link) else "not encrypted"
    display.say(f"Dashboard (keep it to yourself; {scope}): {server.dashboard_link}")


def _is_local(link: str) -> bool:
    from crowdpilot.sdk import is_loopback

    return is_loopback(link)


def _stop_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
