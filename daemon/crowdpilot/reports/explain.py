"""One item's story: each vote, the belief after it, and why we asked again or stopped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pydantic_core
import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.board import Topic
from crowdpilot.loop.results import begun, fitted_board, question_name, read_bench
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import cells_of
from crowdpilot.store.tables import State, items, questions, responses, verdicts
from crowdpilot.store.view import THIS_STAGE, View

_NUMBER = sa.bindparam("which", type_=sa.Integer)
_ITEM = sa.select(items).where(items.c.stage_id == THIS_STAGE, items.c.key == sa.bindparam("which"))
_SOME_KEYS = (
    sa.select(items.c.key)
    .where(items.c.stage_id == THIS_STAGE)
    .order_by(items.c.number)
    .limit(1000)
)
_QUESTION = sa.select(questions).where(
    questions.c.stage_id == THIS_STAGE, questions.c.number == _NUMBER
)
_RESPONSES = sa.select(responses).where(
    responses.c.stage_id == THIS_STAGE, responses.c.question == _NUMBER
)
_VERDICTS = sa.select(verdicts).where(
    verdicts.c.stage_id == THIS_STAGE, verdicts.c.question == _NUMBER
)


@dataclass(frozen=True)
class VoteStep:
    worker: str
    label: JsonValue
    skill: float
    #: The belief after this vote, by the last fit. None if the vote is not counted.
    answer: JsonValue = None
    confidence: float | None = None
    not_counted: str | None = None


@dataclass(frozen=True)
class DecisionStep:
    asks: int
    reason: str
    value: float
    #: The confidence at the time, by the fit of that time.
    confidence: float


@dataclass(frozen=True)
class Story:
    item: str
    question: str
    prompt: str
    shown: sdk.Cells
    steps: Sequence[VoteStep | DecisionStep]
    #: Why a wish for more responses has gone unmet, if it has.
    outcome: str | None
    #: A workflow tells the story in its own words, in place of steps.
    narrative: Sequence[str] = ()


def explain(view: View, runtime: Runtime, item_key: str) -> list[Story]:
    stories, is_known = [], False
    for stage in begun(view, runtime):
        item = view.execute(_ITEM, which=item_key).one_or_none()
        if item is not None and not item.removed:
            stories += _stories(view, stage, item)
            is_known = True
    if not is_known:
        with view.on_stage(0):
            nearest = sdk.suggest(item_key, view.execute(_SOME_KEYS).scalars())
        raise sdk.InputError(f"Campaign {view.campaign.name!r} has no item {item_key!r}. {nearest}")
    return stories


def _stories(view: View, runtime: Runtime, item: Any) -> list[Story]:
    if workflow := runtime.lineup.workflow:
        return [_narrated(view, runtime, workflow, item)]
    board, reader = fitted_board(view, runtime)
    stories = []
    for topic, numbers in board.split(board.questions_by_item.members(np.array([item.number]))):
        kind = runtime.lineup.template(topic.name).kind
        for number in numbers.tolist():
            question = view.execute(_QUESTION, which=number).one()
            cells = cells_of(item.cells, question.cells)
            evidence = board.evidence(topic, np.array([number]), reader.cells)
            stories.append(
                Story(
                    item=item.key,
                    question=question_name(topic.name, question.label),
                    prompt=kind.prompt,
                    shown={column: cells.get(column, "") for column in kind.show},
                    steps=_steps(
                        view, topic, evidence, board.workers, partial(kind.describe, cells=cells)
                    ),
                    outcome=_outcome(view, question),
                )
            )
    return stories


def _narrated(view: View, runtime: Runtime, workflow: sdk.Workflow, item: Any) -> Story:
    bench = read_bench(view, runtime)
    own, is_worked_on = bench.task(item.number), item.number in bench.items
    with blaming("controller"):
        narrative = list(workflow.narrate(bench, item.number)) if is_worked_on else []
    waiting = [it for it in bench.tasks(item=item.number) if it.asked]
    last = waiting[-1:] if is_worked_on and own.gold is None else [own]
    rows = view.rows(_QUESTION, which=last[0].number) if last else []
    return Story(
        item=item.key,
        question=bench.question,
        prompt=bench.kind.prompt,
        shown={column: item.cells.get(column, "") for column in bench.kind.columns},
        steps=(),
        outcome=_outcome(view, rows[0]) if rows else None,
        narrative=narrative,
    )


def _steps(
    view: View,
    topic: Topic,
    evidence: sdk.Evidence,
    workers: Sequence[str],
    describe: Callable[[JsonValue], JsonValue],
) -> list[VoteStep | DecisionStep]:
    number, counted = int(evidence.questions[0]), 0
    ordered: list[tuple[tuple[int, int], VoteStep | DecisionStep]] = []
    for row in sorted(view.rows(_RESPONSES, which=number), key=lambda each: each.number):
        skill = float(topic.model.skill(np.array([row.worker]))[0])
        step = VoteStep(
            workers[row.worker], pydantic_core.from_json(row.value), skill, not_counted=row.flag
        )
        if row.flag is None:
            counted += 1
            so_far = {
                name: getattr(evidence, name)[:counted] for name in ("rows", "workers", "labels")
            }
            beliefs = topic.model.infer(replace(evidence, **so_far, gold=None))
            step = replace(
                step,
                label=describe(step.label),
                answer=describe(beliefs.answers[0]),
                confidence=float(beliefs.confidence[0]),
            )
        ordered.append(((counted, 0 if row.flag is None else 2), step))
    for row in sorted(view.rows(_VERDICTS, which=number), key=lambda each: each.id):
        ordered.append(
            ((row.counted, 1), DecisionStep(row.asks, row.reason, row.value, row.confidence))
        )
    return [step for _, step in sorted(ordered, key=lambda each: each[0])]


def _outcome(view: View, question: Any) -> str | None:
    campaign = view.campaign
    if question.gold:
        return f"It is gold: its answer is {question.gold}."
    if question.closed:
        return f"It gets no more responses: {question.closed}."
    if question.counted == campaign.responses_per_item:
        return "It has reached the cap on responses per item."
    if question.pending:
        return f"{question.pending} response(s) are on offer."
    if not question.wanted and not question.counted:
        return "It has not been asked about yet."
    if question.wanted <= question.counted:
        return None
    if view.position != campaign.stage:
        return f"The ask was not bought. {view.stage.ending}"
    if campaign.state == State.RUNNING:
        return "The ask is waiting for its turn."
    return f"The ask was not bought. {campaign.reason}"
