"""One campaign inside one transaction."""

from collections import namedtuple
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.store import bulk, tables
from crowdpilot.store.database import Database
from crowdpilot.store.tables import campaigns, stages

#: Queries use these to mean "this campaign" and "its stage"; a `View` fills them in.
THIS_CAMPAIGN = sa.bindparam("this_campaign", type_=sa.Integer)
THIS_STAGE = sa.bindparam("this_stage", type_=sa.Integer)

_CAMPAIGN = sa.select(campaigns).where(campaigns.c.id == THIS_CAMPAIGN)
_LOCK_CAMPAIGN = _CAMPAIGN.with_for_update(key_share=True)
STAGES = sa.select(stages).where(stages.c.campaign_id == THIS_CAMPAIGN).order_by(stages.c.position)
_STAGE = STAGES.where(stages.c.position == sa.bindparam("position"))

_CampaignRow = namedtuple("_CampaignRow", campaigns.c.keys())  # type: ignore[misc]
_StageRow = namedtuple("_StageRow", stages.c.keys())  # type: ignore[misc]


class View:
    def __init__(self, connection: sa.Connection, campaign: Any) -> None:
        self.connection = connection
        self.adopt(campaign)
        #: Of the stage that queries are about: at first, the one at work.
        self.position = self.campaign.stage

    def move_to(self, position: int) -> None:
        if position != self.position:
            self.position = position
            for cached in "stage", "_scope", "_owner":
                vars(self).pop(cached, None)

    @contextmanager
    def on_stage(self, position: int) -> Iterator[None]:
        before = self.position
        self.move_to(position)
        yield
        self.move_to(before)

    def adopt(self, campaign: Any) -> None:
        """Take the campaign's row as it was just read."""
        self.campaign = cast(tables.Campaign, _CampaignRow._make(campaign))

    @cached_property
    def stage(self) -> tables.Stage:
        which = {"this_campaign": self.campaign.id, "position": self.position}
        row = self.connection.execute(_STAGE, which).one()
        return cast(tables.Stage, _StageRow._make(row))

    def execute(
        self, statement: sa.Executable, **parameters: object
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, {**self._scope, **parameters})

    def rows(self, query: sa.Executable, **parameters: object) -> list[Any]:
        return list(self.execute(query, **parameters).all())

    def rows_among(
        self, query: sa.Executable, values: Iterable[object], **parameters: object
    ) -> list[Any]:
        return bulk.select_among(self.connection, query, values, **self._scope, **parameters)

    @cached_property
    def _scope(self) -> dict[str, int]:
        return {"this_campaign": self.campaign.id, "this_stage": self.stage.id}


class Change(View):
    """A write transaction that holds the campaign's row lock, so what it reads stays true."""

    def __init__(self, connection: sa.Connection, campaign: Any, now: float) -> None:
        super().__init__(connection, campaign)
        self.now = now
        #: For observers, once committed.
        self.events: list[sdk.Event] = []
        #: For the bell, likewise.
        self.rings: dict[str, str] = {}
        self._unwritten: dict[sa.Table, dict[str, Any]] = {}

    def move_to(self, position: int) -> None:
        if position != self.position:
            self.flush()
        super().move_to(position)

    def set_campaign(self, **values: object) -> None:
        self.campaign = self._set(campaigns, self.campaign, values)

    def set_stage(self, **values: object) -> None:
        self.stage = self._set(stages, self.stage, values)

    def flush(self) -> None:
        """Write what was set. Saving it up spares a visit to the work site several statements."""
        while self._unwritten:
            table, row = self._unwritten.popitem()
            self.update(table, [row])

    def insert(self, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
        bulk.insert(self.connection, table, self._owner, rows)

    def update(self, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
        bulk.update(self.connection, table, self._owner, rows)

    @contextmanager
    def along_with(self, campaign_id: int) -> Iterator["Change"]:
        """A pool in the same transaction. Its lock is always taken second, so none can deadlock."""
        if campaign_id == self.campaign.id:
            yield self
            return
        row = self.connection.execute(_LOCK_CAMPAIGN, {"this_campaign": campaign_id}).one()
        other = Change(self.connection, row, self.now)
        other.events, other.rings = self.events, self.rings
        yield other
        other.flush()

    def enter(self, state: tables.State, reason: str = "") -> None:
        self.set_campaign(state=state.value, reason=reason)
        self.announce(state.value, reason=reason)

    def pause(self, reason: str) -> None:
        """Stop buying. The first reason stands, and an ended campaign stays ended."""
        if self.campaign.state == tables.State.RUNNING:
            self.enter(tables.State.PAUSED, reason)

    def announce(self, kind: str, **details: Any) -> None:
        self.events.append(sdk.Event(self.campaign.name, kind, details))

    def _set(self, table: sa.Table, row: Any, values: dict[str, object]) -> Any:
        self._unwritten.setdefault(table, {"id": row.id}).update(values)
        return row._replace(**values)

    @cached_property
    def _owner(self) -> bulk.Owner:
        return ("campaign_id", self.campaign.id), ("stage_id", self.stage.id)


@contextmanager
def viewing(database: Database, campaign_id: int) -> Iterator[View]:
    with database.read() as connection:
        yield View(connection, connection.execute(_CAMPAIGN, {"this_campaign": campaign_id}).one())


@contextmanager
def changing(database: Database, campaign_id: int, now: float) -> Iterator[Change]:
    with database.write() as connection:
        row = connection.execute(_LOCK_CAMPAIGN, {"this_campaign": campaign_id}).one()
        change = Change(connection, row, now)
        yield change
        change.flush()
