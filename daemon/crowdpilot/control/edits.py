"""What changed in a campaign file, and which changes would spoil work already done."""

import json
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import pydantic_core
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.campaign.lineup import Lineup
from crowdpilot.loop.roster import IN_USE
from crowdpilot.loop.sheets import cells_of
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.store.tables import HAS_GOLD, items, questions, responses
from crowdpilot.store.view import THIS_STAGE, View

START_AFRESH = (
    "Undo the edit, or give the campaign a new name to start afresh; "
    "'earlier_responses' can bring exported responses along."
)

_TEMPLATES_IN_USE = sa.select(questions.c.template).where(IN_USE).distinct()
_one_of_each = (
    sa.select(responses.c.value, sa.func.min(responses.c.question).label("question"))
    .join(
        questions,
        (questions.c.stage_id == responses.c.stage_id)
        & (questions.c.number == responses.c.question),
    )
    .where(responses.c.stage_id == THIS_STAGE, responses.c.flag.is_(None))
    .group_by(questions.c.template, responses.c.value)
    .subquery()
)
_VALUES_IN_USE = (
    sa.select(questions.c.template, _one_of_each.c.value, items.c.cells, questions.c.cells)
    .join_from(questions, _one_of_each, questions.c.number == _one_of_each.c.question)
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE)
)


_GOLD_IN_USE = (
    sa.select(questions.c.template, questions.c.gold, items.c.cells, questions.c.cells)
    .join(items, ITS_ITEM)
    .where(
        questions.c.stage_id == THIS_STAGE,
        HAS_GOLD,
        (questions.c.gold_edit > 0) | items.c.parent.is_not(None),
    )
)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    before, after = _flatten(old), _flatten(new)
    return [
        f"{key}: {before.get(key, '(not set)')} -> {after.get(key, '(not set)')}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def is_reworded(old: Lineup, new: Lineup) -> bool:
    return any(
        (before.spec.instructions, before.kinds) != (after.spec.instructions, after.kinds)
        for before, after in zip(old.chain, new.chain, strict=False)
    )


def refuse_unsafe(view: View, old: Lineup, new: Lineup) -> None:
    for before, after in zip_longest(old.chain, new.chain[: len(old.chain)]):
        with view.on_stage(before.position):
            if after:
                problem = _market_problem(before, after) or _question_problem(view, before, after)
            else:
                problem = (
                    f"stage {view.stage.name!r} has begun, so it must stay."
                    if view.stage.items
                    else None
                )
        if problem:
            raise sdk.InputError(f"{(after or new).source}: {problem} {START_AFRESH}")


def _market_problem(old: Lineup, new: Lineup) -> str | None:
    for name, before in {"": old.spec.market, **old.spec.markets}.items():
        if (outlet := new.outlets.get(name)) is None:
            return f"this campaign has books with [markets.{name}], so it must stay."
        if before.adapter != outlet.spec.adapter:
            return (
                f"this campaign's books are with the {before.adapter!r} market, so 'adapter' "
                "cannot change."
            )
        defaults = type(outlet.adapter).model_fields
        for option in sorted(outlet.adapter.fixed_options):
            default = defaults[option].default
            if before.options.get(option, default) != outlet.spec.options.get(option, default):
                return f"{outlet.table} {option} cannot change once a campaign has started."
    pools = [
        (it.spec.retainer and [it.spec.retainer.pool], it.spec.is_shared_pool) for it in (old, new)
    ]
    if pools[0] != pools[1]:
        return "a campaign keeps the retainer pool that it started with, or goes on without one."
    if old.spec.seed != new.spec.seed:
        return "'seed' cannot change once a campaign has started."
    return None


def _question_problem(view: View, old: Lineup, new: Lineup) -> str | None:
    named_by_prompt = {each.kind.prompt: name for name, each in new.file_templates.items()}
    for name in view.execute(_TEMPLATES_IN_USE).scalars().all():
        if name not in old.file_templates and _drops_workflow(old, new):
            return "its workflow has responses to questions of its own, so it must stay."
        if name not in new.templates:
            return (
                f"question {name!r} has responses, so one question must keep name = "
                f"{json.dumps(name)}."
            )
        before, after = old.file_templates.get(name), new.templates[name]
        if before and before.kind_name != after.kind_name:
            return f"question {name!r} has responses, so its kind cannot change."
        if (
            before
            and before.kind.prompt != after.kind.prompt
            and before.kind.prompt in named_by_prompt
        ):
            return (
                f"the responses to question {name!r} would move to another prompt. "
                f"Questions without a name go by their order: add name = {json.dumps(name)} to it."
            )
    for name, encoded, cells, own_cells in view.rows(_VALUES_IN_USE) + view.rows(_GOLD_IN_USE):
        value = pydantic_core.from_json(encoded)
        if name in new.templates and not _still_reads(
            new.templates[name].kind, value, cells_of(cells, own_cells)
        ):
            return f"{encoded} has been given as an answer to {name!r}, so that option must stay."
    return None


def _drops_workflow(old: Lineup, new: Lineup) -> bool:
    """One that asks the same sorts of question can take over from it."""
    before, after = (it.templates.keys() - it.file_templates.keys() for it in (old, new))
    is_replaced = old.spec.controller.name != new.spec.controller.name
    return bool(old.workflow) and is_replaced and before != after


def _still_reads(kind: sdk.QuestionKind, value: Any, cells: sdk.Cells) -> bool:
    try:
        return kind.parse_answer(kind.answer_in(value), cells) == kind.answer_in(value)
    except sdk.InvalidResponseError:
        return False


def _flatten(value: Any, path: str = "") -> dict[str, str]:
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        value = {str(number): each for number, each in enumerate(value, start=1)}
    if not isinstance(value, Mapping):
        return {path: json.dumps(value, ensure_ascii=False)}
    parts = (_flatten(each, f"{path}.{key}".lstrip(".")) for key, each in value.items())
    return {key: text for part in parts for key, text in part.items()}
