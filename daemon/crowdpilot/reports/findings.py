"""What a model concludes about one template's questions, and the files that say so."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pydantic_core
from pydantic import JsonValue

from crowdpilot import sdk
from crowdpilot.reports.agreement import alpha
from crowdpilot.sdk.tables import write_table

FILES = ("answers.csv", "distribution.csv", "agreement.csv")

#: With more classes than this, an option with no vote and next to no chance gets no row.
_FEW_CLASSES = 20
_LEAST_CHANCE = 0.001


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


def as_share(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def write_findings(results: Results, folder: Path) -> None:
    answers = (
        (
            it.item,
            as_cell(it.answer),
            as_share(it.confidence),
            it.responses,
            it.question,
            int(it.tied),
            int(it.gold),
        )
        for it in results.answers
    )
    write_table(folder / "answers.csv", [each.name for each in fields(Answer)], answers)
    findings = results.findings.values()
    write_table(
        folder / "distribution.csv",
        ("item", "question", "label", "votes", "probability"),
        (row for each in findings for row in _distribution(each)),
    )
    write_table(
        folder / "agreement.csv",
        ("question", "alpha", "scale"),
        (
            (
                it.question,
                as_share(it.alpha),
                it.evidence.kind.scale if it.evidence.kind else "nominal",
            )
            for it in findings
        ),
    )
    tables: dict[str, list[dict[str, JsonValue]]] = {}
    for each in findings:
        for name, rows in each.tables.items():
            for row in rows:
                worker = row.get("worker")
                named = (
                    {"worker": results.workers[worker].worker} if isinstance(worker, int) else {}
                )
                tables.setdefault(name, []).append({**row, **named, "question": each.question})
    for name, rows in tables.items():
        cells = ([as_cell(row.get(column)) for column in rows[0]] for row in rows)
        write_table(folder / f"{name}.csv", list(rows[0]), cells)


def _distribution(finding: Finding) -> Iterator[tuple[object, ...]]:
    evidence, chances = finding.evidence, finding.beliefs.probabilities
    if chances is None and evidence.kind:
        yield from _votes_by_answer(finding, evidence.kind)
        return
    width = max(len(evidence.classes), 1)
    cells, votes = np.unique(evidence.rows * width + evidence.labels, return_counts=True)
    if chances is not None:
        likely = np.flatnonzero(chances.ravel() >= (_LEAST_CHANCE if width > _FEW_CLASSES else 0))
        voted, cells = cells, np.union1d(cells, likely)
        votes = np.bincount(np.searchsorted(cells, voted), votes, len(cells)).astype(np.int64)
    rows, labels = (each.tolist() for each in np.divmod(cells, width))
    values = described(evidence, rows, [evidence.classes[label] for label in labels])
    shares = [None] * len(cells) if chances is None else chances.ravel()[cells].tolist()
    for row, value, count, share in zip(rows, values, votes.tolist(), shares, strict=True):
        answer = finding.answers[row]
        # An item may have fewer options than others.
        if value != "" and answer.answer is not None:
            yield answer.item, answer.question, as_cell(value), count, as_share(share)


def _votes_by_answer(finding: Finding, kind: sdk.QuestionKind) -> Iterator[tuple[object, ...]]:
    """A set counts for each of its options, and a forecast for its pick alone."""
    evidence, votes = finding.evidence, Counter[tuple[int, str]]()
    order = np.argsort(evidence.rows, kind="stable")
    rows, labels = evidence.rows[order].tolist(), evidence.labels[order].tolist()
    said = described(evidence, rows, [kind.answer_in(evidence.classes[it]) for it in labels])
    for row, value in zip(rows, said, strict=True):
        is_set = kind.scale == "sets" and isinstance(value, list)
        for part in (cast(list[JsonValue], value) or [sdk.NONE_OF_THESE]) if is_set else [value]:
            votes[row, as_cell(part)] += 1
    for (row, label), count in votes.items():
        yield finding.items[row], finding.names[row], label, count, ""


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
