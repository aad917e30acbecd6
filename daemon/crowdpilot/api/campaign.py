"""One stored campaign, and all that can be done to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import JsonValue

from crowdpilot.control import adding, asking, curating, links, rewarding, spot_checks, steering
from crowdpilot.findings.answers import Results
from crowdpilot.loop.results import read_results, read_skills
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.loop.tick import tick
from crowdpilot.reports import export, review
from crowdpilot.reports.audit import Audit, audit
from crowdpilot.reports.explain import Story, explain
from crowdpilot.reports.status import Status, read_status
from crowdpilot.reports.summary import Summary, summarise
from crowdpilot.reports.workers import Worker, read_workers
from crowdpilot.sdk.tables import check_destination
from crowdpilot.store import bell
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
            self.check_destination(Path(out))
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
        with (
            EmbeddedWorker(self._engine, self._broker_url) as worker,
            self._engine.bell.alarm(bell.DUE) as sleep,
        ):
            while (status := self.status()).busy:
                worker.check()
                worker.sweep(campaign_uuid)
                if watch:
                    watch(status)
                sleep(_WATCH_SECONDS)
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

    def set_limits(self, /, **limits: object) -> None:
        """Takes the keys of `[limits]`. None lifts a limit."""
        steering.set_limits(self._engine, self.id, limits)

    def settle(self, key: str, how: Literal["paid", "resend", "drop"]) -> None:
        steering.settle(self._engine, self.id, key, how)

    def add_items(self, items: Sequence[Mapping[str, object]]) -> list[str]:
        """Return their ids. A finished campaign starts again."""
        return adding.add_items(self._engine, self.id, items)

    def ask(self, item: Mapping[str, object], within: str | float = "30s") -> asking.Reply:
        """Add an item and wait for its answer, or until `within` has passed. It needs a runner."""
        return self.inquire(item, within).wait()

    def inquire(self, item: Mapping[str, object], within: str | float) -> asking.Inquiry:
        """`ask`, without the waiting."""
        return asking.ask(self._engine, self.id, item, within)

    def bonus(self, amount: str, reason: str, workers: Iterable[str] | None) -> rewarding.Receipt:
        """Pay each worker once for this reason. None means all who handed in a page."""
        return rewarding.bonus(self._engine, self.id, workers, amount, reason)

    def message(self, text: str, workers: Iterable[str] | None) -> rewarding.Receipt:
        return rewarding.message(self._engine, self.id, workers, text)

    def set_answer(self, item: str, answer: JsonValue, question: str | None = None) -> None:
        """Make it gold. None hands the question back to the crowd."""
        curating.set_answer(self._engine, self.id, item, question, answer)

    def reopen(self, item: str, question: str | None = None) -> None:
        """Forget a question's flags and skips."""
        curating.reopen(self._engine, self.id, item, question)

    def exclude(self, worker: str, *, discard_responses: bool = False) -> None:
        curating.exclude(self._engine, self.id, worker, discard=discard_responses)

    def readmit(self, worker: str) -> None:
        curating.readmit(self._engine, self.id, worker)

    def rate(
        self,
        worker: str,
        *,
        attitude: int,
        fit: int,
        cost: int,
        time: int,
        rater: str = "requester",
    ) -> None:
        """Add marks from 1 to 5 to the worker's `trust`."""
        marks = {"attitude": attitude, "fit": fit, "cost": cost, "time": time}
        curating.rate(self._engine, self.id, worker, marks, rater)

    def start_spot_check(self, size: int = 30) -> spot_checks.SpotCheck | None:
        spot_checks.start(self._engine, self.id, size)
        return self.spot_check()

    def judge(self, key: str, answer: JsonValue) -> spot_checks.SpotCheck | None:
        """Answer the spot check's `question`, or pass with None."""
        spot_checks.judge(self._engine, self.id, key, answer)
        return self.spot_check()

    def spot_check(self) -> spot_checks.SpotCheck | None:
        with self.reading() as (view, runtime):
            return spot_checks.read_latest(view, runtime)

    @property
    def needs_site(self) -> bool:
        """Its workers come to the work site, so a `Server` must be up while it runs."""
        return self._runtime().lineup.has_door

    @property
    def can_invite(self) -> bool:
        return links.inviting(self._runtime()) is not None

    def link(self) -> str | None:
        """The link to share, if there is one for everybody and a site has served it."""
        with self.reading() as (view, runtime):
            return links.shared_link(view.campaign, runtime)

    def preview_link(self) -> str:
        with self.reading() as (view, _):
            return links.preview_link(view.campaign)

    def invite(self, people: Iterable[str]) -> dict[str, str]:
        with self.reading() as (view, runtime):
            return links.invitations(view.campaign, runtime, people)

    def workers(self) -> list[Worker]:
        with self.reading() as (view, runtime):
            return read_workers(view, runtime, read_skills(view, runtime))

    def doubtful(self, most: int = 20) -> list[review.Case]:
        with self.reading() as (view, runtime):
            return review.doubtful(view, runtime, most)

    def flagged(self, most: int = 20) -> list[review.Case]:
        with self.reading() as (view, runtime):
            return review.flagged(view, runtime, most)

    def reviewed(self, most: int = 20) -> list[review.Case]:
        with self.reading() as (view, runtime):
            return review.reviewed(view, runtime, most)

    def status(self) -> Status:
        with self._engine.view(self.id) as view:
            return read_status(view)

    def results(self) -> Results:
        with self.reading() as (view, runtime):
            return read_results(view, runtime)

    def summary(self, *, out: str | PathLike[str] | None = None) -> Summary:
        if out is not None:
            self.check_destination(Path(out))
        with self.reading() as (view, runtime):
            results = read_results(view, runtime)
            if out is not None:
                export.export(view, runtime, results, Path(out))
            return summarise(view, runtime, results)

    def export(self, out: str | PathLike[str]) -> None:
        self.check_destination(Path(out))
        with self.reading() as (view, runtime):
            export.export(view, runtime, read_results(view, runtime), Path(out))

    def explain(self, item: str) -> list[Story]:
        with self.reading() as (view, runtime):
            return explain(view, runtime, item)

    def audit(self) -> Audit:
        return audit(self._runtime())

    def _runtime(self) -> Runtime:
        with self.reading() as (_, runtime):
            return runtime

    @contextmanager
    def reading(self) -> Iterator[tuple[View, Runtime]]:
        with self._engine.view(self.id) as view:
            yield view, self._engine.runtime(view)

    def check_destination(self, out: Path) -> None:
        check_destination(out, export.FILES, self._runtime().lineup.input_files())
