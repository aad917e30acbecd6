"""One stored campaign, and all that can be done to it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal

from crowdpilot.control import steering
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.loop.tick import tick
from crowdpilot.reports import export
from crowdpilot.reports.audit import Audit, audit
from crowdpilot.reports.explain import Story, explain
from crowdpilot.reports.results import Results, read_results
from crowdpilot.reports.status import Status, read_status
from crowdpilot.reports.summary import Summary, summarise
from crowdpilot.sdk.tables import check_destination
from crowdpilot.store.view import View

Watcher = Callable[[Status], object]

_WATCH_SECONDS = 0.1


class Campaign:
    def __init__(
        self, engine: Engine, broker_url: str, campaign_id: int, changes: Sequence[str] = ()
    ) -> None:
        self._engine = engine
        self._broker_url = broker_url
        self.id = campaign_id
        #: What `Workspace.load` found changed in the file.
        self.changes = changes

    def run(
        self,
        *,
        pilot: int | None = None,
        out: str | PathLike[str] | None = None,
        watch: Watcher | None = None,
    ) -> Summary:
        """Run or resume until it ends or pauses, then export to `out` if given."""
        if out is not None:
            self._check_destination(Path(out))
        self.start(pilot=pilot)
        self.follow(watch)
        return self.summary(out=out)

    def start(self, *, pilot: int | None = None) -> None:
        """Mark it as running, for `follow`, `step` or separate Celery workers to carry on."""
        steering.start(self._engine, self.id, pilot)

    def follow(self, watch: Watcher | None = None) -> Status:
        """Work on it with a Celery worker in this process, until nothing is under way."""
        from crowdpilot.tasks import EmbeddedWorker

        with self._engine.view(self.id) as view:
            campaign_uuid = view.campaign.uuid
        with EmbeddedWorker(self._engine, self._broker_url, campaign_uuid) as worker:
            while (status := self.status()).busy:
                worker.sweep()
                if watch:
                    watch(status)
                time.sleep(_WATCH_SECONDS)
        return status

    def step(self) -> Status:
        """Run one tick here and now, with no broker."""
        tick(self._engine, self.id)
        return self.status()

    def pause(self) -> None:
        steering.pause(self._engine, self.id)

    def resume(self) -> None:
        steering.resume(self._engine, self.id)

    def cancel(self) -> None:
        steering.cancel(self._engine, self.id)

    def confirm_budget(self, amount: str) -> None:
        """Agree to spend real money up to `amount`, which must be the budget."""
        steering.confirm_budget(self._engine, self.id, amount)

    def set_limits(self, **limits: object) -> None:
        """Takes the keys of `[limits]`. None lifts a limit."""
        steering.set_limits(self._engine, self.id, limits)

    def settle(self, key: str, how: Literal["paid", "resend", "drop"]) -> None:
        steering.settle(self._engine, self.id, key, how)

    def status(self) -> Status:
        with self._engine.view(self.id) as view:
            return read_status(view)

    def results(self) -> Results:
        with self._reading() as (view, runtime):
            return read_results(view, runtime)

    def summary(self, *, out: str | PathLike[str] | None = None) -> Summary:
        if out is not None:
            self._check_destination(Path(out))
        with self._reading() as (view, runtime):
            results = read_results(view, runtime)
            if out is not None:
                export.export(view, runtime, results, Path(out))
            return summarise(view, runtime, results)

    def export(self, out: str | PathLike[str]) -> None:
        self._check_destination(Path(out))
        with self._reading() as (view, runtime):
            export.export(view, runtime, read_results(view, runtime), Path(out))

    def explain(self, item: str) -> list[Story]:
        with self._reading() as (view, runtime):
            return explain(view, runtime, item)

    def audit(self) -> Audit:
        return audit(self._runtime())

    def _runtime(self) -> Runtime:
        with self._reading() as (_, runtime):
            return runtime

    @contextmanager
    def _reading(self) -> Iterator[tuple[View, Runtime]]:
        with self._engine.view(self.id) as view:
            yield view, self._engine.runtime(view)

    def _check_destination(self, out: Path) -> None:
        check_destination(out, export.FILES, self._runtime().lineup.input_files())
