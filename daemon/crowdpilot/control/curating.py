"""A requester's word on single questions and workers."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.control import discarding
from crowdpilot.control.steering import note_edit, steer
from crowdpilot.loop import crowd, gold, postings, shares
from crowdpilot.loop.board import encode_value
from crowdpilot.loop.leasing import HELD_BY_WORKER
from crowdpilot.loop.runtime import Engine, Runtime
from crowdpilot.loop.sheets import cells_of
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.store import keys
from crowdpilot.store.tables import (
    OBJECTED_TO,
    Closure,
    items,
    questions,
    ratings,
    workers,
)
from crowdpilot.store.view import THIS_STAGE, Change

BY_REQUESTER = "excluded by the requester"

_QUESTION = (
    sa.select(questions, items.c.cells.label("item_cells"))
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE, questions.c.key == sa.bindparam("question"))
)


def set_answer(
    engine: Engine, campaign_id: int, item: str, question: str | None, answer: JsonValue
) -> None:
    with steer(engine, campaign_id) as change:
        key = _go_to(engine, change, item, question)
        make_gold(change, engine.runtime(change), key, answer)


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
    shares.come_round_again(change)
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
        key = _go_to(engine, change, item, question)
        runtime, row = engine.runtime(change), change.execute(_QUESTION, question=key).one()
        fresh: dict[str, Any] = {"number": row.number, "flags": 0, "skips": 0}
        if row.closed in OBJECTED_TO:
            fresh["closed"] = None
            note_edit(change)
            shares.come_round_again(change)
            _wake(change, runtime)
        change.update(questions, [fresh])


def exclude(engine: Engine, campaign_id: int, worker: str, *, discard: bool) -> None:
    with steer(engine, campaign_id) as change:
        runtime, member = engine.runtime(change), _member(change, worker)
        crowd.exclude(change, runtime, {worker: BY_REQUESTER})
        postings.return_questions(change, change.rows(HELD_BY_WORKER, worker=member.number))
        if discard:
            discarding.discard(change, runtime, member)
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


def _go_to(engine: Engine, change: Change, item: str, question: str | None) -> str:
    """Move to the question's stage, and return its key.

    `question` is named as in exports, and may be left out if items have only one.
    """
    chain = engine.runtime(change).lineup.chain
    names = [name for it in chain for name in it.kinds]
    if question is None and len(names) > 1:
        raise sdk.InputError(f"Say which question. {sdk.suggest('', names)}")
    name = question or names[0]
    template, _, label = (name, "", "") if name in names else name.partition("/")
    key, positions = (
        keys.question_key(item, template, label),
        [it.position for it in chain if template in it.templates],
    )
    if not positions:
        raise sdk.InputError(f"No question is called {name!r}. {sdk.suggest(name, names)}")
    for position in positions:
        change.move_to(position)
        row = change.execute(_QUESTION, question=key).first()
        if row is not None and row.closed != Closure.REMOVED:
            return key
    raise sdk.InputError(f"There is no item {item!r} with the question {name!r}.")


def _member(change: Change, worker: str) -> crowd.Member:
    if member := crowd.find(change, [worker]).get(worker):
        return member
    raise sdk.InputError(f"No worker is called {worker!r}. An export lists them in workers.csv.")
