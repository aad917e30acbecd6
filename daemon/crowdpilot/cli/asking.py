"""The command that waits for one answer."""

from dataclasses import asdict
from typing import Annotated

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import AsJson, Name

app = typer.Typer()


@app.command()
def ask(
    name: Name,
    cells: Annotated[
        list[str],
        typer.Argument(metavar="COLUMN=VALUE...", help="With one shown column, just its value."),
    ],
    within: Annotated[str, typer.Option(metavar="DURATION", help="The deadline.")] = "30s",
    as_json: AsJson = False,
) -> None:
    """Put one item to a running campaign and wait for its answer. Exits 1 if none comes."""
    from crowdpilot.findings.answers import as_cell

    with crowdpilot.Workspace() as workspace:
        campaign = workspace.campaign(name)
        with campaign.reading() as (_, runtime):
            shown = runtime.lineup.shown
        reply = campaign.ask(_item(cells, shown), within)
        status = campaign.status()
    is_answered = all(each.answer is not None for each in reply.answers)
    if as_json:
        display.show_json(asdict(reply))
        raise typer.Exit(0 if is_answered else 1)
    for each in reply.answers:
        label = f"{each.question}: " if len(reply.answers) > 1 else ""
        said = (
            "no answer"
            if each.answer is None
            else f"{as_cell(each.answer)} (confidence {display.percent(each.confidence)}, "
            f"{each.responses} response(s))"
        )
        display.say(label + said, "bold")
    display.say(f"{'Settled' if reply.settled else 'Stopped'} after {reply.seconds:.1f} s.")
    if not is_answered:
        display.say(
            status.reason or "Is `crowdpilot serve` or `run` up? `status` shows who is waiting."
        )
    raise typer.Exit(0 if is_answered else 1)


def _item(arguments: list[str], shown: list[str]) -> dict[str, str]:
    if len(arguments) == len(shown) == 1 and not arguments[0].startswith(f"{shown[0]}="):
        return {shown[0]: arguments[0]}
    for each in arguments:
        if "=" not in each:
            raise crowdpilot.InputError(f"{each!r:.60} names no column. Write it as COLUMN=VALUE.")
    return dict(each.split("=", 1) for each in arguments)
