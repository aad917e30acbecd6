"""What a model concludes about one template's questions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pydantic_core
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.findings.agreement import alpha


@dataclass(slots=True)
class Answer:
    #: A text, unless it came from an array of something else.
    item: Any
    #: None if nothing is known of it.
    answer: JsonValue
    confidence: float | None
    responses: int
    question: str
    #: The answer was drawn from among equally likely ones.
    tied: bool
    #: The requester set it.
    gold: bool = False


class WorkerRow(NamedTuple):
    worker: Any
    responses: int
    skill: float | None


@dataclass(frozen=True)
class Finding:
    question: str
    evidence: sdk.Evidence
    model: sdk.Model
    #: Its `probabilities` have a row for each of `answers`, and a column for each class.
    beliefs: sdk.Beliefs
    #: The item, and the question's name, of each row.
    items: Sequence[Any]
    names: Sequence[str]

    @cached_property
    def answers(self) -> list[Answer]:
        """Made when first read: for a large set, that takes longer than fitting."""
        return _answers_of(self.evidence, self.beliefs, self.items, self.names)

    @cached_property
    def alpha(self) -> float | None:
        return alpha(self.evidence)

    @cached_property
    def tables(self) -> Mapping[str, Sequence[Mapping[str, JsonValue]]]:
        return self.model.tables(self.evidence)


@dataclass(frozen=True)
class Results:
    list_answers: Callable[[], Sequence[Answer]] = field(repr=False)
    workers: Sequence[WorkerRow]
    #: By question name.
    findings: Mapping[str, Finding]
    #: Rows of a table of responses that were skips or repeats.
    left_out: int = 0
    #: What workflows have made, by question name.
    reports: Mapping[str, sdk.Report] = field(default_factory=dict)

    @cached_property
    def answers(self) -> Sequence[Answer]:
        return self.list_answers()

    @property
    def expected_accuracy(self) -> float | None:
        """Of the answers that are not gold."""
        known = [it.confidence for it in self.answers if it.confidence is not None and not it.gold]
        return sum(known) / len(known) if known else None


def _answers_of(
    evidence: sdk.Evidence, beliefs: sdk.Beliefs, items: Sequence[Any], names: Sequence[str]
) -> list[Answer]:
    """One for each question. A prior that all questions share is no answer."""
    counts = evidence.response_counts
    gold = np.zeros(len(counts), bool) if evidence.gold is None else evidence.gold >= 0
    known = (counts > 0) | gold | (False if beliefs.informed is None else beliefs.informed)
    values = described(evidence, range(len(counts)), beliefs.answers)
    columns = (
        beliefs.confidence.tolist(),
        counts.tolist(),
        names,
        beliefs.tied.tolist(),
        gold.tolist(),
    )
    answers = list(map(Answer, items, values, *columns))
    for row in np.flatnonzero(~known).tolist():
        answers[row] = Answer(items[row], None, None, 0, names[row], False)
    return answers


def skill_rows(
    workers: Sequence[Any], parts: Sequence[tuple[sdk.Model, sdk.Evidence]]
) -> list[WorkerRow]:
    """Each worker's skill, averaged over templates by their responses to each."""
    counts, sums = np.zeros(len(workers), np.int64), np.zeros(len(workers))
    for model, evidence in parts:
        own = np.bincount(evidence.workers, minlength=len(workers))
        counts += own
        sums += own * model.skill(np.arange(len(workers)))
    return [
        WorkerRow(worker, count, total / count if count else None)
        for worker, count, total in zip(workers, counts.tolist(), sums.tolist(), strict=True)
    ]


def as_cell(value: JsonValue) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return sdk.SEPARATOR.join(map(str, value))
    return pydantic_core.to_json(value).decode()


def described(
    evidence: sdk.Evidence, rows: Sequence[int], values: Sequence[JsonValue]
) -> Sequence[JsonValue]:
    kind = evidence.kind
    if kind is None or (kind.is_categorical and not kind.form_columns):
        return values
    cells = evidence.cells if kind.form_columns else None
    return [
        None if value is None else kind.describe(value, cells[row] if cells else {})
        for row, value in zip(rows, values, strict=True)
    ]
