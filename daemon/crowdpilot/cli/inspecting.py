"""Commands that only read."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import AsJson, Name, Out

app = typer.Typer()


@app.command("list")
def list_campaigns(as_json: AsJson = False) -> None:
    """List the stored campaigns."""
    with crowdpilot.Workspace() as workspace:
        statuses = [campaign.status() for campaign in workspace.campaigns()]
    if as_json:
        display.show_json([asdict(each) for each in statuses])
    else:
        display.show_campaigns(statuses)


@app.command()
def status(name: Name, as_json: AsJson = False) -> None:
    """Show a campaign's state, progress and money."""
    with crowdpilot.Workspace() as workspace:
        found = workspace.campaign(name).status()
    if as_json:
        display.show_json(asdict(found))
    else:
        display.show_status(found)


@app.command()
def export(name: Name, out: Out = Path("out")) -> None:
    """Write answers, responses, workers and the ledger as CSV."""
    with crowdpilot.Workspace() as workspace:
        workspace.campaign(name).export(out)
    display.say(f"The results are in {out}.")


@app.command()
def explain(
    name: Name,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="The item's id.")],
    as_json: AsJson = False,
) -> None:
    """Show each vote on an item, the belief after it, and why we asked again or stopped."""
    with crowdpilot.Workspace() as workspace:
        stories = workspace.campaign(name).explain(item)
    if as_json:
        display.show_json([asdict(each) for each in stories])
    else:
        display.show_stories(stories)


@app.command()
def audit(name: Name) -> None:
    """Check the ledger against itself and the market. Exits 0 if they agree."""
    with crowdpilot.Workspace() as workspace:
        found = workspace.campaign(name).audit()
    display.show_audit(found)
    raise typer.Exit(0 if found.ok else 1)


@app.command()
def plugins(as_json: AsJson = False) -> None:
    """List the installed plugins."""
    from crowdpilot.host import Host

    catalogue = Host().catalogue()
    if as_json:
        display.show_json(catalogue)
    else:
        display.show_table(["Kind", "Name", "Summary"], [list(each.values()) for each in catalogue])
