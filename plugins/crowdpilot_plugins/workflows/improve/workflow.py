"""What both policies share: the questions, how they are asked, and what is reported."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from crowdpilot.sdk import Conclusion, Goal, Report, Setting, Table, Workbench, Workflow
from crowdpilot_plugins.questions.sides import side_cells
from crowdpilot_plugins.questions.text import Text
from crowdpilot_plugins.workflows.improve.history import (
    BALLOT,
    IMPROVE,
    NEW,
    OLD,
    History,
    Round,
    Version,
    improve_task,
    read_history,
)
from crowdpilot_plugins.workflows.wording import Wording, subject_of

_START, _SIDE = "current version", "version"
#: Drafts are bought first, then ballots, then revisions from the earliest round on.
_DRAFT_VALUE, _BALLOT_VALUE = 3.0, 2.0


@dataclass(frozen=True, slots=True)
class Assessment:
    """A policy's view of one item."""

    #: The side that leads the contest, if there is one.
    side: int
    #: Why it stands as it does, as a sentence.
    remark: str = ""
    #: Estimates, by version number.
    qualities: Mapping[int, float] = field(default_factory=dict)


class Improvement(Workflow):
    improve: Wording = Wording()
    ballot: Wording = Wording()

    @abstractmethod
    def assess(self, bench: Workbench, histories: Sequence[History]) -> list[Assessment]: ...

    def objection(self, setting: Setting) -> str | None:
        if not all(isinstance(it, Text) for it in setting.kinds.values()):
            return 'it improves texts, so set kind = "transcript" or "text" under [question]'
        if setting.goal != Goal():
            return "a text is better or worse, not right or wrong, so remove [goal]"
        return super().objection(setting)

    def templates(self, given: Mapping[str, Table]) -> Mapping[str, Table]:
        (own,) = given.values()
        task, shown = own["prompt"], own["show"]
        improve: Table = {
            **{key: it for key, it in own.items() if key != "name"},
            "prompt": f"Improve the text in the box. Its writer was asked: {task}",
            "show": [*(shown if isinstance(shown, list) else [shown]), _START],
            "start_from": _START,
            "aggregator": "commonest",
        }
        ballot: Table = {
            **subject_of(own),
            "kind": "ballot",
            "prompt": f"Which version is better? Their writers were asked: {task}",
            "compare": [_SIDE],
        }
        return {IMPROVE: self.improve.over(improve), BALLOT: self.ballot.over(ballot)}

    def conclude(self, bench: Workbench) -> Report:
        histories = read_histories(bench)
        items = bench.review.read_items([it.item for it in histories])
        answers, rows = {}, list[dict[str, JsonValue]]()
        for history, item, view in zip(
            histories, items, self.assess(bench, histories), strict=True
        ):
            answers[history.item] = Conclusion(history.best(view.side).text)
            rows += ({"item": item.key, **row} for row in _version_rows(history, view))
        rounds = [each for it in histories for each in it.rounds]
        ballots = sum(len(it.ballot.votes) for it in rounds)
        return Report(
            answers=answers,
            headline=f"{len(answers):,} text(s), after {len(rounds):,} revision(s) "
            f"and {ballots:,} ballot(s).",
            tables={"versions": rows},
        )

    def narrate(self, bench: Workbench, item: int) -> Sequence[str]:
        history = read_history(bench, item)
        if history is None:
            return [] if bench.task(item).gold is not None else ["It has no draft yet."]
        (view,) = self.assess(bench, [history])
        best = history.best(view.side)
        ending = f"It stopped because {history.dead_end}." if history.dead_end else view.remark
        return [
            f'{history.draft.author} wrote the draft: "{history.draft.text}"',
            *(line for it in history.rounds for line in _tell(it)),
            f"The best text is {_name(best)}. {ending}".strip(),
        ]


def read_histories(bench: Workbench) -> list[History]:
    return [it for item in bench.items if (it := read_history(bench, item))]


def ask_for_drafts(bench: Workbench) -> int:
    """Return how many are wanted and not yet on offer."""
    return sum(
        bench.ask(task, 1, "it needs a first draft", value=_DRAFT_VALUE) and not task.pending
        for task in map(bench.task, bench.items)
    )


def ask_for_revision(bench: Workbench, history: History, side: int, reason: str) -> None:
    start, number = history.best(side), history.next_number
    task = improve_task(bench, history.item, number, start)
    bench.ask(task, 1, reason, value=1 / number, cells={_START: start.text})


def ask_for_ballots(
    bench: Workbench, history: History, contest: Round, votes: int, reason: str
) -> None:
    texts = contest.old.text, contest.new.text
    bench.ask(
        contest.ballot,
        votes,
        reason,
        value=_BALLOT_VALUE,
        cells=side_cells([{_SIDE: it} for it in texts], [_SIDE]),
        barred=[it.author for it in history.versions if it.text in texts],
    )


def _version_rows(history: History, view: Assessment) -> list[dict[str, JsonValue]]:
    best, rows = history.best(view.side), []
    for version, played in zip(history.versions, [None, *history.rounds], strict=True):
        against, in_favour = played.tally() if played else (None, None)
        row: dict[str, JsonValue] = {
            "version": version.number,
            "author": version.author,
            "revises": played.old.number if played else None,
            "votes_for": in_favour,
            "votes_against": against,
            "best": int(version == best),
        }
        if view.qualities:
            row["estimated_quality"] = round(view.qualities[version.number], 3)
        rows.append({**row, "text": version.text})
    return rows


def _name(version: Version) -> str:
    return f"version {version.number}" if version.number else "the draft"


def _tell(played: Round) -> list[str]:
    old, new = played.old, played.new
    if played.is_unchanged:
        return [f"Round {new.number}: {new.author} left {_name(old)} unchanged."]
    tally = played.tally()
    votes = f"It got {tally[NEW]} of {sum(tally)} vote(s)" if any(tally) else "It had no ballot"
    outcome = {NEW: ", and went on.", OLD: f", and {_name(old)} went on.", None: "."}[played.kept]
    return [f'Round {new.number}: {new.author} revised {_name(old)}: "{new.text}"', votes + outcome]
