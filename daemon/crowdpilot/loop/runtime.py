"""What a process holds while it works on campaigns. All of it can be rebuilt from the store."""

import json
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk, settings
from crowdpilot.campaign.attachments import Attachments
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.host import Host
from crowdpilot.loop.board import Board
from crowdpilot.loop.renaming import Renamed
from crowdpilot.store import bulk, keys, tables
from crowdpilot.store.bell import bell_for
from crowdpilot.store.books import open_books
from crowdpilot.store.database import Database
from crowdpilot.store.tables import campaigns, items, questions, revisions
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, Change, View, changing, viewing

REVISION = sa.select(revisions).where(
    revisions.c.campaign_id == THIS_CAMPAIGN, revisions.c.number == sa.bindparam("number")
)
_CELLS = sa.select(items.c.key, items.c.cells).where(
    items.c.stage_id == THIS_STAGE, bulk.among(items.c.key)
)
_OWN_CELLS = sa.select(questions.c.key, questions.c.cells).where(
    questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key)
)
_GOLD = sa.select(questions.c.key, questions.c.gold).where(
    questions.c.stage_id == THIS_STAGE,
    bulk.among(questions.c.key),
    questions.c.probe,
    questions.c.gold.is_not(None),
)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.runtimes: defaultdict[int, dict[int, Runtime]] = defaultdict(dict)


class Engine:
    """A database, the plugins, a wall clock and a bell."""

    def __init__(
        self,
        database: Database,
        plugins: Host,
        wall: Callable[[], float] = time.time,
        broker_url: str = settings.IN_PROCESS_BROKER,
    ) -> None:
        self.broker_url = broker_url
        self.bell = bell_for(database, broker_url)
        self.database = database
        self.plugins = plugins
        self.wall = wall
        # A cache per thread needs no lock, so a visitor never waits for a refit.
        self._cache = _PerThread()

    def campaign_id(self, campaign_uuid: str) -> int | None:
        with self.database.read() as connection:
            query = sa.select(campaigns.c.id).where(campaigns.c.uuid == campaign_uuid)
            found: int | None = connection.scalar(query)
        return found

    def view(self, campaign_id: int) -> AbstractContextManager[View]:
        return viewing(self.database, campaign_id)

    @contextmanager
    def change(self, campaign_id: int, now: float) -> Iterator[Change]:
        with changing(self.database, campaign_id, now) as change:
            yield change
        self.bell.ring(change.rings)
        for event in change.events:
            self.plugins.notify(event)

    def runtime(self, view: View) -> "Runtime":
        """The plugins and caches of the stage that `view` is on, at the revision that it sees."""
        by_stage = self._cache.runtimes[view.campaign.id]
        runtime, version = (
            by_stage.get(view.position),
            (view.campaign.revision, view.stage.item_edits),
        )
        if runtime is None or (runtime.revision, runtime.item_edits) != version:
            runtime = by_stage[view.position] = Runtime(self, view)
        return runtime

    def each_stage(self, view: View) -> Iterator["Runtime"]:
        """`view` is on each in turn, and is put back after the last."""
        for position in range(len(self.runtime(view).lineup.stages)):
            with view.on_stage(position):
                yield self.runtime(view)

    def forget(self, campaign_id: int) -> None:
        self._cache.runtimes.pop(campaign_id, None)


class Runtime:
    def __init__(self, engine: Engine, view: View) -> None:
        campaign = view.campaign
        stored = view.execute(REVISION, number=campaign.revision).one()
        self.engine = engine
        self.campaign_id = campaign.id
        self.uuid = campaign.uuid
        self.started_at = campaign.started_at
        self.venues = {name: sdk.Venue(**it) for name, it in campaign.venues.items()}
        self._markets: dict[str, sdk.Market] = {}
        self.revision = campaign.revision
        self.item_edits = view.stage.item_edits
        self.wording: int = stored.wording
        self.attachments: Attachments = stored.attachments
        if view.position:
            self.attachments.pop("template", None)
        self.track_records: dict[str, list[float]] = stored.track_records
        self.lineup = Lineup(
            engine.plugins,
            stored.document,
            Path(stored.folder),
            f"campaign {campaign.name!r}",
            view.position,
        )

    @contextmanager
    def view(self) -> Iterator[View]:
        """On this stage, whichever is at work by now."""
        with self.engine.view(self.campaign_id) as view:
            view.move_to(self.lineup.position)
            yield view

    @cached_property
    def board(self) -> Board:
        return Board(self.lineup, self.revision, self.rng, self.track_records)

    @property
    def market(self) -> sdk.Market:
        return self.market_named("")

    def market_named(self, name: str) -> sdk.Market:
        if name not in self._markets:
            market = self.lineup.outlets[name].adapter.connect(self._context(name))
            self._markets[name] = Renamed(market, name) if name else market
        return self._markets[name]

    def posting_key(self, offer: sdk.Offer) -> str:
        return keys.random_key(keys.market_uuid(self.uuid, offer.market))

    @property
    def simulator(self) -> sdk.SimulatedMarket | None:
        """A live market is not connected to, so a campaign can be stopped during an outage."""
        return cast(sdk.SimulatedMarket, self.market) if self.lineup.abilities.simulated else None

    @property
    def simulators(self) -> list[sdk.SimulatedMarket]:
        names = self.lineup.outlets if self.lineup.abilities.simulated else ()
        return [cast(sdk.SimulatedMarket, self.market_named(name)) for name in names]

    def now(self) -> float:
        """Read the campaign's clock. A market may keep it in its books, so call this first."""
        return min(it.now() for it in self.simulators) if self.simulator else self.engine.wall()

    def reward_key(self, place: str, worker: str) -> str:
        return self.payment_key(place, worker, "reward")

    def payment_key(self, place: str, worker: str, purpose: str) -> str:
        return keys.payment_key(self.uuid, self.lineup.spec.market.adapter, place, worker, purpose)

    def rng(self, purpose: str, *moment: int) -> np.random.Generator:
        """A generator that gives the same draws to a step that is run again."""
        return np.random.default_rng([self.lineup.spec.seed, zlib.crc32(purpose.encode()), *moment])

    def _context(self, name: str) -> sdk.MarketContext:
        retainer = self.lineup.spec.retainer
        return sdk.MarketContext(
            campaign_uuid=keys.market_uuid(self.uuid, name),
            seed=self.lineup.spec.seed,
            started_at=self.started_at,
            venue=self.venues[name],
            wall_clock=lambda: self.engine.wall(),
            reward_key=lambda place, worker: self.reward_key(place, keys.worker_key(name, worker)),
            templates=self.lineup.kinds,
            open_books=lambda: open_books(self.engine.database, self.campaign_id, name),
            read_items=self._read_items,
            read_questions=self._read_questions,
            read_link=lambda: self._read_link(name),
            heartbeat_seconds=retainer.heartbeat if retainer else None,
            read_gold=self._read_gold,
            right_response=lambda *given: self.lineup.controller.right_response(*given),
        )

    def _read_items(self, keys: Iterable[str]) -> dict[str, sdk.Cells]:
        with self.view() as view:
            return dict(view.rows_among(_CELLS, keys))

    def _read_questions(self, keys: Iterable[str]) -> dict[str, sdk.Cells]:
        with self.view() as view:
            return {key: cells or {} for key, cells in view.rows_among(_OWN_CELLS, keys)}

    def _read_gold(self, asked: Iterable[tuple[str, str]]) -> dict[tuple[str, str], JsonValue]:
        with self.view() as view:
            named = {keys.question_key(*it): it for it in asked if view.stage.has_probes}
            return {named[key]: json.loads(gold) for key, gold in view.rows_among(_GOLD, named)}

    def _read_link(self, market: str) -> str:
        with self.view() as view:
            return work_link(view.campaign, market=market)


def work_link(campaign: tables.Campaign, address: str | None = None, market: str = "") -> str:
    """By default on the site that last served the campaign, and empty if none has."""
    address = address or campaign.site_address
    return address and f"{address}/w/{campaign.slug}{market and '-'}{market}"
