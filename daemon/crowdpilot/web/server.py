"""Both sites, and the loop behind them."""

import re
import sys
import time
from contextlib import ExitStack
from typing import NoReturn, Self

import sqlalchemy as sa

from crowdpilot import sdk, settings
from crowdpilot.api.campaign import Campaign, Watcher
from crowdpilot.api.workspace import Workspace
from crowdpilot.control import steering
from crowdpilot.loop.conclude import PILOT_COMPLETE
from crowdpilot.reports.status import Status
from crowdpilot.store import bell, signing
from crowdpilot.store.tables import State, campaigns
from crowdpilot.tasks import EmbeddedWorker, SharedQueue
from crowdpilot.web import addresses
from crowdpilot.web.dashboard.app import create_dashboard
from crowdpilot.web.hosting import SiteThread, WorkSiteProcess
from crowdpilot.web.work.app import create_work_site

_SWEEP_SECONDS = 0.1
#: Beside a busy tick, each of a request's statements waits this long for the interpreter.
_SWITCH_SECONDS = 0.0005
_STATES = sa.select(*campaigns.c["id", "uuid", "state", "live", "site_address"])


class Server:
    """Serves one campaign or, with none given, all of a workspace's. Port 0 picks a free one."""

    def __init__(
        self,
        workspace: Workspace,
        campaign: Campaign | None = None,
        *,
        host: str = settings.LOOPBACK,
        port: int = settings.WORK_PORT,
        public_url: str | None = None,
        dashboard_host: str = settings.LOOPBACK,
        dashboard_port: int | None = None,
    ) -> None:
        self._workspace, self._campaign = workspace, campaign
        self._public_url = public_url and addresses.checked_public_url(public_url)
        self._work_at = host, port
        self._dashboard_at = (
            dashboard_host,
            (port and port + 1) if dashboard_port is None else dashboard_port,
        )
        self._sites: list[SiteThread | WorkSiteProcess] = []

    def __enter__(self) -> Self:
        engine, only = self._workspace.engine, self._campaign.id if self._campaign else None
        token = settings.dashboard_token() or signing.stored_secret(engine.database, "dashboard")
        if not re.fullmatch(r"[\w-]{20,500}", token, re.ASCII):
            raise sdk.InputError(
                "CROWDPILOT_DASHBOARD_TOKEN must be 20 or more letters, digits, - or _."
            )
        with ExitStack() as stack:
            work = stack.enter_context(addresses.listen(*self._work_at, "--port"))
            own = stack.enter_context(addresses.listen(*self._dashboard_at, "--dashboard-port"))
            #: Where workers reach the work site, and the requester the dashboard.
            self.address = self._public_url or addresses.address_of(work)
            self.dashboard_link = f"{addresses.address_of(own)}/#token={token}"
            for each in [self._campaign] if self._campaign else self._workspace.campaigns():
                self._announce(each)
            # Plugins that were handed over as objects exist in this process only.
            self._keep(
                stack,
                SiteThread(create_work_site(engine, only), work)
                if self._workspace.plugins.has_extras
                else WorkSiteProcess(engine, work, only),
            )
            dashboard = create_dashboard(self._workspace, self._campaign, token, self.address)
            self._keep(stack, SiteThread(dashboard, own))
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def follow(self, watch: Watcher | None = None, *, live: bool = False) -> None:
        """Work on the one campaign until it or its pilot ends, or on all of them for ever.

        Of all, those that pay real money are run only if `live`, though they are always wound down.
        """
        try:
            self._follow(watch, live)
        except KeyboardInterrupt:
            self._take_down_postings()
            raise

    def _follow(self, watch: Watcher | None, live: bool) -> None:
        engine, campaign = self._workspace.engine, self._campaign
        with (
            EmbeddedWorker(engine, self._workspace.broker_url) as worker,
            engine.bell.alarm(bell.DUE) as sleep,
        ):
            while True:
                for uuid in self._due(live):
                    worker.sweep(uuid)
                worker.check()
                if campaign:
                    status = campaign.status()
                    if _has_ended(status):
                        return
                    if watch:
                        watch(status)
                self._keep_up()
                sleep(_SWEEP_SECONDS)

    def relay(self) -> NoReturn:
        """Leave the loop to Celery workers, but spare what is urgent the wait for their sweep."""
        engine = self._workspace.engine
        with engine.bell.alarm(bell.DUE) as sleep, SharedQueue(engine) as queue:
            while True:
                self._keep_up()
                if sleep(_SWEEP_SECONDS):
                    queue.sweep()

    def wait(self, seconds: float) -> None:
        """Serve for a while, leaving the loop to others."""
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._keep_up()
            time.sleep(_SWEEP_SECONDS)

    def _keep_up(self) -> None:
        for site in self._sites:
            site.keep_up()

    def _keep(self, stack: ExitStack, site: SiteThread | WorkSiteProcess) -> None:
        stack.callback(site.stop)
        self._sites.append(site)

    def _announce(self, campaign: Campaign) -> None:
        """A look at the dashboard must not move a public campaign to a local address."""
        with self._workspace.engine.view(campaign.id) as view:
            address, live = view.campaign.site_address, view.campaign.live
        is_pinned = address and not sdk.is_loopback(address) and (live or not self._campaign)
        if not (is_pinned and sdk.is_loopback(self.address)):
            steering.move_site(self._workspace.engine, campaign.id, self.address)

    def _take_down_postings(self) -> None:
        """Left open, they would lead paid workers to a site that is gone."""
        for each in [self._campaign] if self._campaign else self._workspace.campaigns():
            with self._workspace.engine.view(each.id) as view:
                is_ours = (
                    view.campaign.site_address == self.address and view.campaign.reserved_cents
                )
            if is_ours and each.needs_site:
                steering.move_site(self._workspace.engine, each.id, "")
                each.step()

    def _due(self, live: bool) -> list[str]:
        engine, campaign = self._workspace.engine, self._campaign
        query = _STATES.where(campaigns.c.due_at <= engine.wall())
        with engine.database.read() as connection:
            rows = connection.execute(
                query.where(campaigns.c.id == campaign.id) if campaign else query
            ).all()
        for row in rows:
            if not row.site_address:
                steering.move_site(engine, row.id, self.address)
        return [
            row.uuid
            for row in rows
            if campaign or live or not (row.live and row.state == State.RUNNING)
        ]


def _has_ended(status: Status) -> bool:
    """A pause does not end it, since the dashboard must be there to resume."""
    is_over = status.state in (State.DONE, State.CANCELLED)
    return not status.busy and (is_over or status.reason.startswith(PILOT_COMPLETE))
