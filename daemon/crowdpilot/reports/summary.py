"""How a run ended."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from crowdpilot import sdk
from crowdpilot.findings.answers import Results, as_cell
from crowdpilot.loop.conclude import PILOT_COMPLETE
from crowdpilot.loop.results import begun
from crowdpilot.loop.reviews import goal_of
from crowdpilot.loop.runtime import Runtime
from crowdpilot.reports.status import Status, read_status
from crowdpilot.store.tables import State, items, responses
from crowdpilot.store.view import THIS_STAGE, View

_UNCOUNTED = (
    sa.select(responses.c.flag, sa.func.count())
    .where(responses.c.stage_id == THIS_STAGE, responses.c.flag.is_not(None))
    .group_by(responses.c.flag)
)
_LISTED = sa.select(items.c.key, items.c.cells).where(
    items.c.stage_id == THIS_STAGE, items.c.parent.is_(None), ~items.c.removed
)


@dataclass(frozen=True)
class Summary:
    status: Status
    questions: int
    #: By question name, how often each answer was given.
    answers: Mapping[str, Mapping[str, int]]
    #: Of the questions that have an answer.
    expected_accuracy: float | None
    target_accuracy: float | None
    #: Where a simulated market knows the truth, and of the questions that have an answer.
    true_accuracy: float | None
    #: By reason, responses that were paid for but not counted.
    uncounted: Mapping[str, int]
    #: Set when the workers are not live people.
    crowd_note: str | None
    #: What a simulated market counted, such as visits that got no work.
    crowd_facts: Mapping[str, int]
    #: By question name, what a workflow has made.
    headlines: Mapping[str, str]
    #: By stage, how many of its items show an earlier answer that has changed since.
    outdated: Mapping[str, int]

    @property
    def succeeded(self) -> bool:
        """It did all that was asked: the whole campaign, or the pilot."""
        return self.status.state == State.DONE or self.status.reason.startswith(PILOT_COMPLETE)

    @property
    def answered(self) -> int:
        return sum(sum(counts.values()) for counts in self.answers.values())


def summarise(view: View, runtime: Runtime, results: Results) -> Summary:
    given = {
        (a.item, a.question): as_cell(a.answer) for a in results.answers if a.answer is not None
    }
    answers: dict[str, Counter[str]] = {}
    names = {name for it in runtime.lineup.chain for name in it.templates}
    for (_, question), answer in given.items():
        template = question if question in names else question.partition("/")[0]
        answers.setdefault(template, Counter())[answer] += 1
    marks, uncounted, outdated = list[bool](), Counter[str](), dict[str, int]()
    for stage in begun(view, runtime):
        if count := _outdated(view, stage, given):
            outdated[view.stage.name] = count
        marks += _marks(stage, results)
        uncounted.update(dict(view.rows(_UNCOUNTED)))
    return Summary(
        status=read_status(view),
        questions=len(results.answers),
        answers={name: dict(counts.most_common()) for name, counts in answers.items()},
        expected_accuracy=results.expected_accuracy,
        target_accuracy=None
        if runtime.lineup.spec.stages
        else goal_of(runtime.lineup, view.campaign).accuracy,
        true_accuracy=sum(marks) / len(marks) if marks else None,
        uncounted=dict(uncounted),
        crowd_note=runtime.lineup.adapter.crowd_note,
        crowd_facts=runtime.simulator.facts() if runtime.simulator else {},
        headlines={name: it.headline for name, it in results.reports.items()},
        outdated=outdated,
    )


def _outdated(view: View, runtime: Runtime, given: Mapping[tuple[str, str], str]) -> int:
    shown = runtime.lineup.answer_columns.keys() & runtime.lineup.shown
    return sum(
        any(cells.get(column) != given.get((key, column)) for column in shown)
        for key, cells in (view.rows(_LISTED) if shown else ())
    )


def _marks(runtime: Runtime, results: Results) -> list[bool]:
    """Whether each of the crowd's answers is right, where a simulated market knows."""
    marks: list[bool] = []
    if (simulator := runtime.simulator) is None:
        return marks
    for name in results.findings.keys() & runtime.lineup.templates.keys():
        finding = results.findings[name]
        kind, evidence = runtime.lineup.template(name).kind, finding.evidence
        rows = {
            (it.item, it.question): row
            for row, it in enumerate(finding.answers)
            if it.answer is not None and not it.gold
        }
        for key, truth in simulator.truth(list(rows)).items():
            cells = evidence.cells[rows[key]] if kind.form_columns else {}
            try:
                given = kind.parse_answer(finding.answers[rows[key]].answer, cells)
                marks.append(kind.is_right(given, kind.parse_answer(truth, cells)))
            except sdk.InvalidResponseError:
                marks.append(False)
    return marks
