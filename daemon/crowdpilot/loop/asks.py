"""Open asks: finding the most valuable, showing them to the router, and making pages of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.loop import admit
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import UNLIMITED, Reader, Standing, cells_of
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.store import bulk
from crowdpilot.store.tables import ASK_IS_OPEN, State, bars, items, questions, responses
from crowdpilot.store.view import THIS_STAGE, Change, View

ASKS = sa.select(
    *questions.c[
        "number", "key", "item", "template", "value", "wanted", "counted", "pending", "misses"
    ]
).where(
    questions.c.stage_id == THIS_STAGE,
    ASK_IS_OPEN,
    # The limits may have tightened since the controller last ruled.
    questions.c.counted + questions.c.pending < sa.bindparam("cap"),
    questions.c.item < sa.bindparam("pilot_below"),
    questions.c.value >= sa.bindparam("least"),
)
BEST_ASKS = ASKS.order_by(questions.c.value.desc(), questions.c.number).limit(sa.bindparam("most"))
_OF_TEMPLATES = questions.c.template.in_(sa.bindparam("templates", expanding=True))

NEW_TO_WORKER = [
    ~sa.exists().where(
        table.c.stage_id == THIS_STAGE,
        table.c.question == questions.c.number,
        table.c.worker == sa.bindparam("worker"),
    )
    for table in (responses, bars)
]

_CONTENT = (
    sa.select(questions.c.key, questions.c.template, questions.c.cells, items.c.key, items.c.cells)
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key))
)


def limits_of(view: View) -> dict[str, float]:
    """The parameters that `ASKS` needs."""
    campaign = view.campaign
    return {
        "cap": campaign.responses_per_item or UNLIMITED,
        "pilot_below": view.stage.pilot_below or UNLIMITED,
        "least": view.stage.least_ask_value or -UNLIMITED,
    }


def best(
    view: View,
    query: sa.Select[*tuple[Any, ...]],
    most: int,
    templates: Sequence[str] | None = None,
    **parameters: object,
) -> list[Any]:
    """Run some form of `BEST_ASKS`, on these templates or on all."""
    if templates is not None:
        query, parameters["templates"] = query.where(_OF_TEMPLATES), templates
    return view.rows(query, most=most, **limits_of(view), **parameters)


def standing_objection(change: Change) -> str | None:
    """Why nothing may be on offer now, whatever is asked for."""
    return closing_objection(change) or change.stage.hold


def closing_objection(change: Change) -> str | None:
    """The same, but for the controller's hold, which a new item would lift."""
    campaign = change.campaign
    if campaign.state != State.RUNNING:
        return campaign.reason or campaign.state
    if campaign.deadline is not None and change.now >= campaign.deadline:
        return "The deadline has passed."
    if campaign.goes_back:
        return "An earlier stage has more to do."
    if len(campaign.exhausted) == len(campaign.venues):
        return "The market has no more workers for this campaign."
    return None


def is_worth_a_page(view: View, asks: Sequence[Any], share: float = 1) -> bool:
    """`share` is of the campaign's page, for one that a policy has shortened."""
    return (
        bool(asks) and sum(max(ask.value, 0) for ask in asks) >= share * view.stage.least_page_value
    )


def for_router(change: Change, runtime: Runtime, asks: Sequence[Any], *moment: int) -> sdk.OpenAsks:
    numbers = np.array([ask.number for ask in asks], np.int64)

    def read_sheets() -> list[sdk.Sheet]:
        reader = Reader(runtime)
        reader.catch_up(change, growth=math.inf)
        return reader.sheets(Standing.read(change, numbers), numbers)

    return sdk.OpenAsks(
        questions=numbers.copy(),
        values=np.array([ask.value for ask in asks], np.float64),
        responses=np.array([ask.counted for ask in asks], np.int64),
        pending=np.array([ask.pending for ask in asks], np.int64),
        going_rate=change.stage.going_rate,
        room=admit.room_under_total_cap(change.campaign),
        read_sheets=read_sheets,
        notes=change.stage.router_notes,
        state=change.stage.router_state,
        now=change.now,
        rng=runtime.rng("router", change.stage.responses, change.campaign.pending, *moment),
    )


def chosen(asks: Sequence[Any], numbers: Sequence[int]) -> list[Any]:
    """The asks that a router named, in its order."""
    remaining = {ask.number: ask for ask in asks}
    try:
        return [remaining.pop(number) for number in numbers]
    except KeyError as error:
        raise ValueError(f"question {error} is not an open ask, or was named twice") from None


def page_question(
    key: str, item: str, template: str, kind: sdk.QuestionKind, cells: sdk.Cells
) -> sdk.PageQuestion:
    shown = {
        column: cells.get(column, "") for column in kind.show if column not in kind.form_columns
    }
    return sdk.PageQuestion(key, item, template, shown, kind.form(cells), kind.media)


def build_questions(
    view: View, runtime: Runtime, question_keys: Iterable[str]
) -> dict[str, sdk.PageQuestion]:
    """What workers are shown of these questions, for those that exist."""
    return {
        key: page_question(
            key, item, name, runtime.lineup.template(name).kind, cells_of(item_cells, own_cells)
        )
        for key, name, own_cells, item, item_cells in view.rows_among(_CONTENT, question_keys)
    }


def read_cells(view: View, question_key: str) -> sdk.Cells:
    """All that a question is about, hidden columns included. Empty if it does not exist."""
    for _, _, own_cells, _, item_cells in view.rows_among(_CONTENT, [question_key]):
        return cells_of(item_cells, own_cells)
    return {}


def build_pages(
    view: View, runtime: Runtime, keys_by_page: dict[str, list[str]], turns: Mapping[str, object]
) -> dict[str, sdk.Page]:
    """`turns` tells each page from the others that hold its questions, to shuffle their sides."""
    built = build_questions(view, runtime, {key for each in keys_by_page.values() for key in each})
    spec = runtime.lineup.spec
    return {
        page: sdk.Page(
            page,
            spec.instructions,
            tuple(_shuffled(built[it], spec.seed, turns[page]) for it in each),
        )
        for page, each in keys_by_page.items()
    }


def _shuffled(question: sdk.PageQuestion, seed: int, turn: object) -> sdk.PageQuestion:
    if not (sides := question.form.sides):
        return question
    sides = tuple(Random(f"{seed} {question.key} {turn}").sample(sides, len(sides)))
    form = replace(question.form, sides=sides, options=tuple(it.option for it in sides))
    return replace(question, form=form)
