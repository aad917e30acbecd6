"""A requester's word on single questions and workers."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.control import gold
from crowdpilot.control.steering import note_edit, reopen_under_limits, steer
from crowdpilot.loop import crowd, postings
from crowdpilot.loop.board import encode_value
from crowdpilot.loop.runtime import REVISION, Engine, Runtime
from crowdpilot.loop.sheets import cells_of
from crowdpilot.loop.site import HELD_BY_WORKER
from crowdpilot.loop.tally import ITS_ITEM, Flag
from crowdpilot.store import bulk, keys
from crowdpilot.store.tables import (
    OBJECTED_TO,
    Closure,
    items,
    questions,
    ratings,
    remarks,
    responses,
    revisions,
    workers,
)
from crowdpilot.store.view import THIS_STAGE, Change

BY_REQUESTER = "excluded by the requester"

_QUESTION = (
    sa.select(questions, items.c.cells.label("item_cells"))
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE, questions.c.key == sa.bindparam("question"))
)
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


def set_answer(
    engine: Engine, campaign_id: int, item: str, question: str | None, answer: JsonValue
) -> None:
    with steer(engine, campaign_id) as change:
        runtime = engine.runtime(change)
        make_gold(change, runtime, _key_of(change, runtime, item, question), answer)


def make_gold(change: Change, runtime: Runtime, key: str, answer: JsonValue) -> JsonValue:
    """Fix a question's answer or, with None, free it. Return the answer in its standard form."""
    row = change.execute(_QUESTION, question=key).one()
    if answer is not None:
        kind = runtime.lineup.template(row.template).kind
        try:
            answer = kind.parse_answer(answer, cells_of(row.item_cells, row.cells))
        except sdk.InvalidResponseError as error:
            raise sdk.InputError(str(error)) from None
    gold.note_change(change)
    stored = {
        "gold": None if answer is None else encode_value(answer),
        "probe": row.probe and answer is not None,
    }
    change.update(
        questions, [{"number": row.number, "gold_edit": change.stage.gold_edits, **stored}]
    )
    if row.pending:
        postings.withdraw_unwanted(change)
    _wake(change, runtime)
    return answer


def reopen(engine: Engine, campaign_id: int, item: str, question: str | None) -> None:
    """Forget a question's flags and skips, so that it can be asked again."""
    with steer(engine, campaign_id) as change:
        runtime = engine.runtime(change)
        row = change.execute(_QUESTION, question=_key_of(change, runtime, item, question)).one()
        fresh: dict[str, Any] = {"number": row.number, "flags": 0, "skips": 0}
        if row.closed in OBJECTED_TO:
            fresh["closed"] = None
            note_edit(change)
            _wake(change, runtime)
        change.update(questions, [fresh])


def exclude(engine: Engine, campaign_id: int, worker: str, *, discard: bool) -> None:
    with steer(engine, campaign_id) as change:
        runtime, member = engine.runtime(change), _member(change, worker)
        crowd.exclude(change, runtime, {worker: BY_REQUESTER})
        postings.return_questions(change, change.rows(HELD_BY_WORKER, worker=member.number))
        if discard:
            _discard_objections(change, member)
            _discard_responses(change, member)
        _wake(change, runtime)


def readmit(engine: Engine, campaign_id: int, worker: str) -> None:
    with steer(engine, campaign_id) as change:
        runtime, member = engine.runtime(change), _member(change, worker)
        crowd.exclude(change, runtime, {worker: None})
        change.update(
            workers,
            [
                {
                    "number": member.number,
                    "discarded": False,
                    "vouched_for": True,
                    "quiz_attempts": 0,
                }
            ],
        )
        _wake(change, runtime)


def rate(
    engine: Engine, campaign_id: int, worker: str, marks: Mapping[str, int], rater: str
) -> None:
    for factor, mark in marks.items():
        if type(mark) is not int or not 1 <= mark <= 5:
            raise sdk.InputError(f"{factor} is {mark!r}. Give a whole number from 1 to 5.")
    if not (0 < len(rater := rater.strip().casefold()) <= 200 and rater.isprintable()):
        raise sdk.InputError("Give the rater a name of 1 to 200 characters.")
    with steer(engine, campaign_id) as change:
        number = _member(change, worker).number
        change.insert(ratings, [{"worker": number, "rater": rater, "at": change.now, **marks}])


def _wake(change: Change, runtime: Runtime) -> None:
    """Have the next tick take it in. Reviewing a finished campaign does not reopen it."""
    change.set_campaign(edits=change.campaign.edits + 1, due_at=runtime.engine.wall())


def _key_of(change: Change, runtime: Runtime, item: str, question: str | None) -> str:
    """`question` is named as in exports, and may be left out if items have only one."""
    names = list(runtime.lineup.kinds)
    if question is None and len(names) > 1:
        raise sdk.InputError(f"Say which question. {sdk.suggest('', names)}")
    name = question or names[0]
    template, _, label = (name, "", "") if name in names else name.partition("/")
    if template not in runtime.lineup.templates:
        raise sdk.InputError(f"No question is called {name!r}. {sdk.suggest(name, names)}")
    key = keys.question_key(item, template, label)
    row = change.execute(_QUESTION, question=key).first()
    if row is None or row.closed == Closure.REMOVED:
        raise sdk.InputError(f"There is no item {item!r} with the question {name!r}.")
    return key


def _member(change: Change, worker: str) -> crowd.Member:
    if member := crowd.find(change, [worker]).get(worker):
        return member
    raise sdk.InputError(f"No worker is called {worker!r}. An export lists them in workers.csv.")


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


def _discard_responses(change: Change, member: crowd.Member) -> None:
    rows = change.rows(_COUNTED_FROM, worker=member.number)
    change.update(workers, [{"number": member.number, "discarded": True, "counted": 0}])
    if not rows:
        return
    change.update(responses, ({"number": row.number, "flag": Flag.DISCARDED.value} for row in rows))
    for batch in bulk.batches(row.question for row in rows):
        change.execute(_UNCOUNT, among=batch)
    campaign = change.campaign
    # Caches take responses never to change, and a new revision is what rebuilds them.
    revision = change.execute(REVISION, number=campaign.revision).one()._asdict()
    del revision["campaign_id"]
    change.insert(revisions, [revision | {"number": campaign.revision + 1}])
    change.set_campaign(
        counted=campaign.counted - len(rows),
        imported=campaign.imported - sum(row.submission is None for row in rows),
        revision=campaign.revision + 1,
    )
    note_edit(change)
