"""Which labels fit which items, by yes or no questions: all of Deluge, and a step of Cascade."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pydantic import JsonValue

from crowdpilot.sdk import BoolArray, FloatArray, IntArray, Review, Task, Workbench
from crowdpilot_plugins.workflows.taxonomy.labeller import (
    FIT,
    MOST_LEADS,
    YES,
    Labeller,
    affordable,
)
from crowdpilot_plugins.workflows.taxonomy.learning import Fit
from crowdpilot_plugins.workflows.taxonomy.model import Beliefs, Votes, believe

#: A vote that would tell less than this many bits is not worth having.
_LEAST_GAIN = 0.002
_PAGES_AT_ONCE = 4
#: A volunteer who has answered an item's only open question could do no more for that item.
_UNPAID_BATCH = 3
#: Co-occurrence shows only in items that are well known, so some pioneers are labelled first.
#: They are a tenth of the items, from one to four a label, and their gains count up to 8 times.
_PIONEER_SHARE, _PIONEERS_PER_LABEL, _PIONEER_WORTH = 0.1, (1, 4), 8.0
#: A pioneer is eager while a vote would gain this many bits. Its value is then over `EAGER`,
#: which no other's can be.
_EAGER_GAIN, EAGER = 0.04, 1.0
#: A pioneer takes about two votes a label, and they may have two fifths of all votes.
_PIONEER_VOTES, _MOST_FOR_PIONEERS = 2, 0.4
#: The fractions of its multiples mix the items, as files are often sorted by class.
_SHUFFLE = 2**0.5


def least_value(review: Review, eager_items: float) -> float:
    """Others wait while pioneers can fill pages. A volunteer is never kept waiting."""
    are_enough = eager_items >= _PAGES_AT_ONCE * review.page_size / 2
    return EAGER if are_enough and review.price_cents else 0.0


@dataclass
class Pairs:
    """Items by labels, and the votes on each pair."""

    options: Labeller
    bench: Workbench
    items: Sequence[int]
    labels: Sequence[str]
    fit: Fit
    #: By item and label, who proposed it, and so may not judge it.
    proposers: Mapping[tuple[int, str], Collection[str]] = field(default_factory=dict)

    def task(self, item: int, label: str) -> Task:
        return self.bench.task(item, FIT, label)

    def ask(self, task: Task, responses: int, reason: str, value: float) -> bool:
        cells = {self.options.column: task.key}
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

    def _cast(self) -> Iterator[tuple[int, int, str, bool]]:
        for row, column, task in self.tasks:
            for vote in task.votes:
                yield row, column, vote.worker, vote.label == YES
        # A list of ticks, as from an earlier campaign, is a vote on every label.
        for row, item in enumerate(self.items):
            for vote in self.bench.task(item).votes:
                for column, label in enumerate(self.labels if isinstance(vote.label, list) else ()):
                    yield row, column, vote.worker, label in vote.label  # type: ignore[operator]

    @cached_property
    def _numbered(self) -> tuple[Votes, list[str]]:
        names: dict[str, int] = {}
        cast = [(r, c, names.setdefault(who, len(names)), yes) for r, c, who, yes in self._cast()]
        table = np.array(cast, np.int64).reshape(-1, 4)
        rows, labels, workers, said = table[np.argsort(table[:, 0], kind="stable")].T
        return Votes(rows, labels, workers, said == 1, len(self.items)), list(names)

    @property
    def votes(self) -> Votes:
        return self._numbered[0]

    @cached_property
    def counts(self) -> IntArray:
        """The noes and the yeses."""
        votes, counts = self.votes, np.zeros((2, len(self.items), len(self.labels)), np.int64)
        np.add.at(counts, (votes.is_yes.astype(np.int64), votes.rows, votes.labels), 1)
        return counts

    @property
    def _has_leads(self) -> bool:
        return self.options.model == "co-occurrence" and len(self.labels) <= MOST_LEADS

    def refit(self) -> Fit:
        """From every item, before `beliefs` is read."""
        votes, workers = self._numbered
        if not self.options.votes and len(votes.rows) not in (0, self.fit.votes):
            self.fit = self.fit.refitted(votes, self.labels, workers, has_leads=self._has_leads)
        return self.fit

    @cached_property
    def beliefs(self) -> Beliefs:
        votes, workers = self._numbered
        return believe(self.fit.model(self.labels, workers, has_leads=self._has_leads), votes)

    @cached_property
    def is_heard(self) -> BoolArray:
        """By item, whether it has any vote."""
        return np.bincount(self.votes.rows, minlength=len(self.items)) > 0

    @cached_property
    def fits(self) -> BoolArray:
        if not (votes := self.options.votes):
            return (self.beliefs.chances > 0.5) & self.is_heard[:, None]
        (no, yes), least = self.counts, self.options.least_yes
        fits: BoolArray = (yes > 0) & (yes * votes >= least * (yes + no)) if least else yes > no
        return fits

    def ask_all(self, votes: int) -> bool:
        """Return whether any are still to come. A short budget finishes the first items."""
        asked = [
            self.ask(
                self.task(item, label), votes, "every pair gets the same votes", 1 / (item + 1)
            )
            for item in self.items
            for label in self.labels
        ]
        return any(asked)

    def pioneer_share(self) -> float:
        """From every item."""
        review, items, labels = self.bench.review, max(len(self.items), 1), len(self.labels)
        votes = len(self.votes.rows) + review.progress.pending + affordable(review, {FIT: 1})
        least, most = (labels * it for it in _PIONEERS_PER_LABEL)
        wanted = min(max(_PIONEER_SHARE * items, least), most)
        return min(wanted, _MOST_FOR_PIONEERS * votes / (_PIONEER_VOTES * labels)) / items

    def values(self, pioneer_share: float, least_gain: float = _LEAST_GAIN) -> FloatArray:
        """Of one more vote on each pair. Zero if it can have none, or one would tell nothing."""
        gains = self.beliefs.gains
        is_pioneer = np.array(self.items) * _SHUFFLE % 1 < pioneer_share
        # What it teaches serves the others, if there are any.
        worth = np.clip(1 / max(pioneer_share, 1e-9), 1, _PIONEER_WORTH)
        values = gains * (gains > least_gain) * np.where(is_pioneer, worth, 1)[:, None]
        values += EAGER * (is_pioneer[:, None] & (gains > _EAGER_GAIN))
        for row, column, task in self.tasks:
            if task.has(self.options.max_votes):
                values[row, column] = 0
        return values

    def ask_best(self, values: FloatArray, open_items: int) -> None:
        """Ask about each item's most valuable labels. `open_items` is for the whole campaign."""
        review, ranks = self.bench.review, values.copy()
        batch = self.options.batch or max(
            1 if review.price_cents else _UNPAID_BATCH,
            math.ceil(_PAGES_AT_ONCE * review.page_size / max(open_items, 1)),
        )
        on_offer = np.zeros(len(self.items), np.int64)
        for row, column, task in self.tasks:
            # To withdraw it would spoil a page that someone may be working on.
            if task.pending and task.asked and values[row, column]:
                ranks[row, column] = np.inf
                on_offer[row] += 1
        for row in np.flatnonzero(values.any(1)).tolist():
            best = np.argsort(-ranks[row], kind="stable")[: max(batch, on_offer[row])]
            for column in best[values[row, best] > 0].tolist():
                task = self.task(self.items[row], self.labels[column])
                reason = "a vote on this label would tell most"
                self.ask(task, len(task.votes) + 1, reason, float(values[row, column]))

    def table(self, keys: Sequence[str], heading: str) -> list[dict[str, JsonValue]]:
        """A row for each pair. `keys` are the items' ids."""
        no, yes = self.counts.tolist()
        chances = None if self.options.votes else self.beliefs.chances.round(4).tolist()
        return [
            {
                "item": key,
                heading: label,
                "applies": int(self.fits[row, column]),
                "probability": chances[row][column] if chances else None,
                "yes": yes[row][column],
                "no": no[row][column],
            }
            for row, key in enumerate(keys)
            for column, label in enumerate(self.labels)
        ]

    def story(self, item: int) -> list[str]:
        """A line for each label that has votes, in the order that they were first asked about."""
        row, lines = self.items.index(item), []
        unasked = dict(enumerate(self.labels))
        for at, column, task in self.tasks:
            if at == row and task.votes:
                said = ", ".join(f"{it.worker} {it.label}" for it in task.votes)
                lines.append(f'"{unasked.pop(column)}": {said}. {self._verdict(row, column)}')
        lines += [
            f'"{label}": not asked. {self._verdict(row, column)}'
            for column, label in unasked.items()
            if self.fits[row, column]
        ]
        if spared := sum(not self.fits[row, column] for column in unasked):
            lines.append(f"Not asked, and taken not to apply: {spared} of {len(self.labels)}.")
        return lines

    def _verdict(self, row: int, column: int) -> str:
        verdict = "It applies" if self.fits[row, column] else "It does not apply"
        if self.options.votes:
            return f"{verdict}."
        chance = self.beliefs.chances[row, column]
        return f"{verdict} ({min(max(chance, 1 - chance), 0.999):.1%} sure)."
