"""What a preview shows: a page of each sort, made up where a workflow has yet to ask it."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.pay import PayGroup
from crowdpilot.loop import asks
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk
from crowdpilot.store.tables import postings, questions
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, View

_SIDES_TO_ORDER = 4

_FIRST = (
    sa.select(questions.c.key)
    .where(questions.c.stage_id == THIS_STAGE, questions.c.closed.is_(None))
    .where(bulk.among(questions.c.template))
    .order_by(questions.c.number)
    .limit(sa.bindparam("most"))
)
_FIRST_OF_WORKFLOW = _FIRST.where(questions.c.label != "")
_PAY_GROUP = sa.select(postings.c.pay_group).where(
    postings.c.campaign_id == THIS_CAMPAIGN, postings.c.key == sa.bindparam("posting")
)


def turn_of(view: View, runtime: Runtime, posting: str) -> int:
    """Which of the preview's pages is of the sort that a posting pays for."""
    # PostgreSQL refuses a null character.
    group = view.execute(_PAY_GROUP, posting=posting.replace("\0", "")).scalar() or ""
    sorts = [(position, it.name) for position, it in _sorts(runtime)]
    return sorts.index((view.position, group)) if (view.position, group) in sorts else 0


def page(view: View, runtime: Runtime, turn: int) -> list[sdk.PageQuestion] | None:
    """None after the last."""
    if turn >= len(sorts := _sorts(runtime)):
        return None
    position, group = sorts[turn]
    with view.on_stage(position):
        runtime, name = runtime.engine.runtime(view), group.templates[0]
        lineup = runtime.lineup
        is_plain = not lineup.workflow or (
            name in lineup.kinds and not lineup.kinds[name].needs_workflow
        )
        query, most = (
            _FIRST if is_plain else _FIRST_OF_WORKFLOW,
            group.offer(lineup.offer).page_size,
        )
        return _read(view, runtime, query, group.templates, most) or _made_up(view, runtime, name)


def _sorts(runtime: Runtime) -> list[tuple[int, PayGroup]]:
    """Of every stage, with its position."""
    return [
        (stage.position, group)
        for stage in runtime.lineup.chain
        for group in stage.pay_groups.values()
        if group.templates[0] in stage.asked
    ]


def _read(
    view: View, runtime: Runtime, query: sa.Select[str], templates: Sequence[str], most: int
) -> list[sdk.PageQuestion]:
    keys = [key for (key,) in view.rows_among(query, templates, most=most)]
    built = asks.build_questions(view, runtime, keys)
    return [built[key] for key in keys]


def _made_up(view: View, runtime: Runtime, template: str) -> list[sdk.PageQuestion]:
    """From the first items. Whatever workers will write is stood for by its name."""
    kind, alone = runtime.lineup.template(template).kind, []
    blanks = {column: f"[{column}]" for column in kind.columns}
    with view.on_stage(0):
        first = runtime.engine.runtime(view)
        for each in _read(view, first, _FIRST, list(first.lineup.kinds), _SIDES_TO_ORDER):
            cells = blanks | dict(asks.read_cells(view, each.key))
            alone.append(asks.page_question(each.key, each.item, template, kind, cells))
    if not (alone and (form := alone[0].form).sides):
        return alone[:1]
    # `exhibits` finds such a side's files by the question that it is named after.
    sides = [replace(it.form.sides[0], option=it.key) for it in alone] * 2
    count = max(len(alone), 2) if form.widget == "order" else 2
    form = replace(
        form, sides=tuple(sides[:count]), options=tuple(it.option for it in sides[:count])
    )
    return [replace(alone[0], form=form)]
