"""A database of campaigns."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from crowdpilot import sdk, settings
from crowdpilot.api.campaign import Campaign
from crowdpilot.campaign.draft import Draft, read_draft
from crowdpilot.control import loading
from crowdpilot.host import Host
from crowdpilot.loop.runtime import Engine
from crowdpilot.store.database import Database
from crowdpilot.store.tables import campaigns


@dataclass(frozen=True)
class Check:
    """What running a campaign file would do."""

    draft: Draft
    #: How it differs from the stored campaign of that name; None if there is none.
    changes: Sequence[str] | None


class Workspace:
    """The URLs default to the environment's. `plugins` are modules or objects with hooks."""

    def __init__(
        self,
        database_url: str | None = None,
        broker_url: str | None = None,
        plugins: Iterable[object] = (),
    ) -> None:
        self._is_default = not (database_url or settings.configured_database_url())
        self._database_url = database_url or settings.database_url()
        self._default_file = settings.default_database()
        self.broker_url = broker_url or settings.broker_url()
        self.plugins = Host(plugins)

    @cached_property
    def engine(self) -> Engine:
        return Engine(Database(self._database_url), self.plugins, broker_url=self.broker_url)

    def check(self, file: str | PathLike[str]) -> Check:
        """Raise what `load` would raise, but store nothing."""
        draft = read_draft(self.plugins, Path(file))
        if draft.lineup.spec.name not in self._names():
            loading.refuse_futile(draft, time.time())
            return Check(draft, None)
        return Check(draft, loading.load(self.engine, draft, rehearse=True)[1])

    def load(self, file: str | PathLike[str] | Draft, *, live: bool = False) -> Campaign:
        """Store a new campaign, or apply an edited file to the stored one. Nothing is spent."""
        draft = file if isinstance(file, Draft) else read_draft(self.plugins, Path(file))
        # Checked first, since an edit takes effect at once on a campaign that is running elsewhere.
        if ((venue := draft.lineup.live_venue) is not None) != live:
            raise sdk.InputError(
                f"{venue} pays real money. Add --live (in Python, live=True) if you mean it."
                if venue is not None
                else "This campaign's market pays no real money. Leave out --live."
            )
        campaign_id, changes = loading.load(self.engine, draft)
        return Campaign(self.engine, self.broker_url, campaign_id, changes)

    def campaign(self, name: str) -> Campaign:
        known = self._names()
        if name not in known:
            cure = (
                sdk.suggest(name, known)
                if known
                else "There are none here: go to the folder where it was run."
            )
            raise sdk.InputError(f"No campaign is called {name!r}. {cure}")
        return Campaign(self.engine, self.broker_url, known[name])

    def campaigns(self) -> list[Campaign]:
        return [Campaign(self.engine, self.broker_url, each) for each in self._names().values()]

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.bell.close()
            self.engine.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _names(self) -> dict[str, int]:
        # Looking must not leave a database behind in whatever folder one happens to be.
        if self._is_default and not self._default_file.exists():
            return {}
        with self.engine.database.read() as connection:
            rows = connection.execute(
                sa.select(campaigns.c.name, campaigns.c.id).order_by(campaigns.c.id)
            )
            return dict(rows.all())
