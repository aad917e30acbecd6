"""The `[retainer]` table: workers who are paid to wait, for one campaign or several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from crowdpilot import sdk


class RetainerSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    #: A shared pool: its file as written, and its name once that has been read.
    pool: str | None = None
    #: For an hour of waiting. By default the hourly floor.
    wage: sdk.Money | None = None
    shift: Annotated[sdk.Duration, Field(le=86400)] = 600
    alert_timeout: sdk.Duration = 10
    #: For each question on the page.
    straggler_after: sdk.Duration = 30
    ready_for: sdk.Duration = 10
    heartbeat: Annotated[sdk.Duration, Field(ge=0.1)] = 5
    #: How far back the load is measured, and what is assumed before there is that much.
    window: Annotated[sdk.Duration, Field(le=86400)] = 900
    items_per_hour: Annotated[float, Field(ge=0, le=1e6)] = 10
    refill_time: sdk.Duration = 120


class Borrowed(sdk.Adapter):
    """A shared pool's market, as its campaigns see it. They pay the pool, and it the market."""

    lender: sdk.Adapter

    @property
    def abilities(self) -> sdk.Abilities:
        usual = sdk.Abilities(hosted=True, walk_in=True, poll_seconds=60)
        lent = self.lender.abilities
        return replace(usual, max_page_size=lent.max_page_size, work_seconds=lent.work_seconds)

    @property
    def columns(self) -> Sequence[str]:
        return self.lender.columns

    @property
    def venue(self) -> sdk.Venue:
        return self.lender.venue

    def quote_place(self, offer: sdk.Offer, places: int) -> int:
        return self.lender.quote_place(offer, places)

    def connect(self, context: sdk.MarketContext) -> sdk.Market:
        return sdk.WalkInMarket()


def with_shared_pool(
    document: Mapping[str, Any], folder: Path, source: str, read: Callable[[Path], dict[str, Any]]
) -> Mapping[str, Any]:
    """Take the market and the terms of waiting from the pool's file, if the campaign names one."""
    table = document.get("retainer")
    if not (isinstance(table, dict) and isinstance(table.get("pool"), str)):
        return document
    path = folder / Path(table["pool"]).expanduser()
    for key in (table.keys() - {"pool"}) | (document.keys() & {"market", "policy"}):
        raise sdk.InputError(f"{source}: the shared pool sets {key!r}. Move it to {path}.")
    pool = read(path)
    is_complete = all(isinstance(pool.get(key), dict) for key in ("market", "retainer"))
    if not (is_complete and "name" in pool) or pool.keys() & {"items", "question", "questions"}:
        raise sdk.InputError(
            f"{path}: a shared pool's file has a name, [market] and [retainer], but no items or "
            "questions."
        )
    return {
        **document,
        "market": pool["market"],
        "retainer": pool["retainer"] | {"pool": pool["name"]},
    }
