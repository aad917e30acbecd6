"""A campaign's answers and workers, by its last fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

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
    sa.select(items.c.key, *questions.c["number", "template", "label", "answer", "closed"])
    .join(items, ITS_ITEM)
    .where(questions.c.stage_id == THIS_STAGE)
    .order_by(items.c.position.nulls_last(), items.c.number, questions.c.number)
)


#: An answer, its confidence, how many responses it rests on, and whether it was a tie.
Conclusion = tuple[JsonValue, float | None, int, bool]


class Answer(NamedTuple):
    item: str
    #: None if nobody has answered.
    answer: JsonValue
    confidence: float | None
    responses: int
    question: str
    #: The answer was drawn from among equally likely ones.
    tied: bool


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
        known = [each.confidence for each in self.answers if each.confidence is not None]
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
    for answer, confidence, count, tied in zip(beliefs.answers, *columns, strict=True):
        yield (answer, confidence, count, tied) if count else (None, None, 0, False)


def fitted_board(view: View, runtime: Runtime) -> tuple[Board, Reader]:
    reader = Reader(runtime)
    reader.catch_up(view, FINAL_GROWTH)
    return runtime.board, reader


def read_results(view: View, runtime: Runtime) -> Results:
    board, reader = fitted_board(view, runtime)
    skills = SkillTable(board.workers)
    by_number: dict[int, Conclusion] = {}
    for topic, numbers in board.split(np.arange(view.stage.questions)):
        evidence = board.evidence(topic, numbers, reader.cells)
        skills.add(topic.model, evidence)
        by_number.update(
            zip(numbers.tolist(), conclusions(evidence, board.infer(topic, evidence)), strict=True)
        )
    answers = []
    for item, number, template, label, ruled, _ in view.execute(QUESTIONS):
        if number in by_number:
            answer, confidence, count, tied = by_number[number]
            if ruled is not None and ruled != answer:
                answer, confidence, tied = ruled, None, False
            answers.append(
                Answer(item, answer, confidence, count, question_name(template, label), tied)
            )
    return Results(answers, skills.rows())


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
        )
        for each in results.answers
    )
    write_table(folder / "answers.csv", Answer._fields, rows)
