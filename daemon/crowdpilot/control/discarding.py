"""Taking back all that one worker has said. It stays stored, and paid."""

import sqlalchemy as sa

from crowdpilot.control.steering import note_edit, reopen_under_limits
from crowdpilot.loop import crowd, shares
from crowdpilot.loop.runtime import REVISION, Runtime
from crowdpilot.loop.tally import Flag
from crowdpilot.store import bulk
from crowdpilot.store.tables import (
    questions,
    remarks,
    responses,
    revisions,
    workers,
)
from crowdpilot.store.view import THIS_STAGE, Change

_COUNTED_FROM = sa.select(*responses.c["number", "question", "submission"]).where(
    responses.c.stage_id == THIS_STAGE,
    responses.c.worker == sa.bindparam("worker"),
    responses.c.flag.is_(None),
)
_UNCOUNT = (
    questions.update()
    .where(questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.number))
    .values(counted=questions.c.counted - 1)
)


def discard(change: Change, runtime: Runtime, member: crowd.Member) -> None:
    counted = change.campaign.counted
    change.update(workers, [{"number": member.number, "discarded": True, "counted": 0}])
    for _ in runtime.engine.each_stage(change):
        _discard_objections(change, member)
        _discard_responses(change, member)
    if change.campaign.counted < counted:
        # Caches take responses never to change, and a new revision is what rebuilds them.
        revision = change.execute(REVISION, number=change.campaign.revision).one()._asdict()
        del revision["campaign_id"]
        revision["number"] += 1
        change.insert(revisions, [revision])
        change.set_campaign(revision=revision["number"])
        note_edit(change)
        shares.go_back(change)
        shares.set_aside(change, runtime)


def _discard_objections(change: Change, member: crowd.Member) -> None:
    """Take back their skips and flags, which may have closed questions."""
    skipped = (responses.c.stage_id == THIS_STAGE) & (responses.c.worker == member.number)
    skipped &= responses.c.flag == Flag.SKIP.value
    flagged = (
        (remarks.c.stage_id == THIS_STAGE) & (remarks.c.worker == member.number) & remarks.c.flagged
    )
    for count, theirs in (
        (questions.c.skips, sa.select(responses.c.question).where(skipped)),
        (questions.c.flags, sa.select(remarks.c.question).where(flagged)),
    ):
        objected = questions.c.stage_id == THIS_STAGE, questions.c.number.in_(theirs), count > 0
        change.execute(questions.update().where(*objected).values({count: count - 1}))
    change.execute(responses.update().where(skipped).values(flag=Flag.DISCARDED.value))
    change.execute(remarks.update().where(flagged).values(flagged=False))
    if reopen_under_limits(change):
        note_edit(change)
        shares.come_round_again(change)


def _discard_responses(change: Change, member: crowd.Member) -> None:
    rows = change.rows(_COUNTED_FROM, worker=member.number)
    change.update(responses, ({"number": row.number, "flag": Flag.DISCARDED.value} for row in rows))
    for batch in bulk.batches(row.question for row in rows):
        change.execute(_UNCOUNT, among=batch)
    change.set_stage(counted=change.stage.counted - len(rows))
    change.set_campaign(
        counted=change.campaign.counted - len(rows),
        imported=change.campaign.imported - sum(row.submission is None for row in rows),
    )
