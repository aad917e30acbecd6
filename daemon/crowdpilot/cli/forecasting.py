"""The command that forecasts a campaign."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crowdpilot
from crowdpilot.cli import display
from crowdpilot.cli.arguments import AsJson, File

if TYPE_CHECKING:
    from crowdpilot.forecasting.result import Forecast

app = typer.Typer()

_SHARES = "skill", "difficulty", "spammers", "shared_mistakes"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


@app.command()
def forecast(
    file: File,
    responses: Annotated[
        Path | None, _option("FILE", "A pilot's responses. By default, the campaign's own.")
    ] = None,
    target: Annotated[
        float | None, _option("SHARE", "An accuracy to price. By default, the goal's.")
    ] = None,
    skill: Annotated[
        float | None, _option("SHARE", "An honest worker's chance of being right, unless stumped.")
    ] = None,
    difficulty: Annotated[
        float | None, _option("SHARE", "The mean chance that a question stumps a worker.")
    ] = None,
    spammers: Annotated[float | None, _option("SHARE", "Workers who do not try.")] = None,
    shared_mistakes: Annotated[
        float | None, _option("SHARE", "Questions on which the crowd agrees and is wrong.")
    ] = None,
    workers: Annotated[int | None, _option("N", "How many workers there are in all.")] = None,
    visits_per_hour: Annotated[
        float | None, _option("X", "How often the average worker comes for a page.")
    ] = None,
    seconds_per_question: Annotated[float | None, _option("X", "A worker's pace.")] = None,
    spread: Annotated[
        float | None, _option("FACTOR", "How far off each assumption may be. By default, 1.5.")
    ] = None,
    seed: Annotated[int, _option("N", "Fixes the simulation's random choices.")] = 0,
    out: Annotated[Path | None, _option("DIR", "Write forecast.csv and forecast.png here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Forecast accuracy and duration against cost. Spends and stores nothing."""
    from crowdpilot.forecasting import files

    with display.waiting() as watch:
        result = crowdpilot.forecast(
            file,
            responses=responses,
            target=target,
            out=out,
            seed=seed,
            watch=watch,
            skill=skill,
            difficulty=difficulty,
            spammers=spammers,
            shared_mistakes=shared_mistakes,
            workers=workers,
            visits_per_hour=visits_per_hour,
            seconds_per_question=seconds_per_question,
            spread=spread,
        )
    if as_json:
        display.show_json(files.as_json(result))
        return
    display.say(f"Forecast for {result.name}: {result.items:,} items", "bold")
    display.say(f"{result.basis} Ranges are 90% intervals.\n")
    _show_rows(result)
    display.say("\n" + "\n".join(result.findings) + "\n")
    _show_assumptions(result)
    for warning in result.warnings:
        display.say(f"\n{warning}", "yellow")
    if out:
        display.say(f"\nThe table and the plot are in {out}.")


def _show_rows(result: "Forecast") -> None:
    from crowdpilot.forecasting.units import amount, duration_range, share_range

    is_paid = result.unit == "cents"
    rows = [
        [
            amount(row.spend, result.unit) if is_paid else f"{row.responses:,}",
            f"{row.votes_per_item:.2f}",
            share_range(row.accuracy),
            duration_range(row.seconds),
            ", ".join(
                ["< goal"] * row.is_goal + ["< budget" if is_paid else "< limit"] * row.is_budget
            ),
        ]
        for row in result.rows
    ]
    header = ["Cost" if is_paid else "Responses", "Votes an item", "Accuracy", "Duration", ""]
    display.show_table(header, rows)


def _show_assumptions(result: "Forecast") -> None:
    from crowdpilot.forecasting.units import figure

    rows = []
    for each in result.assumptions:
        low, middle, high = (
            f"{it:.2f}" if each.name in _SHARES else figure(it) for it in each.value
        )
        flag = f"--{each.name.replace('_', '-')}" + (f" ({each.question})" if each.question else "")
        rows.append([flag, f"{middle} ({low} to {high})", each.source])
    display.show_table(["The crowd", "Value", "From"], rows)
