"""Commands that reach workers directly: a bonus and a message."""

from typing import TYPE_CHECKING, Annotated

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import Detach, Name

if TYPE_CHECKING:
    from crowdpilot.control.rewarding import Receipt

app = typer.Typer()

Workers = Annotated[
    list[str] | None,
    typer.Argument(metavar="[WORKER...]", help="As in workers.csv.", show_default=False),
]
Everyone = Annotated[bool, typer.Option("--all", help="Everyone who has handed in a page.")]


@app.command()
def bonus(
    name: Name,
    amount: Annotated[str, typer.Argument(metavar="AMOUNT", help="For each worker, like 0.50.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Each worker is paid once for it.")],
    workers: Workers = None,
    everyone: Everyone = False,
    detach: Detach = False,
) -> None:
    """Pay workers a bonus from the campaign's budget. Repeating it pays nothing more."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        _deliver(campaign, campaign.bonus(amount, reason, _chosen(workers, everyone)), detach)


@app.command()
def message(
    name: Name,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    workers: Workers = None,
    everyone: Everyone = False,
    detach: Detach = False,
) -> None:
    """Write to workers through their market. Repeating it sends nothing more."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        _deliver(campaign, campaign.message(text, _chosen(workers, everyone)), detach)


def _chosen(workers: list[str] | None, everyone: bool) -> list[str] | None:
    if bool(workers) == everyone:
        raise crowdpilot.InputError("Name the workers, or give --all, but not both.")
    return workers or None


def _deliver(campaign: "crowdpilot.Campaign", receipt: "Receipt", detach: bool) -> None:
    cost = f", costing {display.money(receipt.cost_cents)} with fees" if receipt.cost_cents else ""
    display.say(f"Queued for {len(receipt.queued):,} worker(s){cost}.")
    if receipt.repeated:
        display.say(f"{len(receipt.repeated):,} had it already, and get nothing more.")
    # Following a campaign that is running would go on to buy its work here.
    if detach or campaign.status().state == "running":
        display.say("The campaign's runner sends it.")
        return
    with display.progress() as watch:
        status = campaign.follow(watch)
    display.show_status(status)
    raise typer.Exit(1 if status.stuck else 0)
