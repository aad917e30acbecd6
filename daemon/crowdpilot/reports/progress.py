"""How far a campaign has come, and by what path."""

from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot.store.tables import ASK_IS_OPEN, State, milestones, questions
from crowdpilot.store.view import STAGES, THIS_STAGE, View

_OPEN = sa.select(
    sa.func.sum(questions.c.wanted - questions.c.counted - questions.c.pending)
).where(questions.c.stage_id == THIS_STAGE, ASK_IS_OPEN)
_HISTORY = (
    sa.select(*milestones.c["responses", "cost_cents", "expected_accuracy", "answered_share"])
    .where(milestones.c.stage_id == THIS_STAGE)
    .order_by(milestones.c.number)
)


@dataclass(frozen=True)
class Milestone:
    responses: int
    #: Spent, or due for work that was in.
    cost_cents: int
    #: Of the questions that had an answer, by the fit of that time.
    expected_accuracy: float
    answered_share: float


def read_history(view: View) -> list[Milestone]:
    return [Milestone(*row) for row in view.execute(_HISTORY)]


def share_complete(view: View) -> float:
    """The responses in, against those in and asked for; or the share of a limit used, if more."""
    campaign = view.campaign
    if campaign.state == State.DONE:
        return 1.0
    stage, stages = view.stage, sum(bool(it.name) for it in view.rows(STAGES)) or 1
    wanted = stage.counted + campaign.pending + int(view.execute(_OPEN).scalar() or 0)
    own = stage.counted / wanted if stage.reviewed_questions and wanted else 0
    shares = (
        (view.position + own) / stages,
        (campaign.counted - campaign.imported) / campaign.response_cap
        if campaign.response_cap
        else 0,
        campaign.spent_cents / campaign.budget_cents if campaign.budget_cents else 0,
    )
    return min(max(shares), 0.99)
