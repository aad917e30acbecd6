"""The questions of several ways, side by side, with their votes pooled by item."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdpilot.sdk import Beliefs, BoolArray, Evidence, IntArray, Model, Sheet
from crowdpilot_plugins.controllers.agenthunt.ways import Way

_BY_WAY = ("questions", "responses", "pending", "asked", "room")


@dataclass(frozen=True, kw_only=True)
class Pool:
    """A row for each item. The arrays after `items` have a column for each way."""

    #: Numbered as the file's questions are, with voters numbered as `WayModel` expects.
    evidence: Evidence
    items: IntArray
    #: It is -1 where the question has yet to be made.
    questions: IntArray
    responses: IntArray
    pending: IntArray
    asked: IntArray
    room: IntArray

    @classmethod
    def of(cls, first: Sheet, further: Sequence[Sheet | None], ways: Sequence[Way]) -> Self:
        """From the sheet of the file's question, and that of each of `ways` if there is one."""
        own, count, order = first.evidence, len(ways) + 1, np.argsort(first.items)
        columns = {name: np.zeros((len(order), count), np.int64) for name in _BY_WAY}
        columns["questions"] -= 1
        meanings, votes = [own.classes, *(way.meanings for way in ways)], []
        for way, (sheet, meaning) in enumerate(zip([first, *further], meanings, strict=True)):
            if sheet is None:
                continue
            rows = order[np.searchsorted(first.items, sheet.items, sorter=order)]
            for name, column in columns.items():
                column[rows, way] = getattr(sheet, name)
            labels, given = np.array(list(map(own.classes.index, meaning))), sheet.evidence
            votes.append([rows[given.rows], given.workers * count + way, labels[given.labels]])
        rows, voters, labels = np.hstack(votes)
        evidence = replace(
            own,
            rows=rows,
            workers=voters,
            labels=labels,
            worker_count=own.worker_count * count,
            track_record=None,
        )
        return cls(evidence=evidence, items=first.items, **columns)

    @property
    def is_gold(self) -> BoolArray:
        gold = self.evidence.gold
        return np.zeros(len(self.items), bool) if gold is None else gold >= 0

    @property
    def is_ready(self) -> BoolArray:
        """The items that have all their questions, or need none."""
        return np.asarray((self.questions >= 0).all(axis=1) | self.is_gold)

    @property
    def item_room(self) -> IntArray:
        """The cap on an item's responses holds for all its ways together."""
        cap = np.where(self.room > 0, self.responses + self.room, 0).max(axis=1)
        return np.where(self.is_gold, 0, np.maximum(cap - self.responses.sum(axis=1), 0))

    def sheet(self, first: Sheet, model: Model, beliefs: Beliefs) -> Sheet:
        """As if all the votes had been on the file's question."""
        return replace(
            first,
            evidence=self.evidence,
            model=model,
            beliefs=beliefs,
            pending=self.pending.sum(axis=1),
            asked=self.asked.sum(axis=1),
            room=self.item_room,
        )

    def voters_elsewhere(self, among: BoolArray, names: Sequence[str]) -> dict[int, list[str]]:
        """For these questions, who has answered the item another way, and would only repeat it."""
        workers, ways = np.divmod(self.evidence.workers, among.shape[1])
        rows, found = self.evidence.rows, defaultdict(list)
        votes, others = np.nonzero(among[rows] & (np.arange(among.shape[1]) != ways[:, None]))
        questions = self.questions[rows[votes], others]
        for question, worker in zip(questions.tolist(), workers[votes].tolist(), strict=True):
            found[question].append(names[worker])
        return found
