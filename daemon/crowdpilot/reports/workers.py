"""Each worker's skill, pace and pay."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot.findings.answers import WorkerRow
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.screening import SECONDS_WORKED
from crowdpilot.reports.trust import Trust, read_trust
from crowdpilot.store import keys
from crowdpilot.store.tables import ledger, seats, workers
from crowdpilot.store.view import THIS_CAMPAIGN, View

_WORKERS = sa.select(workers).where(workers.c.campaign_id == THIS_CAMPAIGN)
_PAID = (
    sa.select(ledger.c.worker, sa.func.sum(ledger.c.spent_cents - ledger.c.fee_cents))
    .where(ledger.c.campaign_id == THIS_CAMPAIGN)
    .group_by(ledger.c.worker)
)
_WAITED = (
    sa.select(
        seats.c.worker, sa.func.coalesce(sa.func.sum(seats.c.waited_until - seats.c.joined_at), 0)
    )
    .where(seats.c.campaign_id == THIS_CAMPAIGN)
    .group_by(seats.c.worker)
)


@dataclass(frozen=True)
class Worker:
    worker: str
    responses: int
    #: The estimated chance of a right response.
    skill: float | None
    #: Fees left out.
    paid_cents: int
    excluded: str | None
    seconds_per_question: float | None
    hourly_cents: int | None
    consented_at: float | None
    completion_code: str | None
    #: From requesters' ratings, if there are any.
    trust: Trust | None


def read_workers(view: View, runtime: Runtime, skills: Sequence[WorkerRow]) -> list[Worker]:
    stored, paid = {row.key: row for row in view.rows(_WORKERS)}, dict(view.rows(_PAID))
    worked = dict(view.rows(SECONDS_WORKED, allowed=runtime.lineup.offer.work_seconds))
    waited = dict(view.rows(_WAITED))
    trust, found = read_trust(view), []
    for key, responses, skill in skills:
        row, cents = stored[key], int(paid.get(key, 0))
        seconds = worked.get(row.number)
        held = (seconds or 0) + waited.get(key, 0)
        adapter = runtime.lineup.outlet_of(key).adapter
        send_off = adapter.send_off(keys.personal_code(view.campaign.secret, key))
        found.append(
            Worker(
                worker=key,
                responses=responses,
                skill=skill,
                paid_cents=cents,
                excluded=row.excluded,
                seconds_per_question=seconds / row.seen if seconds and row.seen else None,
                hourly_cents=round(cents * 3600 / held) if held and cents else None,
                consented_at=row.consented_at,
                completion_code=send_off.code if send_off else None,
                trust=trust.get(row.number),
            )
        )
    return found
