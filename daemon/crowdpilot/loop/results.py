"""A campaign's answers and workers, by its last fit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.findings.answers import Answer, Finding, Results, WorkerRow, described, skill_rows
from crowdpilot.loop.blame import blaming
from crowdpilot.loop.board import FINAL_GROWTH, Board
from crowdpilot.loop.reviews import Snapshot, review_of
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Reader, Standing
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.store.tables import items, questions
from crowdpilot.store.view import THIS_STAGE, View

QUESTIONS = (
    sa.select(
        items.c.key,
        *questions.c["number", "template", "label", "answer", "confidence", "closed"],
        questions.c.key.label("question_key"),
    )
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE)
    .order_by(items.c.position.nulls_last(), items.c.number, questions.c.number)
)


_NOT_GENERATED = QUESTIONS.where(~questions.c.probe | items.c.parent.is_(None))


def fitted_board(view: View, runtime: Runtime) -> tuple[Board, Reader]:
    reader = Reader(runtime)
    reader.catch_up(view, FINAL_GROWTH)
    return runtime.board, reader


def conclude(runtime: Runtime, rows: Mapping[int, Any]) -> tuple[dict[int, Answer], list[Finding]]:
    """From a fitted board and `QUESTIONS` rows by number. The answers keep the rows' order."""
    board, findings, by_number = runtime.board, [], dict[int, Answer]()
    for topic, numbers in board.split(np.fromiter(rows, np.int64, len(rows))):
        evidence = board.evidence(topic, numbers, Reader(runtime).cells)
        beliefs, own = board.infer(topic, evidence), [rows[number] for number in numbers.tolist()]
        names = [question_name(topic.name, label) for _, _, _, label, *_ in own]
        finding = Finding(
            topic.name, evidence, topic.model, beliefs, [row[0] for row in own], names
        )
        for row, (_, number, _, _, ruled, sure, *_) in enumerate(own):
            answer = finding.answers[row]
            if ruled is not None and not answer.gold:
                (said,) = described(evidence, [row], [ruled])
                if said != answer.answer or sure is not None:
                    answer.answer, answer.confidence, answer.tied = said, sure, False
            by_number[number] = answer
        findings.append(finding)
    return {number: by_number[number] for number in rows if number in by_number}, findings


def read_answers(view: View, runtime: Runtime) -> tuple[dict[int, Answer], list[Finding]]:
    """By question number, in the file's order. A workflow has no findings."""
    query, lineup = _NOT_GENERATED, runtime.lineup
    if lineup.workflow:
        return _concluded(view, runtime, lineup.workflow)[0], []
    fitted_board(view, runtime)
    if not lineup.controller.reports_own_questions:
        query = query.where(questions.c.template.in_(lineup.file_templates))
    return conclude(runtime, {row[1]: row for row in view.execute(query)})


def read_bench(view: View, runtime: Runtime) -> sdk.Workbench:
    fitted_board(view, runtime)
    snapshot = Snapshot.read(view, Standing.read(view), is_whole=True)
    review = review_of(runtime, snapshot, runtime.engine.wall())
    return sdk.Workbench(review, review.read_tasks(True))


def _concluded(
    view: View, runtime: Runtime, workflow: sdk.Workflow
) -> tuple[dict[int, Answer], sdk.Report]:
    bench = read_bench(view, runtime)
    with blaming("controller"):
        report = workflow.conclude(bench)
    board, name, answers = runtime.board, bench.question, {}
    own = _NOT_GENERATED.where(questions.c.template == name, questions.c.label == "")
    for item, number, *_ in view.execute(own):
        if board.topic_of.values[number] < 0:
            continue
        task = bench.task(int(board.item_of[number]))
        said = report.answers.get(task.item, sdk.Conclusion(None))
        if is_gold := task.gold is not None and workflow.answers_in_kind:
            said = sdk.Conclusion(task.gold, 1.0, said.responses)
        count = said.responses
        if count is None:
            count = sum(len(it.votes) for it in bench.tasks(item=task.item))
        answers[number] = Answer(item, said.answer, said.confidence, count, name, False, is_gold)
    return answers, report


def begun(view: View, runtime: Runtime) -> Iterator[Runtime]:
    """Each stage that has items, with `view` on it."""
    return (each for each in runtime.engine.each_stage(view) if view.stage.items)


def read_skills(view: View, runtime: Runtime) -> list[WorkerRow]:
    board, parts = runtime.board, []
    board.sync(view)
    for stage in begun(view, runtime):
        board, reader = fitted_board(view, stage)
        answered = board.split(np.flatnonzero(board.counted.values))
        parts += [(it.model, board.evidence(it, own, reader.cells)) for it, own in answered]
    return skill_rows(board.workers, parts)


def read_results(view: View, runtime: Runtime) -> Results:
    """Of every stage, in their order."""
    answers: list[Answer] = []
    findings, reports = dict[str, Finding](), dict[str, sdk.Report]()
    for stage in begun(view, runtime):
        if workflow := stage.lineup.workflow:
            own, report = _concluded(view, stage, workflow)
            reports |= dict.fromkeys(stage.lineup.kinds, report)
        else:
            own, found = read_answers(view, stage)
            findings |= {each.question: each for each in found}
        answers += own.values()
    return Results(lambda: answers, read_skills(view, runtime), findings, reports=reports)


def question_name(template: str, label: str) -> str:
    return f"{template}/{label}" if label else template
