"""The interview that prints a `[controller]` table for TurKontrol."""

from typing import Annotated

import typer


def elicit(
    comparisons: Annotated[int, typer.Option(min=1, max=40, help="How many to ask.")] = 10,
) -> None:
    """Find what a text is worth to you, and print the table to paste into a campaign file."""
    from crowdpilot.sdk import format_money
    from crowdpilot_plugins.workflows.improve.elicitation import GRADES, Interview

    interview = Interview()
    for number in range(1, comparisons + 1):
        it = interview.next_comparison()
        question = (
            f"\n{number} of {comparisons}. For one item, which would you rather have?\n"
            f"  a) {GRADES[it.worse]}, for nothing\n"
            f"  b) {GRADES[it.better]}, for {format_money(it.extra_cents)}"
        )
        typer.echo(question, err=True)
        while (pick := typer.prompt("a or b", err=True).strip().lower()) not in ("a", "b"):
            typer.echo("Type a or b.", err=True)
        interview.hear(it, would_pay=pick == "b")
    worth, curve = interview.utility()
    typer.echo(
        f'\n[controller]\nname = "turkontrol"\nworth = "{format_money(worth)}"\ncurve = {curve}'
    )
