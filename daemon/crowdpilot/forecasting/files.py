"""A forecast as a table, a picture and JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crowdpilot import sdk
from crowdpilot.forecasting.result import COVERAGE, Forecast, Interval
from crowdpilot.forecasting.units import time_unit
from crowdpilot.sdk.tables import write_table

FILES = TABLE, PICTURE = "forecast.csv", "forecast.png"
_COLUMNS = (
    *("cost_cents", "responses", "votes_per_item"),
    *("accuracy_low", "accuracy", "accuracy_high"),
    *("seconds_low", "seconds", "seconds_high"),
    *("is_budget", "is_goal"),
)


def as_json(forecast: Forecast) -> Any:
    return _plain(asdict(forecast))


def _plain(value: Any) -> Any:
    if isinstance(value, Interval):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return round(value, 4) if isinstance(value, float) else value


def write_files(forecast: Forecast, folder: Path) -> None:
    rows = (
        (
            row.cost_cents,
            row.responses,
            f"{row.votes_per_item:.2f}",
            *(f"{each:.4f}" for each in row.accuracy),
            *map(round, row.seconds),
            int(row.is_budget),
            int(row.is_goal),
        )
        for row in forecast.rows
    )
    write_table(folder / TABLE, _COLUMNS, rows)
    try:
        _draw(forecast, folder / PICTURE)
    except OSError as error:
        raise sdk.InputError(
            f"{folder / PICTURE}: cannot be written ({error.strerror}). Choose another folder."
        ) from None


def _draw(forecast: Forecast, path: Path) -> None:
    from crowdpilot.forecasting import plot  # matplotlib is slow to load.

    rows, is_paid = forecast.rows, forecast.unit == "cents"
    per_unit = 100 if is_paid else 1
    unit, length = time_unit(rows[-1].seconds.middle)

    def series(values: Sequence[Interval], per: float = 1) -> list[plot.Series]:
        low, middle, high = ([it / per for it in each] for each in zip(*values, strict=True))
        return [plot.Series([row.spend / per_unit for row in rows], middle, low, high)]

    goal = next((row for row in rows if row.is_goal), None)
    marks = {"stops for its goal": goal.spend / per_unit} if goal else {}
    # A budget far beyond what would be spent would squeeze the curve into a corner.
    if forecast.budget is not None and forecast.budget <= 2 * rows[-1].spend:
        marks["budget" if is_paid else "limit"] = forecast.budget / per_unit
    target = forecast.target
    levels = {f"target {target.accuracy:.1%}": target.accuracy} if target else {}
    source = "estimated from a pilot" if forecast.from_pilot else "from assumptions"
    plot.draw(
        path,
        [
            plot.Panel("Accuracy", series([row.accuracy for row in rows]), True, levels),
            plot.Panel(f"Duration ({unit})", series([row.seconds for row in rows], length)),
        ],
        title=f"Forecast for {forecast.name}: {forecast.items:,} items",
        caption=f"A simulated crowd, {source}. Bands are {COVERAGE:.0%} intervals.",
        x_label="Cost, with fees" if is_paid else "Responses",
        marks=marks,
    )
