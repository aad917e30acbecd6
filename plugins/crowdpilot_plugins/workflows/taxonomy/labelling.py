"""Which labels fit which items, by yes or no questions: all of Deluge, and a step of Cascade."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from crowdpilot.sdk import BoolArray, Cells, Setting, Table, Task, Vote, Workbench, Workflow
from crowdpilot_plugins.workflows.taxonomy.model import Beliefs, believe
from crowdpilot_plugins.workflows.wording import Wording, subject_of

FIT, YES, NO = "fit", "yes", "no"
#: A vote that would tell less than this many bits is not worth having.
_LEAST_GAIN = 0.002
_PAGES_AT_ONCE = 5
#: A volunteer who has answered an item's only open question could do no more for that item.
_UNPAID_BATCH = 3


class Labeller(Workflow):
    """The options that the two workflows share."""

    #: The column, laid over an item's own, that shows the label.
    column: ClassVar[str]

    model: Literal["co-occurrence", "independent"] = "co-occurrence"
    #: The labels of one item to ask about at once. By default, as few as keep pages full.
    batch: int | None = Field(default=None, ge=1, le=1000)
    max_votes: int = Field(default=9, ge=1, le=100)
    #: In place of the model: this many votes on every pair, of which `least_yes` must be yes.
    votes: int | None = Field(default=None, ge=1, le=100)
    least_yes: int | None = Field(default=None, ge=1)
    fit: Wording = Wording()

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if self.least_yes and self.least_yes > (self.votes or 0):
            raise ValueError("'least_yes' needs 'votes', of at least as many")
        for option in {"model", "batch", "max_votes"} & self.model_fields_set if self.votes else ():
            raise ValueError(f"'votes' asks about every pair alike, so remove it or {option!r}")
        return self

    def objection(self, setting: Setting) -> str | None:
        if any(self.column in it.columns for it in setting.kinds.values()):
            return f"it shows a column of its own called {self.column!r}, so rename yours"
        return super().objection(setting)

    def fit_table(self, question: Table, prompt: str) -> Table:
        subject = subject_of(question)
        shown = subject["show"]
        return {
            **subject,
            "kind": "choice",
            "prompt": prompt,
            "show": [*(shown if isinstance(shown, list) else [shown]), self.column],
            "options": [YES, NO],
            # Its answers go unused, so the cheapest will do.
            "aggregator": "majority",
        }


@dataclass(frozen=True)
class Pairs:
    """Items by labels, and the votes on each pair."""

    options: Labeller
    bench: Workbench
    items: Sequence[int]
    labels: Sequence[str]
    #: By item and label, who proposed it, and so may not judge it.
    proposers: Mapping[tuple[int, str], Collection[str]]

    def task(self, item: int, label: str) -> Task:
        return self.bench.task(item, FIT, label)

    def votes_on(self, task: Task) -> Sequence[Vote]:
        barred = self.proposers.get((task.item, task.key))
        return [it for it in task.votes if it.worker not in barred] if barred else task.votes

    def ask(self, task: Task, responses: int, reason: str, value: float) -> bool:
        cells: Cells = {self.options.column: task.key}
        barred = self.proposers.get((task.item, task.key), ())
        return self.bench.ask(task, responses, reason, value=value, cells=cells, barred=barred)

    @cached_property
    def tasks(self) -> list[tuple[int, int, Task]]:
        """Those that exist, with their rows and columns."""
        columns = {label: at for at, label in enumerate(self.labels)}
        return [
            (row, columns[task.key], task)
            for row, item in enumerate(self.items)
            for task in self.bench.tasks(FIT, item)
            if task.key in columns
        ]

    @cached_property
    def counts(self):  # type: ignore[no-untyped-def]
        counts = np.zeros((2, len(self.items), len(self.labels)))
        for row, column, task in self.tasks:
            for vote in self.votes_on(task):
                counts[int(vote.label == YES), row, column] += 1
        return counts

    @cached_property
    def beliefs(self) -> Beliefs:
        return believe(self.counts[1], self.counts[0])

    @cached_property
    def fits(self) -> BoolArray:
        no, yes = self.counts
        if not (votes := self.options.votes):
            return self.beliefs.chances > 0.5
        least = self.options.least_yes
        fits: BoolArray = (yes > 0) & (yes * votes >= least * (yes + no)) if least else yes > no
        return fits

    def ask_next(self, confidence: float) -> bool:
        """Return whether anything is still wanted."""
        if votes := self.options.votes:
            asked = [
                self.ask(self.task(item, label), votes, "every pair gets the same votes", 1 / rank)
                for rank, item in enumerate(self.items, 1)
                for label in self.labels
            ]
            return any(asked)
        gains = self.beliefs.gains * (self.beliefs.confidence < confidence)[:, None]
        order = gains.copy()
        for row, column, task in self.tasks:
            if task.has(self.options.max_votes):
                order[row, column] = 0
            elif task.pending and task.asked:
                order[row, column] = np.inf
        rows = np.flatnonzero((order > _LEAST_GAIN).any(1))
        review = self.bench.review
        batch = self.options.batch or max(
            1 if review.price_cents else _UNPAID_BATCH,
            min(math.ceil(_PAGES_AT_ONCE * review.page_size / max(len(rows), 1)), _UNPAID_BATCH),
        )
        for row in rows.tolist():
            for column in np.argsort(-order[row], kind="stable")[:batch].tolist():
                if order[row, column] > _LEAST_GAIN:
                    task = self.task(self.items[row], self.labels[column])
                    self.ask(task, len(task.votes) + 1, "it would tell most", gains[row, column])
        return len(rows) > 0

    def story(self, item: int) -> list[str]:
        row, lines = self.items.index(item), []
        for at, column, task in self.tasks:
            if at == row and (votes := self.votes_on(task)):
                said = ", ".join(f"{it.worker} {it.label}" for it in votes)
                verdict = "fits" if self.fits[row, column] else "does not fit"
                lines.append(f'"{task.key}" {verdict}: {said}.')
        return lines
