"""Questions that someone is waiting for. Buying stops at the answer, or at the deadline."""

import sqlalchemy as sa

from crowdpilot.loop import asks, postings
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.store import bulk, tables
from crowdpilot.store.tables import IS_URGENT, Closure, State, items, questions, responses
from crowdpilot.store.view import THIS_STAGE, Change, View

#: Puts a first response ahead of all others, until the controller has valued it.
_FIRST_VALUE = 1e6

_OF_ITEM = sa.select(questions).where(
    questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key)
)
_HAS_NEWS = sa.exists().where(
    responses.c.stage_id == THIS_STAGE,
    responses.c.question == questions.c.number,
    responses.c.number >= sa.bindparam("reviewed"),
)
_URGENT = (
    sa.select(
        *questions.c["number", "due_at", "counted", "pending", "closed", "gold"],
        _HAS_NEWS.label("has_news"),
        items.c.position,
    )
    .join_from(questions, items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE, IS_URGENT)
)
#: The most pressing first.
ASKS = (
    asks.ASKS.add_columns(questions.c.due_at)
    .where(IS_URGENT)
    .order_by(questions.c.due_at, questions.c.number)
)
_NEXT_DEADLINE = sa.select(sa.func.min(questions.c.due_at)).where(
    questions.c.stage_id == THIS_STAGE, IS_URGENT
)


def topic(campaign: tables.Campaign) -> str:
    """On the bell: some question is no longer urgent."""
    return f"settled-{campaign.uuid}"


def read(view: View, question_keys: list[str]) -> list[tables.Question]:
    return view.rows_among(_OF_ITEM, question_keys)


def mark(change: Change, question_keys: list[str], due_at: float) -> bool:
    """Return whether any of them has only now become urgent."""
    wanted = [
        each
        for each in read(change, question_keys)
        if each.closed in (None, Closure.LATE) and each.gold is None
    ]
    for each in wanted:
        row = {"number": each.number, "closed": None, "due_at": max(each.due_at or 0, due_at)}
        if each.closed or not each.counted:
            row |= {"wanted": max(each.wanted, each.counted + 1), "value": _FIRST_VALUE}
        change.update(questions, [row])
        change.set_stage(has_urgent=True)
    return any(each.due_at is None for each in wanted)


def servable(
    view: View, query: sa.Executable = ASKS, **parameters: object
) -> list[tables.Question]:
    """A hold is about the items that the controller has seen answered."""
    found = view.rows(query, **asks.limits_of(view), **parameters)
    return [each for each in found if not (view.stage.hold and each.counted)]


def close_finished(change: Change) -> None:
    stage = change.stage
    if not stage.has_urgent:
        return
    waited_for = change.rows(_URGENT, reviewed=stage.reviewed_responses)
    wanted, closed = {each.number for each in servable(change)}, []
    for each in waited_for:
        is_reviewed = each.number < stage.reviewed_questions and not each.has_news
        is_at_rest = is_reviewed and not each.pending and each.number not in wanted
        if is_at_rest or each.due_at <= change.now or change.campaign.state != State.RUNNING:
            closure = Closure.ANSWERED if is_at_rest and each.counted else Closure.LATE
            # An item of the file goes back to being ordinary work.
            stays_open = each.gold is not None or (
                closure is Closure.LATE and each.position is not None
            )
            why = each.closed or (None if stays_open else closure.value)
            closed.append({"number": each.number, "due_at": None, "closed": why})
    if closed:
        change.update(questions, closed)
        postings.withdraw_unwanted(change)
        change.rings[topic(change.campaign)] = ""
    if len(closed) == len(waited_for):
        change.set_stage(has_urgent=False)


def next_deadline(view: View) -> float | None:
    return view.execute(_NEXT_DEADLINE).scalar() if view.stage.has_urgent else None
