"""A campaign's answers and workers, by its last fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pydantic_core
import sqlalchemy as sa
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.loop.board import FINAL_GROWTH, Board
from crowdpilot.loop.runtime import Runtime
from crowdpilot.loop.sheets import Reader
from crowdpilot.loop.tally import ITS_ITEM
from crowdpilot.sdk.tables import write_table
from crowdpilot.store.tables import items, questions
from crowdpilot.store.view import THIS_STAGE, View

QUESTIONS = (
    sa.select(
        items.c.key,
        *questions.c["number", "template", "label", "answer", "closed"],
        questions.c.key.label("question_key"),
    )
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE)
    .order_by(items.c.position.nulls_last(), items.c.number, questions.c.number)
)


#: An answer, its confidence, how many responses it rests on, and whether it was a tie.
Conclusion = tuple[JsonValue, float | None, int, bool]


@dataclass(frozen=True, slots=True)
class Answer:
    item: str
    #: None if nobody has answered.
    answer: JsonValue
    confidence: float | None
    responses: int
    question: str
    #: The answer was drawn from among equally likely ones.
    tied: bool
    #: The requester set it.
    gold: bool = False


class WorkerRow(NamedTuple):
    worker: str
    responses: int
    skill: float | None


@dataclass(frozen=True)
class Results:
    answers: Sequence[Answer]
    workers: Sequence[WorkerRow]

    @property
    def expected_accuracy(self) -> float | None:
        known = [
            each.confidence
            for each in self.answers
            if each.confidence is not None and not each.gold
        ]
        return sum(known) / len(known) if known else None


class SkillTable:
    """Each worker's skill, averaged over templates by their responses to each."""

    def __init__(self, workers: Sequence[str]) -> None:
        self._workers = workers
        self._counts = np.zeros(len(workers), np.int64)
        self._sums = np.zeros(len(workers))

    def add(self, model: sdk.Model, evidence: sdk.Evidence) -> None:
        counts = np.bincount(evidence.workers, minlength=len(self._workers))
        self._counts += counts
        self._sums += counts * model.skill(np.arange(len(self._workers)))

    def rows(self) -> list[WorkerRow]:
        return [
            WorkerRow(worker, count, total / count if count else None)
            for worker, count, total in zip(
                self._workers, self._counts.tolist(), self._sums.tolist(), strict=True
            )
        ]


def conclusions(evidence: sdk.Evidence, beliefs: sdk.Beliefs) -> Iterable[Conclusion]:
    """One for each question. A prior alone is no answer."""
    columns = beliefs.confidence.tolist(), evidence.response_counts.tolist(), beliefs.tied.tolist()
    known = evidence.response_counts > 0
    if evidence.gold is not None:
        known |= evidence.gold >= 0
    for is_known, *conclusion in zip(known.tolist(), beliefs.answers, *columns, strict=True):
        yield cast(Conclusion, conclusion) if is_known else (None, None, 0, False)


def fitted_board(view: View, runtime: Runtime) -> tuple[Board, Reader]:
    reader = Reader(runtime)
    reader.catch_up(view, FINAL_GROWTH)
    return runtime.board, reader


def answers_to(runtime: Runtime, numbers: sdk.IntArray, rows: Iterable[Any]) -> dict[int, Answer]:
    """By number, from a fitted board and those questions' `QUESTIONS` rows, in the rows' order."""
    board, concluded = runtime.board, dict[int, Conclusion]()
    for topic, part in board.split(numbers):
        evidence = board.evidence(topic, part, Reader(runtime).cells)
        concluded.update(
            zip(part.tolist(), conclusions(evidence, board.infer(topic, evidence)), strict=True)
        )
    answers, golden = {}, set(numbers[board.gold.values[numbers] >= 0].tolist())
    for item, number, template, label, ruled, *_ in rows:
        if number in concluded:
            answer, confidence, count, tied = concluded[number]
            if ruled is not None and ruled != answer and number not in golden:
                answer, confidence, tied = ruled, None, False
            name = question_name(template, label)
            answers[number] = Answer(item, answer, confidence, count, name, tied, number in golden)
    return answers


def read_answers(view: View, runtime: Runtime) -> dict[int, Answer]:
    fitted_board(view, runtime)
    return answers_to(runtime, np.arange(view.stage.questions), view.execute(QUESTIONS))


def read_skills(view: View, runtime: Runtime) -> list[WorkerRow]:
    board, reader = fitted_board(view, runtime)
    skills = SkillTable(board.workers)
    for topic, numbers in board.split(np.flatnonzero(board.counted.values)):
        skills.add(topic.model, board.evidence(topic, numbers, reader.cells))
    return skills.rows()


def read_results(view: View, runtime: Runtime) -> Results:
    return Results(list(read_answers(view, runtime).values()), read_skills(view, runtime))


def question_name(template: str, label: str) -> str:
    return f"{template}/{label}" if label else template


def as_cell(value: JsonValue) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return pydantic_core.to_json(value).decode()


def as_share(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def write_answers(results: Results, folder: Path) -> None:
    rows = (
        (
            each.item,
            as_cell(each.answer),
            as_share(each.confidence),
            each.responses,
            each.question,
            int(each.tied),
            int(each.gold),
        )
        for each in results.answers
    )
    write_table(folder / "answers.csv", [each.name for each in fields(Answer)], rows)
