"""The questions that most need the requester's eye: the doubtful and the flagged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.findings.answers import Answer
from crowdpilot.loop import asks
from crowdpilot.loop.results import QUESTIONS, begun, conclude, fitted_board, read_answers
from crowdpilot.loop.runtime import Runtime
from crowdpilot.store import bulk
from crowdpilot.store.tables import HAS_GOLD, OBJECTED_TO, questions, remarks, workers
from crowdpilot.store.view import THIS_CAMPAIGN, THIS_STAGE, View

_SOME = QUESTIONS.where(bulk.among(questions.c.number))
_NUMBERS = (
    sa.select(questions.c.number)
    .where(questions.c.stage_id == THIS_STAGE)
    .limit(sa.bindparam("most"))
)
_REMARKED = _NUMBERS.where(
    questions.c.closed.in_(OBJECTED_TO)
    | questions.c.number.in_(sa.select(remarks.c.question).where(remarks.c.stage_id == THIS_STAGE))
).order_by(
    questions.c.gold.is_not(None),
    questions.c.closed.is_(None),
    questions.c.flags.desc(),
    questions.c.number,
)
_SET_BY_HAND = _NUMBERS.where(HAS_GOLD, questions.c.gold_edit > 0).order_by(
    questions.c.gold_edit.desc()
)
REMARKS = (
    sa.select(remarks.c.question, workers.c.key, *remarks.c["flagged", "comment"])
    .join(
        workers, (workers.c.campaign_id == THIS_CAMPAIGN) & (workers.c.number == remarks.c.worker)
    )
    .where(remarks.c.stage_id == THIS_STAGE)
    .order_by(remarks.c.at)
)
_SOME_REMARKS = REMARKS.where(bulk.among(remarks.c.question))


@dataclass(frozen=True)
class Comment:
    worker: str
    flagged: bool
    comment: str


@dataclass(frozen=True)
class Case:
    """One question, as its workers saw it, with its answer and what they said about it."""

    asked: sdk.PageQuestion
    answer: Answer
    comments: Sequence[Comment]
    #: Flags or skips have taken it off the market.
    stopped: bool
    #: Its answer, if it has one, is a workflow's business and not the model's.
    in_workflow: bool


def doubtful(view: View, runtime: Runtime, most: int) -> list[Case]:
    """The least confident first."""
    cases = [it for stage in begun(view, runtime) for it in _doubtful(view, stage, most)]
    return (
        sorted(cases, key=lambda it: it.answer.confidence or 0)[:most]
        if runtime.lineup.spec.stages
        else cases
    )


def _doubtful(view: View, runtime: Runtime, most: int) -> list[Case]:
    if runtime.lineup.workflow:
        answers, _ = read_answers(view, runtime)
        vouched = {n: it.confidence for n, it in answers.items() if it.confidence and not it.gold}
        return _cases(view, runtime, sorted(vouched, key=vouched.__getitem__)[:most], answers)
    board, reader = fitted_board(view, runtime)
    confidence = board.confidence(reader.cells)
    by_crowd = np.flatnonzero((board.counted.values > 0) & (board.gold.values < 0))
    numbers = by_crowd[np.argsort(confidence[by_crowd], kind="stable")[:most]]
    return _cases(view, runtime, numbers.tolist())


def flagged(view: View, runtime: Runtime, most: int) -> list[Case]:
    """Those that flags or skips have stopped, then those with any flag or comment."""
    return sorted(
        _listed(view, runtime, _REMARKED, most), key=lambda it: (it.answer.gold, not it.stopped)
    )[:most]


def reviewed(view: View, runtime: Runtime, most: int) -> list[Case]:
    """Those that the requester has answered, the latest first."""
    return _listed(view, runtime, _SET_BY_HAND, most)[:most]


def _listed(view: View, runtime: Runtime, query: sa.Executable, most: int) -> list[Case]:
    """The last stage's first."""
    cases: list[Case] = []
    for stage in begun(view, runtime):
        fitted_board(view, stage)
        cases = _cases(view, stage, list(view.execute(query, most=most).scalars())) + cases
    return cases


def _cases(
    view: View, runtime: Runtime, numbers: list[int], ruled: Mapping[int, Answer] | None = None
) -> list[Case]:
    rows = {row.number: row for row in view.rows_among(_SOME, numbers)}
    answers, _ = conclude(runtime, rows)
    asked = asks.build_questions(view, runtime, [rows[number].question_key for number in answers])
    comments: defaultdict[int, list[Comment]] = defaultdict(list)
    for number, *said in view.rows_among(_SOME_REMARKS, numbers):
        comments[number].append(Comment(*said))
    return [
        Case(
            asked[rows[number].question_key],
            (ruled or answers)[number],
            comments[number],
            rows[number].closed in OBJECTED_TO,
            runtime.lineup.workflow is not None,
        )
        for number in numbers
        if number in answers
    ]
