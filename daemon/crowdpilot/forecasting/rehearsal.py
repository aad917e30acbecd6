"""One run of the miniature through the real loop, with its limit raised stage by stage.

Each stage runs to its end and is scored against the simulated truth. So a controller that plans
by its budget is judged on that budget, and one run gives the whole curve.
"""

from contextlib import ExitStack, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.api.replaying import scratch_workspace
from crowdpilot.forecasting.miniature import Miniature
from crowdpilot.forecasting.sample import CrowdOptions
from crowdpilot.store.tables import State, submissions
from crowdpilot.store.view import THIS_CAMPAIGN

_PAGES = sa.select(sa.func.count()).where(submissions.c.campaign_id == THIS_CAMPAIGN)
#: A stage takes some tens of ticks. One that takes this many would never end.
_MOST_TICKS = 5000


@dataclass(frozen=True)
class Stage:
    """Amounts are at full size, and count from now."""

    cents: float = 0
    responses: float = 0
    pages: float = 0
    #: Of the questions, the share that have an answer; and of those, the share that are right.
    answered: float = 0
    right: float = 0
    #: Why the controller stopped short of the stage's limit, if it did.
    stop: str | None = None


class Rehearsal(ExitStack):
    def __init__(self, miniature: Miniature, traits: CrowdOptions) -> None:
        super().__init__()
        self._miniature, self._traits, self._plan = miniature, traits, miniature.plan
        self._workspace, _ = self.enter_context(scratch_workspace(self._plan.plugins))
        _skip_syncing(self._workspace.engine.database.engine)
        self._has_goal = bool(self._plan.goal)
        draft = miniature.draft(self._workspace.plugins, traits, self._plan.goal)
        self._campaign = self._workspace.load(draft)
        self._gold = sum(1 for _ in draft.lineup.gold_in(draft.items, "The items"))
        self.stages = [self._score(None) if draft.earlier_responses else Stage()]
        #: Where the controller stopped for the goal's sake. The run then goes on without the goal.
        self.at_goal: Stage | None = None

    def buy_up_to(self, votes: float) -> Stage:
        """Add the stage at which this many votes a question could have been bought."""
        stage = self.stages[-1]
        if not stage.stop:
            stage = self._run(votes)
        if stage.stop and self._has_goal:
            self._has_goal, self.at_goal = False, stage
            # A controller that cannot do without its goal ends the curve here.
            with suppress(sdk.InputError):
                self._workspace.load(
                    self._miniature.draft(self._workspace.plugins, self._traits, {})
                )
                stage = self._run(votes)
        self.stages.append(stage)
        return stage

    def _run(self, votes: float) -> Stage:
        campaign, page_size = self._campaign, self._miniature.page_size
        pages, page_cents = (
            max(round(votes * self._miniature.questions / page_size), 1),
            self._plan.page_cents,
        )
        if page_cents:
            campaign.set_limits(budget=sdk.format_money(pages * page_cents))
        else:
            campaign.set_limits(responses=pages * page_size)
        campaign.start()
        for _ in range(_MOST_TICKS):
            if not (status := campaign.step()).busy:
                break
        if status.state != State.DONE:
            raise sdk.InputError(
                f"{self._plan.lineup.source}: the campaign did not finish on a simulated crowd, "
                f"so it cannot be forecast. {status.reason}".strip()
            )
        used = (
            status.spent_cents / page_cents
            if page_cents
            else (status.responses - status.imported) / page_size
        )
        return self._score(status.reason if used <= pages - 2 else None)

    def _score(self, stop: str | None) -> Stage:
        summary, miniature = self._campaign.summary(), self._miniature
        status, right = summary.status, summary.true_accuracy
        with self._campaign.reading() as (view, _):
            pages = view.execute(_PAGES).scalar_one()
        bought = status.responses - status.imported
        real_pages = miniature.real_pages(pages, bought + sum(summary.uncounted.values()))
        return Stage(
            cents=status.spent_cents * real_pages / (pages or 1),
            responses=bought * miniature.scale,
            pages=real_pages,
            answered=(summary.answered - self._gold) / (summary.questions - self._gold),
            right=(summary.expected_accuracy or 0) if right is None else right,
            stop=stop,
        )


def _skip_syncing(engine: sa.Engine) -> None:
    """A scratch database need not survive a crash, and waiting for the disk slows each tick."""
    sa.event.listen(engine, "connect", lambda it, _: it.execute("PRAGMA synchronous=OFF"))
    engine.dispose()
