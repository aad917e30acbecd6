"""Adding items and questions to a stage."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.store import bulk, keys
from crowdpilot.store.tables import items, questions
from crowdpilot.store.view import THIS_STAGE, Change

_KNOWN_ITEMS = sa.select(items.c.key).where(items.c.stage_id == THIS_STAGE, bulk.among(items.c.key))
_ITEM_KEYS = sa.select(items.c.number, items.c.key).where(
    items.c.stage_id == THIS_STAGE, bulk.among(items.c.number)
)
_KNOWN_QUESTIONS = sa.select(questions.c.key).where(
    questions.c.stage_id == THIS_STAGE, bulk.among(questions.c.key)
)


def known_items(change: Change, item_keys: Iterable[str]) -> list[str]:
    return [key for (key,) in change.rows_among(_KNOWN_ITEMS, item_keys)]


def add_items(change: Change, rows: Sequence[dict[str, object]], templates: Iterable[str]) -> None:
    """Store new rows of `item`, and give each a question from every template."""
    first, names = change.stage.items, list(templates)
    change.insert(items, ({"number": number, **row} for number, row in enumerate(rows, first)))
    change.set_stage(items=first + len(rows))
    add_questions(
        change,
        [
            (sdk.NewQuestion(number, name, "", {}), str(row["key"]))
            for number, row in enumerate(rows, first)
            for name in names
        ],
    )


def add_questions(change: Change, new: Sequence[tuple[sdk.NewQuestion, str]]) -> None:
    """Store new questions, each given with its item's key."""
    first = change.stage.questions
    rows = (
        {
            "number": number,
            "key": keys.question_key(item_key, question.template, question.key),
            "item": question.item,
            "template": question.template,
            "label": question.key,
            "cells": dict(question.cells) or None,
            "wanted": int(question.asks),
            "value": float(question.value),
        }
        for number, (question, item_key) in enumerate(new, first)
    )
    change.insert(questions, rows)
    change.set_stage(questions=first + len(new))


def spawn(
    change: Change, ruling: sdk.Ruling, templates: Iterable[str]
) -> dict[int, sdk.NewQuestion]:
    """Add a ruling's items and questions, unless they exist. Return the questions by number."""
    if ruling.new_items:
        children = {child.key: child for child in ruling.new_items}
        for known in known_items(change, list(children)):
            del children[known]
        rows: list[dict[str, object]] = [
            {"key": key, "parent": child.parent, "cells": dict(child.cells)}
            for key, child in children.items()
        ]
        add_items(change, rows, templates)
    item_keys = dict(change.rows_among(_ITEM_KEYS, {new.item for new in ruling.new_questions}))
    fresh = {
        keys.question_key(item_keys[new.item], new.template, new.key): (
            new,
            item_keys[new.item],
        )
        for new in ruling.new_questions
    }
    for (known,) in change.rows_among(_KNOWN_QUESTIONS, list(fresh)):
        del fresh[known]
    first = change.stage.questions
    add_questions(change, list(fresh.values()))
    return {number: new for number, (new, _) in enumerate(fresh.values(), first)}
