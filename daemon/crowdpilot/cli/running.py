"""Commands that start, stop and change campaigns."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import crowdpilot
from crowdpilot.cli import display, serving
from crowdpilot.cli.arguments import (
    ConfirmBudget,
    DashboardHost,
    DashboardPort,
    Detach,
    File,
    Host,
    Live,
    Name,
    Out,
    Pilot,
    Port,
    PublicUrl,
)
from crowdpilot.settings import LOOPBACK, WORK_PORT

app = typer.Typer()

Limit = Annotated[str | None, typer.Option(metavar="VALUE", show_default=False)]
Mark = Annotated[int, typer.Option(metavar="1-5", min=1, max=5)]


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a campaign that runs as it is."""
    import shlex

    from crowdpilot.starter import write_starter

    file = shlex.quote(str(write_starter(folder)))
    display.say(f"Wrote {file} and its items. To run it on a simulated crowd:")
    display.say(f"  crowdpilot run {file} --out {shlex.quote(str(folder / 'out'))}")


@app.command()
def check(file: File) -> None:
    """Check a campaign file and show what it would ask. Spends and stores nothing."""
    with crowdpilot.Workspace() as workspace:
        display.show_check(workspace.check(file))


@app.command()
def run(
    file: File,
    out: Out = Path("out"),
    pilot: Pilot = None,
    live: Live = False,
    confirm_budget: ConfirmBudget = None,
    host: Host = LOOPBACK,
    port: Port = WORK_PORT,
    public_url: PublicUrl = None,
    dashboard_host: DashboardHost = LOOPBACK,
    dashboard_port: DashboardPort = None,
) -> None:
    """Run a campaign to its end, or resume it; then export."""
    with crowdpilot.Workspace() as workspace:
        campaign = _load(workspace, file, live, confirm_budget)
        before = campaign.status()
        if before.pool and before.pool.name != before.name:
            raise crowdpilot.InputError(
                f"This campaign shares the pool {before.pool.name!r}, so they must be served "
                "together. Use `crowdpilot submit`, then `crowdpilot serve`."
            )
        if campaign.needs_site:
            campaign.check_destination(out)
            server = crowdpilot.Server(
                workspace,
                campaign,
                host=host,
                port=port,
                public_url=public_url,
                dashboard_host=dashboard_host,
                dashboard_port=dashboard_port,
            )
            serving.run_with_site(server, campaign, pilot)
            summary = campaign.summary(out=out)
        else:
            with display.progress() as watch:
                summary = campaign.run(pilot=pilot, out=out, watch=watch)
    display.show_summary(summary, out)
    if pilot and summary.succeeded and summary.status.responses == before.responses:
        display.say(f"The first {pilot} items needed nothing more. To try new ones, raise --pilot.")
    raise typer.Exit(0 if summary.succeeded else 1)


@app.command()
def submit(
    file: File, pilot: Pilot = None, live: Live = False, confirm_budget: ConfirmBudget = None
) -> None:
    """Start a campaign or apply its edits, and leave the running to `serve`."""
    with crowdpilot.Workspace() as workspace:
        campaign = _load(workspace, file, live, confirm_budget)
        campaign.start(pilot=pilot)
        display.show_status(campaign.status())
    display.say("`crowdpilot serve` works on it, and its dashboard has any link to share.")


@app.command()
def pause(name: Name, detach: Detach = False) -> None:
    """Stop buying, withdraw open work, and pay for what is in flight."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        campaign.pause()
        _follow(campaign, detach)


@app.command()
def resume(name: Name, detach: Detach = False) -> None:
    """Carry on with a campaign as it is stored."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        campaign.resume()
        if _follow(campaign, detach or campaign.needs_site) == "paused":
            raise typer.Exit(0 if campaign.summary().succeeded else 1)
        if campaign.needs_site:
            display.say("Workers can come while `crowdpilot run` or `serve` is up.")


@app.command()
def cancel(name: Name, detach: Detach = False) -> None:
    """End a campaign for good. Work in flight is still collected and paid."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        campaign.cancel()
        if _follow(campaign, detach) == "cancelling" and not detach:
            raise typer.Exit(1)


@app.command()
def limits(
    name: Name,
    budget: Limit = None,
    responses: Limit = None,
    responses_per_worker: Limit = None,
    responses_per_item: Limit = None,
    skips_per_item: Limit = None,
    flags_per_item: Limit = None,
    deadline: Limit = None,
) -> None:
    """Change limits, also while it runs. The value "none" lifts one."""
    given = {
        "budget": budget,
        "responses": responses,
        "responses_per_worker": responses_per_worker,
        "responses_per_item": responses_per_item,
        "skips_per_item": skips_per_item,
        "flags_per_item": flags_per_item,
        "deadline": deadline,
    }
    values = {
        key: None if text.lower() == "none" else text
        for key, text in given.items()
        if text is not None
    }
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        if values:
            campaign.set_limits(**values)
        display.show_status(campaign.status())


@app.command()
def settle(
    name: Name,
    key: Annotated[str, typer.Argument(metavar="KEY", help="As `status` lists it.")],
    how: Annotated[
        Literal["paid", "resend", "drop"],
        typer.Argument(
            help="Book a payment as made, send the request again, or give a payment up."
        ),
    ],
) -> None:
    """Settle a request in doubt, after looking for it on the market yourself."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        campaign.settle(key, how)
        display.show_status(campaign.status())


@app.command()
def rate(
    name: Name,
    worker: Annotated[str, typer.Argument(metavar="WORKER")],
    attitude: Mark,
    fit: Mark,
    cost: Mark,
    time: Mark,
    rater: Annotated[
        str, typer.Option(metavar="NAME", help="If several of you rate.")
    ] = "requester",
) -> None:
    """Rate a worker on four factors, and show their trust."""
    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        campaign.rate(worker, attitude=attitude, fit=fit, cost=cost, time=time, rater=rater)
        display.show_trust(next(each for each in campaign.workers() if each.worker == worker))


def _load(
    workspace: "crowdpilot.Workspace", file: Path, live: bool, budget: str | None
) -> "crowdpilot.Campaign":
    campaign = workspace.load(file, live=live)
    display.show_changes(campaign.changes)
    if live:
        _confirm(campaign, budget)
    return campaign


def _confirm(campaign: "crowdpilot.Campaign", amount: str | None) -> None:
    status = campaign.status()
    if status.unconfirmed and amount is None:
        budget = display.money(status.budget_cents or 0)
        if not sys.stdin.isatty():
            raise crowdpilot.InputError(f"Confirm the budget with --confirm-budget {budget}.")
        amount = typer.prompt(
            f"This will spend up to {budget} of real money. Type that amount to go on"
        )
    if amount is not None:
        campaign.confirm_budget(amount)


def _follow(campaign: "crowdpilot.Campaign", detach: bool) -> str:
    if not detach:
        with display.progress() as watch:
            campaign.follow(watch)
    status = campaign.status()
    display.show_status(status)
    return status.state
